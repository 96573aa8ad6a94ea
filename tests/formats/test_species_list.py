import openpyxl
import pytest

from edge_agoe.errors import Refusal
from edge_agoe.formats.species_list import read_species_list

PLAIN = {"red fox": "", "roe deer": ""}
WITH_TAXA = {"red fox": "Vulpes vulpes", "roe deer": "Capreolus capreolus"}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Red fox\nRoe_Deer", PLAIN),
        ('\r\n"Red fox",,\r\n,,\r\nroe deer \r\n', PLAIN),
        ("Mammals of the ridge\n\nSpecies\nred fox\nroe deer\n", PLAIN),
        ("- red fox\n2. roe deer", PLAIN),
        ("Red fox (Vulpes vulpes)\nRoe deer\tCapreolus capreolus", WITH_TAXA),
        ("red fox;Vulpes vulpes\nroe deer, Capreolus capreolus", WITH_TAXA),
        ("Scientific name\nLynx rufus", {"lynx rufus": "Lynx rufus"}),
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_list_needs_no_table(tmp_path, text, expected, encoding):
    (path := tmp_path / "list.txt").write_bytes(text.encode(encoding))
    assert read_species_list(path).taxa == expected


def test_a_workbook_may_have_one_column(tmp_path):
    book = openpyxl.Workbook()
    for name in PLAIN:
        book.active.append([name])
    book.save(path := tmp_path / "list.xlsx")
    assert read_species_list(path).taxa == PLAIN


@pytest.mark.parametrize(
    "text", ["", "species\n", "a.jpg,fox\nb.jpg,deer", "fox\n" * 30_000], ids=range(4)
)
def test_anything_else_is_asked_for_a_header(tmp_path, text):
    (path := tmp_path / "list.txt").write_text(text)
    with pytest.raises(Refusal, match="needs a header such as"):
        read_species_list(path)
