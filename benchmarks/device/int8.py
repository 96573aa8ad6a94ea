"""The starting backbone in 8-bit integers, put to the gate like any other candidate.

The station does not use it: it is barely faster, and moves the embeddings far enough to add errors.
"""

import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from onnxruntime import quantization

from benchmarks.fleet.warm import teach
from benchmarks.report import Report, panels, table
from benchmarks.scale import Scale
from edge_agoe.labelling.dataset import Dataset
from edge_agoe.learn import gate
from edge_agoe.learn.validation import Score, ValidationSet
from edge_agoe.models.onnx_encoder import OnnxEncoder
from edge_agoe.predict.memory import replay_memory
from edge_agoe.setup.initialisation import initialise
from edge_agoe.station.settings import Settings
from edge_agoe.station.state import open_station
from edge_agoe.vision.decode import model_input

_CALIBRATION_FRAMES = 64
_MILLISECONDS = "ms an image"


class _Frames(quantization.CalibrationDataReader):  # type: ignore[misc]
    def __init__(self, copies: Sequence[bytes], size: int) -> None:
        self._inputs = ({"pixels": model_input(copy, size)[None]} for copy in copies)

    def get_next(self) -> dict[str, NDArray[np.float32]] | None:
        return next(self._inputs, None)


def try_int8(dataset: Dataset, weights: Path, scale: Scale) -> Report:
    """Static, per channel, and calibrated on the site's own frames. Only convolutions change."""
    settings = Settings(
        weights=str(weights), detector="none", teacher="none", input_size=scale.input_size
    )
    with (
        tempfile.TemporaryDirectory(prefix="edge-agoe-int8-") as scratch,
        open_station(Path(scratch) / "state", settings, create=True) as station,
    ):
        initialise(station)
        teach(station, dataset, list(dataset.labels))
        store, files = station.store, station.files.models
        memory = replay_memory(store, settings.memory_size)
        frozen, output = store.models.frozen(), Path(scratch) / "int8.onnx"
        sample = memory[:: len(memory) // _CALIBRATION_FRAMES + 1]
        copies = [store.copies.of(example.image) for example in sample]
        quantization.quantize_static(
            files.folder / frozen.onnx,
            output,
            _Frames(copies, station.store.models.manifest.require().input_size),
            per_channel=True,
            reduce_range=True,  # without VNNI, an x86's 16-bit sums overflow
            activation_type=quantization.QuantType.QUInt8,
            op_types_to_quantize=["Conv", "Clip", "Relu", "Add"],
        )
        with store.transaction():
            small = store.models.add(files.put(output.read_bytes(), ".onnx"), frozen.weights, None)
        validation, rows, embeddings = ValidationSet(station), {}, []
        for name, model in (("float32", frozen), ("INT8", small)):
            encoder, start = OnnxEncoder(files.get(model.onnx), "cpu"), time.perf_counter()
            embeddings.append(np.array(encoder.embed(copies)))
            took, score = time.perf_counter() - start, Score.of(validation.predict(model, None))
            rows[name] = {
                _MILLISECONDS: [1000 * took / len(copies)],
                "From float32": [
                    float(np.linalg.norm(embeddings[-1] - embeddings[0], axis=1).max())
                ],
                "The gate's error, %": [100 * score.error],
                "Brier score": [score.brier],
            }
    figure, axes = panels(2)
    for panel, column in zip(axes, (_MILLISECONDS, "The gate's error, %"), strict=True):
        panel.bar(list(rows), [row[column][0] for row in rows.values()])
        panel.set(ylabel=column)
    limit = f"The gate refuses a candidate that is more than {gate.MAX_DISAGREEMENT} from float32."
    return Report("int8", f"{table('', rows, 3)}\n\n{limit}", figure)
