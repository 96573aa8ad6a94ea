"""Changes to an ONNX file: metadata, a head for use outside a station, and floats for a GPU."""

import json
from collections.abc import Sequence

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from edge_agoe.online.ridge import LinearHead

# JetPack 6's ONNX Runtime reads these.
OPSET, IR_VERSION = 17, 8


def with_metadata(model: bytes, metadata: dict[str, str]) -> bytes:
    """Protocol buffers merge when they are joined, which saves parsing a large model."""
    addition = onnx.ModelProto()
    helper.set_model_props(addition, metadata)
    return model + bytes(addition.SerializeToString())


def with_head(backbone: bytes, head: LinearHead, species: Sequence[str]) -> bytes:
    """Adds the output `scores`, and the metadata `species`: their names, as a JSON list."""
    model = onnx.load_from_string(backbone)
    graph = model.graph
    for name, values in (("head.weight", head.weight), ("head.bias", head.bias)):
        graph.initializer.append(numpy_helper.from_array(np.ascontiguousarray(values), name))
    graph.node.append(helper.make_node("Gemm", ["embedding", "head.weight", "head.bias"], ["head"]))
    graph.node.append(helper.make_node("Softmax", ["head"], ["scores"], axis=1))
    shape: list[str | int] = ["batch", len(species)]
    graph.output.append(helper.make_tensor_value_info("scores", TensorProto.FLOAT, shape))
    helper.set_model_props(model, {"species": json.dumps(list(species))})
    return bytes(model.SerializeToString())


def in_floats(quantised: bytes) -> bytes:
    """Undoes `eight_bits`, though the weights stay rounded. TensorRT cannot run its integers."""
    model = onnx.load_from_string(quantised)
    constants = {
        node.output[0]: numpy_helper.to_array(node.attribute[0].t)
        for node in model.graph.node
        if node.op_type == "Constant"
    }
    for node in model.graph.node:
        if node.op_type == "DequantizeLinear" and node.input[0] in constants:
            whole, steps = (constants[name] for name in node.input)
            axis = node.attribute[0].i
            floats = (whole.swapaxes(axis, -1) * steps).swapaxes(axis, -1)
            values = numpy_helper.from_array(floats.astype(np.float32))
            node.CopyFrom(helper.make_node("Constant", [], node.output, value=values))
        elif node.op_type in ("QuantizeLinear", "DequantizeLinear"):
            node.CopyFrom(helper.make_node("Identity", node.input[:1], node.output))
    used = {name for node in model.graph.node for name in node.input}
    unused = constants.keys() - used  # ONNX Runtime would warn of each
    for place in reversed(range(len(model.graph.node))):
        if model.graph.node[place].output[0] in unused:
            del model.graph.node[place]
    return bytes(model.SerializeToString())
