"""Getting a teacher as ONNX: from a user's file, or from DINOv2's tensors."""

import re
from dataclasses import dataclass
from pathlib import Path

import onnx

from edge_agoe.models.downloads import from_hub
from edge_agoe.models.model_files import is_safetensors, model_file, require_torch_to_convert
from edge_agoe.models.network import as_refusal
from edge_agoe.models.onnx_teacher import PIXELS, SCALES, OnnxTeacher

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

    return from_dinov2(data)


def _with_scale(model: bytes, pixels: str) -> bytes:
    """A file does not say what pixels it wants, so `auto` goes by its makers' habits.

    PyTorch's models, which have their channels first, want ImageNet's scale unless they begin by
    subtracting a mean themselves. SpeciesNet has its channels last, and wants 0 to 1.
    """
    with as_refusal("It is not a whole ONNX model"):
        parsed = onnx.load_from_string(model)
        first = parsed.graph.input[0]
    stated = {each.key: each.value for each in parsed.metadata_props}
    if pixels == "auto" and stated.get(PIXELS) in SCALES:  # it is from another station
        return model
    if pixels == "auto":
        channels = [side.dim_value for side in first.type.tensor_type.shape.dim[1:2]]
        readers = {node.op_type for node in parsed.graph.node if first.name in node.input}
        pixels = "imagenet" if channels == [3] and "Sub" not in readers else "0-1"
    onnx.helper.set_model_props(parsed, stated | {PIXELS: pixels})
    return bytes(parsed.SerializeToString())
