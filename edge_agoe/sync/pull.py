"""Checking and fetching a release, and keeping it until the gate can judge it."""

import shutil
from collections.abc import Callable, Iterable
from pathlib import Path

from edge_agoe.disk import flush
from edge_agoe.errors import Refusal
from edge_agoe.learn.validation import ValidationSet
from edge_agoe.predict.retention import prune
from edge_agoe.protocol.documents import File, Offer
from edge_agoe.records.names import printable
from edge_agoe.station.state import Station
from edge_agoe.sync.outbox import enqueue, local_files, weight_files

# From a file and the bytes held of it, to the rest.
Source = Callable[[File, int], Iterable[bytes]]

_OUTCOMES = {
    "adopted": "The station has adopted it",
    "merged": "The station has merged its head into its own",
    "declined": "The station has declined it",
}


def fetch(station: Station, offer: Offer, source: Source) -> int:
    """Get what the station lacks of a release that is new to it. Returns the bytes that came."""
    store, folder, files = station.store, station.files.downloads, offer.files()
    seen = store.sync.release.get()
    if offer.number < seen:
        raise Refusal(
            f"Release {offer.number} is older than release {seen}, which this station has had. "
            "Use a stick written since. If the server was restored from a backup, give the "
            "station a new token."
        )
    if offer.number == seen:
        return 0
    _check_fit(station, offer)
    folder.mkdir(exist_ok=True)
    store.sync.waiting_offer.set(None)
    for path in set(folder.iterdir()) - {folder / file.sha256 for file in files}:
        path.unlink()
    for file, data in local_files(station, set(files)).items():
        (folder / file.sha256).write_bytes(data)
    received = sum(_complete(folder / file.sha256, file, source) for file in files)
    flush(*folder.iterdir(), folder, folder.parent)  # the stick may be gone after a power cut
    with store.transaction():
        store.sync.release.set(offer.number)
        store.sync.waiting_offer.set(offer.model_dump_json())
        store.sync.release_refusal.set(None)
    return received


def judge_waiting(station: Station) -> str | None:
    """Put the waiting release, if there is one, to the gate. Returns what came of it."""
    store = station.store
    if not (text := store.sync.waiting_offer.get()):
        return None
    offer = Offer.model_validate_json(text)
    if store.models.exist():
        if not offer.head and offer.weights == weight_files(station, store.models.serving())[0]:
            _discard(station)
            return f"{_title(offer)} is the model that serves here."
        validation = ValidationSet(station)
        if validation.memory and validation.shortfall:
            return f"{_title(offer)} waits for more labels. {validation.shortfall}"
    with station.files.trainer_lock():
        return _adopt(station, offer)


def _adopt(station: Station, offer: Offer) -> str:
    from edge_agoe.learn.adoption import Published, Unusable, evaluate, record

    store = station.store
    _check_fit(station, offer)  # labels may have come since it was fetched
    published = Published(
        title=_title(offer),
        origin=printable(offer.origin),
        manifest=offer.weights.manifest(),
        base=_stored(station, offer.weights.base),
        tensors={name: _stored(station, file) for name, file in offer.weights.tensors.items()},
        head=_stored(station, offer.head) if offer.head else None,
    )
    try:
        evaluation = evaluate(station, published)
    except Unusable as cause:
        raise _unusable(station, offer, f"{cause} Ask the operator to publish another.") from cause
    if evaluation.verdict.figures and evaluation.verdict.winner != evaluation.offered:
        # The gate has embedded the labels with it, so they can join its next fleet head.
        enqueue(station, evaluation.offered)
    with store.transaction():  # as one, or a kill would have it judged twice
        verdict = record(store, evaluation)
        store.sync.waiting_offer.set(None)
    shutil.rmtree(station.files.downloads, ignore_errors=True)
    prune(store, station.files, station.settings.models_within_budget)
    return f"{verdict.reason} {_OUTCOMES[verdict.outcome]}, and model {verdict.winner.id} serves."


def _check_fit(station: Station, offer: Offer) -> None:
    models = station.store.models
    if not models.exist():
        return
    theirs, ours = offer.weights.architecture, models.manifest.require().architecture
    same_start = models.frozen().weights.startswith(offer.weights.base.sha256)
    if theirs != ours:
        cause = f"Its architecture is {theirs}, and this station's is {ours}."
    elif not same_start and station.store.labels.examples(with_copy=True):
        cause = "It rests on other starting weights than all that this station has learned."
    else:
        return
    raise _unusable(station, offer, f"{cause} To start from it, sync with another --state.")


def _unusable(station: Station, offer: Offer, cause: str) -> Refusal:
    """The release counts as received, so that it cannot fail every later sync."""
    store, message = station.store, f"{_title(offer)} is refused. {cause}"
    with store.transaction():
        store.sync.release.set(offer.number)
        store.sync.release_refusal.set(message)
    _discard(station)
    return Refusal(message)


def _discard(station: Station) -> None:
    station.store.sync.waiting_offer.set(None)
    shutil.rmtree(station.files.downloads, ignore_errors=True)


def _complete(path: Path, file: File, source: Source) -> int:
    with path.open("ab") as partial:
        held = partial.tell()
        for piece in source(file, held) if held < file.size else ():
            partial.write(piece)
            partial.flush()
        received = partial.tell() - held
    if File.of(path.read_bytes()) == file:
        return received
    path.unlink()
    if held:  # a power cut leaves holes in what was not yet on the disk
        return received + _complete(path, file, source)
    raise Refusal(f"The file {file.sha256} came damaged. The next sync fetches it again.")


def _stored(station: Station, file: File) -> bytes:
    store, path = station.store, station.files.downloads / file.sha256
    if path.exists() and (data := path.read_bytes()) and File.of(data) == file:
        return data
    path.unlink(missing_ok=True)
    with store.transaction():
        store.sync.release.add(-1)
        store.sync.waiting_offer.set(None)
    raise Refusal(f"{path} was damaged while it waited. The next sync fetches it again.")


def _title(offer: Offer) -> str:
    return f"Release {offer.number} from {printable(offer.origin)}"
