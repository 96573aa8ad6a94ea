"""Tags as an observation's columns, and back."""

import re
from collections.abc import Mapping
from urllib.parse import unquote

from edge_agoe.formats.camtrap_dp import BOX_TAG, COUNT_TAG, LABEL_TAG
from edge_agoe.records.tags import Tags, is_tag_name, read_tags, tag_name

# What is in observationTags with no name of its own.
KEYWORDS = "keywords"

_NUMBER = r"\d+(\.\d+)?"
# Each tag's column, and the values that the standard allows there.
_COLUMNS = {
    "sex": ("sex", "female|male"),
    "age": ("lifeStage", "adult|subadult|juvenile"),
    "behaviour": ("behavior", ".*"),
    "individual": ("individualID", ".*"),
    "comment": ("observationComments", ".*"),
    "cameraSetupType": ("cameraSetupType", "setup|calibration"),
    "individualPositionRadius": ("individualPositionRadius", _NUMBER),
    "individualPositionAngle": ("individualPositionAngle", r"-?(90|[1-8]?\d(\.\d+)?)"),
    "individualSpeed": ("individualSpeed", _NUMBER),
}


def escaped(found: re.Match[str]) -> str:
    return "".join(f"%{byte:02X}" for byte in found[0].encode())


def as_columns(tags: Tags) -> tuple[dict[str, str], list[str]]:
    """Those that have a column, and the rest as the items of observationTags."""
    columns, others = {}, []
    for name, value in tags.items():
        if name in _COLUMNS and re.fullmatch(_COLUMNS[name][1], value, re.DOTALL):
            columns[_COLUMNS[name][0]] = value
        elif name == KEYWORDS:
            others.append(value)
        else:
            others.append(f"{re.sub('[%|:]', escaped, name)}:{re.sub('[%|]', escaped, value)}")
    return columns, others


def from_columns(cells: Mapping[str, str], *, ours: bool) -> dict[str, str]:
    tags = {name: cells.get(column, "") for name, (column, _) in _COLUMNS.items()}
    keywords = []
    for item in filter(None, map(str.strip, cells.get("observationTags", "").split("|"))):
        name, _, value = (unquote(part) if ours else part for part in item.partition(":"))
        if value and is_tag_name(name := tag_name(name)) and not tags.get(name):
            tags[name] = value
        elif not (ours and (item in (BOX_TAG, COUNT_TAG) or item.startswith(LABEL_TAG))):
            keywords.append(item)
    return read_tags(tags | {KEYWORDS: "|".join(keywords)} if keywords else tags)
