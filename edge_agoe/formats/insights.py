"""Wildlife Insights' tables. A project that works by sequence has its labels in a second one."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path

from edge_agoe.errors import Refusal
from edge_agoe.formats.label_columns import MACHINE, score_column
from edge_agoe.formats.label_rows import (
    LabelFile,
    LabelRow,
    as_count,
    as_score,
    as_taken,
    read_bytes,
)
from edge_agoe.formats.tables import Table, find_tables
from edge_agoe.records.kinds import CANT_TELL, EMPTY, NO_RESULT
from edge_agoe.records.species import Taxon
from edge_agoe.records.tags import IDENTIFIED_BY, read_tags, tag_name

IMAGES, SEQUENCES = "images*.csv", "sequences*.csv"
NAMES = "commonname", "species"
TRUE = "1", "1.0", "true", "yes"

_TAGS = "sex", "age", "behavior", "individual_id", "individual_animal_notes", "markings"
_RANKS = "class", "order", "family", "genus", "species"
_READ = {
    *("filename", "sequenceid", "deploymentid", "timestamp", "isblank", "identifiedby"),
    *("numberofobjects", "groupsize", "cvconfidence", *NAMES, *_RANKS),
    *(name.replace("_", "") for name in _TAGS),
}

Cells = Mapping[str, str]  # by key


def is_table(keys: Collection[str], folder: Path) -> bool:
    """A ranger's own sheet may have sequences too, but has no project and no table beside it."""
    if not set(keys).isdisjoint(("label", "speciesname", "animal")):
        return False
    has_labels = "isblank" in keys and not set(keys).isdisjoint(NAMES)
    of_sequences = "sequenceid" in keys and ("projectid" in keys or any(folder.glob(SEQUENCES)))
    return has_labels or of_sequences or "witaxonid" in keys


def read(table: Table, file: int | None, encoding: str | None) -> LabelFile:
    """From either of the two. `file` is the column of the files' names, if this one has them."""
    folder, notes = table.path.parent, []
    if file is not None:
        images = [(table, file)]
        sequences = _beside(folder, SEQUENCES, encoding) if "sequenceid" in table.keys else []
        if not sequences and "identifiedby" not in table.keys and "sequenceid" in table.keys:
            notes.append("There is no sequences.csv beside it to say who identified the images.")
    else:
        sequences = [table]
        images = [(t, t.keys.index("filename")) for t in _beside(folder, IMAGES, encoding)]
        if not images:
            raise Refusal(f"{table.path} names no files. Put the project's images.csv beside it.")
    said = defaultdict(list)
    for each in sequences:
        for _, cells in _rows(each):
            said[cells.get("sequenceid")].append(cells)
    rows, seen = [], set()
    for each, column in images:
        for place, cells in _rows(each):
            name, key = cells[each.keys[column]], cells.get("sequenceid")
            if not key or key not in said:
                rows += [_row(place, name, cells)] if name else []
            elif name and (name, key) not in seen:  # it has a row for each of the sequence's
                seen.add((name, key))
                rows += [_row(place, name, {**cells, **about}) for about in said[key]]
    unread = [h for h, key in zip(table.headings, table.keys, strict=True) if key not in _READ]
    if unread := [repr(heading[:40]) for heading in unread if heading]:
        notes.append(f"These columns are not read: {', '.join(unread[:60])}.")
    return LabelFile("Wildlife Insights", rows, notes)


def _beside(folder: Path, pattern: str, encoding: str | None) -> list[Table]:
    def wanted(keys: list[str]) -> int:
        return ("sequenceid" in keys) + (pattern == SEQUENCES or "filename" in keys)

    found = ((path, read_bytes(path)) for path in sorted(folder.glob(pattern)))
    return [t for each in found for t in find_tables(*each, encoding, wanted, "sequence_id")]


def _rows(table: Table) -> Iterator[tuple[str, Cells]]:
    for place, cells in table.rows():
        given = ("" if cell == "NA" else cell for cell in cells)
        yield place, dict(zip(table.keys, given, strict=True))


def _row(place: str, file: str, cells: Cells) -> LabelRow:
    taxon, who = Taxon.of(*(cells.get(rank, "") for rank in _RANKS)), cells.get("identifiedby", "")
    species = cells.get("commonname") or taxon.scientific_name or cells.get("species", "")
    # A table with no such column is a person's only if it is not a sequence project's.
    unsigned = not who and ("identifiedby" in cells or "sequenceid" in cells)
    machine = unsigned or bool(MACHINE.fullmatch(who))
    score = cells.get("cvconfidence") or cells.get(score_column(tuple(cells)), "")
    if cells.get("isblank", "").lower() in TRUE:
        species, taxon = EMPTY, Taxon()
    elif species.lower().startswith(NO_RESULT):
        species, taxon = "", Taxon()
    elif species.lower() in ("unknown", "unknown species"):
        species, taxon = "" if machine else CANT_TELL, Taxon()
    tags = {tag_name(name): cells.get(name.replace("_", ""), "") for name in _TAGS}
    tags["comment"], tags[IDENTIFIED_BY] = tags.pop("individual_animal_notes"), who * (not machine)
    return LabelRow(
        place,
        file,
        species,
        count=as_count(cells.get("numberofobjects") or cells.get("groupsize")),
        machine=machine,
        unsigned=unsigned,
        confidence=as_score(score),
        taxon=taxon if "species" in cells else taxon._replace(is_group=False),
        taken=as_taken(cells.get("timestamp")),
        tags=read_tags({name: value for name, value in tags.items() if value.lower() != "unknown"}),
        deployment=cells.get("deploymentid", ""),
    )
