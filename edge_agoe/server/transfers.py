"""Files in pieces. A station writes only what it reported, and reads only what it is offered."""

from edge_agoe.errors import Refusal
from edge_agoe.protocol.documents import File
from edge_agoe.server.fleet import Fleet
from edge_agoe.server.rejections import Rejection
from edge_agoe.server.store.stations import StationRecord
from edge_agoe.server.survey import updates

# Bounds the rows of one upload, which cost more than their bytes.
LEAST_PIECE = 1024


def store_piece(
    fleet: Fleet, station: StationRecord, sha256: str, offset: int, piece: bytes
) -> int:
    """Returns how much of the file is held. A piece that starts anywhere else is ignored."""
    with fleet.database.transaction() as store:
        station = store.stations.lock(station.id)
        update = updates.update_in(station, sha256)
        held = update and updates.held_revision(store, station.id, station.identity)
        if update and update.file and update.revision == held:
            return update.file.size
        if size := store.files.size(sha256):
            store.files.forget(station.id, sha256)
            return size
        if not (need := store.files.need(station.id, sha256)):
            raise Rejection(403, "This station's latest report does not name that file.")
        end = offset + len(piece)
        if end > need.size:
            raise Rejection(413, f"The upload runs past the {need.size} bytes that were reported.")
        if offset != need.held:
            return need.held
        if end < need.size:
            if len(piece) < LEAST_PIECE:
                raise Refusal(f"Every piece but the last has {LEAST_PIECE} bytes or more.")
            store.files.append(station.id, sha256, offset, piece)
            return end
        data = b"".join([*store.files.pieces(station.id, sha256), piece])
        if (file := File.of(data)).sha256 == sha256:
            if update:
                updates.apply(store, station, update, data)
            else:
                fleet.objects.put(sha256, data)
                store.files.add(file)
                store.stations.charge(station.id, file.size)
            store.files.forget(station.id, sha256)
            return file.size
        store.files.restart(station.id, sha256)
    raise Refusal("The upload is damaged: its bytes do not match its hash. Send it again.")


def read_piece(
    fleet: Fleet, station: StationRecord, sha256: str, offset: int, length: int
) -> bytes:
    with fleet.database.transaction() as store:
        offer = store.releases.offer_to(station.id)
    for file in offer.files() if offer else []:
        if file.sha256 == sha256:
            if offset >= file.size:
                raise Rejection(416, f"The file has only {file.size} bytes.")
            return fleet.objects.read(sha256, offset, min(length, file.size - offset))
    raise Rejection(403, "That file is not part of the release now on offer. Sync again.")
