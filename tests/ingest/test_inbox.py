import os
import time

from edge_agoe.ingest import inbox
from edge_agoe.ingest.inbox import Inbox, SourceFile
from tests.site import touch


def test_a_pipe_named_like_an_image_is_never_opened(tmp_path):
    os.mkfifo(tmp_path / "a.jpg")
    assert SourceFile.of(tmp_path, tmp_path / "a.jpg") is None


def test_a_file_is_held_back_until_it_has_been_still(tmp_path, monkeypatch):
    monkeypatch.setattr(inbox, "SETTLE_SECONDS", 1000)
    touch(tmp_path, "a.jpg")
    box = Inbox([tmp_path], is_recorded=lambda _: False)
    box.scan()
    assert box.take(10) == []
    later = time.monotonic() + 1001
    monkeypatch.setattr(time, "monotonic", lambda: later)
    assert [source.path.name for source in box.take(10)] == ["a.jpg"]


def test_a_backlog_larger_than_the_queue_is_taken_whole(tmp_path, monkeypatch):
    monkeypatch.setattr(inbox, "MAX_PENDING", 4)
    monkeypatch.setattr(inbox, "SETTLE_SECONDS", 0)
    names = [f"{number:02}.jpg" for number in range(15)]
    touch(tmp_path, *names)
    box, taken = Inbox([tmp_path], is_recorded=lambda _: False), []
    box.scan()
    while not box.is_empty():
        taken += box.take(3)
        assert len(box) <= 4
    assert [source.path.name for source in taken] == names


def names_taken(box):
    return [source.path.name for source in box.take(1000)]


def test_a_fresh_image_goes_ahead_of_the_backlog_and_a_copied_card_does_not(tmp_path, monkeypatch):
    monkeypatch.setattr(inbox, "SETTLE_SECONDS", 0)
    monkeypatch.setattr(inbox, "FLOOD_FILES", 2)
    monkeypatch.setattr(inbox, "FLOOD_SECONDS", 1000)
    touch(tmp_path, "old1.jpg", "old2.jpg")
    time.sleep(0.05)  # file times move in steps
    box = Inbox([tmp_path], is_recorded=lambda _: False)
    box.scan()
    assert box.take(0) == []
    time.sleep(0.05)
    for name in ("copy/1.jpg", "copy/2.jpg", "copy/3.jpg", "copy/4.jpg", "camera/new.jpg"):
        touch(tmp_path, name)
        box.notice(tmp_path / name)
    assert names_taken(box) == [f"{name}.jpg" for name in (1, 2, "new", "old1", "old2", 3, 4)]


def test_a_second_scan_does_not_offer_again_what_is_being_read(tmp_path, monkeypatch):
    monkeypatch.setattr("edge_agoe.ingest.inbox.SETTLE_SECONDS", 0)
    for name in "abc":
        (tmp_path / f"{name}.jpg").write_text(name)
    waiting = Inbox([tmp_path], is_recorded=lambda _: False)
    waiting.scan()
    first = waiting.take(2)
    waiting.scan(afresh=True)
    assert [each.path.stem for each in first + waiting.take(8)] == ["a", "b", "c"]
