"""DINOv2 (Oquab et al. 2023) as an encoder, from the tensors of the hub's facebook/dinov2-*."""

from collections.abc import Mapping

import torch
from timm.layers.pos_embed import resample_abs_pos_embed
from timm.models.vision_transformer import Block
from torch import Tensor, nn
from torch.nn import functional

from edge_agoe.models.conversion import standardise

FRAME_SIZE, CROP_SIZE = 224, 168

_PATCH, _HEAD_WIDTH = 14, 64
_EPSILON = 1e-6
_TIMM_NAMES = {
    "attention.output.dense": "attn.proj",
    "layer_scale1.lambda1": "ls1.gamma",
    "layer_scale2.lambda1": "ls2.gamma",
}


class Dinov2(nn.Module):
    """Pixels from 0 to 1 in; the class token, and the patches' mean and maximum, out."""

    def __init__(self, tensors: Mapping[str, Tensor]) -> None:
        super().__init__()
        self._tensors, side = tensors, FRAME_SIZE // _PATCH
        places = resample_abs_pos_embed(tensors["embeddings.position_embeddings"], [side, side])
        self._first = tensors["embeddings.cls_token"] + places[:, :1]
        self._places = places[:, 1:].unflatten(1, (side, side)).permute(0, 3, 1, 2)
        self._width = places.shape[-1]
        depth = sum(name.endswith("norm1.weight") for name in tensors)
        self.blocks = nn.Sequential(*map(self._block, range(depth)))
        self.eval()

    def forward(self, pixels: Tensor) -> Tensor:
        projection = self._pair("embeddings.patch_embeddings.projection")
        maps = functional.conv2d(standardise(pixels), *projection, stride=_PATCH)
        maps = maps + functional.interpolate(self._places, maps.shape[2:], mode="bilinear")
        first = self._first.expand(maps.shape[0], -1, -1)
        tokens = self.blocks(torch.cat([first, maps.flatten(2).transpose(1, 2)], dim=1))
        tokens = functional.layer_norm(
            tokens, [self._width], *self._pair("layernorm"), eps=_EPSILON
        )
        parts = tokens[:, 0], tokens[:, 1:].mean(dim=1), tokens[:, 1:].amax(dim=1)
        return torch.cat([functional.normalize(part, dim=1) for part in parts], dim=1)

    def _block(self, number: int) -> Block:
        prefix, state = f"encoder.layer.{number}.", {}
        for stored in (name for name in self._tensors if name.startswith(prefix)):
            name = stored.removeprefix(prefix)
            for theirs, timm_name in _TIMM_NAMES.items():
                name = name.replace(theirs, timm_name)
            state[name] = self._tensors[stored]
        for kind in ("weight", "bias"):
            parts = (f"attention.attention.{part}.{kind}" for part in ("query", "key", "value"))
            state[f"attn.qkv.{kind}"] = torch.cat([state.pop(part) for part in parts])
        block = Block(self._width, self._width // _HEAD_WIDTH, qkv_bias=True, init_values=1.0)
        block.norm1, block.norm2 = (nn.LayerNorm(self._width, _EPSILON) for _ in range(2))
        block.load_state_dict(state)
        return block

    def _pair(self, name: str) -> tuple[Tensor, Tensor]:
        return self._tensors[f"{name}.weight"], self._tensors[f"{name}.bias"]
