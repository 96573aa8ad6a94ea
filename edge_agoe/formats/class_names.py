"""A classifier's list of labels: a line for each of its outputs, or JSON."""

import json
import re
from collections.abc import Sequence
from pathlib import Path

from edge_agoe.errors import Refusal, prefixed
from edge_agoe.formats.label_rows import read_bytes
from edge_agoe.formats.text_table import as_text
from edge_agoe.records.species import Taxon, names_in, parse_species

_MOST_LETTERS = 10_000_000
_SPECIESNET_RANKS = 6
_WORDNET_ID = re.compile(r"^n\d{8}\s+")  # before each of ImageNet's names


def read_class_names(path: Path, outputs: int) -> list[list[str]]:
    """For each output a species, a scientific name and any lineage. A blank one is never given."""
    text = as_text(path, read_bytes(path))
    if len(text) > _MOST_LETTERS:
        raise Refusal(f"{path} is over the limit of {_MOST_LETTERS:,} letters.")
    is_json = path.suffix.lower() == ".json" or text.lstrip()[:1] in ("[", "{")
    lines = _in_json(path, text) if is_json else text.splitlines()
    if len(lines) < outputs or any(map(str.strip, lines[outputs:])):
        raise Refusal(
            f"{path} has {len(lines)} labels, and the teacher has {outputs} outputs. It needs a "
            "line for each, in their order, and no heading."
        )
    return [_names(path, number, line) for number, line in enumerate(lines[:outputs], 1)]


def has_lineages(class_names: Sequence[Sequence[str]]) -> bool:
    """Only SpeciesNet's list does. That model reads the exact box, and not a square around it."""
    return any(len(each) > 2 for each in class_names)


def _in_json(path: Path, text: str) -> list[str]:
    """A list, an object by number, or the hub's config.json, which holds such an object."""
    try:
        given = json.loads(text)
        if isinstance(given, dict):
            given = given.get("id2label", given)
            given = [given[str(number)] for number in range(len(given))]
        return [str.strip(each[-1] if isinstance(each, list) else each) for each in given]
    except (ValueError, LookupError, TypeError, RecursionError) as error:
        raise Refusal(
            f"{path} is not a JSON list of names, or an object with a name for 0, 1 and so on."
        ) from error


def _names(path: Path, number: int, line: str) -> list[str]:
    """Of several names, the first, unless the line is one of SpeciesNet's."""
    line = _WORDNET_ID.sub("", line.strip())
    common, taxon = names_in(line) if line.count(";") == _SPECIESNET_RANKS else (line, Taxon())
    with prefixed(f"{path}, label {number}: "):
        name = min(parse_species(re.split("[,;]", common)[0].strip(' "')), default="")
    return [name, taxon.scientific_name, *filter(None, [taxon.lineage])]
