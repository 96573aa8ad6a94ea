"""A release: one station's backbone, with the merged heads of all the stations that share it."""

import logging
from dataclasses import dataclass

from edge_agoe.errors import Refusal
from edge_agoe.formats.head_file import pack_head, unpack_head, unpack_remote_head
from edge_agoe.online.sketch import Sketch, merge, merges_of_the_others
from edge_agoe.protocol.documents import File, Offer
from edge_agoe.records.species import MAX_SPECIES
from edge_agoe.server.access import station_named
from edge_agoe.server.catalogue import build, choose
from edge_agoe.server.fleet import Fleet
from edge_agoe.server.rejections import Unavailable
from edge_agoe.server.store import Store

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Release:
    number: int
    model: str
    stations: int  # whose labels are in its head
    species: list[str]


@dataclass(frozen=True)
class Suspension:
    """The last two are what could be published in its place. No model means the serving one."""

    release: int
    revoked: list[str]
    station: int | None
    model: str

    def __str__(self) -> str:
        return (
            f"Release {self.release} holds the labels of {', '.join(self.revoked)}, whose token is "
            "revoked. So it is no longer offered, though stations that have taken it keep it."
        )


def publish(fleet: Fleet, name: str, prefix: str | None = None, *, alone: bool = False) -> Release:
    """Each contributor is offered the head without its own labels.

    With them, it would count them twice, and its gate would judge on events that the head has seen.
    Publishing what is already on offer makes no new release.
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
    sources = {id_: entry.manifest.head for id_, entry in sharing.items()} | {
        station.id: model.head
    }
    made_from = {str(id_): file.sha256 for id_ in sketches if (file := sources[id_])}
    with fleet.database.transaction() as store:
        number, made = store.releases.next_number(), (station.name, model.weights, made_from)
        for last in store.releases.latest(1):
            if (last.offer.origin, last.offer.weights, last.made_from) == made:
                return Release(last.offer.number, model.id, len(sketches), species)
        for file in filter(None, [everyone, *heads.values()]):
            store.files.add(file)
        offer = Offer(number=number, origin=station.name, weights=model.weights, head=everyone)
        store.releases.add(offer, heads, made_from)
    return Release(number, model.id, len(sketches), species)


def species_in(fleet: Fleet, offer: Offer) -> list[str]:
    return sorted(unpack_head(fleet.read(offer.head)).counts) if offer.head else []


def suspension(store: Store) -> Suspension | None:
    """If the latest release holds the labels of a station that is revoked."""
    if not ((offer := store.releases.current()) and (revoked := store.releases.revoked_in(offer))):
        return None
    active = {
        name: id_
        for id_, name, is_revoked in store.releases.latest(1)[0].stations
        if not is_revoked
    }
    if origin := active.get(offer.origin):
        model = store.models.with_backbone(origin, offer.weights.digest())
        return Suspension(offer.number, revoked, origin, model or "")
    return Suspension(offer.number, revoked, next(iter(active.values()), None), "")


def _put_head(fleet: Fleet, sketch: Sketch | None) -> File | None:
    if sketch is None:
        return None
    data = pack_head(sketch)
    file = File.of(data)
    fleet.objects.put(file.sha256, data)
    return file
