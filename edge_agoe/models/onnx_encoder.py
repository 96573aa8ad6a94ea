"""A backbone's ONNX file as an encoder of frames, and of crops."""

import hashlib
import io
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image

from edge_agoe.models.network import Network, ParityCheck, Values
from edge_agoe.models.providers import GPU_BATCH
from edge_agoe.progress import in_batches
from edge_agoe.vision.crops import crop_input_size
from edge_agoe.vision.decode import model_input

# From the CPU's embedding, of length √2. Two unrelated frames of one camera are about 0.9 apart.
MAX_GPU_DISAGREEMENT = 0.1


class OnnxEncoder:
    """An `Encoder`. A GPU provider is used only after it has given the CPU's answer."""

    def __init__(
        self,
        onnx: bytes,
        provider: str = "auto",
        engines: Path | None = None,
        *,
        crops: bool = False,
    ) -> None:
        """TensorRT's engines are kept in `engines`, each under its model's hash.

        Crops are smaller than frames, so they take a second copy of the network.
        """
        engine = engines and engines / hashlib.sha256(onnx).hexdigest()
        self._frames = _network(onnx, provider, engine)
        self.provider, self.batch = self._frames.provider, self._frames.batch
        self.failures, self.takes_crops = self._frames.failures, crops
        if crops:
            smaller = with_input_size(onnx, crop_input_size(self._frames.shape[-1]))
            self._crops = _network(smaller, provider, engine and engine.with_suffix(".crops"))

    def embed(self, small_copies: Sequence[bytes]) -> list[Values]:
        return _embed(self._frames, small_copies)

    def embed_crops(self, crops: Sequence[bytes]) -> list[Values]:
        return _embed(self._crops, crops)


def sample_image() -> bytes:
    """A small copy to try a backbone on, where there may be no image yet."""
    file = io.BytesIO()
    fractal = Image.effect_mandelbrot((256, 256), (-2, -1.2, 0.6, 1.2), 24)
    bands = fractal, Image.radial_gradient("L"), Image.linear_gradient("L")
    Image.merge("RGB", bands).save(file, "JPEG")
    return file.getvalue()


def _network(onnx: bytes, provider: str, engine: Path | None) -> Network:
    network = Network(onnx)
    sample = model_input(sample_image(), network.shape[-1])
    check = ParityCheck(sample, lambda a, b: float(np.linalg.norm(a - b)), MAX_GPU_DISAGREEMENT)
    network.accelerate(onnx, provider, check, GPU_BATCH, engine)
    return network


def _embed(network: Network, jpegs: Sequence[bytes]) -> list[Values]:
    embeddings: list[Values] = []
    for few in in_batches(jpegs, network.batch):
        embeddings.extend(network.run([model_input(jpeg, network.shape[-1]) for jpeg in few]))
    return embeddings


def with_input_size(onnx: bytes, size: int) -> bytes:
    """For a network in which only the input names a size, such as convolutions and pooling."""
    from onnx import load_from_string

    model = load_from_string(onnx)
    for side in model.graph.input[0].type.tensor_type.shape.dim[2:]:
        side.dim_value = size
    return bytes(model.SerializeToString())
