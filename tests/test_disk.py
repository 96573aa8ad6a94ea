import os

import pytest

from edge_agoe.disk import replacing


def fail_while_writing(path):
    with replacing(path) as file:
        file.write("half")
        raise OSError("No space left on device")


def test_a_failed_write_leaves_the_earlier_file_and_nothing_else(tmp_path):
    (path := tmp_path / "season.csv").write_text("earlier")
    with pytest.raises(OSError, match="No space"):
        fail_while_writing(path)
    assert [each.read_text() for each in tmp_path.iterdir()] == ["earlier"]


def test_with_no_earlier_file_what_was_written_is_kept(tmp_path):
    with pytest.raises(OSError, match="No space"):
        fail_while_writing(tmp_path / "season.csv")
    assert (tmp_path / "season.csv").read_text() == "half"


def test_a_replaced_file_keeps_its_mode_and_the_links_to_it(tmp_path):
    (path := tmp_path / "season.csv").touch(0o600)
    (link := tmp_path / "latest.csv").symlink_to(path)
    with replacing(link) as file:
        file.write("écureuil\r\n")
    assert (path.read_bytes(), path.stat().st_mode & 0o777) == ("écureuil\r\n".encode(), 0o600)
    assert link.is_symlink()


def test_a_pipe_is_written_to_and_not_replaced(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with open(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)) as reader:
        with replacing(pipe) as file:
            file.write("rows")
        assert reader.read() == "rows"
