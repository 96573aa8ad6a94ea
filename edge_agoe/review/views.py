"""What the page shows and does, as plain values."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from PIL import Image, ImageDraw

from edge_agoe.errors import Refusal
from edge_agoe.formats.kinds import EMPTY
from edge_agoe.formats.survey import ImageRecord
from edge_agoe.formats.visits import cover, identify, in_events
from edge_agoe.labelling import changes
from edge_agoe.labelling.queue import LabelQueue
from edge_agoe.online.season import season_accuracy
from edge_agoe.online.species_scores import species_scores
from edge_agoe.serving.fleet_head import known_species
from edge_agoe.serving.focus import focus_of
from edge_agoe.serving.originals import copy_again, original_of
from edge_agoe.station.locks import daemon_pid
from edge_agoe.station.people import PeopleFilter
from edge_agoe.store import Store
from edge_agoe.store.benefit import describe
from edge_agoe.store.copies import LostCopy
from edge_agoe.store.labels import Label
from edge_agoe.store.selection import Selection
from edge_agoe.vision.decode import as_small_copy

EVENTS_A_PAGE = 24
EMPTIES_A_PAGE = 36
# Of one event at a time. The rest come when these have labels.
MOST_FRAMES = 200
MONTHS = 12

_MOST_ORIGINAL_BYTES = 32 * 2**20
_CHANGES_OF_MODEL = "promoted", "reverted", "rollback", "fallback", "adopted", "merged", "unmerged"

View = dict[str, Any]


class Views:
    def __init__(self, store: Store, people: PeopleFilter, state: Path) -> None:
        self._store, self._people, self._state = store, people, state

    def next_event(self, skipped: Collection[int]) -> View:
        if not (query := self._queue(skipped).next()):
            return {"event": None, "unchecked": self._people.count_unchecked()}
        return self._event(Selection(images=query.images[:MOST_FRAMES])) | {"reason": query.reason}

    def next_group(self, skipped: Collection[int]) -> View:
        group = self._queue(skipped).next_group()
        rows = (self._store.records.select(Selection(images=images)) for images in group.values())
        return {"events": [list(map(_frame, records)) for records in rows]}

    def event(self, number: int) -> View:
        return self._event(Selection(events=[number], hidden=self._people.hidden(number)))

    def events(self, selection: Selection, before: int | None) -> View:
        hidden, table = self._people.hidden(), self._store.records
        numbers = table.newest_events(replace(selection, hidden=hidden), before, EVENTS_A_PAGE + 1)
        page, cameras = numbers[:EVENTS_A_PAGE], self._sites()
        events = in_events(table.select(Selection(events=page, hidden=hidden))) if page else []
        cards = [_heading(records, cameras) | _summary(records) for records in events]
        return {
            "events": sorted(cards, key=lambda card: -card["event"]),
            "before": page[-1] if len(numbers) > len(page) else None,
        }

    def empties(self, before: int | None) -> View:
        """Frames that only a machine has called empty."""
        hidden = self._people.hidden()
        wanted = Selection(species=[EMPTY], by_ranger=False, hidden=hidden, with_copy=True)
        images = self._store.records.newest_images(wanted, before, EMPTIES_A_PAGE)
        records = self._store.records.select(Selection(images=images)) if images else ()
        return {"frames": list(map(_frame, records)), "before": min(images, default=None)}

    def label(self, labels: Mapping[str, Label]) -> View:
        """`labels` is by each image's hash, which means the same to any station."""
        by_image = {self._image(sha256): label for sha256, label in labels.items()}
        events = {self._store.images.event_of(image) for image in by_image}
        what = f"event {min(events)}" if len(events) == 1 else f"{len(events)} events"
        summary = changes.add_labels(self._store, by_image, f"{what}, on the page")
        return {"change": summary.change, "new_species": summary.new_species}

    def undo(self, change: int) -> View:
        return {"images": changes.undo(self._store, change).images}

    def choices(self) -> View:
        """The commonest species first."""
        store = self._store
        names, taxa = dict.fromkeys(known_species(store)), store.metadata.species_list()
        deployments = store.deployments.all().values()
        return {
            "species": [{"name": name, "taxon": taxa.get(name)} for name in names | taxa],
            "deployments": {
                each.id: each.name if each.named else each.site_name for each in deployments
            },
            "unassigned": sum(each.is_unassigned for each in deployments),
        }

    def progress(self) -> View:
        store = self._store
        changes = [each for each in store.models.decisions() if each.outcome in _CHANGES_OF_MODEL]
        last = changes[-1] if changes else None
        scores = species_scores(store.predictions.outcomes())
        machine = store.labels.count_images(machine_only=True)
        return {
            "images": store.images.counts().images,
            "by_ranger": store.labels.count_images() - machine,
            "by_machine": machine,
            "months": store.predictions.accuracy_by_month(MONTHS),
            "season": asdict(season_accuracy(store.predictions.tallies())),
            "species": [[name, asdict(score)] for name, score in scores.items()],
            "benefit": describe(store.rounds.current_benefit()),
            "second_looks_due": store.looks.count_due(),
            "rounds": store.rounds.count(),
            "model_change": {"at": last.made_at, "why": last.reason} if last else None,
            "labels_change": store.labels.last_changed_at(),
            "daemon": daemon_pid(self._state) is not None,
        }

    def picture(self, sha256: str, *, full: bool) -> bytes:
        """`full` is the camera's own JPEG, while its card is there and it has not changed."""
        store, image = self._store, self._image(sha256)
        path = original_of(store, image) if full else None
        is_jpeg = path and path.suffix.lower() in (".jpg", ".jpeg")
        if path and is_jpeg and path.stat().st_size < _MOST_ORIGINAL_BYTES:
            return path.read_bytes()
        try:
            return store.copies.of(image)
        except LostCopy:
            return copy_again(store, image) or _notice("No longer kept")

    def crop(self, sha256: str) -> bytes:
        """Of its best box, or else the whole frame."""
        image = self._image(sha256)
        stored = self._store.crops.of(image, focus_of(self._store, image))
        return stored or self.picture(sha256, full=False)

    def _sites(self) -> dict[int, str]:
        return {id_: each.site_name for id_, each in self._store.deployments.all().items()}

    def _queue(self, skipped: Collection[int]) -> LabelQueue:
        hidden = self._people.hidden()
        return LabelQueue(self._store, None, passed={*skipped, *(hidden.events if hidden else ())})

    def _image(self, sha256: str) -> int:
        image = self._store.images.with_hash(sha256)
        if not image or not self._people.is_visible(image):
            raise Refusal("That image is not on this station, or is hidden. Reload the page.")
        return image

    def _event(self, selection: Selection) -> View:
        records = list(self._store.records.select(selection))[:MOST_FRAMES]
        if not records:
            raise Refusal("That event is hidden, or has joined another. Reload the page.")
        heading = _heading(records, self._sites())
        return heading | {"frames": list(map(_frame, records))}


def _notice(text: str) -> bytes:
    card = Image.new("RGB", (512, 384), "dimgray")
    ImageDraw.Draw(card).text((256, 192), text, "white", anchor="mm", font_size=44)
    return as_small_copy(card)


def _heading(records: Sequence[ImageRecord], cameras: Mapping[int, str]) -> View:
    first = records[0]
    taken = first.taken.isoformat(" ", "minutes") if first.dated else None
    return {"event": first.event, "camera": cameras[first.deployment], "taken": taken}


def _summary(records: Sequence[ImageRecord]) -> View:
    said = identify(records)
    return {
        "size": len(records),
        "cover": cover(records, said).sha256,
        "said": [asdict(each) | {"count": each.number} for each in said],
    }


def _frame(record: ImageRecord) -> View:
    view: View = {
        name: getattr(record, name) for name in ("sha256", "file", "event", "width", "height")
    }
    return view | {"said": [asdict(each) | {"tags": each.tags} for each in record.best]}
