"""Reading a sheet of labels: a ranger's own, or one from another tool."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from edge_agoe.errors import Refusal
from edge_agoe.formats import insights, records_csv, timelapse
from edge_agoe.formats import label_columns as known
from edge_agoe.formats.label_rows import LabelFile, LabelRow, as_box, as_count, as_score, read_bytes
from edge_agoe.formats.tables import NoHeader, Table, find_tables
from edge_agoe.records.boxes import Box
from edge_agoe.records.names import heading_key
from edge_agoe.records.species import Taxon, binomial, names_in, several
from edge_agoe.records.tags import (
    IDENTIFIED_BY,
    MAX_TAGS,
    STANDARD,
    from_cell,
    is_tag_name,
    read_tags,
    tag_name,
)

_EXAMPLE = "file,species"
_BOX = "bboxleft", "bboxtop", "bboxright", "bboxbottom", "filewidth", "fileheight"
_READ = {
    *("sha256", "relativepath", "directory", "deployment", "deploymentid", "genus"),
    *(*known.SOURCES, "machinelabel", "labelmodel", *known.TAXA, *known.COUNTS),
    *map(heading_key, timelapse.STATION_COLUMNS),
}
_OURS = {*map(heading_key, records_csv.COLUMNS), "datetime"}
# As in Species 2 and Count 2, for the second animal of a row.
_NUMBERED = re.compile(rf"({'|'.join([*known.SPECIES, *known.TAXA, *known.COUNTS])})([1-9])")

Cells = Mapping[str, str]  # by key


@dataclass(frozen=True)
class SheetOptions:
    encoding: str | None = None
    file_column: str | None = None
    species_column: str | None = None
    ignored_columns: Collection[str] = ()


class _Layout(NamedTuple):
    species: str  # the keys of two columns
    score: str
    tool: known.Classifier | None
    numbers: Sequence[str]  # of the further animals that a row has columns for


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
    tool = known.classifier_of(table.keys)
    score = _score_column(table, table.keys[species], tool)
    used = (
        file,
        species,
        *(n for n, key in enumerate(table.keys) if score and known.SCORE.fullmatch(key)),
    )
    tags, unread = _other_columns(table, used, options.ignored_columns, tool)
    is_predicted = table.keys[species] in known.PREDICTIONS or table.keys[species].startswith(
        "predict"
    )
    numbers = sorted({found[2] for found in map(_NUMBERED.fullmatch, table.keys) if found} - {"1"})
    unsigned = is_predicted or bool(score)
    layout = _Layout(table.keys[species], score, tool, numbers)
    for place, cells in table.rows():
        row = LabelRow(place, cells[file], cells[species], unsigned=unsigned)
        if row.species and not row.file:
            raise Refusal(
                f"{table.path}, {place}: {row.species!r} has no file name beside it. Fill in "
                f"{names[file]!r}, or delete the row."
            )
        if heading_key(row.file) == table.keys[file]:
            if heading_key(row.species) not in (
                *known.SPECIES,
                table.keys[species],
            ):  # as in a joined sheet's header
                raise Refusal(_mistaken_header(table))
        elif row.file:
            given = {name: cells[column] for name, column in tags.items()}
            rows += _in_full(row, dict(zip(table.keys, cells, strict=True)), given, layout)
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


def _score_column(table: Table, species: str, tool: known.Classifier | None) -> str:
    """Scores beside a column of predictions are of those, and a ranger's "high" or "3" is none."""
    key = known.score_column(tuple(table.keys))
    if not key or (species in known.SPECIES and {"prediction", "sha256"} & {*table.keys}):
        return ""
    column = table.keys.index(key)
    cells = (cells[column] for _, cells in table.rows())
    is_score = re.compile(r"[.,]\d|\d[eE]-|\d\s?%|^\d{2,3}$(?<!^10)").search
    return key if tool or any(map(is_score, cells)) else ""


def _other_columns(
    table: Table, used: Collection[int], ignored: Collection[str], tool: known.Classifier | None
) -> tuple[dict[str, int], list[str]]:
    """The column of each tag, and the headings of those that are not read at all."""
    tags: dict[str, int] = {}
    unread, unwanted = [], {*map(heading_key, ignored), *known.FILES, *known.SPECIES}
    read = _READ | {*_BOX, tool.verified} if tool else _READ
    read = read | {"species", "specificepithet"} if "genus" in table.keys else read
    for column, (heading, key) in enumerate(zip(table.headings, table.keys, strict=True)):
        name = tag_name(heading)
        is_others = name not in STANDARD and (tool or key in _OURS or known.NO_TAG.fullmatch(key))
        if column in used or key in read or not key or _NUMBERED.fullmatch(key):
            continue
        if is_others or key in unwanted or name in tags or len(tags) == MAX_TAGS:
            unread += [] if "sha256" in table.keys and key in _OURS else [heading]
        elif is_tag_name(name):
            tags[name] = column
        else:
            unread.append(heading)
    return tags, unread


def _in_full(
    row: LabelRow, cells: Cells, tags: Mapping[str, str], layout: _Layout
) -> Iterator[LabelRow]:
    """A row for each of its species, with what its other cells say."""
    file, species, source = row.file, row.species, _first(cells, known.SOURCES).lower()
    folder = cells.get("relativepath") or cells.get("directory")
    if folder and not re.search(r"[\\/]", file):
        file = folder if folder.endswith(file) else f"{folder}/{file}"
    if "relativepath" in cells and not (cells.get("sha256") and "machinelabel" in cells):
        species = re.sub(r",(?=\S)", ";", species)  # as Timelapse joins a field of several choices
    if not species and (told := cells.get("machinelabel")):
        species, source = told, "machine"
    model = cells.get("labelmodel", "")
    if tool := layout.tool:
        is_verified = cells.get(tool.verified, "").lower() in insights.TRUE
        source, model = "human" if is_verified else "machine", tool.name
    elif known.MACHINE.fullmatch(author := tags.get(IDENTIFIED_BY, "")):
        source, model = "machine", author
    unsigned = source not in ("ranger", "human", "machine") if source else row.unsigned
    row = replace(
        row,
        file=file,
        sha256=cells.get("sha256", ""),
        machine=source == "machine" or unsigned,
        unsigned=unsigned,
        confidence=as_score(cells.get(layout.score, "")) if layout.score else None,
        model=model,
        box=_box(cells) if tool else None,
        deployment=_first(cells, ("deployment", "deploymentid")),
    )
    animals = [] if source == "prediction" else list(_animals(species, cells, layout))
    names = [name for name, *_ in animals]
    values = {tag: from_cell(cell, names) for tag, cell in tags.items() if cell}
    for name, count, taxon in animals or [("", "", Taxon())]:
        own = read_tags({tag: by_species.get(name, "") for tag, by_species in values.items()})
        yield replace(
            row, species=name, count=1 if row.box else as_count(count), taxon=taxon, tags=own
        )


def _animals(species: str, cells: Cells, layout: _Layout) -> Iterator[tuple[str, str, Taxon]]:
    """Each one's name, count and taxon. A cell may have several, and one may take several cells."""
    column = layout.species
    stem = column.removesuffix("1") if _NUMBERED.fullmatch(column) else column
    for number in "1", *layout.numbers:
        ends = ("", "1") if number == "1" else (number,)
        text = species if number == "1" else cells.get(stem + number, "")
        counts, taxa = (
            _first(cells, [key + end for key in keys for end in ends])
            for keys in (known.COUNTS, known.TAXA)
        )
        if re.match(r"[0-9a-f-]{36};", text):  # as SpeciesNet writes a class
            name, taxon = names_in(text)
            yield name, counts, taxon
            continue
        genus, epithet = cells.get("genus", ""), _first(cells, ("specificepithet", "species"))
        if genus and number == "1" and " " not in epithet:
            taxa = taxa or binomial(genus, epithet)
            is_group = bool(taxa) and " " not in taxa
            text = text if text and text != epithet else taxa + " species" * is_group
        names = several(text)
        own = (
            parts if len(parts := several(each)) == len(names) else [""] * len(names)
            for each in (counts, taxa)
        )
        for name, count, given in zip(names, *own, strict=True):
            if name or number == "1":
                yield name, count, Taxon(read_tags({"taxon": given}).get("taxon", ""))


def _box(cells: Cells) -> Box | None:
    """AddaxAI has a row for each box."""
    try:
        left, top, right, bottom, width, height = (float(cells[key]) for key in _BOX)
        return as_box((left, top, right - left, bottom - top), width, height)
    except (KeyError, ValueError, ZeroDivisionError):
        return None


def _first(cells: Cells, keys: Sequence[str]) -> str:
    return next((cells[key] for key in keys if cells.get(key)), "")


def _headers(options: SheetOptions, keys: Collection[str]) -> tuple[Sequence[str], Sequence[str]]:
    """For the file and the species. To Timelapse, a relative path is only the folder."""
    has_both = "humanverified" in keys  # AddaxAI's absolute path is the folder that it read
    files = ("filepath", "file", "filename", "relativepath") if has_both else known.FILES
    file, species = options.file_column, options.species_column
    names = [heading_key(species)] if species else (*known.SPECIES, *known.TAXA, *known.PREDICTIONS)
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
