"""The frozen models as their makers publish them, converted to ONNX with PyTorch."""

import io
import json
import pickle
from collections.abc import Sequence
from pathlib import Path

import safetensors.torch
import torch
from sentencepiece import SentencePieceProcessor

from edge_agoe.errors import Refusal
from edge_agoe.models.architectures import siglip
from edge_agoe.models.architectures.detr import Detr
from edge_agoe.models.architectures.dinov2 import CROP_SIZE, FRAME_SIZE, Dinov2
from edge_agoe.models.architectures.yolox import Yolox
from edge_agoe.models.conversion import export
from edge_agoe.models.encoder import EMBEDDING_TYPE
from edge_agoe.models.network import EIGHT_BITS
from edge_agoe.models.onnx_detector import PADDING
from edge_agoe.models.onnx_encoder import sample_image
from edge_agoe.models.onnx_files import with_metadata
from edge_agoe.models.onnx_teacher import SIZES
from edge_agoe.online.views import unit_length
from edge_agoe.progress import in_batches
from edge_agoe.vision.decode import model_input

# The size of a small copy. The checkpoint was trained at 640, but does no better there.
_YOLOX_SHAPE = 1, 3, 384, 512
# A larger input takes twice the time, and finds only people under a fifth of the frame's height.
_DETR_SHAPE = 1, 3, 288, 384
# A name's vector is the mean of these.
_PROMPTS = (
    *("a camera trap photo of a {}.", "a photo of a {}."),
    *("a black and white night photo of a {}.", "a blurry photo of a {} in the wild."),
)
_TOKEN_TABLE = "embeddings.token_embedding.weight"
_NOT_YOLOX = (
    *(pickle.UnpicklingError, EOFError, RuntimeError),
    *(ValueError, AttributeError, LookupError, TypeError),
)


def from_yolox(checkpoint: bytes, *, quantised: bool = False) -> bytes:
    try:
        tensors = torch.load(io.BytesIO(checkpoint), map_location="cpu", weights_only=True)["model"]
        model = export(Yolox(tensors, quantised=quantised), _YOLOX_SHAPE, "detections")
    except _NOT_YOLOX as error:
        raise Refusal(
            "It is not a YOLOX checkpoint such as MegadetectorLite's. Export any other "
            "MegaDetector to ONNX first."
        ) from error
    return with_metadata(model, {PADDING: "corner"} | ({EIGHT_BITS: "yes"} if quantised else {}))


def from_detr(data: bytes, *, quantised: bool = False) -> bytes:
    sample = torch.from_numpy(model_input(sample_image(), _DETR_SHAPE[2]))[None]
    try:
        network = Detr(_tensors_in(data), sample if quantised else None)
        model = export(network, _DETR_SHAPE, "detections")
    except (KeyError, RuntimeError) as error:
        raise Refusal("Its tensors are not those of facebook/detr-resnet-50.") from error
    return with_metadata(model, {EIGHT_BITS: "yes"} if quantised else {})


def from_dinov2(data: bytes, *, quantised: bool = False) -> bytes:
    try:
        network = Dinov2(_tensors_in(data), quantised=quantised)
        model = export(network, (1, 3, FRAME_SIZE, FRAME_SIZE), "embedding", any_size=True)
    except (KeyError, RuntimeError, ZeroDivisionError) as error:
        raise Refusal(
            "Its tensors are not those of a DINOv2 such as facebook/dinov2-small. Export any "
            "other model to ONNX first."
        ) from error
    sizes = {SIZES: json.dumps([FRAME_SIZE, CROP_SIZE])}
    return with_metadata(model, sizes | ({EIGHT_BITS: "yes"} if quantised else {}))


def from_siglip(weights: Path) -> bytes:
    """Its image side."""
    network = siglip.ImageTower(_tower(weights, "vision_model."), rounded="encoder.")
    model = export(network, (1, 3, siglip.SIZE, siglip.SIZE), "embedding")
    return with_metadata(model, {EIGHT_BITS: "yes"})


def name_vectors(weights: Path, tokenizer: Path, names: Sequence[str]) -> dict[str, bytes]:
    """By SigLIP's text side. Only the rows in use are read from its 750 MiB table of tokens."""
    network, vectors = siglip.TextTower(_tower(weights, "text_model.")), {}
    pieces = SentencePieceProcessor(str(tokenizer))
    with safetensors.safe_open(weights, "pt") as file:
        table = file.get_slice(f"text_model.{_TOKEN_TABLE}")
        for (name,) in in_batches(names, 1, "Embedded", "names"):
            texts = (pieces.encode(prompt.format(name), add_eos=True) for prompt in _PROMPTS)
            rows = ((text + [pieces.pad_id()] * siglip.TOKENS)[: siglip.TOKENS] for text in texts)
            tokens = torch.stack([torch.cat([table[n : n + 1] for n in row]) for row in rows])
            mean = network(tokens).mean(dim=0).numpy()
            vectors[name] = unit_length(mean).astype(EMBEDDING_TYPE).tobytes()
    return vectors


def _tower(weights: Path, prefix: str) -> dict[str, torch.Tensor]:
    with safetensors.safe_open(weights, "pt") as file:
        names = {each.removeprefix(prefix) for each in file.keys() if each.startswith(prefix)}  # noqa: SIM118
        return {name: file.get_tensor(prefix + name) for name in sorted(names - {_TOKEN_TABLE})}


def _tensors_in(data: bytes) -> dict[str, torch.Tensor]:
    try:
        return {name: values.float() for name, values in safetensors.torch.load(data).items()}
    except (safetensors.SafetensorError, KeyError) as error:
        raise Refusal("It is damaged or cut short.") from error
