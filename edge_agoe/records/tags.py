"""What is said of an animal besides its species and its number."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from edge_agoe.errors import Refusal
from edge_agoe.records.names import as_seen, as_text, heading_key

IDENTIFIED_BY = "identified_by"
STANDARD = "sex", "age", "behaviour", "individual", "comment", IDENTIFIED_BY
OWN_PREFIX = "tag:"  # of a user's own field, among the CSV export's columns
MAX_TAGS = 50
MAX_NAME = 100
MAX_GROUPS = 100

_HEADINGS = {
    "sex": "sex gender sightingsex animalsex",
    "age": "age ageclass agegroup agecategory lifestage sightinglifestage animalage",
    "behaviour": "behaviour behavior animalbehaviour animalbehavior",
    "individual": "individual individualid",
    "comment": "comment comments note notes remark remarks observationcomments",
    IDENTIFIED_BY: "identifiedby classifiedby observer analyst labelledby labeledby",
}
_BY_HEADING = {key: name for name, keys in _HEADINGS.items() for key in keys.split()}
_RESERVED = "species", "label", "count", "box"
_SPELLINGS = {"sex": {"m": "male", "f": "female"}, "age": {"sub-adult": "subadult"}}
_MISSING = "", "NA", "N/A", "NaN", "nan", "#N/A", "None"

Tags = Mapping[str, str]  # in a new label, an empty value takes that tag away


class Group(NamedTuple):
    """Animals of one species that have the same tags. An only group has the label's count."""

    size: int | None
    tags: Tags


Groups = tuple[Group, ...]


def tag_name(heading: str) -> str:
    """One of the standard names, or else the user's own as it was typed."""
    name = " ".join(as_seen(as_text(heading)).split())
    if name.lower().startswith(OWN_PREFIX):
        name = name[len(OWN_PREFIX) :].strip()
    name = name.removeprefix("metadata_")  # camtrapR's
    return _BY_HEADING.get(heading_key(name), name)


def is_tag_name(name: str) -> bool:
    return 0 < len(name) <= MAX_NAME and name.isprintable() and name.lower() not in _RESERVED


def read_tags(cells: Mapping[str, str]) -> dict[str, str]:
    """From a file, by their names. A cell that is empty says nothing."""
    return {
        n: _value(n, v) for n, v in cells.items() if v.strip() not in _MISSING and is_tag_name(n)
    }


def require_tags(given: Mapping[str, str]) -> dict[str, str]:
    """As a user gave them, by any heading."""
    tags = {(name := tag_name(heading)): _value(name, value) for heading, value in given.items()}
    for name in (name for name in tags if not is_tag_name(name)):
        raise Refusal(
            f"{name[:40]!r} cannot name a tag. Give up to {MAX_NAME} letters, and none of "
            f"{', '.join(_RESERVED)}."
        )
    if len(tags) > MAX_TAGS:
        raise Refusal(f"A label takes at most {MAX_TAGS} tags at once.")
    return tags


def flattened(groups: Iterable[Group]) -> dict[str, str]:
    """Where the groups differ, a tag's values are joined by "|"."""
    values: dict[str, dict[str, None]] = {}
    for group in groups:
        for name, value in group.tags.items():
            values.setdefault(name, {})[value] = None
    return {name: "|".join(each) for name, each in values.items()}


def names_in_use(tags: Iterable[Iterable[str]]) -> list[str]:
    """With the standard ones first."""
    used = {name for each in tags for name in each}
    return [*(name for name in STANDARD if name in used), *sorted(used.difference(STANDARD))]


def gathered(groups: Sequence[Group]) -> Groups:
    """Groups that all have the same tags are one."""
    if len(groups) > MAX_GROUPS or all(group.tags == groups[0].tags for group in groups):
        return (Group(None, tags),) if (tags := flattened(groups)) else ()
    return tuple(groups)


def updated(earlier: Groups, new: Groups) -> Groups:
    """One group's tags are added to all the earlier groups. Several groups replace them."""
    if len(new) > 1:
        return new
    known = flattened(earlier)
    news = {name: value for name, value in flattened(new).items() if known.get(name) != value}
    merged = (Group(size, {**tags, **news}) for size, tags in earlier or [Group(None, {})])
    return gathered([Group(size, {n: v for n, v in tags.items() if v}) for size, tags in merged])


def as_cell(values: Mapping[str, str]) -> str:
    """One tag of all of an image's species: "female", or else "deer: female; fox: male"."""
    if len(set(values.values())) == 1:
        return next(iter(values.values()))
    return "; ".join(f"{species}: {value}" for species, value in values.items() if value)


def from_cell(cell: str, species: Sequence[str]) -> dict[str, str]:
    """The reverse of `as_cell`."""
    if len(species) > 1:
        head, *rest = re.split(f"(?:^|; )({'|'.join(map(re.escape, species))}): ", cell)
        if not head:
            return dict(zip(rest[::2], rest[1::2], strict=True))
    return dict.fromkeys(species, cell)


def as_groups(stored: Iterable[Sequence[Any]] | None) -> Groups:
    return tuple(Group(*each) for each in stored or ())


def _value(name: str, given: str) -> str:
    value = as_text(given).replace("\0", "").strip()
    return _SPELLINGS[name].get(value.lower(), value.lower()) if name in _SPELLINGS else value
