"""Species' names, however a ranger types them."""

import difflib
import re
import unicodedata
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from edge_agoe.errors import Refusal
from edge_agoe.records.kinds import CANT_TELL, EMPTY, PEOPLE
from edge_agoe.records.names import as_seen

UNKNOWN = "unknown"  # the prediction of a station with no labels; never a label
SEPARATOR = ";"
MAX_LENGTH = 100
MAX_SPECIES = 1000

_SYNONYMS = {
    **dict.fromkeys(("blank", "nothing", "false trigger"), EMPTY),
    **dict.fromkeys(("cant tell", "cant-tell", "cannot tell", "can not tell"), CANT_TELL),
}
# How SpeciesNet and Wildlife Insights name a group, where a file has no taxonomy to say so.
_GROUP = re.compile(r".+ (family|species|order)|(.+ )?mammal")
_MEANS_UNLABELLED = {
    *("", UNKNOWN, "n/a", "null", "-", "?"),
    *("na", "<na>", "nan"),  # R and pandas
    *("#n/a", "#nv", "#ref!", "#value!", "#name?"),  # a formula that failed
}
# Phones and spreadsheets change apostrophes and hyphens as they are typed.
_AS_TYPED = str.maketrans("_\u2018\u2019\u2010\u2011\u2013\u2014", " ''----")


class Taxon(NamedTuple):
    scientific_name: str = ""
    lineage: str = ""  # from the class down to the genus, as far as it goes: "mammalia;carnivora"
    is_group: bool = False  # a classifier that is unsure of the species names its genus or family

    @classmethod
    def of(cls, class_: str, order: str, family: str, genus: str, epithet: str) -> "Taxon":
        ranks = ";".join((class_, order, family, genus)).lower().rstrip(";").split(";")
        name = binomial(genus, epithet) or ranks[-1].capitalize()
        return cls(name, ";".join(ranks) if all(ranks) else "", bool(name) and " " not in name)


class Taxonomy(NamedTuple):
    groups: Mapping[str, Sequence[str]] = {}  # by species: "canis species", then "canidae family"
    people: frozenset[str] = PEOPLE


def binomial(genus: str, epithet: str) -> str:
    return f"{genus.capitalize()} {epithet.lower()}".strip() if genus else ""


def parse_species(text: str) -> frozenset[str]:
    """The canonical names in a cell or an answer. None at all where it leaves the image open."""
    if "\n" in text.strip():
        raise Refusal(f"The species {text[:40]!r} runs over two lines. Check its quotes.")
    names = set()
    for part in text.split(SEPARATOR):
        name = " ".join(as_seen(part).lower().translate(_AS_TYPED).split())
        if len(name) > MAX_LENGTH:
            raise Refusal(f"The species {name[:40]!r}... is over {MAX_LENGTH} letters. Shorten it.")
        if any(unicodedata.category(letter) in ("Cc", "Cs") for letter in name):
            raise Refusal(f"The species {name!r} holds something that is not text. Type it again.")
        names.add(_SYNONYMS.get(name, name))
    return frozenset(names - _MEANS_UNLABELLED)


def require_species(text: str) -> frozenset[str]:
    names = parse_species(text)
    if not names:
        raise Refusal(
            f'{text!r} is not a species. Give a name, {EMPTY} for no animal, or "{CANT_TELL}".'
        )
    return names


def names_a_group(name: str) -> bool:
    return _GROUP.fullmatch(name) is not None


def near_name(name: str, known: Collection[str], taxa: Mapping[str, str] = {}) -> str | None:
    """A known name of which this one looks like a misspelling.

    A name that has a scientific name in `taxa` is a misspelling only of one with the same, or none.
    """
    own = taxa.get(name, "").lower()
    possible = [each for each in known if not own or taxa.get(each, own).lower() == own]
    return next(iter(difflib.get_close_matches(name, possible, n=1, cutoff=0.8)), None)
