"""A station's report, and the server's reply. Both name their files by SHA-256.

Readers ignore fields that they do not know, so a field can be added without a new format.
"""

import hashlib
import json
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator

from edge_agoe.models.manifest import InputSize, Manifest, manifest_of, registry

FORMAT = 1  # the oldest that can read a document
REPORT_VERSION = 3  # rises when fields or kinds of tensor are added
MAX_BODY_BYTES = 2**20  # a document, or a piece of a file
MAX_FILE_BYTES = 64 * 2**20  # ResNet-18's weights are 43 MiB
MAX_SURVEY_BYTES = 512 * 2**20  # the rows that changed, unpacked
MAX_REVISIONS = 64
MAX_MODELS = 32
MAX_IMAGES = 1000
MAX_MONTHS = 24
MAX_TEXT = 500

Sha256 = Annotated[str, Field(pattern=r"^[0-9a-f]{64}$")]
ModelId = Annotated[str, Field(pattern=r"^[0-9a-f]{12}$")]
Revision = Annotated[str, Field(pattern=r"^[0-9a-f]{16}$")]
Identity = Annotated[str, Field(pattern=r"^[0-9a-f-]{1,64}$")]
Count = Annotated[int, Field(ge=0, lt=2**53)]
Time = Annotated[int, Field(ge=0, lt=2**35)]  # Unix seconds, on the station's clock
Text = Annotated[str, Field(max_length=MAX_TEXT)]


class Part(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False, protected_namespaces=())


class File(Part):
    sha256: Sha256
    size: int = Field(gt=0, le=MAX_FILE_BYTES)

    @classmethod
    def of(cls, data: bytes) -> "File":
        return cls(sha256=hashlib.sha256(data).hexdigest(), size=len(data))


class Weights(Part):
    """A backbone: its starting weights, and a file for each tensor that differs from them."""

    architecture: Text
    input_size: InputSize
    base: File
    tensors: dict[Text, File] = Field(max_length=128)

    @field_validator("architecture")
    @classmethod
    def _known(cls, architecture: str) -> str:
        if architecture not in registry():
            raise ValueError(f"the architecture must be {' or '.join(registry())}")
        return architecture

    def manifest(self) -> Manifest:
        return replace(manifest_of(self.architecture), input_size=self.input_size)

    def files(self) -> list[File]:
        return [*self.tensors.values(), self.base]

    def digest(self) -> str:
        """The same on every machine, which the bytes of an ONNX file need not be."""
        tensors = sorted((name, file.sha256) for name, file in self.tensors.items())
        text = json.dumps([self.architecture, self.input_size, self.base.sha256, tensors])
        return hashlib.sha256(text.encode()).hexdigest()


class Judgement(Part):
    """The decision that made a model serve, with the gate's figures."""

    made_at: Text
    round: Count
    outcome: Text
    reason: Text
    frames: Count | None = None
    events: Count | None = None
    errors: dict[Text, float] = Field(default={}, max_length=8)
    briers: dict[Text, float] = Field(default={}, max_length=8)


class ModelManifest(Part):
    key: Sha256  # the station's name for this model with these heads
    id: ModelId
    weights: Weights
    head: File | None  # of the station's own labels
    fleet_head: File | None  # of other stations' labels, where it serves with one
    species: dict[Text, Count] = Field(max_length=1000)
    lineage: list[ModelId] = Field(max_length=32)  # the models that led to it, the oldest first
    judgement: Judgement | None  # None: it never served here, and only its head is news

    def heads(self) -> list[File]:
        return [file for file in (self.head, self.fleet_head) if file]

    def files(self) -> list[File]:
        return [*self.heads(), *self.weights.files()]


class Tally(Part):
    right: Count
    checked: Count


class ReleaseUse(Part):
    """What came of the latest release that the station has received."""

    outcome: Text  # a decision's, or else waiting, refused or own
    reason: Text


class Health(Part):
    version: Text
    provider: Text
    serving: ModelId
    images: Count
    failed: Count
    labelled: Count
    rounds: Count
    accuracy: Tally
    sample_accuracy: Tally
    monthly_accuracy: dict[Text, Tally] = Field(max_length=MAX_MONTHS)
    disk_free: Count
    disk_total: Count
    warnings: list[Text] = Field(max_length=16)
    # A report of version 1 has none of the rest.
    daemon: bool | None = None  # whether it runs. None if none ever has.
    last_image: Time | None = None  # when a readable one last arrived
    lately: Tally | None = None  # how many of the latest files could be read
    last_failure: Text | None = None
    release: ReleaseUse | None = None


class SharedImage(Part):
    small_copy: File
    name: Text
    captured_at: Text | None
    species: list[Text] = Field(max_length=1000)


class SurveyUpdate(Part):
    """The rows that bring the server's copy to `revision`, from any one of `bases`."""

    revision: Revision
    bases: list[Revision] | None = Field(max_length=MAX_REVISIONS)  # None: it has every row
    file: File | None  # None where the server is known to have that revision
    unpacked: int = Field(ge=0, le=MAX_SURVEY_BYTES)

    def applies_to(self, held: str) -> bool:
        is_based = self.bases is None or held in self.bases
        return bool(self.file) and held != self.revision and is_based


class Document(Part):
    format: int = FORMAT
    station: Sha256  # its public key, in hexadecimal

    @model_validator(mode="before")
    @classmethod
    def _readable(cls, fields: Any) -> Any:
        if isinstance(fields, Mapping) and fields.get("format", FORMAT) != FORMAT:
            raise ValueError(f"it is not in format {FORMAT}, so the reader needs an upgrade")
        return fields


class Report(Document):
    kind: Literal["report"] = "report"
    version: Count = 1
    number: Count  # higher than in any earlier report of this station
    release: Count = 0  # the latest that the station has received
    health: Health | None = None  # None until the station has a model
    models: list[ModelManifest] = Field(default=[], max_length=MAX_MODELS)
    images: list[SharedImage] = Field(default=[], max_length=MAX_IMAGES)
    withdrawn: list[Sha256] = Field(default=[], max_length=MAX_IMAGES)  # copies to share no more
    written_at: Time | None = None
    images_through: Count = 0  # the station's own bookmark, which the reply gives back
    # A report of version 1 or 2 has none of the rest.
    identity: Identity | None = None  # of its database, which a backup keeps
    survey: SurveyUpdate | None = None
    unfinished: bool = False  # it has images that it has no final answer for, so sent no survey

    def files(self) -> list[File]:
        """In the order in which to send them: heads, tensors, images, and then the survey."""
        heads = [file for model in self.models for file in model.heads()]
        tensors = [file for model in self.models for file in model.weights.files()]
        survey = [self.survey.file] if self.survey and self.survey.file else []
        return _distinct([*heads, *tensors, *(image.small_copy for image in self.images), *survey])


class Offer(Part):
    """A release, as one station gets it. Its head leaves out that station's own labels."""

    number: Count
    origin: Text  # the station whose backbone it is
    weights: Weights
    head: File | None

    def files(self) -> list[File]:
        return _distinct([*([self.head] if self.head else []), *self.weights.files()])


class Reply(Document):
    kind: Literal["reply"] = "reply"
    name: Text
    received: Count  # the number of the latest report
    wanted: dict[Sha256, Count]  # that report's missing files, with the bytes held of each
    safe: list[Sha256]  # the keys of its models, once nothing is wanted
    images_through: Count  # its bookmark, likewise
    offer: Offer | None  # unless it said that it has the current release
    identity: Identity | None = None  # of the station that this token belongs to
    survey: Text | None = None  # the revision that it has, or "". An older server gives None.


class Progress(Part):
    held: Count  # the bytes of the file that the server has, which is where to go on from


def in_use_elsewhere(name: str) -> str:
    return (
        f"This token belongs to another station, {name!r}, which has already synced with it. Ask "
        "the operator for this station's own. If this one replaces that one, restore that one's "
        "backup, or use `server add-station --new-token`."
    )


def _distinct(files: Iterable[File]) -> list[File]:
    return list({file.sha256: file for file in files}.values())
