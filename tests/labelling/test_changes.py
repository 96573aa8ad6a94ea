import unicodedata

import pytest

from edge_agoe.errors import Refusal
from edge_agoe.labelling import changes
from edge_agoe.labelling.changes import apply_waiting, rename_species, undo
from edge_agoe.records.species import parse_species
from tests.site import picture

FIRST, SECOND = "DCIM/100RECNX/IMG_1.JPG", "DCIM/101RECNX/IMG_1.JPG"


def arrive(site, *names):
    for name in names:
        site.put(name, picture(name))
    site.ingest()
    apply_waiting(site.store)


@pytest.mark.parametrize(
    "name",
    [
        FIRST,
        "100recnx/img_1.jpg",
        "./100RECNX/IMG_1.JPG",
        r"DCIM\100RECNX\IMG_1.JPG",
        r"C:\Users\ranger\card\100RECNX\IMG_1.JPG",
        "/Volumes/CARD/DCIM/100RECNX/IMG_1.JPG",
    ],
)
def test_a_name_is_matched_by_its_longest_ending(site, name):
    arrive(site, FIRST, SECOND)
    site.label_rows([(name, "fox")])
    assert site.labels() == {FIRST: "fox", SECOND: None}


def test_accents_match_however_they_are_composed(site):
    arrive(site, unicodedata.normalize("NFD", "rivière 1.jpg"))
    assert site.label("rivière 1.jpg", "fox").added == 1


def test_an_ambiguous_name_lists_both_and_nothing_is_applied(site):
    arrive(site, "a.jpg", FIRST, SECOND)
    with pytest.raises(Refusal, match=rf"line 3: IMG_1.JPG is ambiguous.*{FIRST}.*{SECOND}"):
        site.label_rows([("a.jpg", "fox"), ("IMG_1.JPG", "fox")])
    assert site.store.labels.changes() == []


def test_a_bad_species_names_its_line_and_nothing_is_applied(site):
    arrive(site, "a.jpg", "b.jpg")
    with pytest.raises(Refusal, match=r"line 3: .*over 100"):
        site.label_rows([("a.jpg", "fox"), ("b.jpg", "x" * 101)])
    assert site.store.labels.changes() == []


@pytest.mark.parametrize(
    ("here", "coming", "rows"),
    [
        (FIRST, SECOND, [SECOND]),
        ("north/a.jpg", "south/a.jpg", ["south/a.jpg"]),
        ("north/a.jpg", "south/a.jpg", [r"D:\x\north\a.jpg", r"D:\x\south\a.jpg"]),
    ],
)
def test_a_row_waits_for_its_image_and_does_not_take_a_namesake(site, here, coming, rows):
    arrive(site, here)
    sheet = [*((name, "deer") for name in rows[:-1]), (rows[-1], "fox")]
    (note,) = site.label_rows(sheet).waiting
    assert f"line {len(rows) + 1}" in note
    assert site.label_rows(sheet).change is None
    arrive(site, coming)
    assert site.labels() == {here: "deer" if rows[1:] else None, coming: "fox"}
    assert site.store.waiting.all() == []


def test_a_file_labelled_before_it_is_taken_in_gets_its_label(site):
    site.label(site.put("a.jpg", picture("a.jpg")), "fox")
    arrive(site, "a.jpg")
    assert site.labels() == {"a.jpg": "fox"}


def test_a_folder_stands_for_its_images(site):
    arrive(site, "a.jpg", "fox/b.jpg", "fox/more/c.jpg")
    site.label(site.inbox / "fox", "fox")
    assert list(site.labels().values()) == [None, "fox", "fox"]


def test_an_undone_sheet_leaves_no_label_waiting(site):
    site.label_rows([("a.jpg", "fox")])
    undo(site.store)
    arrive(site, "a.jpg")
    assert site.labels() == {"a.jpg": None}


def test_a_name_that_is_nothing_or_a_failure_is_refused(site):
    site.put("bad.jpg", b"")
    site.ingest()
    with pytest.raises(Refusal, match=r"no image called typo\.jpg"):
        site.label("typo.jpg", "fox")
    with pytest.raises(Refusal, match="The file is empty"):
        site.label(site.inbox / "bad.jpg", "fox")


def test_a_sheet_does_not_guess_between_two_images_that_had_one_path(site):
    arrive(site, "a.jpg")
    site.put("a.jpg", picture("after formatting"))
    site.ingest()
    with pytest.raises(Refusal, match="--latest"):
        site.label_rows([("a.jpg", "fox")])
    site.label_rows([("a.jpg", "fox")], latest=True)
    assert [record.label for record in site.records()] == [None, "fox"]


def test_spellings_of_a_species_are_one_and_blank_cells_are_counted(site):
    cells = ["Red Fox", "red  fox ", "red_fox", "Blank", "nothing", "false_trigger", "", "NA"]
    rows = [(f"{number}.jpg", cell) for number, cell in enumerate(cells)]
    arrive(site, *(name for name, _ in rows))
    summary = site.label_rows(rows)
    assert (summary.added, summary.blank) == (6, 2)
    assert site.store.labels.species_counts() == {"red fox": 3, "empty": 3}


def test_two_species_are_both_kept_and_not_learned_from(site):
    arrive(site, "a.jpg", "b.jpg")
    site.label_rows([("a.jpg", "fox"), ("a.jpg", "deer"), ("b.jpg", "fox"), ("b.jpg", "Fox")])
    assert site.labels() == {"a.jpg": "deer; fox", "b.jpg": "fox"}
    assert [example.species for example in site.store.labels.examples()] == ["fox"]


def test_the_same_sheet_twice_changes_nothing(site):
    rows = site.teach(1, 3)
    version = site.store.heads.version()
    assert site.label_rows(rows).unchanged == 12
    assert site.store.heads.version() == version


def test_any_change_can_be_undone_and_the_history_stays(site):
    arrive(site, "a.jpg")
    for species in ("fox", "deer", "boar"):
        site.label("a.jpg", species)
    undo(site.store, 2)
    assert site.labels() == {"a.jpg": "boar"}
    undo(site.store)
    assert site.labels() == {"a.jpg": "fox"}
    undo(site.store)
    assert site.labels() == {"a.jpg": None}
    assert [change.images for change in site.store.labels.changes()] == [1, 1, 1]
    with pytest.raises(Refusal, match="no change to undo"):
        undo(site.store)


def test_a_misspelling_suggests_the_near_name_and_a_rename_merges_it(site):
    arrive(site, "a.jpg", "b.jpg")
    site.label("a.jpg", "bobcat")
    summary = site.label_rows([("b.jpg", "bobcta"), ("c.jpg", "bobcta")])
    assert summary.new_species == {"bobcta": "bobcat"}
    rename_species(site.store, "bobcta", "bobcat")
    arrive(site, "c.jpg")
    assert site.store.labels.species_counts() == {"bobcat": 3}


def test_too_many_species_are_refused(site, monkeypatch):
    monkeypatch.setattr(changes, "MAX_SPECIES", 2)
    with pytest.raises(Refusal, match="the limit is 2"):
        site.label_rows([("a.jpg", "fox"), ("b.jpg", "deer"), ("c.jpg", "boar")])


def test_a_waiting_name_never_takes_the_file_that_its_sheet_names_better(site):
    site.label_rows([("/home/me/north/a.jpg", "fox"), ("/home/me/south/a.jpg", "deer")])
    site.put("north/a.jpg", picture(1))
    site.ingest()
    assert [apply_waiting(site.store), apply_waiting(site.store)] == [1, 0]
    site.put("south/a.jpg", picture(2))
    site.ingest()
    apply_waiting(site.store)
    assert site.labels() == {"north/a.jpg": "fox", "south/a.jpg": "deer"}


def test_a_name_without_its_suffix_is_found_now_or_when_it_comes(site):
    site.put("IMG_1.JPG", picture(1))
    site.put("IMG_1 (2).JPG", picture(2))
    site.ingest()
    site.label_rows([("IMG_1", "fox"), ("IMG_3", "deer")])
    site.put("IMG_3.jfif", picture(3))
    site.ingest()
    apply_waiting(site.store)
    assert site.labels() == {"IMG_1.JPG": "fox", "IMG_1 (2).JPG": None, "IMG_3.jfif": "deer"}


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("Gre\u0301vy\u2019s\u00a0Zebra", {"grévy's zebra"}),
        ("\ufeffwhite\u2013tailed deer\u200b", {"white-tailed deer"}),
        *((missing, set()) for missing in ("<NA>", "NaN", "#REF!", "#VALUE!", "\u2014")),
    ],
)
def test_what_phones_and_spreadsheets_make_of_a_species_is_undone(typed, meant):
    assert parse_species(typed) == meant


def test_a_bad_name_beside_a_scientific_one_is_refused_with_its_line(site):
    sheet = site.folder / "images.csv"
    sheet.write_text('filename,is_blank,genus,species,common_name\na.jpg,0,Puma,concolor,"pu\nma"')
    with pytest.raises(Refusal, match=r"images\.csv, line 2: The species"):
        site.label_from(sheet)
