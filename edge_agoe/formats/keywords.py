"""The keywords that digiKam and Lightroom write, as XMP in an image or in a file beside it.

Classifiers write the same keywords, and nothing in them says who did.
"""

import logging
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

from edge_agoe.errors import Refusal
from edge_agoe.formats.label_rows import LabelRow, as_count
from edge_agoe.records.names import heading_key
from edge_agoe.records.species import parse_species
from edge_agoe.records.tags import STANDARD, read_tags, tag_name

log = logging.getLogger(__name__)

MAX_XMP_BYTES = 2**20
_END_BYTES = 8 * 2**20

# The first that a file has is read. Each comes with what separates a keyword's levels.
_LISTS = {
    "{http://ns.adobe.com/lightroom/1.0/}hierarchicalSubject": "|",
    "{http://www.digikam.org/ns/1.0/}TagsList": "/",
    "{http://purl.org/dc/elements/1.1/}subject": "|",
}
_ITEM = "{http://www.w3.org/1999/02/22-rdf-syntax-ns#}li"
_START, _END = b"<x:xmpmeta", b"</x:xmpmeta>"
_SPECIES = "species", "animal", "animals"

Keywords = tuple[tuple[str, ...], ...]  # each with its levels, from the top


def read_keywords(path: Path, data: bytes = b"") -> Keywords:
    """`data` is the image's own bytes. A file beside it wins, as it does in those programs."""
    for sidecar in (f"{name}.{end}" for name in (path.name, path.stem) for end in ("xmp", "XMP")):
        with suppress(OSError), path.with_name(sidecar).open("rb") as file:
            if keywords := _parse(file.read(MAX_XMP_BYTES), path.with_name(sidecar)):
                return keywords
    return _parse(data, path)


def ends_of(clip: Path) -> bytes:
    """Every container has its XMP before the pictures or after them."""
    with clip.open("rb") as file:
        start = file.read(_END_BYTES)
        file.seek(max(len(start), clip.stat().st_size - _END_BYTES))
        return start + file.read(_END_BYTES)


def label_rows(keywords: Keywords, file: str, known: Collection[str]) -> Iterator[LabelRow]:
    """A species is a keyword under "Species", as camtrapR has them, or else one that is `known`."""
    under = [(levels, levels[-1]) for levels in keywords if len(levels) > 1]
    species = [last for levels, last in under if heading_key(levels[0]) in _SPECIES]
    species = species or [each[-1] for each in keywords if _is_among(each[-1], known)]
    values = {tag_name(levels[-2]): last for levels, last in under if last not in species}
    count = next((as_count(values.pop(k)) for k in list(values) if k.lower() == "count"), None)
    if len(species) > 1:  # nothing says which animal they are of
        count, values = None, {k: v for k, v in values.items() if k in STANDARD[-2:]}
    for name in species:
        row = LabelRow("keywords", file, name, count=count, tags=read_tags(values))
        yield replace(row, machine=True, unsigned=True, model="keywords")


def _is_among(keyword: str, known: Collection[str]) -> bool:
    with suppress(Refusal):
        return any(name in known for name in parse_species(keyword))
    return False


def _parse(data: bytes, path: Path) -> Keywords:
    start = data.find(_START)
    end = data.find(_END, start, start + MAX_XMP_BYTES)
    if start < 0:
        return ()
    try:
        # With no prolog it can declare no entities.
        packet = ElementTree.fromstring(data[start : max(start, end) + len(_END)])
    except ElementTree.ParseError as error:
        log.warning("The keywords of %s cannot be read: %s.", path, error)
        return ()
    for tag, separator in _LISTS.items():
        items = [item.text or "" for each in packet.iter(tag) for item in each.iter(_ITEM)]
        if items:
            return tuple(tuple(level.strip() for level in each.split(separator)) for each in items)
    return ()
