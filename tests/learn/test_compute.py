import threading

import pytest
import torch

from edge_agoe.errors import Refusal
from edge_agoe.learn.compute import Compute
from edge_agoe.learn.run import Run
from edge_agoe.learn.schedule import learning_due
from edge_agoe.learn.trainer import Trainer
from edge_agoe.models.backbone import Backbone
from edge_agoe.online.agoe import AGOE
from edge_agoe.online.objective import TEACHER_WIDTH, Objective


def gradient(site, compute):
    run, random = Run(site.store, site.files, compute), torch.Generator().manual_seed(0)
    maps = run.backbone.trunk(torch.rand(10, 3, 64, 64, generator=random).to(compute.device))
    maps, targets, teacher = maps[:5].repeat(4, 1, 1, 1), torch.eye(5), torch.eye(5, TEACHER_WIDTH)
    objective = Objective({}, "abcde", run.backbone.tail(maps).shape[1], compute.device)
    run.backbone.stages.train()
    run._loss(objective, maps, targets.repeat(4, 1), teacher.repeat(4, 1))
    return torch.cat([param.grad.flatten() for param in run.backbone.trained().values()])


def test_pieces_and_mixed_precision_give_the_batchs_gradient(site, device):
    where = torch.device(device)
    whole = gradient(site, Compute(where))
    assert (gradient(site, Compute(where, pieces=4)) - whole).norm() < 0.01 * whole.norm()
    mixed = gradient(site, Compute(where, mixed=True))
    assert mixed.dtype == torch.float32
    assert 0.8 < torch.cosine_similarity(mixed, whole, dim=0) < 1


def test_a_gpu_tries_smaller_pieces_and_then_the_cpu():
    compute, tried = Compute(torch.device("cuda"), mixed=True), []
    while compute := compute.lighter():
        tried.append((compute.device.type, compute.pieces))
    assert tried == [("cuda", 4), ("cpu", 4)]


def fit_at_most(monkeypatch, frames):
    tail = Backbone.tail

    def small_tail(self, maps):
        if len(maps) > frames:
            torch.empty(2**60, dtype=torch.uint8)
        return tail(self, maps)

    monkeypatch.setattr(Backbone, "tail", small_tail)


@pytest.mark.slow
def test_running_out_of_memory_loses_no_round(make_site, monkeypatch):
    site = make_site(device="cpu")
    site.teach(1, 4)
    with monkeypatch.context() as patch:
        fit_at_most(patch, 1)
        with pytest.raises(Refusal, match="ran out of memory"):
            Trainer(site.station).catch_up()
    assert learning_due(site.store, site.settings)
    fit_at_most(monkeypatch, 8)
    Trainer(site.station).catch_up()
    assert (site.store.rounds.count(), site.store.rounds.latest_id()) == (1, 1)


def test_no_step_starts_while_the_watcher_is_classifying(site, monkeypatch):
    site.teach(1, 4)
    held, steps = threading.Event(), []

    def watcher():
        with site.files.inference_lock():
            held.set()
            threading.Event().wait(0.5)
            steps.append("watcher")

    def step(self, closure):
        steps.append("step")
        if len(steps) == 1:
            threading.Thread(target=watcher).start()
            held.wait()
        return 0.0

    monkeypatch.setattr(AGOE, "step", step)
    Trainer(site.station).catch_up()
    assert steps[:3] == ["step", "watcher", "step"]
