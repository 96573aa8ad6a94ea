"""The class prior as it was last stored, for readers that load no model."""

from edge_agoe.formats.kinds import ANIMAL
from edge_agoe.store import Store


def current_prior(store: Store) -> dict[str, float]:
    """The likeliest species first. Until LASU has seen a frame, these are the labels' shares."""
    state = store.heads.prior_state.get()
    prior = state["prior"] if state else {}
    if not prior or store.labels.learnable_species() - {ANIMAL, *prior}:
        counts = store.labels.species_counts()
        prior = {name: count / sum(counts.values()) for name, count in counts.items()}
    return dict(sorted(prior.items(), key=lambda item: -item[1]))
