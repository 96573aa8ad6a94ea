"""Going back to an earlier backbone: by hand, or because a model's file is damaged."""

import logging

from edge_agoe.errors import Refusal
from edge_agoe.station.file_store import DamagedFile, FileStore
from edge_agoe.store import Store
from edge_agoe.store.models import Model, Models

log = logging.getLogger(__name__)


def roll_back(store: Store, files: FileStore, wanted: str | None = None) -> Model:
    """Serve the model whose id starts with `wanted`, or else the one before the serving one.

    Training starts again from its weights, or the next candidate would undo the rollback.
    """
    with store.transaction():
        serving = store.models.serving()
        model = _previous(store.models) if wanted is None else _find(store.models, wanted)
        try:
            files.get(model.onnx)
            files.get(model.weights)
        except DamagedFile as damage:
            raise Refusal(
                f"Model {model.id} is no longer kept whole: {damage} Choose another from "
                "`edge-agoe models list`."
            ) from damage
        store.models.decide("rollback", model.id, f"Rolled back from {serving.id} by hand.")
    return model


def fall_back(store: Store, files: FileStore, damaged: Model, damage: DamagedFile) -> None:
    """Serve, and train on from, the latest other model whose file is whole."""
    models = store.models
    with store.transaction():
        if damaged not in (models.serving(), models.start_of_training(), models.latest_candidate()):
            return
        line = [models.frozen().id, *models.lineage()]
        for id_ in (id_ for id_ in reversed(line) if id_ != damaged.id):
            try:
                files.get(models.get(id_).onnx)
            except DamagedFile:
                continue
            log.warning("%s Model %s serves, and training goes on from it.", damage, id_)
            models.decide("fallback", id_, f"The file of {damaged.id} was damaged.")
            return
    raise Refusal(f"{damage} No earlier model is whole. Restore a backup.")


def drop_damaged_models(store: Store, files: FileStore) -> None:
    """Before the trainer starts, as one such file would make it fail at every start."""
    files.get(store.models.frozen().weights)  # every model needs these, so no other would do
    while True:
        model = store.models.serving()
        try:
            files.get(model.onnx)
            for model in store.models.start_of_training(), store.models.latest_candidate():
                files.get(model.onnx)
                files.get(model.weights)
        except DamagedFile as damage:
            fall_back(store, files, model, damage)
        else:
            return


def _previous(models: Models) -> Model:
    *earlier, serving = models.lineage()
    if not earlier:
        raise Refusal(
            f"No model came before {serving}. To choose one by its id, see `edge-agoe models list`."
        )
    return models.get(earlier[-1])


def _find(models: Models, prefix: str) -> Model:
    served = {decision.serving for decision in models.since_start()}
    matches = sorted(id_ for id_ in served if id_.startswith(prefix))
    if len(matches) != 1:
        problem = f"could be {' or '.join(matches)}" if matches else "is no model that has served"
        raise Refusal(f"{prefix!r} {problem}. Take an id from `edge-agoe models list`.")
    return models.get(matches[0])
