"""Species' names, however a ranger types them."""

import difflib
import re
import unicodedata
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from edge_agoe.errors import Refusal
from edge_agoe.records.kinds import ANIMAL, CANT_TELL, EMPTY, HUMAN, NO_RESULT, PEOPLE, VEHICLE
from edge_agoe.records.names import as_seen

UNKNOWN = "unknown"  # the prediction of a station with no labels; never a label
SEPARATOR = ";"
MAX_LENGTH = 100
MAX_SPECIES = 1000

# What other tools, and rangers, write that is no species. DeepFaune speaks four languages.
_WORDS = {
    EMPTY: "blank, nothing, none, nothing here, no animal, no animals, no species, ghost, misfire, "
    "camera misfire, false trigger, false detection, false positive, vide, vuoto, leer",
    CANT_TELL: "cant tell, cant-tell, cannot tell, can not tell, unidentified, unidentifiable, "
    "unidentified species, unknown species, indeterminate, unsure, not sure",
    ANIMAL: "undefined, unidentified animal, unknown animal, animal species, sp, sp., spp, spp., "
    "indéfini, indeterminato, undefiniert",
    UNKNOWN: "unknown unknown, unclassified, unlabelled, unlabeled, not classified, no cv result, "
    "knocked down, skip, corrupted, corrupt, setup, set up, pickup, setup pickup, setup/pickup",
    HUMAN: "humain, umano, mensch",
    VEHICLE: "véhicule, vehicule, veicolo, fahrzeug",
}
_SYNONYMS = {word: name for name, words in _WORDS.items() for word in words.split(", ")}
_BETWEEN = re.compile(r"[;|]| \+ ")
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
    """Only the genus, where the other is a word such as "spp."."""
    genus, epithet = (
        "" if as_typed(word) in {*_SYNONYMS, *_MEANS_UNLABELLED} else word
        for word in (genus, epithet)
    )
    return f"{genus.capitalize()} {epithet.lower()}".strip() if genus else ""


def several(text: str) -> list[str]:
    """The parts of a cell that has several species, or their counts. pandas writes a list."""
    is_list = re.fullmatch(r"\[.*\]", text := text.strip())
    parts = text[1:-1].split(",") if is_list else _BETWEEN.split(text)
    return [part.strip(" '\"") if is_list else part.strip() for part in parts]


def as_typed(name: str) -> str:
    return " ".join(as_seen(name).lower().translate(_AS_TYPED).split())


def parse_species(text: str) -> frozenset[str]:
    """The canonical names in a cell or an answer. None at all where it leaves the image open."""
    if "\n" in text.strip():
        raise Refusal(f"The species {text[:40]!r} runs over two lines. Check its quotes.")
    names = set()
    for name in map(as_typed, several(text)):
        if len(name) > MAX_LENGTH:
            raise Refusal(f"The species {name[:40]!r}... is over {MAX_LENGTH} letters. Shorten it.")
        if any(unicodedata.category(letter) in ("Cc", "Cs") for letter in name):
            raise Refusal(f"The species {name!r} holds something that is not text. Type it again.")
        name = re.sub(r"(?<=\w) spp?\.?$", " species", name)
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


def names_in(text: str) -> tuple[str, Taxon]:
    """The common name and the taxon, from id;class;order;family;genus;species;common name."""
    *ranks, common = (part.strip() for part in text.split(";"))
    if common == NO_RESULT:
        return "", Taxon()
    taxon = Taxon.of(*ranks[1:]) if len(ranks) == 6 else Taxon()
    return common or taxon.scientific_name, taxon
