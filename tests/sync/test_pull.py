import pickle
import sys

import pytest
import safetensors.torch
import torch

from edge_agoe.accuracy.comparison import Comparison
from edge_agoe.errors import Refusal
from edge_agoe.learn import adoption, gate
from edge_agoe.learn.adoption import record
from edge_agoe.learn.compute import choose_compute
from edge_agoe.learn.run import Run
from edge_agoe.learn.trainer import Trainer
from edge_agoe.models.conversion import to_onnx
from edge_agoe.predict.fleet_head import drop_fleet_head
from edge_agoe.predict.loader import ModelLoader
from edge_agoe.predict.rollback import roll_back
from edge_agoe.predict.settle import settle_all
from edge_agoe.protocol.documents import File
from edge_agoe.server import access
from edge_agoe.setup.initialisation import initialise
from edge_agoe.station.settings import Settings
from edge_agoe.station.state import open_station
from edge_agoe.status import read_status
from edge_agoe.sync.exchange import Choices, sync
from tests.backbones import LAST_LAYER, run_of, serve_backbone


@pytest.fixture
def published(server, adapted):
    server.enrol(adapted, "ridge")
    server.publish("ridge")
    return adapted.store.models.serving()


def guesses(site, first_event, last_event):
    """Each new frame's first prediction, and its species."""
    rows = dict(site.put_scenes(first_event, last_event))
    site.ingest()
    return [
        (each.first_prediction, rows[each.file]) for each in site.records() if each.file in rows
    ]


def recall(pairs, species):
    found = [guess == truth for guess, truth in pairs if truth == species]
    return sum(found) / len(found)


def outcomes(site):
    return [decision.outcome for decision in site.store.models.decisions()]


def republish(server, **changes):
    """The current release again, with parts that `publish` would not let through."""
    with server.fleet.database.transaction() as store:
        offer = store.releases.current()
        head = changes.pop("head", offer.head)
        weights = offer.weights.model_copy(update=changes)
        update = {"number": offer.number + 1, "weights": weights, "head": head}
        store.releases.add(offer.model_copy(update=update), {}, {})


def stored(server, data):
    server.fleet.objects.put(File.of(data).sha256, data)
    return File.of(data)


def test_a_station_with_no_labels_starts_from_the_release_at_once(server, site, published):
    site.put_scenes(1, 1)
    site.ingest()
    running = ModelLoader(site.station)
    assert not running.refresh().classifier.species
    done = server.enrol(site, "valley")
    assert "adopted" in done.release
    assert (
        done.received_bytes < site.files.models.folder.joinpath(published.weights).stat().st_size
    ), "it has the starting weights"
    assert done.sent_bytes == done.survey_bytes
    status = read_status(site.station)
    assert (status.model.id, status.model.origin, status.sync.release) == (published.id, "ridge", 1)
    settle_all(site.station)
    assert [each.prediction for each in site.records()] == ["red bird"] * 4
    species = running.refresh().classifier.species
    assert species == status.fleet_species == ["blue bird", "green bird", "red bird"]
    run = run_of(site)
    assert to_onnx(run.backbone_of(run.backbone.as_adapted_tail())) == site.files.models.get(
        published.onnx
    )
    assert sync(site.station, Choices()).release is None
    assert "adopted" in site.run("models", "list").stdout

    assert roll_back(site.store, site.files.models) == site.store.models.frozen()
    assert guesses(site, 2, 2)[0][0] == "unknown"
    assert sync(site.station, Choices()).release is None, "the rollback stands"


def test_the_station_that_was_published_changes_nothing(adapted, published):
    before = outcomes(adapted)
    done = sync(adapted.station, Choices())
    assert (done.received_bytes, outcomes(adapted)) == (0, before)
    assert "serves here" in done.release


def test_a_release_of_its_own_model_does_not_undo_a_stations_rollback(adapted, published):
    frozen = roll_back(adapted.store, adapted.files.models)
    assert "was rolled back" in sync(adapted.station, Choices()).release
    assert adapted.store.models.serving() == frozen


def test_a_neighbours_species_outlives_the_stations_own_learning(
    server, site, published, monkeypatch
):
    for event in (13, 16, 17, 20, 21, 24):  # red and yellow
        site.teach(event, event)
    server.enrol(site, "valley")
    assert outcomes(site)[-1] in ("adopted", "merged")
    before = site.store.models.serving()
    frozen, trainer = site.store.models.frozen().id, Trainer(site.station)
    monkeypatch.setattr(Comparison, "is_won", property(lambda each: each.contender != frozen))
    trainer.catch_up(judge_now=True)
    for event in (2, 5, 8, 11):  # green
        site.teach(event, event)
    trainer.catch_up(judge_now=True)
    assert "would lose 1 species that only the fleet has seen, such as blue bird" in (
        site.store.models.decisions()[-2].reason
    )
    assert site.store.models.serving() == before
    pairs = guesses(site, 25, 36)
    assert min(recall(pairs, f"{tint} bird") for tint in ("red", "green", "blue", "yellow")) > 0.6

    drop_fleet_head(site.store)
    assert "blue bird" not in {guess for guess, _ in guesses(site, 37, 40)}
    assert gate.score(site.station, [])[1].outcome == "promoted"


def test_the_gate_declines_a_release_that_does_worse(server, make_site):
    muddled, site = make_site(), make_site()
    rows = muddled.teach(1, 40)
    muddled.label_rows(
        [(file, later) for (file, _), (_, later) in zip(rows, rows[4:], strict=False)]
    )
    serve_backbone(muddled, 0.5)
    server.enrol(muddled, "muddled")
    server.publish("muddled")
    site.teach(1, 12)
    assert "declined" in server.enrol(site, "valley").release
    figures = site.store.models.decisions()[-1].figures
    assert figures["offer"]["error"] > figures["serving"]["error"]
    assert site.store.models.serving() == site.store.models.frozen()
    assert read_status(site.station).fleet_species == []
    assert server.publish("muddled").stations == 2, "its labels can still join that backbone's head"


def test_a_release_waits_until_there_are_labels_enough_to_judge_it(server, site, published):
    site.teach(1, 1)
    assert "waits for more labels" in server.enrol(site, "valley").release
    assert outcomes(site) == ["initial"]
    site.teach(5, 5)
    done = sync(site.station, Choices())
    assert (done.received_bytes, len(outcomes(site))) == (0, 2)
    assert not (site.state / "downloads").exists()


def test_sync_creates_a_station_or_moves_a_blank_one_to_the_fleets_start(
    server, published, weights, tmp_path
):
    other = tmp_path / "other.safetensors"
    tensors = safetensors.torch.load_file(weights)
    safetensors.torch.save_file(tensors | {"bn1.bias": tensors["bn1.bias"] * 0}, other)
    for name, start in (("bare", None), ("blank", other)):
        settings = Settings(weights=str(start), input_size=32)
        with open_station(tmp_path / name, settings, create=True) as station:
            if start:
                initialise(station)
            sync(station, Choices(server.url, access.add_station(server.fleet, name)))
            assert (
                station.store.models.serving().id,
                station.store.models.manifest.require().input_size,
            ) == (
                published.id,
                64,
            )
            run = Run(station.store, station.files, choose_compute(settings))
            start = run.backbone_of(run.backbone.as_adapted_tail())
            assert to_onnx(start) == station.files.models.get(published.onnx)
            roll_back(station.store, station.files.models)
            with pytest.raises(Refusal, match="No model came before"):
                roll_back(station.store, station.files.models)


def test_an_unusable_release_is_refused_once_and_changes_nothing(server, site, published):
    site.teach(1, 4)
    sync_ = server.enrol(site, "valley")
    assert sync_.release
    before = site.store.models.decisions(), site.records()
    name, good = LAST_LAYER, server.model("ridge")

    def tensor(values):
        return {"tensors": {name: stored(server, safetensors.torch.save({name: values}))}}

    sound = {"architecture": "tiny", "base": good.weights.base, "tensors": {}, "head": None}
    for changes, words in [
        ({"architecture": "resnet18"}, "architecture is resnet18"),
        ({"base": stored(server, b"other")}, "other starting weights"),
        (tensor(torch.zeros(1)), "not those of tiny"),
        (tensor(run_of(site).backbone.weights()[name] * torch.nan), "not finite"),
        ({"tensors": {name: stored(server, pickle.dumps({}))}}, "not those of tiny"),
        ({"head": stored(server, b"not a head")}, "not a head"),
    ]:
        republish(server, **sound | changes)
        with pytest.raises(Refusal, match=words):
            sync(site.station, Choices())
        sync(site.station, Choices())
        assert [words in each for each in server.listing("valley").concerns] == [True]
    assert (site.store.models.decisions(), site.records()) == before


def test_a_file_that_comes_damaged_is_fetched_again(server, site, published):
    head = server.model("ridge").head
    data = server.fleet.read(head)
    server.fleet.objects.put(head.sha256, data[::-1])
    with pytest.raises(Refusal, match="came damaged"):
        server.enrol(site, "valley")
    assert outcomes(site) == ["initial"]
    server.fleet.objects.put(head.sha256, data)
    assert "adopted" in sync(site.station, Choices()).release


def test_one_sync_mends_all_that_a_power_cut_left_of_a_download(server, site, published):
    model, downloads = server.model("ridge"), site.files.downloads
    downloads.mkdir()
    for place, file in enumerate([model.head, *model.weights.tensors.values()]):
        (downloads / file.sha256).write_bytes(bytes(file.size // (1 + place % 2)))
    assert "adopted" in server.enrol(site, "valley").release


def test_a_head_for_another_input_size_is_left_out(server, site, published):
    republish(server, input_size=96)
    site.teach(1, 4)
    assert "for 96 pixels" in server.enrol(site, "valley").release
    assert (
        site.station.store.models.manifest.require().input_size,
        read_status(site.station).fleet_species,
    ) == (64, [])


def test_a_release_is_judged_once_though_the_sync_dies_just_after(
    server, site, published, monkeypatch
):
    def record_and_die(store, evaluation):
        monkeypatch.setattr(store, "transaction", sys.exit)
        return record(store, evaluation)

    monkeypatch.setattr(adoption, "record", record_and_die)
    with pytest.raises(SystemExit):
        server.enrol(site, "valley")
    monkeypatch.undo()
    assert sync(site.station, Choices()).release is None
    assert outcomes(site) == ["initial", "adopted"]
