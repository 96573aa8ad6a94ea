"""DETR (Carion et al. 2020) on ResNet-50, as a detector of animals, people and vehicles.

Its tensors have the names of the hub's facebook/detr-resnet-50.
"""

import math
from collections.abc import Mapping

import torch
from torch import Tensor
from torch.nn import functional

from edge_agoe.models.architectures.resnet import Resnet50
from edge_agoe.models.architectures.transformer import Transformer
from edge_agoe.models.conversion import standardise
from edge_agoe.records.boxes import KINDS

_BACKBONE = "model.backbone.conv_encoder.model."
_LAYERS = 6
# COCO's category ids: bird to giraffe; person; and bicycle, car, motorcycle, bus and truck.
_COCO = {"animal": list(range(16, 26)), "human": [1], "vehicle": [2, 3, 4, 6, 8]}


class Detr(Transformer):
    """Pixels from 0 to 1 in; YOLOv8's layout out, with a column for each of its queries."""

    epsilon, head_width = 1e-5, 32

    def __init__(self, tensors: Mapping[str, Tensor], sample: Tensor | None = None) -> None:
        """With a `sample` input, its ResNet runs in 8 bits."""
        super().__init__(tensors)
        own = {n.removeprefix(_BACKBONE): v for n, v in tensors.items() if n.startswith(_BACKBONE)}
        self.resnet = Resnet50(own, None if sample is None else standardise(sample))

    def forward(self, pixels: Tensor) -> Tensor:
        maps = self.resnet(standardise(pixels))
        maps = functional.conv2d(maps, *self._pair("model.input_projection"))
        places = _sine_positions(*map(int, maps.shape[1:]))
        memory = maps[0].flatten(1).T
        for layer in (f"model.encoder.layers.{number}" for number in range(_LAYERS)):
            memory = self._attend(f"{layer}.self_attn", memory, places, memory, places)
            memory = self._feed_forward(layer, memory)
        queries = self._tensors["model.query_position_embeddings.weight"]
        state = torch.zeros_like(queries)
        for layer in (f"model.decoder.layers.{number}" for number in range(_LAYERS)):
            state = self._attend(f"{layer}.self_attn", state, queries, state, queries)
            state = self._attend(f"{layer}.encoder_attn", state, queries, memory, places)
            state = self._feed_forward(layer, state)
        boxes = state = self._norm("model.decoder.layernorm", state)
        for number in range(2):
            boxes = self._linear(f"bbox_predictor.layers.{number}", boxes).relu()
        height, width = map(int, pixels.shape[2:])
        boxes = self._linear("bbox_predictor.layers.2", boxes).sigmoid()
        coco = self._linear("class_labels_classifier", state).softmax(dim=1)
        scores = torch.stack([coco[:, _COCO[kind]].sum(dim=1) for kind in KINDS], dim=1)
        return torch.cat([boxes * torch.tensor([width, height] * 2), scores], dim=1).T[None]

    def _attend(
        self, name: str, state: Tensor, places: Tensor, source: Tensor, source_places: Tensor
    ) -> Tensor:
        """Positions are added to the queries and the keys, and not to the values."""
        inputs = {"q": state + places, "k": source + source_places, "v": source}
        parts = (self._linear(f"{name}.{part}_proj", x)[None] for part, x in inputs.items())
        state = state + self._linear(f"{name}.out_proj", self._attention(*parts)[0])
        return self._norm(f"{name}_layer_norm", state)

    def _feed_forward(self, layer: str, state: Tensor) -> Tensor:
        hidden = self._linear(f"{layer}.fc1", state).relu()
        return self._norm(f"{layer}.final_layer_norm", state + self._linear(f"{layer}.fc2", hidden))


def _sine_positions(width: int, rows: int, columns: int) -> Tensor:
    """A row for each cell of the map: half for how far down it is, and half for how far across."""
    periods = 10000 ** (torch.arange(width // 4) / (width // 4))
    down, across = (torch.arange(1, n + 1) / n * 2 * math.pi for n in (rows, columns))
    angles = torch.cartesian_prod(down, across)[:, :, None] / periods
    return torch.stack([angles.sin(), angles.cos()], dim=3).flatten(1)
