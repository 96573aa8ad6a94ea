import contextlib
import csv
import io

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge_agoe.errors import Refusal
from edge_agoe.formats import label_rows, workbook
from edge_agoe.formats.label_sheet import SheetOptions, read_sheet

CLEAN = "file,species\na.jpg,red fox\nb.jpg,écureuil\n"
ROWS = [("a.jpg", "red fox"), ("b.jpg", "écureuil")]


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("sheets") / "sheet.csv"

    def read(content, **options):
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return [(row.file, row.species) for row in read_sheet(path, SheetOptions(**options)).rows]

    return read


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", " , "),
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", "\t").encode("utf-16"),
        CLEAN.replace("\n", ",,\n,,,\n\n"),
        CLEAN + "\ufefffile,species\n",
        'North ridge, 12" post, by file\n\n' + CLEAN,
        "sep=;\n" + CLEAN.replace(",", ";"),
        "Common_Name,Count,FILENAME\nred fox,1,a.jpg\nécureuil,2,b.jpg",
        '"","Image","Label"\n"1","a.jpg","red fox"\n"2","b.jpg","écureuil"\n',
        'file,species,notes\na.jpg,red fox,"wet,\nlimping"\nb.jpg,écureuil\n',
    ],
)
def test_a_sheet_as_people_save_it_gives_the_rows_of_the_clean_one(read, content):
    assert read(content) == ROWS


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        (CLEAN.encode("cp1252"), "line 3.*--encoding"),
        (b"PK\x03\x04...", "Save the sheet as CSV"),
        ("Title\nBild;Art\na.jpg;fox\n", "'Bild', 'Art'.*--file-column and --species-column"),
        (CLEAN + 'c.jpg,"fox\nd.jpg,deer\n', "line 4.*quotes"),
        (CLEAN + "c.jpg,fox, red\n", "line 4: 3 cells under 2 headings"),
        (CLEAN + "\n,fox\n", "line 5: 'fox' has no file name"),
        ("file,species,Species\na.jpg,fox,deer\n", "line 1: two columns"),
    ],
)
def test_a_bad_sheet_is_refused_with_its_line_and_cause(read, content, message):
    with pytest.raises(Refusal, match=message):
        read(content)


def test_options_name_the_encoding_and_the_columns(read):
    content = CLEAN.replace("file,species", "Bild,Art").encode("cp1252")
    assert read(content, encoding="cp1252", file_column="bild", species_column="Art") == ROWS
    with pytest.raises(Refusal, match="not a known encoding"):
        read(content, encoding="klingon")


def test_a_sheet_past_the_limit_is_refused(read, monkeypatch):
    monkeypatch.setattr(label_rows, "MAX_BYTES", 20)
    with pytest.raises(Refusal, match="over the limit"):
        read(CLEAN)


def xlsx(**sheets):
    book, file = openpyxl.Workbook(), io.BytesIO()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(file)
    return file.getvalue()


def test_a_workbook_gives_the_rows_of_every_sheet_that_has_the_columns(read):
    north = [["North ridge"], [], ["File", "Species"], [*ROWS[0], None, "a stray\nnote"]]
    data = xlsx(notes=[["Wet week"]], north=north, south=[["species", "file"], ROWS[1][::-1]])
    assert read(data) == ROWS
    with pytest.raises(Refusal, match="'north', row 5: 'fox' has no file"):
        read(xlsx(north=[*north, [None, "fox"]]))
    with pytest.raises(Refusal, match="'Bild', 'Art'"):
        read(xlsx(north=[["Bild", "Art"]]))


def test_a_workbook_that_unpacks_to_too_much_is_refused(read, monkeypatch):
    monkeypatch.setattr(workbook, "MAX_UNPACKED_BYTES", 1000)
    with pytest.raises(Refusal, match="unpacks to over"):
        read(xlsx(north=ROWS))


cells = st.text('aé象,;\t" \\/', min_size=1).map(lambda text: f"x{text}x")


@given(
    rows=st.lists(st.tuples(cells, cells), max_size=5),
    delimiter=st.sampled_from(",;\t"),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
)
def test_whatever_a_csv_writer_wrote_is_read_back(read, rows, delimiter, encoding):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows([("file", "species"), *rows])
    split = [(file, name.strip()) for file, species in rows for name in species.split(";")]
    assert read(text.getvalue().encode(encoding)) == split


@given(st.sampled_from([b"", b"file,species\n"]), st.binary(max_size=80))
def test_any_bytes_give_named_files_or_a_refusal(read, header, body):
    with contextlib.suppress(Refusal):
        assert all(file for file, _ in read(header + body))
