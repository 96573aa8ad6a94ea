"""Machine labels from a teacher that knows names."""

from collections.abc import Sequence

from edge_agoe.formats.speciesnet import is_group
from edge_agoe.models.teacher import as_probabilities
from edge_agoe.online.ridge import Floats
from edge_agoe.records.species import names_a_group
from edge_agoe.store import Store
from edge_agoe.store.labels import Label

# A label is learned from and exported, so it must be surer than a prediction.
LEAST_CONFIDENCE = 0.8
# A classifier from another continent would otherwise fill the head with its guesses.
MOST_SPECIES = 100

_AGREEMENT = 0.8


class TeacherLabels:
    def __init__(self, store: Store, teacher: str, names: Sequence[Sequence[str]]) -> None:
        self._store, self._teacher, self._names = store, teacher, names

    def give(self, image: int, output: Floats) -> None:
        """Inside a transaction. Under a ranger's label it is kept too, to judge its name by."""
        labels, probabilities = self._store.labels, as_probabilities(output)
        (name, taxon), confidence = (
            self._names[int(probabilities.argmax())],
            float(probabilities.max()),
        )
        present = labels.current(image)
        if not name or confidence < LEAST_CONFIDENCE or present.machine:
            return
        change = labels.standing_change("teacher", f"the teacher {self._teacher}")
        species = name if present.species else self._local_name(change, name, taxon)
        if species and not labels.is_in(change, image):
            label = Label(frozenset([species]), {}, True, confidence, model=self._teacher)
            labels.add(change, image, label)
            if taxon and species == name and not present.species:
                self._store.metadata.suggest_scientific_names({name: taxon})
            if species == name and (is_group(taxon) or names_a_group(name)):
                self._store.metadata.note_groups([name])

    def _local_name(self, change: int, name: str, taxon: str) -> str | None:
        """The rangers' word for what it calls that. None if they have called it several things."""
        store = self._store
        if called := store.labels.replacements(change, name):
            commonest = max(called, key=called.__getitem__)
            return commonest if called[commonest] >= _AGREEMENT * sum(called.values()) else None
        taxa, known = store.metadata.scientific_names(), store.labels.species_counts()
        same = [each for each in known if taxon and taxa.get(each, "").lower() == taxon.lower()]
        if len(same) == 1:
            return same[0]
        return name if name in known or len(known) < MOST_SPECIES else None
