"""Options that several commands share."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import platformdirs
import typer

if TYPE_CHECKING:
    from edge_agoe.station.state import Station

DEFAULT_STATE = platformdirs.user_data_path("edge-agoe")

State = Annotated[
    Path,
    typer.Option("--state", envvar="EDGE_AGOE_STATE", metavar="DIR", help="The station's folder."),
]
Weights = Annotated[
    Path | None,
    typer.Option(
        "--weights",
        metavar="FILE",
        help="Starting weights, as safetensors or a torch file, in place of a download.",
    ),
]
Backbone = Annotated[
    str | None,
    typer.Option("--backbone", metavar="NAME", help="A manifest's name, if not MobileNetV2."),
]
Detector = Annotated[
    str | None,
    typer.Option(
        "--detector",
        metavar="FILE",
        help="A MegaDetector as ONNX, or MegadetectorLite's checkpoint; or default, or none.",
    ),
]
Teacher = Annotated[
    str | None,
    typer.Option(
        "--teacher",
        metavar="NAME|FILE",
        help="A DINOv2's name on the hub or its file, or any ONNX classifier; or default, or none.",
    ),
]
TeacherLabels = Annotated[
    Path | None,
    typer.Option("--teacher-labels", metavar="FILE", help="A name for each output of the teacher."),
]
PeopleDetector = Annotated[
    str | None,
    typer.Option(
        "--people-detector",
        metavar="FILE",
        help="DETR's tensors, or a MegaDetector as ONNX, for the second look; or default, or none.",
    ),
]
Provider = Annotated[
    str | None, typer.Option("--provider", metavar="NAME", help="auto, tensorrt, cuda or cpu.")
]
Seed = Annotated[int | None, typer.Option("--seed", metavar="N", help="The seed of the learning.")]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Site = Annotated[str | None, typer.Option(metavar="NAME", help="The place's name.")]
Degrees = Annotated[float | None, typer.Option(metavar="DEGREES", help="Decimal, in WGS 84.")]
Day = Annotated[str | None, typer.Option(metavar="DATE", help="2026-03-01, or 2026-03-01T14:30.")]
Timezone = Annotated[
    str | None,
    typer.Option(metavar="OFFSET", help="Of the camera's clock: -08:00, or Africa/Nairobi."),
]
Encoding = Annotated[
    str | None,
    typer.Option("--encoding", metavar="NAME", help="The sheet's encoding, if not Unicode."),
]
FileColumn = Annotated[
    str | None,
    typer.Option("--file-column", metavar="NAME", help="The sheet's column of file names."),
]
SpeciesColumn = Annotated[
    str | None,
    typer.Option("--species-column", metavar="NAME", help="The sheet's column of species."),
]


def configure_pillow() -> None:
    """For the commands that decode cameras' files. The others never import Pillow."""
    from edge_agoe.vision import pillow

    pillow.configure()


@contextmanager
def opened(
    state: Path, *, create: bool = False, brief: bool = False, **flags: object
) -> Iterator["Station"]:
    from edge_agoe.station.settings import load_settings
    from edge_agoe.station.state import open_station

    with open_station(state, load_settings(state, **flags), create=create, brief=brief) as station:
        yield station
