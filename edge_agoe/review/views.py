"""What the page shows and does, as plain values."""

import logging
import time
from collections.abc import Collection, Iterator, Mapping, Sequence
from concurrent.futures import Executor
from contextlib import contextmanager
from dataclasses import asdict, replace
from typing import Any

from PIL import Image, ImageDraw

from edge_agoe.accuracy.benefit import describe
from edge_agoe.accuracy.season import season_accuracy
from edge_agoe.accuracy.species_scores import species_scores
from edge_agoe.errors import Refusal
from edge_agoe.goals import TEACH, Goal
from edge_agoe.labelling.queue import LabelQueue
from edge_agoe.predict.best_box import best_box_of
from edge_agoe.predict.fleet_head import known_species
from edge_agoe.predict.originals import copies_again, original_of
from edge_agoe.predict.settle import Settler
from edge_agoe.records.images import Identification, ImageRecord
from edge_agoe.records.kinds import EMPTY
from edge_agoe.records.visits import cover, identify, in_events
from edge_agoe.station.locks import daemon_pid
from edge_agoe.station.state import Station
from edge_agoe.store.copies import LostCopy
from edge_agoe.store.selection import Selection
from edge_agoe.vision.decode import as_small_copy

log = logging.getLogger(__name__)

EVENTS_A_PAGE = 24
EMPTIES_A_PAGE = 36
# Of one event at a time. The rest come when these have labels.
MOST_FRAMES = 200
MONTHS = 12
PATIENCE_SECONDS = 1.0

_MOST_READS = 12  # of the archive for one page, where most events with a fitting frame do not fit
_MOST_ORIGINAL_BYTES = 32 * 2**20
_CHANGES_OF_MODEL = "promoted", "reverted", "rollback", "fallback", "adopted", "merged", "unmerged"

View = dict[str, Any]


class Views:
    """Each view settles the guesses that it shows, and `outdated` counts any that it could not."""

    def __init__(self, station: Station, loader: Executor | None = None) -> None:
        self._store, self._people, self._state = station.store, station.people, station.folder
        self._settler, self._failure = Settler(station, loader), ""

    def settle_some(self) -> bool:
        with self._despite_failure():
            return self._settler.step()
        return False

    def next_event(self, passed: Collection[int], goal: Goal = TEACH) -> View:
        queue, hidden = self._queue(passed)
        query, progress = None, None if goal == TEACH else goal.progress(self._store)
        with self._despite_failure():
            query = goal.next(self._store, self._settler, queue)
        query = query or (queue.earliest() if goal == TEACH else None)
        # The page should not ask ahead while each answer changes what to ask next.
        ahead = goal == TEACH and not queue.is_cold()
        view = {"reason": query and query.reason, "ahead": ahead, "progress": progress}
        return view | hidden | self._open_frames([query.event] if query else [])

    def next_sheet(self, passed: Collection[int]) -> View:
        queue, hidden = self._queue(passed)
        self._settle_archive()
        events, are_alike = queue.next_sheet()
        return {"alike": are_alike} | hidden | self._open_frames(events)

    def events(self, numbers: Collection[int]) -> View:
        """With their labelled frames too."""
        hidden = self._people.hidden(*numbers) if len(numbers) == 1 else self._people.hidden()
        view = self._with_frames(self._settled(Selection(events=numbers, hidden=hidden)))
        if not view["events"]:
            raise Refusal("That event is hidden, or has joined another.")
        return view

    def browse(self, selection: Selection, start: int | None, count: int = 0) -> View:
        """The latest first. `next` starts the following page, on which an event may come again."""
        view, hidden = self._settle_archive(), self._people.hidden()
        selection, count = (
            replace(selection, hidden=hidden, guesses=True),
            max(count, EVENTS_A_PAGE),
        )
        cards, sites = dict[int, View](), self._sites()
        for _ in range(_MOST_READS):
            wanted = count - len(cards)
            found = self._store.records.latest_events(selection, start, wanted + 1)
            page, start = [*found][:wanted], [*found.values(), None][min(wanted, len(found))]
            records = self._settled(Selection(events=page, hidden=hidden)) if page else []
            for each in sorted(in_events(records), key=lambda each: page.index(each[0].event)):
                if _fits(identify(each), selection):
                    cards[each[0].event] = _heading(each, sites) | _summary(each)
            if start is None or len(cards) == count:
                break
        return view | {"events": list(cards.values()), "next": start}

    def empties(self, before: int | None) -> View:
        """Frames that only a machine has called empty, and those that a ranger says are not."""
        view, hidden = self._settle_archive(), self._people.hidden()
        wanted = Selection(species=[EMPTY], by_ranger=False, hidden=hidden, with_copy=True)

        def frames(images: Sequence[int]) -> list[View]:
            records = self._settled(Selection(images=images, hidden=hidden)) if images else []
            return list(map(self._frame, records))

        images = self._store.records.newest_images(wanted, before, EMPTIES_A_PAGE)
        return view | {
            "frames": frames(images),
            "marked": frames(self._store.queue.marked(EMPTIES_A_PAGE)),
            "before": min(images, default=None),
        }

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

    def goal(self, goal: Goal) -> View:
        return self._settle_archive() | {"progress": goal.progress(self._store)}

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
            "labels": list((store.labels.species_counts() | store.labels.coarse_counts()).items()),
            "checked": store.predictions.accuracy()[1],
            "months": store.predictions.accuracy_by_month(MONTHS),
            "season": asdict(season_accuracy(store.predictions.tallies())),
            "species": [[name, asdict(score)] for name, score in scores.items()],
            "benefit": describe(store.rounds.current_benefit(), store.skipping.saving()),
            "second_looks_due": store.second_look.count_due(),
            "rounds": store.rounds.count(),
            "model_change": {"at": last.made_at, "why": last.reason} if last else None,
            "labels_change": store.labels.last_changed_at(),
            "daemon": daemon_pid(self._state) is not None,
        }

    def image(self, sha256: str) -> int:
        """The page names an image by its hash, which means the same to any station."""
        image = self._store.images.with_hash(sha256)
        if not image or not self._people.is_visible(image):
            raise Refusal("That image is not on this station, or is hidden.")
        return image

    def picture(self, sha256: str, *, full: bool) -> bytes:
        """`full` is the camera's own JPEG, while its card is there and it has not changed."""
        store, image = self._store, self.image(sha256)
        path = original_of(store, image) if full else None
        is_jpeg = path and path.suffix.lower() in (".jpg", ".jpeg")
        if path and is_jpeg and path.stat().st_size < _MOST_ORIGINAL_BYTES:
            return path.read_bytes()
        try:
            return store.copies.of(image)
        except LostCopy:
            return copies_again(store, image).get(image) or _notice("No longer kept")

    def crop(self, sha256: str) -> bytes:
        """Of its best box, or else the whole frame."""
        image = self.image(sha256)
        stored = self._store.crops.of(image, best_box_of(self._store, image))
        return stored or self.picture(sha256, full=False)

    def _sites(self) -> dict[int, str]:
        return {id_: each.site_name for id_, each in self._store.deployments.all().items()}

    def _queue(self, passed: Collection[int]) -> tuple[LabelQueue, View]:
        """With how much of it is hidden."""
        events = hidden.events if (hidden := self._people.hidden()) else ()
        counts = {"hidden": len(events), "unchecked": self._people.count_unchecked()}
        return LabelQueue(self._store, self._settler, passed={*passed, *events}), counts

    @contextmanager
    def _despite_failure(self) -> Iterator[None]:
        """Labels are still taken while no model can run."""
        try:
            yield
        except (Refusal, OSError) as error:
            if str(error) != self._failure:
                log.error("Predictions are not being updated. %s", error)
            self._failure = str(error)

    def _settle_archive(self) -> View:
        """For a view that chooses among all the answers. A large archive takes longer than this."""
        deadline = time.monotonic() + PATIENCE_SECONDS
        while time.monotonic() < deadline and self.settle_some():
            pass
        return {"outdated": self._store.predictions.count_outdated()}

    def _settled(self, selection: Selection) -> list[ImageRecord]:
        with self._despite_failure():
            self._settler.settle(self._store.records.newest_images(selection, None, -1))
        return list(self._store.records.select(replace(selection, guesses=True)))

    def _open_frames(self, events: Sequence[int]) -> View:
        images = [i for event in events for i in self._store.queue.unlabelled(event)[:MOST_FRAMES]]
        records = self._settled(Selection(images=images)) if images else []
        return self._with_frames(sorted(records, key=lambda each: events.index(each.event)))

    def _with_frames(self, records: Sequence[ImageRecord]) -> View:
        store, sites = self._store, self._sites()
        outdated = store.predictions.outdated(store.heads.version(), [r.image for r in records])
        events = [
            _heading(each, sites) | {"frames": list(map(self._frame, each[:MOST_FRAMES]))}
            for each in in_events(records)
        ]
        return {"events": events, "outdated": len(outdated)}

    def _frame(self, record: ImageRecord) -> View:
        """`version` comes back with an answer, to show that nobody has labelled it meanwhile."""
        view = {key: getattr(record, key) for key in ("sha256", "file", "event", "width", "height")}
        said = [asdict(each) | {"tags": each.tags, "vague": each.is_vague} for each in record.best]
        version = self._store.labels.ranger_change(record.image) if record.by_ranger else 0
        return view | {"said": said, "version": version}


def _notice(text: str) -> bytes:
    card = Image.new("RGB", (512, 384), "dimgray")
    ImageDraw.Draw(card).text((256, 192), text, "white", anchor="mm", font_size=44)
    return as_small_copy(card)


def _heading(records: Sequence[ImageRecord], sites: Mapping[int, str]) -> View:
    first = records[0]
    taken = first.taken.isoformat(" ", "minutes") if first.dated else None
    return {"event": first.event, "site": sites[first.deployment], "taken": taken}


def _summary(records: Sequence[ImageRecord]) -> View:
    said = identify(records)
    return {
        "size": len(records),
        "cover": cover(records, said).sha256,
        "said": [asdict(each) | {"count": each.number} for each in said],
    }


def _fits(said: Sequence[Identification], selection: Selection) -> bool:
    """The store filters frames, and a card shows what is said of the whole event."""
    confidence = (1 if said[0].confidence is None else said[0].confidence) if said else 0
    least, most = selection.min_confidence or 0, selection.max_confidence
    return (
        (not selection.species or any(each.species in selection.species for each in said))
        and least <= confidence <= (1 if most is None else most)
        and selection.by_ranger in (None, bool(said) and said[0].source == "ranger")
    )
