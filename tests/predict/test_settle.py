import re
import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import compress
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_info, threadpool_limits

import edge_agoe
from edge_agoe.ingest.inbox import SourceFile
from edge_agoe.ingest.ingester import Ingester
from edge_agoe.labelling.changes import rename_species, undo
from edge_agoe.models.heads.head import Head
from edge_agoe.predict.settle import Settler, settle_all
from edge_agoe.status import read_status
from tests.backbones import serve_backbone
from tests.site import picture


def predictions(site):
    settle_all(site.station)
    return [(record.prediction, record.confidence) for record in site.records()]


def test_a_label_reaches_predictions_and_the_first_one_is_kept(site):
    for name, seed in (("a", 1), ("b", 2)):
        site.put(f"{name}.jpg", picture(seed))
        site.put(f"{name}2.png", picture(seed, format="PNG"))
    site.ingest()
    site.label("a.jpg", "fox")
    assert predictions(site) == [("unknown", None)] * 4, "one species is not the answer to all"
    site.label("b.jpg", "deer")
    assert [species for species, _ in predictions(site)] == ["fox", "fox", "deer", "deer"]
    assert {record.first_prediction for record in site.records()} == {"unknown"}
    assert site.store.predictions.accuracy() == (0, 0)


def test_undoing_wrong_labels_restores_every_prediction(site):
    rows = site.teach(1, 8)
    before = predictions(site)
    site.label_rows([(file, "yeti") for file, species in rows if species == rows[0][1]])
    assert predictions(site)[0][0] == "yeti"
    undo(site.store)
    assert predictions(site) == before


def test_accuracy_is_the_first_prediction_against_the_later_label(site):
    site.teach(1, 8)
    site.put_scenes(9, 9)
    site.ingest()
    right, wrong = site.records()[-2:]
    site.label_rows([(right.file, right.prediction), (wrong.file, "yeti")])
    settle_all(site.station)
    assert site.store.predictions.accuracy() == (1, 2)


def test_images_are_learned_from_after_their_card_has_left(site):
    rows = site.put_scenes(1, 8)
    site.ingest()
    for path in site.inbox.iterdir():
        path.unlink()
    site.label_rows(rows)
    assert [species for species, _ in predictions(site)] == [species for _, species in rows]


def test_a_frame_is_read_with_the_frames_of_its_event_and_no_others(site):
    times = {"late": 2, "first": 0, "second": 1, "next event": 500, "undated": None, "too": None}
    paths = [site.put(f"{name}.jpg", picture(name, seconds)) for name, seconds in times.items()]
    site.ingest(paths)
    names = dict(enumerate(times, 1))
    bursts = {names[i]: [names[f] for f in Settler(site.station)._burst(i)] for i in names}
    together = ["first", "second", "late"]
    assert bursts == {name: together if name in together else [name] for name in times}


def test_a_later_frame_never_changes_a_first_prediction(make_site):
    firsts = []
    for frames in (2, 4):
        site = make_site()
        site.teach(1, 9)
        for number in range(frames):
            site.put(f"new{number}.jpg", picture(number, 10**6 + number, tint="purple"))
        site.ingest()
        firsts.append([(r.first_prediction, r.first_confidence) for r in site.records()[36:38]])
    assert firsts[0] == firsts[1]


def test_an_image_unlike_any_label_is_flagged_until_one_like_it_is_labelled(site):
    site.teach(1, 12)
    rows = site.put_scenes(13, 20)
    site.ingest()
    strange = [species == "yellow bird" for _, species in rows]
    records = site.records()[-len(rows) :]
    assert all(r.novel == "true" for r in compress(records, strange))
    assert sum(r.novel == "true" for r in records) == read_status(site.station).novel < 16
    sure = [r.confidence for r, odd in zip(records, strange, strict=True) if not odd]
    assert max(r.confidence for r in compress(records, strange)) < np.median(sure)
    site.label_rows(list(compress(rows, strange))[:4])
    settle_all(site.station)
    assert sum(r.novel == "true" for r in compress(site.records()[-len(rows) :], strange)) <= 1


def test_the_old_model_serves_until_the_new_one_is_warm(site, monkeypatch):
    monkeypatch.setattr("edge_agoe.predict.loader.REFIT_PATIENCE_SECONDS", 0)
    site.teach(1, 4)
    warming = threading.Event()
    with ThreadPoolExecutor(1) as background:
        settler = Settler(site.station, background)
        loader = settler.loader
        old, new = loader.current.model, serve_backbone(site, 2)
        background.submit(warming.wait)
        path = site.put("meanwhile.jpg", picture("meanwhile"))
        Ingester(site.station, settler).ingest_dataset(site.inbox, [path], one_camera=False)
        warming.set()
    assert site.records()[-1].first_model == old.id
    assert loader.refresh().model == new


def test_loading_a_model_whose_embeddings_are_stored_writes_nothing(site):
    site.teach(1, 4)
    with closing(sqlite3.connect(site.state / "station.db")) as other:
        before = other.execute("pragma data_version").fetchone()
        assert len(site.loaded().classifier.species) == 3
        assert other.execute("pragma data_version").fetchone() == before


def test_after_a_promotion_the_archive_is_embedded_only_if_that_is_allowed(site):
    site.teach(1, 4)
    site.put_scenes(5, 6)
    site.ingest()
    settle_all(site.station)
    serve_backbone(site, 1.5)
    settler, outdated = Settler(site.station), site.store.predictions.count_outdated
    while settler.step(lambda: False):
        pass
    assert outdated() == 8
    while settler.step(lambda: True):
        pass
    assert outdated() == 0


def test_a_first_prediction_of_heads_from_before_a_rename_has_the_new_name(site):
    site.teach(1, 9)
    ingester = Ingester(site.station)
    batch = ingester.begin([SourceFile.of(site.inbox, site.put("a.jpg", picture(36, tint="red")))])
    rename_species(site.store, "red bird", "robin")
    ingester.finish(batch)
    assert site.records()[-1].first_prediction == "robin"


def test_the_heads_use_one_thread_and_the_callers_setting_returns(site, monkeypatch):
    def threads():
        return {each["num_threads"] for each in threadpool_info() if "numpy" in each["filepath"]}

    seen, posterior = set(), Head.posterior
    monkeypatch.setattr(
        Head, "posterior", lambda *given: seen.update(threads()) or posterior(*given)
    )
    site.teach(1, 4)
    with threadpool_limits(2, "blas"):
        settle_all(site.station)
        assert (seen, threads()) == ({1}, {2})


def test_only_settle_writes_a_prediction():
    sources = Path(edge_agoe.__file__).parent.rglob("*.py")
    calls = [p.name for p in sources for _ in re.findall(r"predictions\.put\(", p.read_text())]
    assert calls == ["settle.py"]


def test_the_frames_of_undated_events_are_not_twenty_pieces_of_evidence(site):
    tints = ["red"] * 20 + ["green"] * 20
    site.ingest([site.put(f"{n:02}.jpg", picture(n, tint=tint)) for n, tint in enumerate(tints)])
    site.label_rows([(f"{n:02}.jpg", tint) for n, tint in enumerate(tints)])
    held_out = site.loaded().classifier.first_look
    assert sum(max(each.values()) > 0.7 for each in held_out.chances.values()) > 30
    assert not held_out.naming.species
