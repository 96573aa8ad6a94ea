"""A backbone's ONNX file, running on the best execution provider that works."""

import hashlib
import io
import logging
import shutil
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import onnxruntime
from numpy.typing import NDArray
from PIL import Image

from edge_agoe.errors import Refusal
from edge_agoe.vision.decode import model_input
from edge_agoe.vision.providers import CPU, GPU_BATCH, choose_providers, open_session

log = logging.getLogger(__name__)

# From the CPU's embedding, of length √2. Two unrelated frames of one camera are about 0.9 apart.
MAX_GPU_DISAGREEMENT = 0.1


class OnnxEncoder:
    """An `Encoder`. A GPU provider is used only after it has given the CPU's answer."""

    def __init__(self, onnx: bytes, provider: str = "auto", engines: Path | None = None) -> None:
        """TensorRT's engines are kept in `engines`, each under its model's hash."""
        wanted = choose_providers(provider, onnxruntime.get_available_providers())
        self._session = open_session(onnx, [CPU])
        self.input_size: int = self._session.get_inputs()[0].shape[-1]
        self.provider, self.batch = CPU, 1
        self.failures: list[str] = []  # why better providers were passed over
        engine = engines and engines / hashlib.sha256(onnx).hexdigest()
        for place, name in enumerate(wanted[:-1]):
            for half in (True, False):
                if not (failure := self._switch_to(onnx, wanted[place:], engine, half=half)):
                    return
                self.failures.append(f"{name} in float{16 if half else 32} {failure}.")
                log.warning(self.failures[-1])
                if engine:  # one that is cut short, or from another TensorRT, would fail for good
                    shutil.rmtree(engine.parent, ignore_errors=True)
            if provider != "auto":
                raise Refusal(
                    f"{name} {failure}. Check the GPU's drivers, or set provider to auto."
                )

    def embed(self, small_copies: Sequence[bytes]) -> list[NDArray[np.float32]]:
        embeddings: list[NDArray[np.float32]] = []
        for start in range(0, len(small_copies), self.batch):
            copies = small_copies[start : start + self.batch]
            pixels = [model_input(copy, self.input_size) for copy in copies]
            embeddings.extend(_run(self._session, pixels, self.batch))
        return embeddings

    def _switch_to(
        self, onnx: bytes, providers: Sequence[str], engine: Path | None, *, half: bool
    ) -> str | None:
        """Switch to the first of these providers, or return why it cannot be used."""
        sample = model_input(sample_image(), self.input_size)
        try:
            session = open_session(onnx, providers, half=half, engine=engine)
            # ONNX Runtime falls back without a word, so ask what it really took.
            if session.get_providers()[0] != providers[0]:
                return "is installed but did not start"
            answer = _run(session, [sample], GPU_BATCH)
        except Exception as error:  # noqa: BLE001  ONNX Runtime's errors have no common base
            return f"did not start: {error}".partition("\n")[0].rstrip(".")
        distance = np.linalg.norm(answer - _run(self._session, [sample], 1))
        if not distance <= MAX_GPU_DISAGREEMENT:
            return f"disagrees with the CPU, by {distance:.3g}"
        self._session, self.provider, self.batch = session, providers[0], GPU_BATCH
        return None


def sample_image() -> bytes:
    """A small copy to try a backbone on, where there may be no image yet."""
    file = io.BytesIO()
    fractal = Image.effect_mandelbrot((256, 256), (-2, -1.2, 0.6, 1.2), 24)
    bands = fractal, Image.radial_gradient("L"), Image.linear_gradient("L")
    Image.merge("RGB", bands).save(file, "JPEG")
    return file.getvalue()


def _run(
    session: onnxruntime.InferenceSession, pixels: Sequence[NDArray[np.float32]], batch: int
) -> NDArray[np.float32]:
    padded = np.stack([*pixels, *[pixels[0]] * (batch - len(pixels))])
    embeddings: NDArray[np.float32] = session.run(None, {"pixels": padded})[0]
    return embeddings[: len(pixels)]
