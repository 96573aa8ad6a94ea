"""The layers that the transformers share, read straight from their published tensors."""

from collections.abc import Mapping

from torch import Tensor, nn
from torch.nn import functional

from edge_agoe.models.architectures import eight_bits


class Transformer(nn.Module):
    epsilon, head_width = 1e-6, 64

    def __init__(self, tensors: Mapping[str, Tensor], rounded: str | None = None) -> None:
        """The linear layers whose names start with `rounded` run in 8 bits."""
        super().__init__()
        self._tensors = tensors
        layers = {name.rpartition(".")[0] for name, each in tensors.items() if each.ndim == 2}
        layers = {name for name in layers if rounded and name.startswith(rounded)}
        self._rounded = {name: eight_bits.Linear(*self._pair(name)) for name in layers}

    def _attention(self, *query_key_value: Tensor) -> Tensor:
        """Each is batch × tokens × width."""
        heads = (x.unflatten(2, (-1, self.head_width)).transpose(1, 2) for x in query_key_value)
        mixed: Tensor = functional.scaled_dot_product_attention(*heads)
        return mixed.transpose(1, 2).flatten(2)

    def _linear(self, name: str, tokens: Tensor) -> Tensor:
        layer = self._rounded.get(name)
        return layer(tokens) if layer else functional.linear(tokens, *self._pair(name))

    def _norm(self, name: str, tokens: Tensor) -> Tensor:
        gain, bias = self._pair(name)
        return functional.layer_norm(tokens, [int(gain.shape[0])], gain, bias, self.epsilon)

    def _pair(self, name: str) -> tuple[Tensor, Tensor]:
        return self._tensors[f"{name}.weight"], self._tensors[f"{name}.bias"]
