"""The registry of backbones. Each is one JSON manifest, and models/README.md has the fields."""

import json
import os
from collections.abc import Mapping
from dataclasses import asdict, field
from functools import cache
from importlib import resources
from pathlib import Path
from typing import Annotated, TypeVar

from pydantic import ConfigDict, Field, PositiveFloat, ValidationError
from pydantic.dataclasses import dataclass

from edge_agoe.errors import Refusal, first_problem

MIN_INPUT_SIZE = 32  # a backbone shrinks its input up to 32 times
InputSize = Annotated[int, Field(ge=MIN_INPUT_SIZE, le=1024)]

ADAPTED = "adapted."  # before the stored name of each of an adapted tail's tensors

Tensor = TypeVar("Tensor")


def with_adapted_tail(tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """The network that has its adapted tail in the starting one's place."""
    in_order = sorted(tensors, key=lambda name: name.startswith(ADAPTED))
    return {name.removeprefix(ADAPTED): tensors[name] for name in in_order}


@dataclass(frozen=True, config=ConfigDict(extra="forbid", allow_inf_nan=False, defer_build=True))
class Manifest:
    architecture: Annotated[str, Field(pattern=r"^[\w.-]{1,100}$")]
    timm_model: str
    hub_repository: str
    licence: str
    input_size: InputSize
    mean: tuple[float, float, float]
    std: tuple[PositiveFloat, PositiveFloat, PositiveFloat]
    first_trained: str  # the first stage that AGOE trains
    torchvision_names: bool = False  # its tensors are stored and sent under torchvision's names
    default_rank: int | None = field(default=None, compare=False)  # `init` tries the lowest first

    @classmethod
    def from_json(cls, text: str | bytes) -> "Manifest":
        return cls(**json.loads(text))

    def to_json(self) -> str:
        return json.dumps(asdict(self))


def registry() -> dict[str, Manifest]:
    """The shipped manifests and those in `EDGE_AGOE_MANIFESTS`, by name, the defaults first."""
    return _read_all(os.environ.get("EDGE_AGOE_MANIFESTS", ""))


def manifest_of(architecture: str) -> Manifest:
    if architecture not in registry():
        raise Refusal(f"There is no backbone {architecture!r}. They are {', '.join(registry())}.")
    return registry()[architecture]


@cache
def _read_all(more: str) -> dict[str, Manifest]:
    shipped = resources.files("edge_agoe.manifests").iterdir()
    manifests: dict[str, Manifest] = {}
    for file in (*shipped, *(sorted(Path(more).iterdir()) if more else ())):
        if file.name.endswith(".json") and not file.name.startswith("."):
            try:
                manifest = Manifest.from_json(file.read_bytes())
            except (TypeError, ValueError, RecursionError) as error:
                cause = (
                    first_problem(error.errors()) if isinstance(error, ValidationError) else error
                )
                raise Refusal(f"{file} is not a backbone's manifest: {cause}.") from error
            if manifests.setdefault(manifest.architecture, manifest) is not manifest:
                raise Refusal(f"{file}: {manifest.architecture} exists. Give it another name.")
    order = sorted(manifests.values(), key=lambda m: (m.default_rank or 10**9, m.architecture))
    return {manifest.architecture: manifest for manifest in order}
