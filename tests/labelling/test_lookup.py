from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge_agoe.labelling.lookup import among

ROOT = Path("/srv/inbox")


def matches(files, names):
    found = among({ROOT / file: len(Path(file).parts) for file in files}, names)
    return [[str(path.relative_to(ROOT)) for path in found[name]] for name in names]


@pytest.mark.parametrize(
    ("files", "names", "expected"),
    [
        (["a.jpg"], ["images/a.jpg"], [["a.jpg"]]),
        (["a.jpg", "sub/a.jpg"], ["a.jpg"], [["a.jpg"]]),
        (["x/a.jpg", "y/a.jpg"], ["a.jpg"], [["x/a.jpg", "y/a.jpg"]]),
        (["x/a.jpg", "y/a.jpg"], [r"C:\photos\a.jpg"], [["x/a.jpg", "y/a.jpg"]]),
        (["card/100RECNX/a.jpg"], ["DCIM/100RECNX/a.jpg"], [["card/100RECNX/a.jpg"]]),
        (["100RECNX/a.jpg"], [r"D:\101RECNX\a.jpg"], [[]]),
        (["north/a.jpg"], ["south/a.jpg"], [[]]),
        (["a.jpg"], ["north/a.jpg", "south/a.jpg"], [[], []]),
        (["north/a.jpg"], ["/x/north/a.jpg", "/x/south/a.jpg"], [["north/a.jpg"], []]),
        (["aa.jpg"], ["a.jpg"], [[]]),
        (
            ["x/IMG_1.JPG", "x/IMG_10.JPG"],
            ["img_1", r"C:\x\IMG_10"],
            [["x/IMG_1.JPG"], ["x/IMG_10.JPG"]],
        ),
        (["a.jpg", "a.avi"], ["a"], [["a.jpg", "a.avi"]]),
        (["a.jpg.1"], ["a.jpg"], [[]]),
        (["x/a b.jpg"], ["file:///C:/y/a%20b.jpg"], [["x/a b.jpg"]]),
        (["x/a%20b.jpg"], ["a%20b.jpg"], [["x/a%20b.jpg"]]),
        (["x/a.jpg"], ["\u202aC:\\y\\a.jpg\u202c"], [["x/a.jpg"]]),
    ],
)
def test_which_file_a_name_means(files, names, expected):
    assert matches(files, names) == expected


paths = st.lists(st.sampled_from(["x", "y", "DCIM", "100RECNX"]), max_size=3).map(
    lambda folders: "/".join([*folders, "a.jpg"])
)


@given(st.lists(paths, min_size=1, max_size=8, unique=True))
def test_each_file_is_found_by_the_name_that_the_export_gives_it(files):
    as_windows_writes_them = [file.replace("/", "\\").upper() for file in files]
    assert matches(files, as_windows_writes_them) == [[file] for file in files]
