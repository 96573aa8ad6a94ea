import errno
import os
import random
from pathlib import Path

import pytest

from edge_agoe.ingest.folders import MAX_FILE_BYTES
from edge_agoe.ingest.inbox import SourceFile
from edge_agoe.ingest.ingester import Ingester
from tests.site import picture


def events(site):
    groups = {}
    for record in site.records():
        groups.setdefault(record.event, set()).add(record.file)
    return sorted(map(sorted, groups.values()))


def test_a_bad_image_is_a_row_with_its_cause_and_the_rest_go_on(site):
    site.put("a.jpg", b"")
    site.put("b.jpg", b"")
    site.put("c.jpg", picture(1)[:-100])
    site.put("d.jpg", picture(2, seconds=5))
    site.ingest()
    first, second, cut, good = site.records()
    assert first.failure == second.failure == "The file is empty."
    assert "cut short" in cut.failure
    assert (cut.prediction, good.prediction, good.failure) == (None, "unknown", None)
    assert (good.captured_at, good.time_source) == ("2025-01-01T00:00:05", "exif")


def test_a_failure_goes_when_the_file_becomes_whole(site):
    site.put("a.jpg", picture(1)[:-100])
    site.ingest()
    site.put("a.jpg", picture(1))
    site.ingest()
    assert [record.failure for record in site.records()] == [None]


def test_a_file_that_may_still_be_written_is_not_a_failure_yet(site):
    reader = Ingester(site.station)
    young = SourceFile.of(site.inbox, site.put("a.jpg", picture(1)[:-100]))
    changing = SourceFile.of(site.inbox, site.put("b.jpg", picture(2)))
    site.put("b.jpg", picture(2) + b"more")
    assert reader.finish(reader.begin([young, changing]), patience=1000) == [young, changing]
    assert site.records() == []


@pytest.mark.parametrize(("code", "retried"), [(errno.EIO, True), (errno.EACCES, False)])
def test_a_pulled_card_is_read_again_but_a_forbidden_file_is_not(site, monkeypatch, code, retried):
    path, real_open = site.put("a.jpg", picture(1)), Path.open

    def failing_open(self, *arguments, **options):
        if self == path:
            raise OSError(code, os.strerror(code))
        return real_open(self, *arguments, **options)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "open", failing_open)
        site.ingest()
    assert os.strerror(code) in site.records()[0].failure
    site.ingest()
    assert [record.failure is None for record in site.records()] == [retried]


def test_a_file_past_the_size_limit_is_a_row(site):
    os.truncate(site.put("a.jpg", picture(1)), MAX_FILE_BYTES + 1)
    site.ingest()
    assert "256 MiB" in site.records()[0].failure


def test_the_same_bytes_are_one_image_under_any_name(site):
    site.put("a.jpg", picture(1))
    site.put("b.jpg", picture(1))
    site.ingest()
    site.put("copy/c.jpg", picture(1))
    site.ingest()
    site.label("c.jpg", "fox")
    assert site.labels() == {"a.jpg": "fox"}


def test_a_trailer_written_after_a_whole_picture_makes_no_second_image(site):
    site.put("a.jpg", picture(1))
    site.ingest()
    site.put("a.jpg", picture(1) + b"trailer")
    site.ingest()
    assert len(site.records()) == 1


def test_new_bytes_under_an_old_name_are_a_new_image(site):
    site.put("a.jpg", picture(1))
    site.ingest()
    site.label("a.jpg", "fox")
    site.put("a.jpg", picture(2))
    site.ingest()
    assert [(each.file, each.label) for each in site.records()] == [
        ("a.jpg", "fox"),
        ("a.jpg", None),
    ]


@pytest.mark.parametrize("seed", range(4))
def test_events_are_the_same_in_any_order_of_arrival(site, seed):
    times = [0, 1, 50, 110, 171, 172, 500]
    paths = [site.put(f"{time:03}.jpg", picture(time, seconds=time)) for time in times]
    random.Random(seed).shuffle(paths)
    site.ingest(paths)
    assert events(site) == [
        ["000.jpg", "001.jpg", "050.jpg", "110.jpg"],
        ["171.jpg", "172.jpg"],
        ["500.jpg"],
    ]


def test_two_cameras_make_two_events_and_a_cards_next_folder_does_not(site):
    site.put("north/DCIM/100RECNX/a.jpg", picture(1, seconds=0))
    site.put("north/DCIM/101RECNX/b.jpg", picture(2, seconds=1))
    site.put("south/c.jpg", picture(3, seconds=0, serial="1"))
    site.put("south/d.jpg", picture(4, seconds=0, serial="2"))
    site.ingest()
    assert list(map(len, events(site))) == [2, 1, 1]


def test_undated_frames_fall_back_on_the_files_time_in_bursts_of_limited_length(site):
    for number in range(13):
        os.utime(site.put(f"{number:02}.jpg", picture(number)), (0, 1000 if number < 12 else 5000))
    site.ingest()
    assert list(map(len, events(site))) == [10, 2, 1]
    assert {(each.captured_at, each.time_source) for each in site.records()} == {(None, "file")}


def test_a_failed_file_is_not_forgotten_when_the_next_card_has_its_name(site):
    for card, second in enumerate([b"no picture", picture("b2")]):
        site.put("a.jpg", picture(card))
        site.put("b.jpg", second)
        site.put("c.jpg", picture(f"c{card}"))
        site.ingest()
    assert [bool(record.failure) for record in site.records()] == [0, 1, 0, 0, 0, 0]
