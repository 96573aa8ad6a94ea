"""A backbone's ONNX file, running on the best execution provider present."""

import logging
from collections.abc import Sequence

import numpy as np
import onnxruntime
from numpy.typing import NDArray

from edge_agoe.errors import Refusal
from edge_agoe.vision.decode import model_input

log = logging.getLogger(__name__)

# By the name used in settings, best first.
PROVIDERS = {
    "tensorrt": "TensorrtExecutionProvider",
    "cuda": "CUDAExecutionProvider",
    "cpu": "CPUExecutionProvider",
}
_OPTIONS = {
    PROVIDERS["cuda"]: {
        "cudnn_conv_algo_search": "HEURISTIC",
        "arena_extend_strategy": "kSameAsRequested",
    }
}


class Runtime:
    def __init__(self, onnx: bytes, provider: str = "auto") -> None:
        wanted = choose_providers(provider, onnxruntime.get_available_providers())
        options = onnxruntime.SessionOptions()
        # Spinning threads would keep a core busy, and drain the battery, between images.
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        self._session = onnxruntime.InferenceSession(
            onnx, options, providers=[(name, _OPTIONS.get(name, {})) for name in wanted]
        )
        # ONNX Runtime falls back without a word, so ask what it really took.
        self.provider: str = self._session.get_providers()[0]
        if self.provider != wanted[0]:
            fallback = f"{wanted[0]} is installed but did not start"
            if provider != "auto":
                raise Refusal(f"{fallback}. Check the GPU's drivers, or set provider to auto.")
            log.warning("%s; using %s.", fallback, self.provider)
        self.input_size: int = self._session.get_inputs()[0].shape[-1]

    def embed(self, small_copy: bytes) -> NDArray[np.float32]:
        pixels = model_input(small_copy, self.input_size)
        embedding: NDArray[np.float32] = self._session.run(None, {"pixels": pixels[None]})[0][0]
        return embedding


def choose_providers(asked: str, available: Sequence[str]) -> list[str]:
    """The provider to use, followed by those that take the operators it lacks."""
    present = [name for name in PROVIDERS.values() if name in available]
    if asked == "auto":
        return present
    if PROVIDERS[asked] not in present:
        raise Refusal(
            f"The provider {asked} is not in this ONNX Runtime, which has {', '.join(present)}. "
            "Install onnxruntime-gpu, or set provider to auto."
        )
    return present[present.index(PROVIDERS[asked]) :]
