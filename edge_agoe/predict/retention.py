"""Which backbones are kept for a rollback, and deleting what belongs to the others."""

import os
import shutil

from edge_agoe.station.files import StateFiles
from edge_agoe.store import Store
from edge_agoe.store.models import Models


def kept_models(models: Models, count: int) -> set[str]:
    """The frozen backbone, the trainer's start and last candidate, and `count` that served last."""
    newest_first = list(dict.fromkeys(each.serving for each in reversed(models.since_start())))
    needed = models.frozen(), models.start_of_training(), models.latest_candidate()
    return {*(model.id for model in needed), *newest_first[:count]}


def essential_files(store: Store) -> list[str]:
    """No other file could stand in for these, so each has a spare."""
    frozen, detector = store.models.frozen(), store.detections.detector()
    return [frozen.onnx, frozen.weights, *([detector.onnx] if detector else [])]


def prune(store: Store, files: StateFiles, count: int) -> None:
    """Delete the files and embeddings that nothing needs. The caller holds the trainer's lock."""
    with store.transaction():  # which also keeps a rollback from choosing a file as it goes
        kept = [store.models.get(id_) for id_ in kept_models(store.models, count)]
        unsent = {store.models.get(id_).weights for id_ in store.outbox.unsent_models()}
        frozen_files = [*essential_files(store), *store.second_look.files()]
        names = unsent.union(frozen_files, *((m.onnx, m.weights) for m in kept))
        files.models.keep_only(names)
        for engine in files.engines.glob("[0-9a-f]" * 64 + "*"):
            if f"{engine.name[:64]}.onnx" not in names:
                (shutil.rmtree if engine.is_dir() else os.unlink)(engine)
        store.heads.keep_fleet_heads({model.id for model in kept})
        frozen = store.models.frozen()
        in_use = frozen, store.models.serving(), store.models.latest_candidate()
        teachers = store.second_look.teacher_model(), store.zero_shot.model()
        store.embeddings.keep_only({model.id for model in (*in_use, *teachers) if model})
    files.models.keep_spares(essential_files(store))
