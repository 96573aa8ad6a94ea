"""Outputs finish the work, or refuse. `watch --once` says whether it has."""

import shutil
import time

import pytest

from edge_agoe.daemon import watcher
from edge_agoe.daemon.signals import Signals
from edge_agoe.errors import Refusal
from edge_agoe.ingest.ingester import LEFT_UNREAD, Ingester
from edge_agoe.predict.completion import complete
from edge_agoe.predict.settle import settle_all
from edge_agoe.station.locks import sole_daemon
from edge_agoe.status import read_status
from tests.detectors import LEFT, PERSON, RIGHT, detector_file, see
from tests.site import picture, table
from tests.teachers import one_class_detector, teacher_file


def with_people_check(site):
    site.use_detector(one_class_detector())
    site.use_teacher(teacher_file(), people_detector=detector_file())
    see(site, (0, (PERSON, LEFT)), (1000, ("red", RIGHT)))
    return site


def predictions(site):
    return [row["best_guess"] for row in table(site.exported("csv"))]


def test_an_export_beside_a_daemon_that_does_nothing_is_current(site):
    rows = site.teach(1, 8)
    settle_all(site.station)
    with sole_daemon(site.state):
        site.label_rows([(file, "yeti") for file, species in rows if species == "red bird"])
        assert predictions(site) == [species.replace("red bird", "yeti") for _, species in rows]


def test_one_label_for_a_common_species_reaches_every_answer(site):
    rows = site.put_scenes(1, 30)
    site.ingest()
    site.label_rows(rows[:-16])
    before = table(site.exported("csv"))
    site.label_rows(rows[-1:])
    assert read_status(site.station).outdated == 120
    after = table(site.exported("csv"))
    assert [row["confidence"] for row in before] != [row["confidence"] for row in after]
    assert read_status(site.station).outdated == 0


def test_an_export_finishes_the_second_look_so_no_person_is_an_animal(site):
    assert predictions(with_people_check(site)) == ["human", "animal"]


def test_a_person_whose_label_is_undone_has_been_checked(site):
    with_people_check(site).label("00000000.jpg", "deer")
    site.look()
    site.run("label", "--undo")
    assert predictions(site)[0] == "human"


def test_an_export_runs_a_detector_that_was_added_later(site):
    see(site, (0, ("red", LEFT)), (1000,))
    site.use_detector(detector_file())
    assert predictions(site) == ["animal", "empty"]


def test_an_export_that_cannot_finish_names_the_cause_and_writes_nothing(site):
    teacher = with_people_check(site).store.second_look.teacher()
    (site.files.models.folder / teacher.onnx).write_bytes(b"rot")
    with pytest.raises(Refusal, match=r"not finished.*is damaged.*--labels-only"):
        site.exported("csv")
    assert not (site.folder / "csv").exists()


def test_an_image_that_comes_during_an_export_is_left_for_the_next(site):
    selection = complete(with_people_check(site).station)
    see(site, (2000, (PERSON, RIGHT)))
    assert len(list(site.store.records.select(selection))) == 2


def test_once_fails_while_the_governor_holds_back_the_second_look(make_site):
    site = with_people_check(make_site(min_free_mib=10**9))
    said = site.run("watch", site.inbox, "--once", check=False).stderr
    assert "Not all is done" in said
    assert "MiB" in said.splitlines()[-1]


@pytest.mark.parametrize("folder", ["", "DCIM/100RECNX/"])
def test_once_fails_if_the_card_is_pulled_and_its_unread_files_are_listed(
    site, monkeypatch, folder
):
    for number in range(40):
        site.put(f"{folder}{number:02}.jpg", picture(number, 100 * number))
    time.sleep(0.3)  # until they count as still
    away, finish = site.folder / "away", Ingester.finish

    def finish_and_pull(*arguments, **options):
        unfinished = finish(*arguments, **options)
        if not away.exists():
            site.inbox.rename(away)
            site.inbox.mkdir()
        return unfinished

    monkeypatch.setattr(Ingester, "finish", finish_and_pull)
    monkeypatch.setattr(Signals, "listen", lambda _: None)
    for name in "share_arena", "one_blas_thread":  # which would outlast the test
        monkeypatch.setattr(watcher, name, lambda: None)
    with pytest.raises(Refusal, match=r"32 file\(s\) were not read"):
        watcher.watch(site.station, [site.inbox], once=True, learn=False)
    assert [record.failure for record in site.records()] == [None] * 8 + [LEFT_UNREAD] * 32
    shutil.copytree(away, site.inbox / "at another path")
    site.ingest()
    assert [record.failure for record in site.records()] == [None] * 40
