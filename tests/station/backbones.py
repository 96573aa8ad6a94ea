"""Backbones of known merit, put into a station without training."""

import torch

from edge_agoe.station.learning.checkpoint import pack
from edge_agoe.station.learning.run import Run
from edge_agoe.vision.export import export_onnx


def add_backbone(site, scale):
    """The starting weights with the last layer scaled. At 0 it sees the same in every image."""
    backbone, files = Run(site.station).backbone, site.station.model_files
    with torch.no_grad():
        backbone.trained()["features.18.0.weight"].mul_(scale)
    names = files.put(export_onnx(backbone), ".onnx"), files.put(pack(backbone.trained()), ".st")
    with site.store.transaction():
        return site.store.models.add(*names, site.store.rounds.add_failure([], 0, "a stand-in"))


def serve_backbone(site, scale):
    model = add_backbone(site, scale)
    with site.store.transaction():
        site.store.models.decide("promoted", model.id, "By a test.")
    return model
