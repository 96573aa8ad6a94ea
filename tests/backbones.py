"""Backbones of known merit, put into a station without training."""

import torch

from edge_agoe.learn.checkpoint import pack
from edge_agoe.learn.compute import choose_compute
from edge_agoe.learn.run import Run
from edge_agoe.models.backbone import build_body, stored_names
from edge_agoe.models.conversion import to_onnx
from edge_agoe.models.manifest import manifest_of
from tests.site import INPUT_SIZE

LAST_LAYER = "conv_head.weight"


def run_of(site):
    return Run(site.store, site.files, choose_compute(site.settings))


def add_backbone(site, scale, layer=LAST_LAYER):
    """The starting weights with the last layer scaled. At 0 it sees the same in every image."""
    backbone, files = run_of(site).backbone, site.files.models
    with torch.no_grad():
        backbone.trained()[layer].mul_(scale)
    names = files.put(to_onnx(backbone), ".onnx"), files.put(pack(backbone.trained()), ".st")
    with site.store.transaction():
        return site.store.models.add(*names, site.store.rounds.add_failure([], 0, "a stand-in"))


def serve_backbone(site, *change):
    model = add_backbone(site, *change)
    with site.store.transaction():
        site.store.models.decide("promoted", model.id, "By a test.")
    return model


def random_weights(architecture):
    """Made shallow and well scaled, so that similar pictures stay similar in it."""
    torch.manual_seed(0)
    manifest = manifest_of(architecture)
    body = build_body(manifest)
    for module in body.modules():
        if isinstance(module, torch.nn.Conv2d):
            torch.nn.init.kaiming_normal_(module.weight)
        if isinstance(module, torch.nn.BatchNorm2d):
            module.momentum = 1.0
            torch.nn.init.constant_(module.bias, 1.0)
        if getattr(module, "has_skip", False):
            *_, last = (m for m in module.modules() if isinstance(m, torch.nn.BatchNorm2d))
            torch.nn.init.constant_(last.weight, 0.1)
    with torch.no_grad():
        body.train()(torch.nn.functional.interpolate(torch.randn(32, 3, 8, 8), INPUT_SIZE))
    names = stored_names(manifest, body)
    return {names[name]: tensor for name, tensor in body.state_dict().items()}
