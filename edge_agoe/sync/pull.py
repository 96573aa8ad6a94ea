"""A release's way in: checked, fetched, and kept until the gate can judge it."""

import shutil
from collections.abc import Callable, Iterable
from pathlib import Path

from edge_agoe.disk import flush
from edge_agoe.errors import Refusal
from edge_agoe.station.learning.gate import Trial
from edge_agoe.station.link import RELEASE, UNUSABLE_RELEASE
from edge_agoe.station.model.memory import replay_memory
from edge_agoe.station.model.promotion import tidy
from edge_agoe.station.names import printable
from edge_agoe.station.state import Station
from edge_agoe.sync.parcels import files_at_hand, post, weight_files
from edge_agoe.wire.documents import File, Offer

WAITING = "sync_waiting_offer"

# From a file and the bytes held of it, to the rest.
Source = Callable[[File, int], Iterable[bytes]]


def fetch(station: Station, offer: Offer, source: Source) -> int:
    """Get what the station lacks of a release that is new to it. Returns the bytes that came."""
    store = station.store
    seen = int(store.facts.get(RELEASE) or 0)
    if offer.number < seen:
        raise Refusal(
            f"Release {offer.number} is older than release {seen}, which this station has had. "
            "Use a stick written since. If the server was restored from a backup, give the "
            "station a new token."
        )
    if offer.number == seen:
        return 0
    _check_fit(station, offer)
    folder, files, received = station.downloads, offer.files(), 0
    folder.mkdir(exist_ok=True)
    with store.transaction():
        del store.facts[WAITING]
    for path in set(folder.iterdir()) - {folder / file.sha256 for file in files}:
        path.unlink()
    for file, data in files_at_hand(station, set(files)).items():
        (folder / file.sha256).write_bytes(data)
    for file in files:
        received += _complete(folder / file.sha256, file, source)
    flush(*folder.iterdir(), folder, folder.parent)  # the stick may be gone after a power cut
    with store.transaction():
        store.facts[RELEASE], store.facts[WAITING] = str(offer.number), offer.model_dump_json()
        del store.facts[UNUSABLE_RELEASE]
    return received


def take_up(station: Station) -> str | None:
    """Put the waiting release, if there is one, to the gate. Returns what came of it."""
    if not (text := station.store.facts.get(WAITING)):
        return None
    offer = Offer.model_validate_json(text)
    if station.has_model:
        if (
            not offer.head
            and offer.weights == weight_files(station, station.store.models.serving())[0]
        ):
            _settle(station)
            return f"{_title(offer)} is the model that serves here."
        if (trial := Trial(station)).memory and trial.obstacle:
            return f"{_title(offer)} waits for more labels. {trial.obstacle}"
    with station.trainer_lock():
        return _adopt(station, offer)


def _adopt(station: Station, offer: Offer) -> str:
    from edge_agoe.station.learning.adoption import Published, Unusable, enact, weigh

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
        ruling = weigh(station, published)
    except Unusable as cause:
        raise _unusable(station, offer, f"{cause} Ask the operator to publish another.") from cause
    if ruling.verdict.figures and ruling.verdict.winner != ruling.offered:
        # The gate has embedded the labels with it, so they can join its next fleet head.
        post(station, ruling.offered)
    with station.store.transaction():  # as one, or a kill would have it judged twice
        verdict = enact(station.store, ruling)
        del station.store.facts[WAITING]
    shutil.rmtree(station.downloads, ignore_errors=True)
    tidy(station)
    return f"{verdict.reason} It is {verdict.outcome}, and model {verdict.winner.id} serves."


def _check_fit(station: Station, offer: Offer) -> None:
    if not station.has_model:
        return
    theirs, ours = offer.weights.architecture, station.manifest.architecture
    same_start = station.store.models.frozen().weights.startswith(offer.weights.base.sha256)
    remedy = "To start from it, sync with another --state."
    if theirs != ours:
        cause = f"Its architecture is {theirs}, and this station's is {ours}."
        raise _unusable(station, offer, f"{cause} {remedy}")
    if not same_start and replay_memory(station):
        cause = "It rests on other starting weights than all that this station has learned."
        raise _unusable(station, offer, f"{cause} {remedy}")


def _unusable(station: Station, offer: Offer, cause: str) -> Refusal:
    """The release counts as had, so that it cannot fail every later sync."""
    store, message = station.store, f"{_title(offer)} is refused. {cause}"
    with store.transaction():
        store.facts[RELEASE], store.facts[UNUSABLE_RELEASE] = str(offer.number), message
    _settle(station)
    return Refusal(message)


def _settle(station: Station) -> None:
    with station.store.transaction():
        del station.store.facts[WAITING]
    shutil.rmtree(station.downloads, ignore_errors=True)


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
    path, store = station.downloads / file.sha256, station.store
    if path.exists() and (data := path.read_bytes()) and File.of(data) == file:
        return data
    path.unlink(missing_ok=True)
    with store.transaction():
        store.facts[RELEASE] = str(int(store.facts[RELEASE]) - 1)
        del store.facts[WAITING]
    raise Refusal(f"{path} was damaged while it waited. The next sync fetches it again.")


def _title(offer: Offer) -> str:
    return f"Release {offer.number} from {printable(offer.origin)}"
