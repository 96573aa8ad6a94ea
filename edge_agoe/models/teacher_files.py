"""Getting a teacher as ONNX: from a user's file, or from DINOv2's tensors."""

import logging
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
from onnx.numpy_helper import to_array

from edge_agoe.models.downloads import DEFAULT_TEACHER, from_hub, is_pinned
from edge_agoe.models.model_files import is_safetensors, model_file, require_torch_to_convert
from edge_agoe.models.network import as_refusal
from edge_agoe.models.onnx_teacher import PIXELS, SCALES, OnnxTeacher

log = logging.getLogger(__name__)

_HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*")


@dataclass(frozen=True)
class TeacherFile:
    name: str
    onnx: bytes
    outputs: int
    path: Path


def read_teacher(source: str, pixels: str = "auto") -> TeacherFile:
    """`source` is a file, a folder with the hub's model.safetensors, or a name on the hub."""
    path = Path(source)
    name, is_file_name = path.name, path.suffix.lower() in (".onnx", ".safetensors")
    if _HUB_NAME.fullmatch(source) and not is_file_name and not path.exists():
        require_torch_to_convert()
        name, path = source, from_hub(source)
    elif path.is_dir():
        path /= "model.safetensors"
    with model_file(path, "teacher") as data:
        model = as_teacher(data, pixels)
        return TeacherFile(name, model, OnnxTeacher(model, "cpu").outputs, path)


def as_teacher(data: bytes, pixels: str = "auto") -> bytes:
    if not is_safetensors(data):
        return _with_scale(data, pixels)
    require_torch_to_convert()
    from edge_agoe.models.published import from_dinov2

    return from_dinov2(data, quantised=is_pinned(data, DEFAULT_TEACHER))


def _with_scale(model: bytes, pixels: str) -> bytes:
    with as_refusal("It is not a whole ONNX model"):
        parsed = onnx.load_from_string(model)
        stated = {each.key: each.value for each in parsed.metadata_props}
        if pixels == "auto" and stated.get(PIXELS) in SCALES:  # it is from another station
            return model
        if pixels == "auto":
            pixels, reason = _guess_scale(parsed.graph, stated.get("author", ""))
            advice = "If its makers say otherwise, set teacher_pixels and run init again."
            log.warning("The teacher gets %s pixels, because %s. %s", pixels, reason, advice)
    onnx.helper.set_model_props(parsed, stated | {PIXELS: pixels})
    return bytes(parsed.SerializeToString())


def _guess_scale(graph: onnx.GraphProto, author: str) -> tuple[str, str]:
    """A file does not say what pixels it wants, so this goes by its makers' habits."""
    first = graph.input[0]
    readers = [node for node in graph.node if first.name in node.input]
    constants = {each.name: each for each in graph.initializer}
    constants |= {n.output[0]: n.attribute[0].t for n in graph.node if n.op_type == "Constant"}
    for node in readers:
        given = (to_array(constants[name]) for name in node.input if name in constants)
        factor = {"Div": 255, "Mul": 1 / 255}.get(node.op_type)
        if factor and any(np.allclose(each, factor, rtol=0.01) for each in given):
            return "0-255", "it divides them by 255 itself"
    if author == "Ultralytics":
        return "0-1", "Ultralytics' classifiers want those"
    if any(node.op_type == "Sub" for node in readers):
        return "0-1", "it subtracts a mean itself"
    if [side.dim_value for side in first.type.tensor_type.shape.dim[1:2]] != [3]:
        return "0-1", "its channels come last, as SpeciesNet's do"
    return "imagenet", "it looks like a plain PyTorch export, as DeepFaune's is"
