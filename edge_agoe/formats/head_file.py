"""A head as it is stored and sent: its sketch in safetensors, at one byte for each feature."""

import json

import numpy as np
import safetensors.numpy

from edge_agoe.errors import Refusal
from edge_agoe.online.ridge import Equations
from edge_agoe.online.sketch import RANK, Sketch
from edge_agoe.online.views import FRAME_WEIGHT
from edge_agoe.records.species import MAX_SPECIES, parse_species

# Version 2 added `crop_features`. A reader of version 1 passes over them, and what it reads is a
# true sketch of the frames alone. So `format`, the oldest version that can read the file, is 1.
VERSION, FORMAT = 2, 1
# No honest value exceeds the square root of twice the labels. Far larger ones overflow a fit.
_LARGEST = 1e5
_MALFORMED = AttributeError, LookupError, RecursionError, TypeError, ValueError
_VIEWS = "features", "crop_features"


def pack_head(sketch: Sketch) -> bytes:
    frames, design = sketch.with_views(1).equations.design, sketch.equations.design
    features, constants = np.hstack([frames[:, :-1], design[:, sketch.width : -1]]), design[:, -1]
    scales = np.maximum(np.abs(features).max(axis=1) / 127, 1e-12).astype(np.float32)
    header = json.dumps({"format": FORMAT, "version": VERSION, "species": dict(sketch.counts)})
    views = np.hsplit(np.rint(features / scales[:, None]).astype(np.int8), sketch.views)
    return safetensors.numpy.save(
        {
            "header": np.frombuffer(header.encode("ascii"), np.uint8),
            **dict(zip(_VIEWS, map(np.ascontiguousarray, views), strict=False)),
            "scales": scales,
            "constants": constants.astype(np.float32),
            "outputs": sketch.equations.outputs.astype(np.float32, order="C"),
        }
    )


def unpack_head(data: bytes) -> Sketch:
    try:
        tensors = safetensors.numpy.load(data)
        header = json.loads(tensors["header"].tobytes())
        if header["format"] > VERSION:
            raise Refusal(f"The head has format {header['format']}. Upgrade edge-agoe.")
        counts, outputs = dict(header["species"].items()), tensors["outputs"].astype(float)
        views = [tensors[name] for name in _VIEWS if name in tensors]
        views[0] = views[0] * (FRAME_WEIGHT if len(views) > 1 else 1)
        features = np.hstack(views) * tensors["scales"].astype(float)[:, None]
        design = np.column_stack([features, tensors["constants"]])
        sound = (
            counts
            and all(type(count) is int and 0 < count < 2**40 for count in counts.values())
            and design.shape == (len(features), len(views) * tensors["features"].shape[1] + 1)
            and len({view.shape for view in views}) == 1
            and outputs.shape == (len(design), len(counts))
            and len(design) <= max(RANK, len(counts))
            and all(np.abs(values).max() < _LARGEST for values in (design, outputs))
        )
    except (safetensors.SafetensorError, *_MALFORMED) as error:
        raise Refusal("The file is not a head.") from error
    if not sound:
        raise Refusal("The head's numbers do not fit together, or are not finite.")
    return Sketch(counts, Equations(design, outputs), len(views))


def unpack_remote_head(data: bytes, width: int) -> Sketch:
    """A head from another machine, held to the rules that a station's own labels obey."""
    sketch = unpack_head(data)
    if sketch.width != width:
        raise Refusal(f"The head reads {sketch.width} features, and its backbone gives {width}.")
    if len(sketch.counts) > MAX_SPECIES:
        raise Refusal(f"The head has {len(sketch.counts)} species, and the limit is {MAX_SPECIES}.")
    for name in sketch.counts:
        if parse_species(name) != {name}:
            raise Refusal(f"The head names {name!r}, which is not a species.")
    return sketch
