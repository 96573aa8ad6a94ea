"""The class prior, for readers that load no model."""

from edge_agoe.store import Store

RECENT_FRAMES = 300

_DECAY = 0.99  # for each later frame


def current_prior(store: Store) -> dict[str, float]:
    """Of the deployment that the latest image came from, with the likeliest species first.

    LASU's estimate is that of one head, and a label makes it out of date. Until the next image
    comes, these are the shares of the latest frames, by their labels or else their predictions.
    Until LASU has seen any frame, they are the shares of all the labels.
    """
    state = store.heads.prior_state.get()
    if state and state.get("head") == store.heads.version():
        prior = state["prior"]
    else:
        counts = store.labels.species_counts()
        prior = {name: count / sum(counts.values()) for name, count in counts.items()}
        latest = store.deployments.latest(1) if state else []
        recent = store.predictions.recent(latest[0], RECENT_FRAMES) if latest else []
        for age, each in enumerate(reversed(recent)):
            if each.species in prior:
                prior[each.species] += each.confidence * _DECAY**age
    total = sum(prior.values())
    return {name: prior[name] / total for name in sorted(prior, key=lambda name: -prior[name])}
