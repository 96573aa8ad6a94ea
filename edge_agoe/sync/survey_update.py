"""Finding the rows of the survey that the server lacks."""

import hashlib
import logging
import time
from collections.abc import Iterator
from dataclasses import dataclass

from edge_agoe.errors import Refusal
from edge_agoe.predict.completion import complete, is_unfinished
from edge_agoe.protocol.documents import (
    MAX_FILE_BYTES,
    MAX_REVISIONS,
    MAX_SURVEY_BYTES,
    File,
    SurveyUpdate,
)
from edge_agoe.protocol.survey import ROWS, Change, checked, pack
from edge_agoe.station.state import Station
from edge_agoe.sync.survey_rows import survey_rows

log = logging.getLogger(__name__)

# Finding the changes reads every event, so the daemon then rests for so many times as long.
_REST = 100
_QUICK_SECONDS = 1


@dataclass(frozen=True)
class Packed:
    update: SurveyUpdate | None = None
    data: bytes = b""
    unfinished: bool = False
    fault: str | None = None
    seconds: float = 0

    @property
    def file(self) -> File | None:
        return self.update.file if self.update else None


def pack_survey(station: Station, *, in_background: bool) -> Packed:
    """All of it or none, as effort whose events are missing would read as absence.

    In the background it leaves unfinished answers to the daemon, whose governor limits that work.
    """
    store, through = station.store, station.store.images.latest()
    if not store.models.exist():
        return Packed()
    rest = store.survey_outbox.rest.get()
    try:
        if station.settings.sync_events == "none":
            return _changes(station, through)
        if not in_background:
            return _changes(station, complete(station).through or 0)
        if is_unfinished(station, through):
            return Packed(unfinished=True)
        return Packed() if rest and rest[0] <= time.time() < rest[1] else _changes(station, through)
    except Refusal as cause:
        log.warning("%s", fault := f"No events are sent. {cause}")
        return Packed(unfinished=True, fault=fault)


def note_delivery(station: Station, packed: Packed) -> None:
    if packed.update:
        outbox, now = station.store.survey_outbox, time.time()
        is_slow = packed.seconds > _QUICK_SECONDS
        with station.store.transaction():
            outbox.acknowledged.set(packed.update.revision)
            outbox.rest.set([now, now + _REST * packed.seconds] if is_slow else None)


def _changes(station: Station, through: int) -> Packed:
    store, outbox, choice = station.store, station.store.survey_outbox, station.settings.sync_events
    known, began = outbox.rows(), time.process_time()
    base = outbox.revisions().get(outbox.acknowledged.get() or "", 0)
    revised = dict[tuple[str, int], bytes | None]()

    def lacking() -> Iterator[Change]:
        rows = survey_rows(store, through, with_people=choice == "all") if choice != "none" else ()
        for kind, number, row in rows:
            text = ROWS[kind].dump_json(row)
            digest = hashlib.sha256(text).digest()[:16]
            before, revision = known.pop((kind, number), (None, 0))
            if digest != before:
                revised[kind, number] = digest
            if digest != before or revision > base:
                yield checked(Change(kind, number, text.decode()))
        for key, (before, revision) in known.items():
            if before:
                revised[key] = None
            if base and (before or revision > base):
                yield Change(*key, None)

    data, size = pack(lacking())
    if size > MAX_SURVEY_BYTES or len(data) > MAX_FILE_BYTES:
        raise Refusal(
            f"They take over the {MAX_SURVEY_BYTES // 2**20} MiB that one sync can carry."
        )
    if revised or not outbox.revisions():
        with store.transaction():
            outbox.revise(revised, MAX_REVISIONS)
    names = [name for name, number in outbox.revisions().items() if number >= base]
    file = File.of(data) if size or not base else None
    update = SurveyUpdate(
        revision=names[-1], bases=names if base else None, file=file, unpacked=size
    )
    return Packed(update, data, seconds=time.process_time() - began)
