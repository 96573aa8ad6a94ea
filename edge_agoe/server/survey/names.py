"""One name for each species, whatever each station calls it."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping

from edge_agoe.errors import Refusal
from edge_agoe.records.kinds import ANIMAL, CANT_TELL, EMPTY, VEHICLE
from edge_agoe.records.species import (
    SEPARATOR,
    UNKNOWN,
    binomial,
    near_name,
    require_species,
)

NEVER_MERGED = frozenset({ANIMAL, CANT_TELL, EMPTY, UNKNOWN, VEHICLE})


def key_of(name: str, taxon: str) -> str:
    return f"{name}{SEPARATOR}{taxon}"


class Names:
    """Names with the same scientific name are one species, which takes the commonest of them.

    A genus alone joins nothing. A name that lacks a scientific name has the one that other stations
    give it, if they agree. `in_use` has the number of surveys that have each key.
    """

    def __init__(self, in_use: Mapping[str, int], merges: Mapping[str, str]) -> None:
        self.merges = merges
        parts = {key: key.split(SEPARATOR, 1) for key in sorted(in_use)}
        given = defaultdict[str, set[str]](set)
        for name, taxon in parts.values():
            given[name] |= {_of_species(name, taxon)} - {""}
        alike = defaultdict[tuple[str, str], list[str]](list)
        for key, (name, taxon) in parts.items():
            taxon = _of_species(name, taxon) or min(given[name] if len(given[name]) == 1 else [""])
            alike["" if taxon else name, taxon].append(key)
        commonest = {}
        for species, keys in alike.items():
            votes = Counter[str]()
            for key in keys:
                votes[parts[key][0]] += in_use[key]
            commonest[species] = votes.most_common(1)[0][0]
        uses = Counter(commonest.values())
        self.keys = dict[str, list[str]]()  # by the fleet's name
        self.scientific_names = dict[str, str]()
        for (plain, taxon), name in commonest.items():
            name = f"{name} ({taxon.lower()})" if taxon and uses[name] > 1 else name
            self.keys.setdefault(name, []).extend(alike[plain, taxon])
            if taxon := taxon or max(parts[key][1] for key in alike[plain, taxon]):
                self.scientific_names[name] = taxon
        self._fleet = {key: name for name, keys in self.keys.items() for key in keys}
        for name, target in merges.items():
            self._merge(name, target)

    def of(self, name: str, taxon: str) -> str:
        return self._fleet.get(key_of(name, taxon), name)

    def aliases(self, name: str) -> list[str]:
        return sorted({key.partition(SEPARATOR)[0] for key in self.keys[name]} - {name})

    def find(self, texts: Iterable[str]) -> list[str]:
        """By the fleet's name, a station's name or the scientific name."""
        found = []
        for name in (name for text in texts for name in sorted(require_species(text))):
            if not (fits := self._called(name)):
                near = near_name(name, self.keys)
                hint = f"Did you mean {near}?" if near else "See `edge-agoe server species`."
                raise Refusal(f"No station has recorded {name}. {hint}")
            if fits[1:]:
                raise Refusal(f"{name} is several species. Choose from {', '.join(fits)}.")
            found += fits
        return list(dict.fromkeys(found))

    def _called(self, name: str) -> list[str]:
        if name in self.keys:
            return [name]
        return [
            each
            for each in self.keys
            if name in (*self.aliases(each), self.scientific_names.get(each, "").lower())
        ]

    def _merge(self, name: str, target: str) -> None:
        """A merge of a name that is no longer in use does nothing."""
        sources, targets = self._called(name), self._called(target)
        if len(sources) == len(targets) == 1:
            both = dict.fromkeys([*targets, *sources])
            taxa = [self.scientific_names.pop(each, "") for each in both]
            target = (
                target if target in self.aliases(targets[0]) and sources == targets else targets[0]
            )
            self.keys[target] = [key for each in both for key in self.keys.pop(each)]
            if taxon := next(filter(None, taxa), None):
                self.scientific_names[target] = taxon
            self._fleet |= dict.fromkeys(self.keys[target], target)


def _of_species(name: str, taxon: str) -> str:
    """The scientific name as it is compared, or "" if it is not that of a species."""
    words = taxon.split()
    is_species = name not in NEVER_MERGED and words[1:] and " " in binomial(*words[:2])
    return " ".join(words).capitalize() if is_species else ""
