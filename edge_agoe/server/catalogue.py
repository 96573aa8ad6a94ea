"""Stations, their models and their images, as an operator takes them out."""

import threading
from dataclasses import dataclass
from datetime import datetime, timezone
from pathlib import Path
from typing import TYPE_CHECKING, Any

from edge_agoe.errors import Refusal, prefixed
from edge_agoe.formats.cells import write_csv
from edge_agoe.formats.head_file import unpack_remote_head
from edge_agoe.online.sketch import merge
from edge_agoe.protocol.documents import ModelManifest
from edge_agoe.records.species import SEPARATOR
from edge_agoe.server.access import station_named
from edge_agoe.server.fleet import Fleet
from edge_agoe.server.health import concerns
from edge_agoe.server.store import Store
from edge_agoe.server.store.stations import StationRecord

if TYPE_CHECKING:
    from edge_agoe.models.assembly import Assembled

# PyTorch's conversion to ONNX keeps global state.
_CONVERTING = threading.Lock()


@dataclass(frozen=True)
class Listing:
    """The fields are the keys of `server stations --json`."""

    name: str
    revoked: bool
    last_contact: str | None
    concerns: list[str]
    models: list[str]
    stored_bytes: int
    health: dict[str, Any] | None


def list_stations(fleet: Fleet) -> list[Listing]:
    with fleet.database.transaction() as store:
        return [
            Listing(
                name=each.name,
                revoked=each.revoked,
                last_contact=_iso(each.last_contact) if each.last_contact else None,
                concerns=concerns(each),
                models=store.models.ids(each.id),
                stored_bytes=each.stored_bytes,
                health=each.health.model_dump() if each.health else None,
            )
            for each in store.stations.by_name()
        ]


def model_of(fleet: Fleet, name: str, prefix: str | None = None) -> ModelManifest:
    with fleet.database.transaction() as store:
        return choose(store, station_named(store, name), prefix)


def choose(store: Store, station: StationRecord, prefix: str | None) -> ModelManifest:
    """The model whose id starts so, or else the one that the station last said was serving."""
    ids = store.models.ids(station.id)
    if not ids:
        raise Refusal(f"{station.name} has sent no model. Run `edge-agoe sync` on it.")
    wanted = prefix or (station.health.serving if station.health else ids[0])
    matches = [id_ for id_ in ids if id_.startswith(wanted)]
    if len(matches) != 1:
        raise Refusal(
            f"{wanted!r} is not one model of {station.name}. Its latest are {', '.join(ids[:8])}."
        )
    entry = store.models.latest(station.id, matches[0])
    if not entry.whole:
        raise Refusal(
            f"Model {matches[0]} of {station.name} has not all arrived. Wait for its next sync, "
            "or choose another with --model."
        )
    return entry.manifest


def build(fleet: Fleet, model: ModelManifest) -> "Assembled":
    """Only this needs torch, so a replica loads it only if an operator downloads a model."""
    from edge_agoe.models.assembly import assemble

    weights = model.weights
    base = fleet.read(weights.base)
    tensors = {name: fleet.read(file) for name, file in weights.tensors.items()}
    with prefixed(f"Model {model.id} is refused. "), _CONVERTING:
        return assemble(weights.manifest(), base, tensors)


def as_onnx(fleet: Fleet, model: ModelManifest) -> bytes:
    """With the head that it serves with, if it has one."""
    from edge_agoe.models.onnx_files import with_head

    built = build(fleet, model)
    heads = [unpack_remote_head(fleet.read(file), built.width) for file in model.heads()]
    if not heads:
        return built.onnx
    sketch = merge(heads).with_views(1)  # the file has no detector, so it sees no crops
    return with_head(built.onnx, sketch.head(), list(sketch.counts))


def write_images(fleet: Fleet, name: str, folder: Path) -> int:
    """A labelled folder, as `init --dataset` reads it. Returns the number of images."""
    with fleet.database.transaction() as store:
        station = station_named(store, name)
        images = store.images.of(station.id)
    if not images:
        raise Refusal(f'{station.name} has sent no image. It would with sync_images = "labelled".')
    if folder.exists() and any(folder.iterdir()):
        raise Refusal(f"{folder} is not empty. Give --output a new folder.")
    folder.mkdir(parents=True, exist_ok=True)
    rows = []
    for image in images:
        file = f"{image.small_copy.sha256}.jpg"
        (folder / file).write_bytes(fleet.read(image.small_copy))
        rows.append((file, f"{SEPARATOR} ".join(image.species), image.captured_at, image.name))
    with (folder / "labels.csv").open("w", newline="", encoding="utf-8") as sheet:
        write_csv(("file", "species", "captured_at", "name_on_station"), rows, sheet)
    return len(images)


def _iso(moment: int) -> str:
    return datetime.fromtimestamp(moment, timezone.utc).isoformat()
