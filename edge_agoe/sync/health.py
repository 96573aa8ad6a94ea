"""What a station tells the server of its own state."""

import shutil

from edge_agoe import __version__
from edge_agoe.protocol.documents import MAX_MONTHS, MAX_TEXT, Health, ReleaseUse, Tally
from edge_agoe.records.names import as_text
from edge_agoe.station.state import Station
from edge_agoe.status import read_status
from edge_agoe.store import Store

LATEST_FILES = 1000

_MOST_WARNINGS = 16
_ENDS_A_RELEASE = "rollback", "fallback", "reverted", "unmerged"


def read_health(station: Station, fault: str | None = None) -> Health:
    store, status, disk = station.store, read_status(station), shutil.disk_usage(station.folder)
    months = store.predictions.accuracy_by_month(MAX_MONTHS)
    # That the last sync failed is no longer true of a report that arrives.
    warnings = [
        each for each in (fault, *status.warnings) if each and each != store.sync.failure.get()
    ]
    sample, arrival = status.sample_accuracy, store.images.last_arrival(readable=True)
    files, failures = store.images.latest_failures(LATEST_FILES)
    return Health(
        version=__version__,
        provider=status.provider,
        serving=status.model.id,
        images=status.images,
        failed=status.failed,
        labelled=status.labelled,
        rounds=status.rounds,
        accuracy=Tally(**vars(status.accuracy)),
        sample_accuracy=Tally(right=sample.right, checked=sample.checked),
        monthly_accuracy={month: Tally(right=r, checked=n) for month, r, n in months},
        disk_free=disk.free,
        disk_total=disk.total,
        warnings=list(map(_text, warnings[:_MOST_WARNINGS])),
        daemon=status.daemon is not None if store.files.watched.get() else None,
        last_image=int(arrival.timestamp()) if arrival else None,
        lately=Tally(right=files - len(failures), checked=files),
        last_failure=_text(failures[0]) if failures else None,
        release=_release_use(store),
    )


def _release_use(store: Store) -> ReleaseUse | None:
    if not (number := store.sync.release.get()):
        return None
    if store.sync.waiting_offer.get():
        return ReleaseUse(outcome="waiting", reason="It needs more labels to judge it on.")
    if refusal := store.sync.release_refusal.get():
        return ReleaseUse(outcome="refused", reason=_text(refusal))
    latest = None
    for each in store.models.decisions():
        is_taken = latest and latest.outcome in ("adopted", "merged")
        if each.reason.startswith(f"Release {number} from ") or (
            is_taken and each.outcome in _ENDS_A_RELEASE
        ):
            latest = each
    if not latest:
        return ReleaseUse(outcome="own", reason="It is this station's own model.")
    return ReleaseUse(outcome=latest.outcome, reason=_text(latest.reason))


def _text(sentence: str) -> str:
    return as_text(sentence)[:MAX_TEXT]
