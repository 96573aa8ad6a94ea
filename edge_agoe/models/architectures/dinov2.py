"""DINOv2 (Oquab et al. 2023) as an encoder, from the tensors of the hub's facebook/dinov2-*."""

from collections.abc import Mapping

import torch
from timm.layers.pos_embed import resample_abs_pos_embed
from torch import Tensor
from torch.nn import functional

from edge_agoe.models.architectures.transformer import Transformer
from edge_agoe.models.conversion import standardise

FRAME_SIZE, CROP_SIZE = 224, 168

_PATCH = 14


class Dinov2(Transformer):
    """Pixels from 0 to 1 in; the class token, and the patches' mean and maximum, out."""

    def __init__(self, tensors: Mapping[str, Tensor], *, quantised: bool = False) -> None:
        super().__init__(tensors, "encoder." if quantised else None)
        side = FRAME_SIZE // _PATCH
        places = resample_abs_pos_embed(tensors["embeddings.position_embeddings"], [side, side])
        self._first = tensors["embeddings.cls_token"] + places[:, :1]
        self._places = places[:, 1:].unflatten(1, (side, side)).permute(0, 3, 1, 2)
        self._depth = sum(name.endswith("norm1.weight") for name in tensors)

    def forward(self, pixels: Tensor) -> Tensor:
        projection = self._pair("embeddings.patch_embeddings.projection")
        maps = functional.conv2d(standardise(pixels), *projection, stride=_PATCH)
        maps = maps + functional.interpolate(self._places, maps.shape[2:], mode="bilinear")
        first = self._first.expand(maps.shape[0], -1, -1)
        tokens = torch.cat([first, maps.flatten(2).transpose(1, 2)], dim=1)
        for number in range(self._depth):
            tokens = self._block(f"encoder.layer.{number}", tokens)
        tokens = self._norm("layernorm", tokens)
        parts = tokens[:, 0], tokens[:, 1:].mean(dim=1), tokens[:, 1:].amax(dim=1)
        return torch.cat([functional.normalize(part, dim=1) for part in parts], dim=1)

    def _block(self, name: str, tokens: Tensor) -> Tensor:
        gains = [self._tensors[f"{name}.layer_scale{number}.lambda1"] for number in (1, 2)]
        normed, attention = self._norm(f"{name}.norm1", tokens), f"{name}.attention"
        parts = (f"{attention}.attention.{part}" for part in ("query", "key", "value"))
        mixed = self._attention(*(self._linear(part, normed) for part in parts))
        tokens = tokens + gains[0] * self._linear(f"{attention}.output.dense", mixed)
        hidden = self._linear(f"{name}.mlp.fc1", self._norm(f"{name}.norm2", tokens))
        return tokens + gains[1] * self._linear(f"{name}.mlp.fc2", functional.gelu(hidden))
