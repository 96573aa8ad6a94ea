"""A BERT encoder as a frozen trunk and a trained last layer, like the station's backbone."""

import torch
from torch import Tensor, nn
from torch.nn import functional
from transformers import AutoModel, AutoTokenizer

TOKENS = 40


class Trunk:
    """Its maps are a column of tokens. The last channel is 1 for a token, and 0 for padding."""

    def __init__(self, name: str) -> None:
        self._tokenizer = AutoTokenizer.from_pretrained(name)
        self._model = AutoModel.from_pretrained(name, add_pooling_layer=False).eval()
        self.width: int = self._model.config.hidden_size
        self.last_layer: nn.Module = self._model.encoder.layer.pop(-1)

    @torch.no_grad()
    def maps(self, texts: list[str]) -> Tensor:
        tokens = self._tokenizer(
            texts, padding="max_length", truncation=True, max_length=TOKENS, return_tensors="pt"
        )
        states, mask = self._model(**tokens).last_hidden_state, tokens.attention_mask[..., None]
        return torch.cat([states * mask, mask], dim=2).transpose(1, 2)[..., None]


class TextEncoder(nn.Module):
    """Only the first token's output is wanted, so the layer is computed for that alone."""

    def __init__(self, layer: nn.Module) -> None:
        super().__init__()
        self.layer = layer

    def trained(self) -> dict[str, nn.Parameter]:
        return {name: param for name, param in self.named_parameters() if param.ndim > 1}

    def tail(self, maps: Tensor) -> Tensor:
        states, mask = maps[:, :-1, :, 0].transpose(1, 2), maps[:, -1, :, 0].detach() > 0.5
        first, part = states[:, :1], self.layer.get_submodule
        heads = (
            part(f"attention.self.{name}")(given)
            .unflatten(2, (part("attention.self").num_attention_heads, -1))
            .transpose(1, 2)
            for name, given in (("query", first), ("key", states), ("value", states))
        )
        query, key, value = heads
        mixed = functional.scaled_dot_product_attention(query, key, value, mask[:, None, None])
        attended = part("attention.output")(mixed.transpose(1, 2).flatten(2), first)
        return functional.normalize(part("output")(part("intermediate")(attended), attended)[:, 0])
