import sqlite3
from contextlib import closing
from dataclasses import replace
from types import SimpleNamespace

import pytest

from edge_agoe.labelling.queue import LabelQueue
from edge_agoe.maintenance import evictor
from edge_agoe.maintenance.evictor import Evictor
from edge_agoe.predict.settle import Settler, settle_all
from edge_agoe.report.render import render_report
from edge_agoe.station.layout import DATABASE
from edge_agoe.station.storage import MIB
from edge_agoe.status import read_status
from edge_agoe.store.copies import LostCopy
from edge_agoe.store.selection import EVERYTHING
from tests.site import picture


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
    evicting = Evictor(station.store, station.files, station.settings)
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


def test_empties_go_first_and_labelled_images_last(site):
    for number in range(10):
        site.put(f"{number}.jpg", picture(number))
    site.ingest()
    site.label("0.jpg", "fox")
    with closing(sqlite3.connect(site.state / DATABASE)) as db, db:
        db.execute("update predictions set species = 'empty' where image = 6")
    assert site.store.copies.evictable([3], 2, 99) == [6, 2, 4, 5, 7, 1, 8]


def test_the_files_on_the_disk_shrink_to_the_budget(site, monkeypatch):
    monkeypatch.setattr(evictor, "NEWEST_KEPT", 0)
    monkeypatch.setattr(evictor, "HEADROOM", 0)
    budget = read_status(site.station).stored_mib + 2
    for number in range(400):
        site.put(f"{number}.jpg", picture(number, size=(400, 300)))
    site.ingest()
    assert read_status(site.station).stored_mib > budget
    settle(with_budget(site, budget))
    assert 0 < site.store.predictions.count_fixed() < 400
    site.close()
    on_disk = sum(path.stat().st_size for path in site.state.rglob("*") if path.is_file())
    assert budget * MIB * 0.97 < on_disk < budget * MIB + 1000


def test_an_evicted_image_holds_up_nothing(crowded):
    site = crowded
    settle(with_budget(site, 1))
    views, gone = site.views(), site.records()[60]
    from_card = views.picture(gone.sha256, full=False)
    (site.inbox / gone.file).unlink()
    assert views.picture(gone.sha256, full=False) != from_card
    site.label(gone.file, "fox")
    settle_all(site.station)
    assert site.records()[60] == SimpleNamespace(
        **vars(gone) | {"label": "fox", "label_source": "ranger"}
    )
    queue = LabelQueue(site.store, Settler.of(site.station))
    assert [query.images for query in iter(queue.next, None)] == [[77, 78, 79, 80]]
    assert "fox" in render_report(site.station, EVERYTHING, 30)


def test_an_evicted_image_that_gets_a_label_is_learned_from_when_its_card_returns(crowded):
    site, station = crowded, with_budget(crowded, 1)
    copy, away = site.store.copies.of(61), site.folder / "060.jpg"
    settle(station)
    (site.inbox / "060.jpg").rename(away)
    site.label("060.jpg", "fox")
    settle(station)
    assert "fox" not in site.loaded().classifier.species
    away.rename(site.inbox / "again.jpg")
    site.ingest()
    settle(station)
    settle_all(station)
    assert (site.store.copies.of(61), site.records()[60].prediction) == (copy, "fox")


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
