"""Reading a file of labels in whichever format it is. Its content decides, and not its name."""

import json
import re
from functools import partial
from pathlib import Path
from typing import Any

from edge_agoe.errors import Refusal, first_problem
from edge_agoe.formats import insights, text_table
from edge_agoe.formats.camtrap_dp import DESCRIPTORS, PACKAGE
from edge_agoe.formats.label_rows import LabelFile, read_bytes
from edge_agoe.formats.label_sheet import SheetOptions, parse_sheet

# Each takes 64 bytes or more once it is read, and can be written in two.
MAX_CONTAINERS = 8_000_000

_FORMATS = "CSV, xlsx, Camtrap DP, COCO Camera Traps, MegaDetector or SpeciesNet"
_JSON = re.compile(r'\s*(\{\s*["}]|\[\s*[\[\]{"])')
_OTHERS = {
    b"\xff\xd8\xff": "a JPEG image",
    b"\x89PNG": "a PNG image",
    b"%PDF": "a PDF",
    b"\x1f\x8b": "compressed with gzip, and its name does not end in .gz",
    b"SQLite format 3": "an SQLite database, such as Timelapse's own",
}


def read_labels(path: Path, options: SheetOptions | None = None) -> LabelFile:
    options, path = options or SheetOptions(), table_in(path) or path / PACKAGE
    data = read_bytes(path)
    for start, kind in _OTHERS.items():
        if data.startswith(start):
            raise Refusal(f"{path} is {kind}. Labels are read from {_FORMATS}.")
    if not is_json(data):
        return parse_sheet(path, data, options)
    return _read_document(path, parse_json(path, data, options.encoding))


def is_json(data: bytes) -> bool:
    return _JSON.match(data[:400].decode(json.detect_encoding(data), "replace")) is not None


def parse_json(path: Path, data: bytes, encoding: str | None) -> Any:
    if data.count(b"[") + data.count(b"{") > MAX_CONTAINERS:
        raise Refusal(
            f"{path} is over the limit of {MAX_CONTAINERS:,} lists and objects. Split it."
        )
    try:
        return json.loads(text_table.as_text(path, data, encoding))
    except RecursionError as error:
        raise Refusal(
            f"{path} is nested hundreds deep. Labels are read from {_FORMATS}."
        ) from error
    except ValueError as error:
        raise Refusal(f"{path} is not whole JSON: {error}. Export it again.") from error


def table_in(path: Path) -> Path | None:
    """A file itself, or the one that stands for a folder: a Camtrap DP, or a project's download."""
    if not path.is_dir():
        return path
    patterns = *DESCRIPTORS, insights.SEQUENCES, insights.IMAGES
    return next((found for pattern in patterns for found in sorted(path.glob(pattern))), None)


def _read_document(path: Path, document: Any) -> LabelFile:
    from pydantic import ValidationError

    from edge_agoe.formats import coco, megadetector, speciesnet
    from edge_agoe.formats.camtrap_dp import reading

    keys = document.keys() if isinstance(document, dict) else set()
    for name, marks, read in (
        ("Camtrap DP", {"resources"}, partial(reading.read, folder=path.parent)),
        ("SpeciesNet", {"predictions"}, speciesnet.read),
        ("MegaDetector", {"images", "detection_categories"}, megadetector.read),
        ("COCO Camera Traps", {"images", "categories"}, coco.read),
    ):
        if marks <= keys:
            try:
                return LabelFile(name, list(read(document)))
            except ValidationError as error:
                fault = first_problem(error.errors())
            except LookupError as error:
                fault = f"it refers to {error}, and does not define it"
            raise Refusal(f"{path} is not valid {name}: {fault}. Export it again.")
    raise Refusal(f"{path} is JSON of another kind. Labels are read from {_FORMATS}.")
