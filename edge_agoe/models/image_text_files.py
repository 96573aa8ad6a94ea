"""The image-text model as one file for a device: its image side, with the names' vectors."""

import json
from base64 import b64decode, b64encode
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from edge_agoe.errors import Refusal
from edge_agoe.models.encoder import EMBEDDING_TYPE
from edge_agoe.models.model_files import model_file
from edge_agoe.models.network import Network
from edge_agoe.models.onnx_files import with_metadata
from edge_agoe.models.onnx_teacher import OnnxTeacher
from edge_agoe.records.species import parse_species

_VECTORS = "edge_agoe_names"  # in the metadata: JSON, from each name to its vector in base64


def with_vectors(onnx: bytes, vectors: Mapping[str, bytes]) -> bytes:
    encoded = {name: b64encode(vector).decode() for name, vector in vectors.items()}
    return with_metadata(onnx, {_VECTORS: json.dumps(encoded)})


def read_image_text(path: Path) -> tuple[bytes, dict[str, bytes]]:
    with model_file(path, "image-text model") as onnx:
        width = OnnxTeacher(onnx, "cpu").outputs
        try:
            encoded = json.loads(Network(onnx).metadata[_VECTORS])
            vectors = {min(parse_species(name)): b64decode(each) for name, each in encoded.items()}
            for vector in vectors.values():
                np.asarray_chkfinite(np.frombuffer(vector, EMBEDDING_TYPE).reshape(width))
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            raise Refusal("It has no names. Give the file that `models export` writes.") from error
        return onnx, vectors
