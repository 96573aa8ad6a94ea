"""The fleet head: other stations' labels, as a sketch that joins this station's own in the fit."""

from edge_agoe.errors import Refusal
from edge_agoe.formats.head_file import pack_head, unpack_head
from edge_agoe.online.sketch import Sketch
from edge_agoe.station.species import MAX_SPECIES, parse_species
from edge_agoe.station.store import Store
from edge_agoe.station.store.models import Model


def fleet_head(store: Store, model: Model) -> Sketch | None:
    """Each backbone has its own, as it has its own embeddings."""
    data = store.models.fleet_head(model.id)
    return unpack_head(data) if data else None


def known_species(store: Store) -> list[str]:
    """The station's own, the commonest first, and then those that only the fleet has seen."""
    fleet = fleet_head(store, store.models.serving())
    return list(dict.fromkeys([*store.labels.species_counts(), *(fleet.counts if fleet else ())]))


def set_fleet_head(store: Store, model: Model, sketch: Sketch | None) -> None:
    """Inside a transaction."""
    data = pack_head(sketch) if sketch else None
    if data != store.models.fleet_head(model.id):
        store.models.set_fleet_head(model.id, data)
        store.labels.revise()


def drop_fleet_head(store: Store) -> None:
    with store.transaction():
        serving = store.models.serving()
        if not store.models.fleet_head(serving.id):
            raise Refusal(f"Model {serving.id} has no fleet head. Nothing was changed.")
        set_fleet_head(store, serving, None)
        store.models.decide("unmerged", serving.id, "The fleet head was dropped by hand.")


def foreign_head(data: bytes, width: int) -> Sketch:
    """A head from another machine, held to the rules that a station's own labels obey."""
    sketch = unpack_head(data)
    if sketch.width != width:
        raise Refusal(f"The head reads {sketch.width} features, and its backbone gives {width}.")
    if len(sketch.counts) > MAX_SPECIES:
        raise Refusal(f"The head has {len(sketch.counts)} species, and the limit is {MAX_SPECIES}.")
    for name in sketch.counts:
        if parse_species(name) != {name}:
            raise Refusal(f"The head names {name!r}, which is not a species.")
    return sketch
