"""Reading a sheet of labels: a ranger's own, or one from Timelapse, camtrapR or AddaxAI."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from edge_agoe.errors import Refusal
from edge_agoe.formats import insights, records_csv, timelapse
from edge_agoe.formats.label_rows import LabelFile, LabelRow, as_box, as_count, read_bytes
from edge_agoe.formats.tables import NoHeader, Table, find_tables
from edge_agoe.records.kinds import ANIMAL
from edge_agoe.records.names import heading_key
from edge_agoe.records.species import Taxon
from edge_agoe.records.tags import MAX_TAGS, STANDARD, from_cell, is_tag_name, read_tags, tag_name

# Compared without case, spaces or punctuation. Where a sheet has several, the earliest here wins.
FILE_HEADERS = ("filepath", "file", "filename", "image", "imagename", "imagefile", "photo", "path")
SPECIES_HEADERS = ("label", "commonname", "species", "speciesname", "animal", "class")
TAXON_HEADERS = ("scientificname", "latinname", "binomial")
COUNT_HEADERS = ("count", "numberofanimals", "groupsize", "metadatacount")

_EXAMPLE = "file,species"
_VERIFIED = "humanverified"  # AddaxAI's
_SOURCES = "labelsource", "classificationmethod"
_SCORES = "confidence", "conf", "score", "probability", "prob", "classificationprobability"
_BOX = "bboxleft", "bboxtop", "bboxright", "bboxbottom", "filewidth", "fileheight"
_READ = {
    *("sha256", "relativepath", "directory", "deployment", "deploymentid"),
    *(*_SOURCES, "machinelabel", "labelmodel", _VERIFIED, *TAXON_HEADERS, *COUNT_HEADERS),
    *map(heading_key, timelapse.STATION_COLUMNS),
}
_OURS = {*map(heading_key, records_csv.COLUMNS), "datetime"}
# These describe the file, or what a program made of it, and not the animal.
_NO_TAG = re.compile(
    r"(date|time|delta|gps|exif|bbox|file|folder|root|absolute|unnamed|camera|image).*"
    r"|id|x?\d*|station|site|location|latitude|longitude|deleteflag|datatype|nimages|make|model"
    r"|hierarchicalsubject|metadataspecies"
)

Cells = Mapping[str, str]  # by key


@dataclass(frozen=True)
class SheetOptions:
    encoding: str | None = None
    file_column: str | None = None
    species_column: str | None = None
    ignored_columns: Collection[str] = ()


def read_sheet(path: Path, options: SheetOptions | None = None) -> LabelFile:
    return parse_sheet(path, read_bytes(path), options or SheetOptions())


def parse_sheet(path: Path, data: bytes, options: SheetOptions) -> LabelFile:
    try:
        wanted = partial(_known_columns, path, options)
        tables = find_tables(path, data, options.encoding, wanted, _EXAMPLE)
    except NoHeader as failure:
        raise Refusal(_explain(path, failure)) from None
    sheets = [_read(table, options) for table in tables]
    titles = ("" if table.title is None else f" of {table.title!r}" for table in tables)
    return LabelFile(
        ", and ".join(each.description + title for each, title in zip(sheets, titles, strict=True)),
        [row for each in sheets for row in each.rows],
        [note for each in sheets for note in each.notes],
    )


def _read(table: Table, options: SheetOptions) -> LabelFile:
    file, species = map(table.column, _headers(options, table.keys))
    is_chosen = options.species_column and table.keys[species or 0] not in insights.NAMES
    if insights.is_table(table.keys, table.path.parent) and not is_chosen:
        return insights.read(table, file, options.encoding)
    if file is None or species is None:
        raise Refusal(_explain(table.path, NoHeader(table.path, table.headings, _EXAMPLE)))
    names, rows, untagged = table.headings, list[LabelRow](), 0
    tags, unread = _other_columns(table, (file, species), options.ignored_columns)
    unsigned = _may_be_a_classifiers(table, table.keys[species])
    for place, cells in table.rows():
        row = LabelRow(place, cells[file], cells[species], unsigned=unsigned)
        if row.species and not row.file:
            raise Refusal(
                f"{table.path}, {place}: {row.species!r} has no file name beside it. Fill in "
                f"{names[file]!r}, or delete the row."
            )
        if heading_key(row.file) == table.keys[file]:
            if heading_key(row.species) not in SPECIES_HEADERS:  # as in a joined sheet's header
                raise Refusal(_mistaken_header(table))
        elif row.file:
            given = {name: cells[column] for name, column in tags.items()}
            rows += _in_full(row, dict(zip(table.keys, cells, strict=True)), given)
            untagged += not rows[-1].species and not read_tags(given).keys().isdisjoint(STANDARD)
    before = table.text[:10_000].partition(names[file])[0]
    is_below_text = heading_key(before) != "".join(table.keys[:file])
    if is_below_text and not any(re.search(r"[\d.]", row.file) for row in rows):  # no file's name
        raise Refusal(_mistaken_header(table))
    own = [names[column] for name, column in tags.items() if name not in STANDARD]
    notes = [
        *[f"These columns are kept as your own tags: {_listed(own)}."] * bool(own),
        *[f"These columns are not read: {_listed(unread)}."] * bool(unread),
        *[f"{untagged} row(s) have tags but no species, and are not kept."] * bool(untagged),
    ]
    return LabelFile(f"the columns {names[file]!r} and {names[species]!r}", rows, notes)


def _may_be_a_classifiers(table: Table, species: str) -> bool:
    """Its species have scores. Those beside a column of predictions are of the predictions."""
    if species.startswith("predict"):
        return True
    scores = [column for column, key in enumerate(table.keys) if key in _SCORES]
    if not scores or (species in SPECIES_HEADERS and {"prediction", "sha256"} & {*table.keys}):
        return False
    cells = (cells[column] for _, cells in table.rows() for column in scores)
    return any(re.search(r"[.,]\d|\d[eE]-|\d\s?%", cell) for cell in cells)


def _other_columns(
    table: Table, used: Collection[int], ignored: Collection[str]
) -> tuple[dict[str, int], list[str]]:
    """The column of each tag, and the headings of those that are not read at all."""
    tags: dict[str, int] = {}
    unread, unwanted = [], {*map(heading_key, ignored), *FILE_HEADERS, *SPECIES_HEADERS}
    is_addax = _VERIFIED in table.keys  # its other columns are the file's EXIF
    read = _READ | {*_BOX, "confidence"} if is_addax else _READ
    for column, (heading, key) in enumerate(zip(table.headings, table.keys, strict=True)):
        name = tag_name(heading)
        is_others = name not in STANDARD and (is_addax or key in _OURS or _NO_TAG.fullmatch(key))
        if column in used or key in read or not key:
            continue
        if is_others or key in unwanted or name in tags or len(tags) == MAX_TAGS:
            unread += [] if "sha256" in table.keys and key in _OURS else [heading]
        elif is_tag_name(name):
            tags[name] = column
        else:
            unread.append(heading)
    return tags, unread


def _in_full(row: LabelRow, cells: Cells, tags: Mapping[str, str]) -> Iterator[LabelRow]:
    """A row for each of its species, with what its other cells say."""
    file, species, source = row.file, row.species, _first(cells, _SOURCES).lower()
    folder = cells.get("relativepath") or cells.get("directory")
    if folder and not re.search(r"[\\/]", file):
        file = folder if folder.endswith(file) else f"{folder}/{file}"
    if "relativepath" in cells and not (cells.get("sha256") and "machinelabel" in cells):
        species = re.sub(r",(?=\S)", ";", species)  # as Timelapse joins a field of several choices
    taxon = _first(cells, TAXON_HEADERS)
    if source == "prediction":
        species = ""
    elif not species and (told := cells.get("machinelabel")):
        species, source = told, "machine"
    unsigned = source not in ("ranger", "human", "machine") if source else row.unsigned
    row = replace(
        row,
        file=file,
        sha256=cells.get("sha256", ""),
        machine=source == "machine" or unsigned,
        unsigned=unsigned,
        model=cells.get("labelmodel", ""),
        deployment=_first(cells, ("deployment", "deploymentid")),
    )
    names = [name.strip() for name in species.split(";")]
    counts, taxa = (
        parts if len(parts := text.split(";")) == len(names) else [""] * len(names)
        for text in (_first(cells, COUNT_HEADERS), taxon)
    )
    values = {tag: from_cell(cell, names) for tag, cell in tags.items() if cell}
    for name, count, taxon in zip(names, counts, taxa, strict=True):
        own = read_tags({tag: by_species.get(name, "") for tag, by_species in values.items()})
        taxon = read_tags({"taxon": taxon}).get("taxon", "")
        each = replace(row, species=name, count=as_count(count), taxon=Taxon(taxon), tags=own)
        yield _from_addax(each, cells) if _VERIFIED in cells else each


def _from_addax(row: LabelRow, cells: Cells) -> LabelRow:
    """It has a row for each box, which is a machine's until a person has verified it."""
    try:
        confidence = min(1.0, max(0.0, float(cells.get("confidence", "").replace(",", "."))))
    except ValueError:
        confidence = None
    try:
        left, top, right, bottom, width, height = (float(cells[key]) for key in _BOX)
        box = as_box((left, top, right - left, bottom - top), width, height)
    except (KeyError, ValueError, ZeroDivisionError):
        box = None
    return replace(
        row,
        species=ANIMAL if row.species.lower() == "unidentified animal" else row.species,
        machine=cells[_VERIFIED].lower() not in insights.TRUE,
        unsigned=False,
        confidence=confidence,
        model="AddaxAI",
        box=box,
        count=1 if box else row.count,
    )


def _first(cells: Cells, keys: Sequence[str]) -> str:
    return next((cells[key] for key in keys if cells.get(key)), "")


def _headers(options: SheetOptions, keys: Collection[str]) -> tuple[Sequence[str], Sequence[str]]:
    """For the file and the species. To Timelapse, a relative path is only the folder."""
    files = (*FILE_HEADERS, "relativepath") if _VERIFIED in keys else FILE_HEADERS
    file, species = options.file_column, options.species_column
    names = [heading_key(species)] if species else (*SPECIES_HEADERS, *TAXON_HEADERS)
    return [heading_key(file)] if file else files, names


def _known_columns(path: Path, options: SheetOptions, keys: list[str]) -> int:
    if "deploymentid" in keys and "observationlevel" in keys:  # Camtrap DP's, which names no file
        return 1
    found = sum(not set(keys).isdisjoint(names) for names in _headers(options, keys))
    return found + insights.is_table(keys, path.parent)


def _explain(path: Path, failure: NoHeader) -> str:
    if not failure.closest:
        return f"{path} is empty. It needs a header such as: {_EXAMPLE}"
    if "deploymentID" in failure.closest:
        return f"{path} is one table of a Camtrap DP package. Give its datapackage.json."
    return (
        f"{path} has no header that names both a file and a species column. The columns found are "
        f"{failure.listed}. Name the two with --file-column and --species-column."
    )


def _mistaken_header(table: Table) -> str:
    return (
        f"{table.path}, {table.place(table.line)} looks like a header, but the rows below it do "
        "not fit. Name the real header's columns with --file-column and --species-column."
    )


def _listed(headings: Sequence[str]) -> str:
    return ", ".join(repr(heading[:40]) for heading in headings[:60])
