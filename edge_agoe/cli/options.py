"""Options that several commands share."""

import json
from contextlib import AbstractContextManager
from enum import Enum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import platformdirs

from edge_agoe.cli.parameters import flag, option
from edge_agoe.formats.label_sheet import SheetOptions

if TYPE_CHECKING:
    from edge_agoe.station.state import Station

_DEFAULT_STATE = platformdirs.user_data_path("edge-agoe")

STATE = option("DIR", "The station's folder.", _DEFAULT_STATE, envvar="EDGE_AGOE_STATE")
JSON = flag("--json", "Print JSON.")
DAY = option("DATE", "2026-03-01, or 2026-03-01T14:30.")
ENCODING = option("NAME", "The sheet's encoding, if not Unicode.")
SPECIES = option("NAME", "Only this. Repeat it.")


class Origin(str, Enum):
    survey = "survey"
    site = "site"


OCCASION_DAYS = option("N", "For a detection history.", 7, min=1, max=3660)
OCCASIONS_FROM = option(None, "Whose first day the occasions start on.", Origin.survey)


def opened(
    state: Path, *, create: bool = False, brief: bool = False, **flags: Any
) -> AbstractContextManager["Station"]:
    from edge_agoe.station.settings import load_settings
    from edge_agoe.station.state import open_station

    return open_station(state, load_settings(state, **flags), create=create, brief=brief)


def _station(state: Path = STATE) -> AbstractContextManager["Station"]:
    return opened(state)


def _reading(state: Path = STATE) -> AbstractContextManager["Station"]:
    return opened(state, brief=True)


def _sheet(
    encoding: str | None = ENCODING,
    file_column: str | None = option("NAME", "The sheet's column of file names."),
    species_column: str | None = option("NAME", "The sheet's column of species."),
) -> SheetOptions:
    return SheetOptions(encoding, file_column, species_column)


def _models(
    weights: Path | None = option(
        "FILE", "Starting weights, as safetensors or a torch file, in place of a download."
    ),
    detector: str | None = option(
        "FILE", "A MegaDetector as ONNX, or MegadetectorLite's checkpoint; or default, or none."
    ),
    teacher: str | None = option(
        "NAME|FILE", "A DINOv2 by its hub name or file, or an ONNX classifier; or default, or none."
    ),
) -> dict[str, Any]:
    return {"weights": weights, "detector": detector, "teacher": teacher}


Opened = Annotated["Station", _station]
Reading = Annotated["Station", _reading]  # which opens on a full disk too
Sheet = Annotated[SheetOptions, _sheet]
Models = Annotated[dict[str, Any], _models]  # by setting, like the next


def _start(
    models: Models,
    backbone: str | None = option("NAME", "A manifest's name, if not MobileNetV2."),
    seed: int | None = option("N", "The seed of the learning."),
    species: Path | None = option("LIST", "The site's species, to name them with no labels."),
) -> dict[str, Any]:
    return models | {"backbone": backbone, "seed": seed, "species": species}


Start = Annotated[dict[str, Any], _start]


def configure_pillow() -> None:
    """For the commands that decode cameras' files. The others never import Pillow."""
    from edge_agoe.vision import pillow

    pillow.configure()


def print_json(value: object) -> None:
    print(json.dumps(value, indent=2, default=vars))
