"""MobileNetV2 from its tensors to ONNX, for a station that has no PyTorch to export it.

The graph computes what `Backbone` does, and its tensors have the same stored names.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import safetensors.numpy
from numpy.typing import ArrayLike, NDArray
from onnx import NodeProto, TensorProto, helper, numpy_helper

from edge_agoe.errors import Refusal
from edge_agoe.models.manifest import ADAPTED, Manifest, with_adapted_tail
from edge_agoe.models.onnx_files import IR_VERSION, OPSET

ARCHITECTURE = "mobilenet_v2"

# Table 2 of Sandler et al. 2018: each stage's expansion, channels, blocks and first stride.
_STAGES = (
    *((1, 16, 1, 1), (6, 24, 2, 2), (6, 32, 3, 2), (6, 64, 4, 2)),
    *((6, 96, 3, 1), (6, 160, 3, 2), (6, 320, 1, 1)),
)
_STEM, _WIDTH = 32, 1280
_NORM = "weight", "bias", "running_mean", "running_var"
_EPSILON = 1e-5

Tensors = dict[str, NDArray[Any]]


@dataclass(frozen=True)
class _Layer:
    """A convolution and its batch norm. Each pair of names is of those two."""

    stored: tuple[str, str]
    timm: tuple[str, str]
    shape: tuple[int, int, int, int]
    stride: int = 1
    is_linear: bool = False  # it ends a block, and has no ReLU6
    has_shortcut: bool = False  # the block's input is added to it


def load(data: bytes) -> Tensors:
    try:
        return safetensors.numpy.load(data)
    except (safetensors.SafetensorError, KeyError, TypeError, ValueError) as error:
        raise Refusal("Without PyTorch, it must be a whole safetensors file.") from error


def as_stored(given: Tensors) -> Tensors:
    """From timm's or torchvision's names, to all that a station stores."""
    tensors = {}
    for layer in _layers():
        for part, suffix in [(0, "weight"), *((1, suffix) for suffix in _NORM)]:
            name, shape = f"{layer.stored[part]}.{suffix}", layer.shape[: 1 if part else 4]
            values = given.get(name, given.get(f"{layer.timm[part]}.{suffix}"))
            if values is None or values.shape != shape or not np.isfinite(values).all():
                raise Refusal(f"It is not {ARCHITECTURE}: {name} is missing or does not fit.")
            tensors[name] = values.astype(np.float32)
        tensors[f"{layer.stored[1]}.num_batches_tracked"] = np.zeros((), np.int64)
    return tensors


def adapted_names(manifest: Manifest) -> list[str]:
    parts, (_, tail) = ((0, "weight"), (1, "running_mean"), (1, "running_var")), _split(manifest)
    return [f"{layer.stored[part]}.{name}" for layer in tail for part, name in parts]


def _split(manifest: Manifest) -> tuple[list[_Layer], list[_Layer]]:
    """The trunk and the tail."""
    layers = list(_layers())
    first = next(n for n, e in enumerate(layers) if e.timm[0].startswith(manifest.first_trained))
    return layers[:first], layers[first:]


def to_onnx(manifest: Manifest, tensors: Mapping[str, NDArray[Any]]) -> bytes:
    nodes, constants = list[NodeProto](), list[TensorProto]()

    def constant(values: ArrayLike) -> str:
        name = f"constant{len(constants)}"
        constants.append(numpy_helper.from_array(np.asarray(values, np.float32), name))
        return name

    def node(kind: str, *inputs: str, **attributes: Any) -> str:
        output = f"{kind}{len(nodes)}"
        nodes.append(helper.make_node(kind, inputs, [output], **attributes))
        return output

    def through(layers: list[_Layer], weights: Mapping[str, NDArray[Any]], maps: str) -> str:
        block_input = maps
        for layer in layers:
            gain, bias, centre, variance = (weights[f"{layer.stored[1]}.{part}"] for part in _NORM)
            scale = gain / np.sqrt(variance + _EPSILON)
            weight = weights[f"{layer.stored[0]}.weight"] * scale.reshape(-1, 1, 1, 1)
            channels, reads, side, _ = layer.shape
            maps = node(
                *("Conv", maps, constant(weight), constant(bias - centre * scale)),
                group=channels if reads == 1 else 1,
                kernel_shape=[side] * 2,
                pads=[side // 2] * 4,
                strides=[layer.stride] * 2,
            )
            if layer.is_linear:
                maps = block_input = node("Add", block_input, maps) if layer.has_shortcut else maps
            else:
                maps = node("Clip", maps, zero, six)
        return maps

    def unit(rows: str) -> str:
        return node("Div", rows, node("Clip", node("ReduceL2", rows, axes=[1]), constant(1e-12)))

    def pooled(maps: str) -> str:
        halves = (node(kind, maps, axes=[2, 3], keepdims=0) for kind in ("ReduceMean", "ReduceMax"))
        return node("Concat", *map(unit, halves), axis=1)

    mean, std = (constant(np.reshape(each, (3, 1, 1))) for each in (manifest.mean, manifest.std))
    zero, six, (trunk, tail) = constant(0), constant(6), _split(manifest)
    maps = through(trunk, tensors, node("Div", node("Sub", "pixels", mean), std))
    first = pooled(through(tail, tensors, maps))
    if any(name.startswith(ADAPTED) for name in tensors):
        second = pooled(through(tail, with_adapted_tail(tensors), maps))
        node("Mul", unit(node("Add", first, second)), constant(np.sqrt(2)))
    nodes[-1].output[0] = "embedding"
    side = manifest.input_size
    pixels = helper.make_tensor_value_info("pixels", TensorProto.FLOAT, ["batch", 3, side, side])
    embedding = helper.make_tensor_value_info("embedding", TensorProto.FLOAT, ["batch", 2 * _WIDTH])
    graph = helper.make_graph(nodes, ARCHITECTURE, [pixels], [embedding], constants)
    opsets = [helper.make_opsetid("", OPSET)]
    model = helper.make_model(graph, opset_imports=opsets, ir_version=IR_VERSION)
    return bytes(model.SerializeToString())


def _layers() -> Iterator[_Layer]:
    yield _Layer(("features.0.0", "features.0.1"), ("conv_stem", "bn1"), (_STEM, 3, 3, 3), 2)
    inputs, number = _STEM, 0
    for stage, (expansion, outputs, blocks, first_stride) in enumerate(_STAGES):
        for block in range(blocks):
            wide, stride, number = inputs * expansion, 1 if block else first_stride, number + 1
            parts = [("pw", (wide, inputs, 1, 1), 1)] * (expansion > 1)
            parts += [("dw", (wide, 1, 3, 3), stride)]
            ours, timms = f"features.{number}.conv", f"blocks.{stage}.{block}"
            for n, (kind, shape, step) in enumerate(parts):
                names = f"{timms}.conv_{kind}", f"{timms}.bn{n + 1}"
                yield _Layer((f"{ours}.{n}.0", f"{ours}.{n}.1"), names, shape, step)
            n, kind = len(parts), "pwl" if expansion > 1 else "pw"
            yield _Layer(
                (f"{ours}.{n}", f"{ours}.{n + 1}"),
                (f"{timms}.conv_{kind}", f"{timms}.bn{n + 1}"),
                (outputs, wide, 1, 1),
                is_linear=True,
                has_shortcut=block > 0,
            )
            inputs = outputs
    yield _Layer(("features.18.0", "features.18.1"), ("conv_head", "bn2"), (_WIDTH, inputs, 1, 1))
