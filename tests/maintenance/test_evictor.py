import shutil
import sqlite3
from contextlib import closing
from dataclasses import replace
from types import SimpleNamespace

import pytest

from edge_agoe.labelling.queue import LabelQueue
from edge_agoe.maintenance import evictor
from edge_agoe.maintenance.evictor import Evictor
from edge_agoe.predict.retention import prune
from edge_agoe.predict.settle import Settler, settle_all
from edge_agoe.station.files import DATABASE
from edge_agoe.station.storage import MIB
from edge_agoe.status import read_status
from edge_agoe.store.copies import LostCopy
from edge_agoe.store.selection import EVERYTHING
from edge_agoe.survey.report import render_report
from tests.backbones import serve_backbone
from tests.site import picture
from tests.teachers import teacher_file


@pytest.fixture
def crowded(make_site, mobilenet_state, monkeypatch):
    """Of 80 images the first 48 are labelled, the memory holds 32, and the last 4 must stay."""
    monkeypatch.setattr(evictor, "NEWEST_KEPT", 4)
    site = make_site(mobilenet_state, memory_size=32)
    site.teach(1, 12)
    site.put_scenes(13, 20)
    site.ingest()
    settle_all(site.station)
    return site


def with_budget(site, mib):
    return replace(site.station, settings=site.settings.model_copy(update={"storage_mib": mib}))


def settle(station):
    evicting = Evictor(station, Settler(station))
    while evicting.evict(grown=True) or evicting.restore_copies():
        pass


def kept(site):
    return {image for image in range(1, 81) if site.store.copies.has(image)}


def test_no_budget_takes_a_label_the_memory_a_model_or_an_original(crowded):
    site, memory = crowded, crowded.memory()
    before = site.records(), sorted(site.state.glob("models/*")), sorted(site.inbox.iterdir())
    settle(station := with_budget(site, 1))
    assert kept(site) == {each.image for each in memory} | {77, 78, 79, 80}
    assert site.memory() == memory
    after = site.records(), sorted(site.state.glob("models/*")), sorted(site.inbox.iterdir())
    assert after == before
    status = read_status(station)
    assert status.evicted == 44
    assert "raise storage_mib" in status.warnings[-1]


def test_the_oldest_go_first_be_they_empty_or_not_and_labelled_images_last(site):
    for number in range(10):
        site.put(f"{number}.jpg", picture(number))
    site.ingest()
    site.label("0.jpg", "fox")
    with closing(sqlite3.connect(site.state / DATABASE)) as db, db:
        db.execute("update predictions set species = 'empty' where image = 6")
    assert site.store.copies.evictable([3], 2, 99, seen=False) == [2, 4, 5, 6, 7, 1, 8]


def test_the_files_on_the_disk_shrink_to_the_budget(site, monkeypatch):
    monkeypatch.setattr(evictor, "NEWEST_KEPT", 0)
    monkeypatch.setattr(evictor, "HEADROOM", 0)
    budget = read_status(site.station).stored_mib + 2
    for number in range(400):
        site.put(f"{number}.jpg", picture(number, size=(400, 300)))
    site.ingest()
    assert read_status(site.station).stored_mib > budget
    settle(with_budget(site, budget))
    assert 0 < site.store.copies.count_evicted() < 400
    site.close()
    on_disk = sum(path.stat().st_size for path in site.state.rglob("*") if path.is_file())
    assert budget * MIB * 0.94 < on_disk < budget * MIB + 1000


def test_an_evicted_image_holds_up_nothing(crowded):
    site = crowded
    settle(with_budget(site, 1))
    views, gone = site.views(), site.records()[60]
    from_card = views.picture(gone.sha256, full=False)
    (site.inbox / gone.file).unlink()
    assert views.picture(gone.sha256, full=False) != from_card
    site.label(gone.file, "fox")
    settle_all(site.station)
    assert (site.records()[60].label, "fox" in site.loaded().classifier.species) == ("fox", True)
    queue = LabelQueue(site.store, Settler(site.station))
    assert [query.images for query in iter(queue.next, None)] == [[77, 78, 79, 80]]
    assert "fox" in render_report(site.station, EVERYTHING, 30)


def test_an_evicted_image_follows_later_labels_also_under_another_backbone(make_site, monkeypatch):
    monkeypatch.setattr(evictor, "NEWEST_KEPT", 4)
    site = make_site()
    serve_backbone(site, 1.5)
    site.teach(1, 12)
    site.put_scenes(13, 20)
    site.ingest()
    settle(with_budget(site, 0))
    shutil.rmtree(site.inbox)
    serve_backbone(site, 2)
    prune(site.store, site.files, 2)
    site.label_rows([(each.file, "owl") for each in site.records() if each.label == "red bird"])
    settle_all(site.station)
    assert not site.store.copies.has(49)
    assert (site.records()[48].prediction, site.records()[48].model) == (
        "owl",
        site.store.models.frozen().id,
    )


@pytest.mark.parametrize("path", ["inbox", "elsewhere"])
def test_the_card_restores_all_once_there_is_room(crowded, path):
    site, copy = crowded, crowded.store.copies.of(61)
    settle(with_budget(site, 1))
    away = site.inbox.rename(site.folder / "away")
    evicting = Evictor(site.station, Settler(site.station))
    while evicting.restore_copies():
        pass
    assert site.store.copies.count_evicted() == 44
    site.inbox = away.rename(site.folder / path)
    site.ingest()
    evicting.look_for_originals()
    while evicting.restore_copies():
        pass
    assert (site.store.copies.count_evicted(), site.store.copies.of(61)) == (0, copy)


def test_an_image_with_no_embedding_left_keeps_its_prediction_and_status_says_so(crowded):
    site, before = crowded, crowded.records()[60]
    settle(station := with_budget(site, 1))
    with closing(sqlite3.connect(site.state / DATABASE)) as db, db:
        db.execute("delete from embeddings where image = 61")
    site.label("000.jpg", "fox")
    settle_all(station)
    assert site.records()[60] == before
    assert "1 evicted images keep old predictions" in read_status(station).warnings[0]
    settle(station)
    assert site.store.copies.has(61), "its card restores it, even with no room"


def test_an_image_is_kept_until_its_second_look_unless_the_disk_is_full(site, monkeypatch):
    monkeypatch.setattr(evictor, "NEWEST_KEPT", 0)
    site.use_teacher(teacher_file())
    site.put_scenes(1, 2)
    site.ingest()
    evicting = Evictor(station := with_budget(site, 0), Settler(station))
    assert (evicting.evict(grown=True), evicting.awaits_second_look) == (False, True)
    assert evicting.evict(grown=True, disk_is_full=True)
    assert site.store.copies.count_evicted() == 8


def test_the_budget_fits_the_disk(site, monkeypatch):
    assert read_status(with_budget(site, 128)).budget_mib == 128
    usage = SimpleNamespace(total=1000 * MIB, free=300 * MIB)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    status = read_status(site.station)
    assert status.budget_mib == pytest.approx(status.stored_mib + 200, abs=1)


def test_a_damaged_copy_fails_once_and_is_made_again(crowded):
    site, copy = crowded, crowded.store.copies.of(48)
    with closing(sqlite3.connect(site.state / DATABASE)) as db, db:
        db.execute("update copies set jpeg = substr(jpeg, 2) where image = 48")
    with pytest.raises(LostCopy, match="damaged"):
        site.store.copies.of(48)
    assert 48 not in [each.image for each in site.memory()]
    settle(site.station)
    assert site.store.copies.of(48) == copy


def test_a_damaged_embedding_is_made_again(crowded):
    embeddings, model = crowded.store.embeddings, crowded.store.models.serving().id
    whole = embeddings.get(model, 48)
    with crowded.store.transaction():
        embeddings.put(model, 48, whole * float("nan"))
    crowded.loaded()
    assert embeddings.get(model, 48).tolist() == whole.tolist()
