"""SigLIP 2 (Tschannen et al. 2025), from the tensors of the hub's google/siglip2-base-patch16-224.

Its two towers put an image and a text about it near each other.
"""

import torch
from torch import Tensor
from torch.nn import functional

from edge_agoe.models.architectures.transformer import Transformer

SIZE, TOKENS = 224, 64

_PATCH = 16


class _Tower(Transformer):
    def _encode(self, tokens: Tensor) -> Tensor:
        tokens = tokens + self._tensors["embeddings.position_embedding.weight"]
        depth = sum(name.endswith("layer_norm1.weight") for name in self._tensors)
        for layer in (f"encoder.layers.{number}" for number in range(depth)):
            normed = self._norm(f"{layer}.layer_norm1", tokens)
            parts = (self._linear(f"{layer}.self_attn.{part}_proj", normed) for part in "qkv")
            tokens = tokens + self._linear(f"{layer}.self_attn.out_proj", self._attention(*parts))
            tokens = tokens + self._mlp(layer, self._norm(f"{layer}.layer_norm2", tokens))
        return tokens

    def _mlp(self, name: str, tokens: Tensor) -> Tensor:
        hidden = functional.gelu(self._linear(f"{name}.mlp.fc1", tokens), approximate="tanh")
        return self._linear(f"{name}.mlp.fc2", hidden)


class ImageTower(_Tower):
    """Pixels from 0 to 1 in; a vector of unit length out."""

    def forward(self, pixels: Tensor) -> Tensor:
        patches = self._pair("embeddings.patch_embedding")
        maps = functional.conv2d(2 * pixels - 1, *patches, stride=_PATCH)
        tokens = self._norm("post_layernorm", self._encode(maps.flatten(2).transpose(1, 2)))
        weights, biases = (self._tensors[f"head.attention.in_proj_{x}"] for x in ("weight", "bias"))
        inputs = self._tensors["head.probe"], tokens, tokens
        mixed = self._attention(*map(functional.linear, inputs, weights.chunk(3), biases.chunk(3)))
        pooled = self._linear("head.attention.out_proj", mixed)
        pooled = pooled + self._mlp("head", self._norm("head.layernorm", pooled))
        return functional.normalize(pooled[:, 0], dim=1)


class TextTower(_Tower):
    """The embeddings of `TOKENS` tokens for each text in; a vector of unit length out."""

    @torch.no_grad()
    def forward(self, tokens: Tensor) -> Tensor:
        last = self._norm("final_layer_norm", self._encode(tokens)[:, -1])
        return functional.normalize(self._linear("head", last), dim=1)
