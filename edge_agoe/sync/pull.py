"""Checking and fetching a release, and keeping it until the gate can judge it."""

import shutil
from collections.abc import Callable, Iterable
from pathlib import Path

from edge_agoe.disk import flush
from edge_agoe.errors import Refusal
from edge_agoe.learn.validation import ValidationSet
from edge_agoe.predict.embeddings import EmbeddingCache
from edge_agoe.predict.retention import prune
from edge_agoe.protocol.documents import File, Offer
from edge_agoe.records.names import printable
from edge_agoe.station.files import StateFiles
from edge_agoe.station.state import Station
from edge_agoe.store import Store
from edge_agoe.sync.outbox import enqueue, local_files, weight_files

# From a file and the bytes held of it, to the rest.
Source = Callable[[File, int], Iterable[bytes]]


def fetch(store: Store, stored: StateFiles, offer: Offer, source: Source) -> int:
    """Get what the station lacks of a release that is new to it. Returns the bytes that came."""
    seen = store.sync.release.get()
    if offer.number < seen:
        raise Refusal(
            f"Release {offer.number} is older than release {seen}, which this station has had. "
            "Use a stick written since. If the server was restored from a backup, give the "
            "station a new token."
        )
    if offer.number == seen:
        return 0
    _check_fit(store, stored.downloads, offer)
    folder, files, received = stored.downloads, offer.files(), 0
    folder.mkdir(exist_ok=True)
    with store.transaction():
        store.sync.waiting_offer.set(None)
    for path in set(folder.iterdir()) - {folder / file.sha256 for file in files}:
        path.unlink()
    for file, data in local_files(store, stored.models, set(files)).items():
        (folder / file.sha256).write_bytes(data)
    for file in files:
        received += _complete(folder / file.sha256, file, source)
    flush(*folder.iterdir(), folder, folder.parent)  # the stick may be gone after a power cut
    with store.transaction():
        store.sync.release.set(offer.number)
        store.sync.waiting_offer.set(offer.model_dump_json())
        store.sync.release_refusal.set(None)
    return received


def judge_waiting(station: Station) -> str | None:
    """Put the waiting release, if there is one, to the gate. Returns what came of it."""
    store, files = station.store, station.files
    if not (text := store.sync.waiting_offer.get()):
        return None
    offer, models = Offer.model_validate_json(text), store.models
    if models.exist():
        if (
            not offer.head
            and offer.weights == weight_files(models, files.models, models.serving())[0]
        ):
            _discard(store, files.downloads)
            return f"{_title(offer)} is the model that serves here."
        embeddings = EmbeddingCache(store, station.load_encoder)
        validation = ValidationSet(store, station.settings.memory_size, embeddings)
        if validation.memory and validation.shortfall:
            return f"{_title(offer)} waits for more labels. {validation.shortfall}"
    with files.trainer_lock():
        return _adopt(station, offer)


def _adopt(station: Station, offer: Offer) -> str:
    from edge_agoe.learn.adoption import Published, Unusable, evaluate, record

    store, downloads = station.store, station.files.downloads
    _check_fit(store, downloads, offer)  # labels may have come since it was fetched
    published = Published(
        title=_title(offer),
        origin=printable(offer.origin),
        manifest=offer.weights.manifest(),
        base=_stored(store, downloads, offer.weights.base),
        tensors={
            name: _stored(store, downloads, file) for name, file in offer.weights.tensors.items()
        },
        head=_stored(store, downloads, offer.head) if offer.head else None,
    )
    try:
        evaluation = evaluate(station, published)
    except Unusable as cause:
        raise _unusable(
            store, downloads, offer, f"{cause} Ask the operator to publish another."
        ) from cause
    if evaluation.verdict.figures and evaluation.verdict.winner != evaluation.offered:
        # The gate has embedded the labels with it, so they can join its next fleet head.
        enqueue(station, evaluation.offered)
    with store.transaction():  # as one, or a kill would have it judged twice
        verdict = record(store, evaluation)
        store.sync.waiting_offer.set(None)
    shutil.rmtree(downloads, ignore_errors=True)
    prune(store, station.files, station.settings.models_within_budget)
    return f"{verdict.reason} It is {verdict.outcome}, and model {verdict.winner.id} serves."


def _check_fit(store: Store, downloads: Path, offer: Offer) -> None:
    if not store.models.exist():
        return
    theirs, ours = offer.weights.architecture, store.models.manifest.require().architecture
    same_start = store.models.frozen().weights.startswith(offer.weights.base.sha256)
    remedy = "To start from it, sync with another --state."
    if theirs != ours:
        cause = f"Its architecture is {theirs}, and this station's is {ours}."
        raise _unusable(store, downloads, offer, f"{cause} {remedy}")
    if not same_start and store.labels.examples(with_copy=True):
        cause = "It rests on other starting weights than all that this station has learned."
        raise _unusable(store, downloads, offer, f"{cause} {remedy}")


def _unusable(store: Store, downloads: Path, offer: Offer, cause: str) -> Refusal:
    """The release counts as received, so that it cannot fail every later sync."""
    message = f"{_title(offer)} is refused. {cause}"
    with store.transaction():
        store.sync.release.set(offer.number)
        store.sync.release_refusal.set(message)
    _discard(store, downloads)
    return Refusal(message)


def _discard(store: Store, downloads: Path) -> None:
    with store.transaction():
        store.sync.waiting_offer.set(None)
    shutil.rmtree(downloads, ignore_errors=True)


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


def _stored(store: Store, downloads: Path, file: File) -> bytes:
    path = downloads / file.sha256
    if path.exists() and (data := path.read_bytes()) and File.of(data) == file:
        return data
    path.unlink(missing_ok=True)
    with store.transaction():
        store.sync.release.add(-1)
        store.sync.waiting_offer.set(None)
    raise Refusal(f"{path} was damaged while it waited. The next sync fetches it again.")


def _title(offer: Offer) -> str:
    return f"Release {offer.number} from {printable(offer.origin)}"
