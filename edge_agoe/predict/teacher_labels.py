"""Machine labels from a teacher that knows names."""

from collections.abc import Sequence

from edge_agoe.formats.class_names import has_lineages
from edge_agoe.models.teacher import as_probabilities
from edge_agoe.online.ridge import Floats
from edge_agoe.records.kinds import EMPTY
from edge_agoe.records.species import Taxon
from edge_agoe.store import Store
from edge_agoe.store.labels import Label

# A label is learned from and exported, so it must be surer than a prediction.
LEAST_CONFIDENCE = 0.8
# A wrong `empty` loses the animal. SpeciesNet asks as much before it overrules a box.
LEAST_FOR_EMPTY = 0.99
# A classifier from another continent would otherwise fill the head with its guesses.
MOST_SPECIES = 100

_AGREEMENT = 0.8


class TeacherLabels:
    def __init__(self, store: Store, teacher: str, names: Sequence[Sequence[str]]) -> None:
        self._store, self._teacher, self._names = store, teacher, names
        self.knows_empty = any(name == EMPTY for name, *_ in names)
        self.is_speciesnet = has_lineages(names)

    def give(self, image: int, output: Floats) -> None:
        """Inside a transaction. Under a ranger's label it is kept too, to judge its name by.

        It replaces another machine's label only with a finer one.
        """
        labels, probabilities = self._store.labels, as_probabilities(output)
        name, scientific_name, *lineage = self._names[int(probabilities.argmax())]
        confidence = float(probabilities.max())
        if not name or confidence < (LEAST_FOR_EMPTY if name == EMPTY else LEAST_CONFIDENCE):
            return
        change = labels.standing_change("teacher", f"the teacher {self._teacher}")
        present = labels.current(image)
        is_checked = bool(present.species) and not present.machine
        species = name if is_checked else self._local_name(change, name, scientific_name)
        if not species or labels.is_in(change, image):
            return
        (now,) = self._store.renames.present([species])
        if present.machine and not any(labels.lies_within(now, each) for each in present.species):
            return
        if species == name and not is_checked:
            taxon = Taxon(scientific_name, "".join(lineage), len(scientific_name.split()) == 1)
            self._store.metadata.note_taxon(now, taxon, machine=True)
        label = Label(frozenset([species]), {}, True, confidence, model=self._teacher)
        labels.add(change, image, label)

    def _local_name(self, change: int, name: str, taxon: str) -> str | None:
        """The rangers' word for what it calls that. None if they have called it several things."""
        store, present = self._store, self._store.renames.present
        if called := store.labels.replacements(change, name):
            theirs = [each for each in called if called[each] >= _AGREEMENT * sum(called.values())]
        else:
            taxa, known = store.metadata.scientific_names(), store.labels.species_counts()
            theirs = [n for n in known if taxon and taxa.get(n, "").lower() == taxon.lower()]
            if len(theirs) != 1:
                return name if present([name])[0] in known or len(known) < MOST_SPECIES else None
        # Its labels follow every rename, and must end at their word.
        return next((each for each in (name, *theirs) if present([each]) == theirs), None)
