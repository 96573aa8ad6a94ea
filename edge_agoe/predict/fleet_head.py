"""The fleet head: other stations' labels, as a sketch that joins this station's own in the fit."""

from edge_agoe.errors import Refusal
from edge_agoe.formats.head_file import pack_head, unpack_head
from edge_agoe.online.sketch import Sketch
from edge_agoe.store import Store
from edge_agoe.store.models import Model


def fleet_head(store: Store, model: Model, views: int = 1) -> Sketch | None:
    """Each backbone has its own. Its species follow this station's renames."""
    data = store.heads.fleet_head(model.id)
    sketch = unpack_head(data).with_views(views) if data else None
    return sketch and sketch.renamed(store.renames.present(sketch.counts))


def known_species(store: Store) -> list[str]:
    """The station's own, the commonest first, and then those that only the fleet has seen."""
    fleet = fleet_head(store, store.models.serving())
    return list(dict.fromkeys([*store.labels.species_counts(), *(fleet.counts if fleet else ())]))


def set_fleet_head(store: Store, model: Model, sketch: Sketch | None) -> None:
    """Inside a transaction."""
    store.heads.set_fleet_head(model.id, pack_head(sketch) if sketch else None)


def drop_fleet_head(store: Store) -> None:
    with store.transaction():
        serving = store.models.serving()
        if not store.heads.fleet_head(serving.id):
            raise Refusal(f"Model {serving.id} has no fleet head. Nothing was changed.")
        set_fleet_head(store, serving, None)
        store.models.decide("unmerged", serving.id, "The fleet head was dropped by hand.")
