"""A list of species with their scientific names and families."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from edge_agoe.errors import Refusal, prefixed
from edge_agoe.formats import text_table, workbook
from edge_agoe.formats.label_columns import TAXA
from edge_agoe.formats.label_rows import read_bytes
from edge_agoe.formats.tables import NoHeader, Table, find_tables
from edge_agoe.records.names import as_seen, as_text, heading_key
from edge_agoe.records.species import MAX_LENGTH, MAX_SPECIES, binomial, parse_species

_COMMON = "commonname", "vernacularname", "englishname", "label", "name", "speciesname", "species"
_LINE = re.compile(
    r"(?:[-*•]|\d+[.)])?\s*(?P<name>[^,;\t()]+?)\s*"  # after any bullet or number
    r"([,;\t(]\s*(?P<taxon>[A-Z][a-z]+( [a-z.]+)*)\)?)?"
)
_MOST_LINES = 20 * MAX_SPECIES

_FAMILY = re.compile(r"\b[a-z]+idae\b")  # as every family of animals is called

_Row = tuple[str, str, str, str]  # its place, a common name, a scientific one and the family


class SpeciesList(NamedTuple):
    taxa: dict[str, str]  # the scientific names, by species
    families: dict[str, str]


def read_species_list(path: Path, encoding: str | None = None) -> SpeciesList:
    """Beside a common name, `species` is the scientific one."""
    taxa, families, data = dict[str, str](), dict[str, str](), read_bytes(path)
    try:
        tables = find_tables(path, data, encoding, _known_columns, "species,scientific_name")
        rows = [row for table in tables for row in _rows_of(table)]
    except NoHeader:
        if not (rows := _plain_lines(path, data, encoding)):
            raise
    for place, common, taxon, family in rows:
        with prefixed(f"{path}, {place}: "):
            _add(taxa, common or taxon, " ".join(as_seen(as_text(taxon)).split()))
        if found := _FAMILY.search(family[:MAX_LENGTH].lower()):
            families |= dict.fromkeys(parse_species(common or taxon), found[0])
    return SpeciesList(taxa, families)


def _rows_of(table: Table) -> Iterator[_Row]:
    headings = _COMMON, TAXA, ["genus"], ["species"], ["family", "familyname"]
    columns = list(map(table.column, headings))
    for place, cells in table.rows():
        common, taxon, genus, epithet, family = (
            "" if column is None or cells[column] == "NA" else cells[column] for column in columns
        )
        if not taxon and columns[0] != columns[3]:
            taxon = epithet if " " in epithet or not genus else binomial(genus, epithet)
        yield place, common, taxon, family


def _plain_lines(path: Path, data: bytes, encoding: str | None) -> list[_Row]:
    """A name on each line, perhaps with its scientific name. None at all if it is anything else."""
    if workbook.is_workbook(data):
        text = "".join(text for _, text in workbook.worksheets(path, data))
    else:
        text = text_table.as_text(path, data, encoding)
    rows, are_taxa = list[_Row](), False
    for number, line in enumerate(text.splitlines()[: _MOST_LINES + 1], 1):
        if not (line := line.replace('"', "").strip(" ,;\t\xa0")):
            continue
        if not (parts := _LINE.fullmatch(line[: 3 * MAX_LENGTH])) or number > _MOST_LINES:
            return []
        if (key := heading_key(parts["name"])) in (*_COMMON, *TAXA):
            rows, are_taxa = [], key in TAXA  # what came before the heading was a title
        else:
            taxon = parts["taxon"] or parts["name"] * are_taxa
            rows.append((f"line {number}", parts["name"], taxon, ""))
    return rows


def _add(taxa: dict[str, str], common: str, taxon: str) -> None:
    if len(taxon) > MAX_LENGTH or not taxon.isprintable():
        raise Refusal(f"{taxon[:40]!r} is not a name of up to {MAX_LENGTH} letters. Type it again.")
    for name in parse_species(common):
        if taxon and (known := taxa.get(name)) and known.lower() != taxon.lower():
            raise Refusal(f"{name} is {taxon} here, and {known} above. Keep one.")
        taxa[name] = taxa.get(name) or taxon
    if len(taxa) > MAX_SPECIES:
        raise Refusal(
            f"The list is over the limit of {MAX_SPECIES} species. Keep those of your area."
        )


def _known_columns(keys: list[str]) -> int:
    common = next((key for key in _COMMON if key in keys), None)
    return bool(common) + any(key in keys for key in {*TAXA, "species", "family"} - {common})
