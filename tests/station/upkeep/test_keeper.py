import sqlite3
from contextlib import closing
from dataclasses import replace

import pytest

from edge_agoe.review.desk import Desk
from edge_agoe.review.report import render_report
from edge_agoe.station.layout import DATABASE
from edge_agoe.station.model.classifier import Classifier, rescore_unless_watched
from edge_agoe.station.model.memory import replay_memory
from edge_agoe.station.status import read_status
from edge_agoe.station.store.copies import LostCopy
from edge_agoe.station.store.selection import EVERYTHING
from edge_agoe.station.teaching.label_queue import LabelQueue
from edge_agoe.station.upkeep import keeper
from edge_agoe.station.upkeep.keeper import Keeper
from edge_agoe.station.upkeep.storage import MIB, stored_bytes
from tests.site import picture


@pytest.fixture
def crowded(make_site, monkeypatch):
    """Of 80 images the first 48 are labelled, the memory holds 32, and the last 4 must stay."""
    monkeypatch.setattr(keeper, "NEWEST_KEPT", 4)
    site = make_site(memory_size=32)
    site.teach(1, 12)
    site.put_scenes(13, 20)
    site.ingest()
    rescore_unless_watched(site.station)
    return site


def with_budget(site, mib):
    return replace(site.station, settings=replace(site.station.settings, storage_mib=mib))


def settle(station):
    keeping = Keeper(station)
    while keeping.evict(grown=True) or keeping.bring_back():
        pass


def kept(site):
    return {image for image in range(1, 81) if site.store.copies.has(image)}


def test_no_budget_takes_a_label_the_memory_a_model_or_an_original(crowded):
    site, memory = crowded, replay_memory(crowded.station)
    before = site.records(), sorted(site.state.glob("models/*")), sorted(site.inbox.iterdir())
    settle(station := with_budget(site, 1))
    assert kept(site) == {each.image for each in memory} | {77, 78, 79, 80}
    assert replay_memory(site.station) == memory
    after = site.records(), sorted(site.state.glob("models/*")), sorted(site.inbox.iterdir())
    assert after == before
    status = read_status(station)
    assert status.evicted == 44
    assert "raise storage_mib" in status.warnings[-1]


def test_empties_go_first_and_labelled_images_last(site):
    for number in range(10):
        site.put(f"{number}.jpg", picture(number))
    site.ingest()
    site.label("0.jpg", "fox")
    with closing(sqlite3.connect(site.state / DATABASE)) as db, db:
        db.execute("update predictions set species = 'empty' where image = 6")
    assert site.store.copies.expendable([3], "empty", 2, 99) == [6, 2, 4, 5, 7, 1, 8]


def test_the_files_on_the_disk_shrink_to_the_budget(site, monkeypatch):
    monkeypatch.setattr(keeper, "NEWEST_KEPT", 0)
    monkeypatch.setattr(keeper, "HEADROOM", 0)
    budget = stored_bytes(site.station) // MIB + 2
    for number in range(400):
        site.put(f"{number}.jpg", picture(number, size=(400, 300)))
    site.ingest()
    assert stored_bytes(site.station) > (budget + 1) * MIB
    settle(with_budget(site, budget))
    assert 0 < site.store.scores.count_retired() < 400
    site.close()
    on_disk = sum(path.stat().st_size for path in site.state.rglob("*") if path.is_file())
    assert budget * MIB * 0.97 < on_disk < budget * MIB + 1000


def test_an_evicted_image_holds_up_nothing(crowded):
    site = crowded
    settle(with_budget(site, 1))
    desk, gone = Desk(site.station), site.records()[60]
    from_card = desk.picture(gone.sha256, full=False)
    (site.inbox / gone.file).unlink()
    assert desk.picture(gone.sha256, full=False) != from_card
    site.label(gone.file, "fox")
    rescore_unless_watched(site.station)
    assert site.records()[60] == replace(gone, label="fox", label_source="ranger")
    queue = LabelQueue(site.station, Classifier(site.station))
    assert [[frame.image for frame in ask.frames] for ask in iter(queue.next, None)] == [
        [77, 78, 79, 80]
    ]
    assert "fox" in render_report(site.station, EVERYTHING, 30)


def test_an_evicted_image_that_gets_a_label_is_learned_from_when_its_card_returns(crowded):
    site, station = crowded, with_budget(crowded, 1)
    copy, away = site.store.copies.of(61), site.folder / "060.jpg"
    settle(station)
    (site.inbox / "060.jpg").rename(away)
    site.label("060.jpg", "fox")
    settle(station)
    assert "fox" not in Classifier(station).species
    away.rename(site.inbox / "again.jpg")
    site.ingest()
    settle(station)
    rescore_unless_watched(station)
    assert (site.store.copies.of(61), site.records()[60].prediction) == (copy, "fox")


def test_a_damaged_copy_fails_once_and_is_made_again(crowded):
    site, copy = crowded, crowded.store.copies.of(48)
    with closing(sqlite3.connect(site.state / DATABASE)) as db, db:
        db.execute("update copies set jpeg = substr(jpeg, 2) where image = 48")
    with pytest.raises(LostCopy, match="damaged"):
        site.store.copies.of(48)
    assert 48 not in [each.image for each in replay_memory(site.station)]
    settle(site.station)
    assert site.store.copies.of(48) == copy


def test_a_damaged_embedding_is_made_again(crowded):
    scores, model = crowded.store.scores, crowded.store.models.serving().id
    whole = scores.embedding(model, 48)
    with crowded.store.transaction():
        scores.add_embedding(model, 48, whole * float("nan"))
    Classifier(crowded.station)
    assert scores.embedding(model, 48).tolist() == whole.tolist()
