import os
import time

from edge_agoe.station import inbox
from edge_agoe.station.inbox import Arrival, Inbox, image_files


def touch(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(name)


def test_images_are_found_and_litter_is_not(tmp_path):
    images = ["DCIM/100RECNX/A.JPG", "b.jpeg", "c.Png", "d.tif", "e.webp", "f.JPG.1"]
    litter = ["._A.JPG", ".Trashes/g.jpg", "Thumbs.db", "System Volume Information/h.jpg"]
    touch(tmp_path, *images, *litter, "i.jpg.part", "labels.csv")
    assert list(image_files(tmp_path)) == [tmp_path / name for name in images]


def test_links_are_followed_and_a_loop_ends(tmp_path):
    touch(tmp_path, "card/a.jpg", "inbox/b.jpg")
    (tmp_path / "inbox/card").symlink_to(tmp_path / "card")
    (tmp_path / "inbox/loop").symlink_to(tmp_path / "inbox")
    (tmp_path / "inbox/self").symlink_to("self")
    assert [path.name for path in image_files(tmp_path / "inbox")] == ["b.jpg", "a.jpg"]


def test_a_pipe_named_like_an_image_is_never_opened(tmp_path):
    os.mkfifo(tmp_path / "a.jpg")
    assert Arrival.of(tmp_path, tmp_path / "a.jpg") is None


def test_a_file_is_held_back_until_it_has_been_still(tmp_path, monkeypatch):
    monkeypatch.setattr(inbox, "SETTLE_SECONDS", 1000)
    touch(tmp_path, "a.jpg")
    box = Inbox([tmp_path], is_recorded=lambda _: False)
    box.scan()
    assert box.take(10) == []
    later = time.monotonic() + 1001
    monkeypatch.setattr(time, "monotonic", lambda: later)
    assert [arrival.path.name for arrival in box.take(10)] == ["a.jpg"]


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
    assert [arrival.path.name for arrival in taken] == names
