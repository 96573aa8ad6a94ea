"""A list of species with their scientific names."""

from pathlib import Path

from edge_agoe.errors import Refusal, prefixed
from edge_agoe.formats.label_rows import read_bytes
from edge_agoe.formats.label_sheet import TAXON_HEADERS
from edge_agoe.formats.tables import find_tables
from edge_agoe.records.names import as_seen, as_text
from edge_agoe.records.species import MAX_LENGTH, MAX_SPECIES, binomial, parse_species

_COMMON = "commonname", "vernacularname", "englishname", "label", "name", "speciesname", "species"


def read_species_list(path: Path, encoding: str | None = None) -> dict[str, str]:
    """The scientific names, by species. Beside a common name, `species` is the scientific one."""
    taxa: dict[str, str] = {}
    example = "species,scientific_name"
    for table in find_tables(path, read_bytes(path), encoding, _known_columns, example):
        columns = [table.column(keys) for keys in (_COMMON, TAXON_HEADERS, ["genus"], ["species"])]
        for place, cells in table.rows():
            common, taxon, genus, epithet = (
                "" if column is None or cells[column] == "NA" else cells[column]
                for column in columns
            )
            if not taxon and columns[0] != columns[3]:
                taxon = epithet if " " in epithet or not genus else binomial(genus, epithet)
            with prefixed(f"{path}, {place}: "):
                _add(taxa, common or taxon, " ".join(as_seen(as_text(taxon)).split()))
    return taxa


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
    return bool(common) + any(key in keys for key in {*TAXON_HEADERS, "species"} - {common})
