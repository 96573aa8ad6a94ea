"""A package's observations, as labels for its media."""

from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from pathlib import Path, PurePosixPath
from typing import Annotated, Any, Literal, TypeVar
from urllib.parse import unquote

from pydantic import AwareDatetime, BaseModel, Field, ValidationError

from edge_agoe.errors import Refusal, first_problem
from edge_agoe.formats.camtrap_dp import (
    BOX_TAG,
    COUNT_TAG,
    HASH_PREFIX,
    LABEL_TAG,
    OBSERVATION_TYPES,
    PROGRAM,
)
from edge_agoe.formats.camtrap_dp.package import Package
from edge_agoe.formats.camtrap_dp.tags import from_columns
from edge_agoe.formats.label_rows import LabelRow, as_box, as_count
from edge_agoe.formats.tables import find_table
from edge_agoe.records.names import heading_key
from edge_agoe.records.species import Taxon
from edge_agoe.records.tags import IDENTIFIED_BY, read_tags
from edge_agoe.records.times import YEARS

_MISSING = ("", "NA", "NaN", "nan")
_METHODS = "human", None, "machine"  # the most trusted first
_KINDS = {kind: name for name, kind in OBSERVATION_TYPES.items()}


class _Row(BaseModel):
    place: str
    deploymentID: str


class _Medium(_Row):
    mediaID: str
    timestamp: AwareDatetime
    filePath: str
    fileName: str = ""
    eventID: str = ""  # Agouti adds it

    @property
    def name(self) -> str:
        return self.fileName or PurePosixPath(self.filePath).name


class _Observation(_Row):
    mediaID: str = ""
    eventID: str = ""
    eventStart: AwareDatetime
    eventEnd: AwareDatetime
    observationLevel: Literal["media", "event"]
    observationType: Literal["animal", "human", "vehicle", "blank", "unknown", "unclassified"]
    scientificName: str = ""
    count: str = ""
    classificationMethod: Literal["human", "machine"] | None = None
    classifiedBy: str = ""
    classificationProbability: Annotated[float, Field(ge=0, le=1)] | None = None
    observationTags: str = ""
    observationComments: str = ""
    sex: str = ""
    lifeStage: str = ""
    behavior: str = ""
    individualID: str = ""
    cameraSetupType: str = ""
    individualPositionRadius: str = ""
    individualPositionAngle: str = ""
    individualSpeed: str = ""
    bboxX: float = 0
    bboxY: float = 0
    bboxWidth: float = 0
    bboxHeight: float = 0


Row = TypeVar("Row", bound=_Row)


def read(document: Any, folder: Path) -> Iterator[LabelRow]:
    """A medium takes a person's word before a machine's, and its own before its event's."""
    package = Package.model_validate(document)
    package.require_release(folder)
    ours = any(source.get("title") == PROGRAM for source in package.sources)
    media = sorted(_table(package, folder, "media", _Medium), key=_order)
    common = {
        taxon.scientificName: names.get("eng") or names.get("en")
        for taxon in package.taxonomic
        if (names := taxon.vernacularNames)
    }
    about: dict[str, list[_Observation]] = defaultdict(list)
    for each in _table(package, folder, "observations", _Observation):
        if each.observationType not in _KINDS or each.classifiedBy.startswith(PROGRAM):
            continue  # unclassified, or a station's own prediction
        if (each.observationType, each.classificationMethod) == ("unknown", "machine"):
            continue
        if each.observationLevel == "media":
            about[each.mediaID].append(each)
        elif not ours:  # there, an event only sums up its media
            first = bisect_left(media, (each.deploymentID, each.eventStart), key=_order)
            last = bisect_right(media, (each.deploymentID, each.eventEnd), key=_order)
            for medium in media[first:last]:
                if not (medium.eventID and each.eventID) or medium.eventID == each.eventID:
                    about[medium.mediaID].append(each)
    namesakes = Counter(medium.name for medium in media)
    for medium in media:
        # A package's folders are its own, and a station's copy is seldom in ones like them.
        is_plain = namesakes[medium.name] == 1 or "://" in medium.filePath
        file = medium.name if is_plain else medium.filePath
        yield from _rows(medium, file, about[medium.mediaID], common)


def _rows(
    medium: _Medium,
    file: str,
    observations: Sequence[_Observation],
    common: Mapping[str, str | None],
) -> Iterator[LabelRow]:
    sha256 = medium.mediaID[len(HASH_PREFIX) :] if medium.mediaID.startswith(HASH_PREFIX) else ""
    taken = medium.timestamp.isoformat()[:19]
    row = LabelRow(medium.place, file, "", sha256, taken=taken, deployment=medium.deploymentID)
    row = replace(
        row, offset=medium.timestamp.utcoffset() if medium.timestamp.year in YEARS else None
    )
    best = min(map(_rank, observations), default=None)
    if best is None:
        yield row
    for each in (each for each in observations if _rank(each) == best):
        tags = each.observationTags.split("|")
        own = [unquote(tag[len(LABEL_TAG) :]) for tag in tags if tag.startswith(LABEL_TAG)]
        scientific = each.scientificName if each.observationType == "animal" else ""
        name = common.get(scientific) or scientific or _KINDS[each.observationType]
        box = as_box((each.bboxX, each.bboxY, each.bboxWidth, each.bboxHeight))
        box = box if each.observationLevel == "media" and BOX_TAG not in tags else None
        count = as_count(each.count) or (1 if box and not sha256 else None)
        yield replace(
            row,
            species=own[0] if own and sha256 else name,
            count=None if COUNT_TAG in tags else count,
            box=box,
            machine=each.classificationMethod != "human",
            unsigned=each.classificationMethod is None,
            model=each.classifiedBy,
            confidence=each.classificationProbability,
            taxon=Taxon(each.scientificName),
            tags=_tags(each, observations, ours=bool(sha256)),
        )


def _tags(own: _Observation, others: Sequence[_Observation], *, ours: bool) -> dict[str, str]:
    """With those of its event, where that has one observation of the same animals."""
    same = [
        each
        for each in others
        if each.observationLevel == "event"
        and (each.scientificName, _rank(each)[0]) == (own.scientificName, _rank(own)[0])
    ]
    tags = from_columns(vars(same[0]), ours=ours) if len(same) == 1 else {}
    if own.classificationMethod != "machine":
        tags |= read_tags({IDENTIFIED_BY: own.classifiedBy})
    return tags | from_columns(vars(own), ours=ours)


def _rank(observation: _Observation) -> tuple[int, bool]:
    return _METHODS.index(observation.classificationMethod), observation.observationLevel == "event"


def _order(medium: _Medium) -> tuple[str, datetime]:
    return medium.deploymentID, medium.timestamp


def _table(package: Package, folder: Path, name: str, kind: type[Row]) -> Iterator[Row]:
    fields = {heading_key(field): field for field in kind.model_fields}
    for part, text in package.texts(folder, name):
        path = folder / part
        table = find_table(path, text, None, lambda k: 2 * ("deploymentid" in k), "deploymentID")
        for place, cells in table.rows():
            pairs = zip(map(fields.get, table.keys), cells, strict=True)
            given = {field: cell for field, cell in pairs if field and cell not in _MISSING}
            try:
                if given:
                    yield kind.model_validate(given | {"place": f"{part}, {place}"})
            except ValidationError as error:
                raise Refusal(
                    f"{path}, {place}: {first_problem(error.errors())}. Export the package again; "
                    "a spreadsheet may have changed it."
                ) from error
