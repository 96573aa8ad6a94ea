import pytest

from edge_agoe.ingest import folders
from edge_agoe.ingest.folders import Scanner, image_files
from tests.site import touch


def test_images_are_found_and_litter_is_not(tmp_path):
    images = ["b.jpeg", "c.Png", "d.tif", "e.webp", "f.JPG.1", "DCIM/100RECNX/A.JPG"]
    litter = ["._A.JPG", ".Trashes/g.jpg", "Thumbs.db", "System Volume Information/h.jpg"]
    touch(tmp_path, *images, *litter, "i.jpg.part", "labels.csv")
    assert list(image_files(tmp_path)) == [tmp_path / name for name in images]


def test_links_are_followed_and_a_loop_ends(tmp_path):
    touch(tmp_path, "card/a.jpg", "inbox/b.jpg")
    (tmp_path / "inbox/card").symlink_to(tmp_path / "card")
    (tmp_path / "inbox/loop").symlink_to(tmp_path / "inbox")
    (tmp_path / "inbox/self").symlink_to("self")
    assert [path.name for path in image_files(tmp_path / "inbox")] == ["b.jpg", "a.jpg"]


@pytest.fixture
def scan(tmp_path, monkeypatch):
    """Returns the names that a scan looked at. Files called todo are never done."""
    monkeypatch.setattr(folders, "_CLOCK_GRAIN_SECONDS", -1)
    monkeypatch.setattr(folders, "RECHECKED_A_SCAN", 0)
    scanner = Scanner(lambda path: "todo" not in path.name)
    return lambda: [path.name for path in scanner.scan([tmp_path])]


def test_a_scan_looks_only_at_what_is_new_or_unfinished(tmp_path, scan):
    touch(tmp_path, "a/1.jpg", "b/2.jpg", "b/todo.jpg")
    assert scan() == ["1.jpg", "2.jpg", "todo.jpg"]
    assert scan() == ["todo.jpg"]
    touch(tmp_path, "b/3.jpg", "b/deep/4.jpg", "b/other")
    (tmp_path / "b/other").replace(tmp_path / "b/2.jpg")
    assert scan() == ["2.jpg", "3.jpg", "todo.jpg", "4.jpg"]


def test_every_file_is_looked_at_again_in_its_turn(tmp_path, scan, monkeypatch):
    names = [f"{folder}/{folder}{number}.jpg" for folder in "abc" for number in range(9)]
    touch(tmp_path, *names)
    scan()
    monkeypatch.setattr(folders, "RECHECKED_A_SCAN", 4)
    scans = [scan() for _ in range(9)]
    assert max(map(len, scans)) == 9
    assert len({name for each in scans for name in each}) == 27


def test_a_folder_past_the_limit_of_depth_is_named_once(tmp_path, scan, caplog):
    touch(tmp_path, "d/" * 100 + "todo.jpg", "d/" * 101 + "deeper.jpg")
    assert scan() == scan() == ["todo.jpg"]
    assert ["100 folders deep" in message for message in caplog.messages] == [True]
