"""A teacher's ONNX file: an encoder or a classifier of images, with one row of output for each."""

import hashlib
import json
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from edge_agoe.errors import Refusal
from edge_agoe.models.network import EIGHT_BITS, Network, ParityCheck, Values, as_refusal
from edge_agoe.models.onnx_encoder import MAX_GPU_DISAGREEMENT, sample_image, with_input_size
from edge_agoe.models.providers import CPU
from edge_agoe.online.views import unit_length
from edge_agoe.vision.decode import IMAGENET_MEAN, IMAGENET_STD, model_input

# In the file's metadata, which `init` completes.
PIXELS = "edge_agoe_pixels"  # a key of SCALES
SIZES = "edge_agoe_sizes"  # for a file that takes any size: a frame's and a crop's, as JSON

# What is taken from pixels between 0 and 1, and what they are then divided by.
SCALES: dict[str, tuple[ArrayLike, ArrayLike]] = {
    "0-1": (0, 1),
    "0-255": (0, 1 / 255),
    "imagenet": (IMAGENET_MEAN, IMAGENET_STD),
}
MAX_SIDE = 1024
MAX_OUTPUTS = 32768

_USUAL_SIZES = "[224, 224]"


class OnnxTeacher:
    """A `Teacher`. A file that it cannot use is refused here, and not at the first frame."""

    def __init__(self, onnx: bytes, provider: str = "auto", engines: Path | None = None) -> None:
        with as_refusal("It is not a whole ONNX model"):
            network = Network(onnx)
        shape, metadata = network.shape, network.metadata
        if len(shape) != 4 or 3 not in (shape[1], shape[3]):
            raise Refusal(f"Its input has the shape {shape}, which is not one of RGB images.")
        self._channels_last = shape[1] != 3
        self._scale = [np.asarray(each, np.float32) for each in SCALES[metadata.get(PIXELS, "0-1")]]
        height, width = shape[1:3] if self._channels_last else shape[2:]
        sizes: list[int] = json.loads(metadata.get(SIZES, _USUAL_SIZES))
        if isinstance(height, int):
            if height != width or height > MAX_SIDE:
                limit = f"a square of up to {MAX_SIDE}"
                raise Refusal(f"It takes {width} x {height} pixels, and not {limit}.")
            sizes = [height, height]
        self._frame_size, self.side = sizes
        self._networks = dict.fromkeys(sizes, network)
        with as_refusal("It does not run on an image"):
            output = self.run(sample_image(), is_crop=True)
        if output.ndim != 1 or not 2 <= len(output) <= MAX_OUTPUTS or not np.isfinite(output).all():
            raise Refusal(
                f"Its first output has the shape {[1, *output.shape]}, and not one row of 2 to "
                f"{MAX_OUTPUTS} finite numbers for each image."
            )
        self.outputs = len(output)
        if network.has_better_provider(provider):
            from edge_agoe.models.onnx_files import in_floats  # a CPU needs no `onnx` package

            floats = in_floats(onnx) if EIGHT_BITS in metadata else onnx
            faster = {size: self._accelerated(floats, size, provider, engines) for size in {*sizes}}
            self._networks |= {size: each for size, each in faster.items() if each.provider != CPU}

    def run(self, jpeg: bytes, *, is_crop: bool) -> Values:
        size = self.side if is_crop else self._frame_size
        output: Values = self._networks[size].run([self._pixels(jpeg, size)])[0]
        return output.astype(np.float32)

    def _pixels(self, jpeg: bytes, size: int) -> Values:
        mean, deviation = self._scale
        pixels: Values = (model_input(jpeg, size).transpose(1, 2, 0) - mean) / deviation
        return pixels if self._channels_last else pixels.transpose(2, 0, 1)

    def _accelerated(self, onnx: bytes, size: int, provider: str, engines: Path | None) -> Network:
        """A GPU's engine is for one size."""
        engine = engines and engines / f"{hashlib.sha256(onnx).hexdigest()}.{size}"
        sized = onnx if self._channels_last else with_input_size(onnx, size)
        check = ParityCheck(self._pixels(sample_image(), size), _distance, MAX_GPU_DISAGREEMENT)
        network = Network(sized)
        network.accelerate(sized, provider, check, network.batch, engine)
        return network


def _distance(first: Values, second: Values) -> float:
    return float(np.linalg.norm(unit_length(first) - unit_length(second)))
