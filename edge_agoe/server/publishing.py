"""A release: one station's backbone, with the merged heads of all the stations that share it."""

import logging
from dataclasses import dataclass

from edge_agoe.errors import Refusal
from edge_agoe.formats.head_file import pack_head, unpack_remote_head
from edge_agoe.online.sketch import Sketch, merge, merges_of_the_others
from edge_agoe.protocol.documents import File, Offer
from edge_agoe.records.species import MAX_SPECIES
from edge_agoe.server.access import station_named
from edge_agoe.server.catalogue import build, choose
from edge_agoe.server.fleet import Fleet
from edge_agoe.server.rejections import Unavailable

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Release:
    number: int
    model: str
    stations: int  # whose labels are in its head
    species: list[str]


def publish(fleet: Fleet, name: str, prefix: str | None = None, *, alone: bool = False) -> Release:
    """Each contributor is offered the head without its own labels.

    With them, it would count them twice, and its gate would judge on events that the head has seen.
    """
    with fleet.database.transaction() as store:
        station = station_named(store, name)
        if station.revoked:
            raise Refusal(
                f"{station.name} is revoked, so its model and labels are not published. If you "
                "trust it again, give it a new token with `server add-station --new-token`."
            )
        model = choose(store, station, prefix)
        active = {each.id: each.name for each in store.stations.active()}
        sharing = {} if alone else store.models.sharing(model.weights.digest())
    width = build(fleet, model).width
    sketches = {station.id: unpack_remote_head(fleet.read(model.head), width)} if model.head else {}
    for other, entry in sharing.items():
        if other in active and other != station.id and entry.manifest.head:
            try:
                sketches[other] = unpack_remote_head(fleet.read(entry.manifest.head), width)
            except Unavailable:
                raise
            except Refusal as cause:
                log.warning("The head of %s is left out. %s", active[other], cause)
    species = sorted({each for sketch in sketches.values() for each in sketch.counts})
    if not species:
        raise Refusal(f"Model {model.id} of {station.name} has no labels behind it. Give it some.")
    if len(species) > MAX_SPECIES:
        raise Refusal(f"Together they have over {MAX_SPECIES} species. Publish with --alone.")
    everyone = _put_head(fleet, merge(list(sketches.values())))
    others = merges_of_the_others(list(sketches.values()))
    heads = {id_: _put_head(fleet, rest) for id_, rest in zip(sketches, others, strict=True)}
    with fleet.database.transaction() as store:
        number = store.releases.next_number()
        for file in filter(None, [everyone, *heads.values()]):
            store.files.add(file)
        offer = Offer(number=number, origin=station.name, weights=model.weights, head=everyone)
        store.releases.add(offer, heads)
    return Release(number, model.id, len(sketches), species)


def _put_head(fleet: Fleet, sketch: Sketch | None) -> File | None:
    if sketch is None:
        return None
    data = pack_head(sketch)
    file = File.of(data)
    fleet.objects.put(file.sha256, data)
    return file
