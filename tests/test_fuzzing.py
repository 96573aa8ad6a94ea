"""The parsers that we wrote, on whole inputs with a few things changed.

A change that means nothing must give the same result. Any other may be refused, but only whole,
and the input must be accepted without it. `make fuzz` runs many more examples.
"""

import csv
import io
import json
import shutil
from contextlib import suppress

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from edge_agoe.errors import Refusal
from edge_agoe.formats.deployment_files import read_deployments
from edge_agoe.formats.keywords import label_rows, read_keywords
from edge_agoe.formats.label_files import read_labels
from edge_agoe.formats.species_list import read_species_list
from edge_agoe.labelling.changes import label_files
from edge_agoe.protocol.signing import Token
from edge_agoe.station.settings import Settings, load_settings
from edge_agoe.store.selection import EVERYTHING
from edge_agoe.survey import editing
from edge_agoe.survey.deployment_edits import describe, import_rows
from edge_agoe.survey.descriptions import parse_bound
from edge_agoe.survey.metadata import describe_project, name_species
from edge_agoe.survey.report import render_report
from tests.keywords import xmp
from tests.site import picture

one_station = settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
AWKWARD = [
    *("", " ", ".", "..", "/", "\\", "\0", '"', ",", ";", "\n", "\r", "=", "%", "-", "\ud800"),
    *("NA", "nan", "inf", "1e999", "-1", "0", "9" * 30, "a.jpg", "file:/%ff", "x" * 300),
    *("0001-01-01T00:00:00+14:00", "9999-12-31T23:59:59-14:00", "utf-16", "rot13", "media"),
]
words = st.sampled_from(AWKWARD) | st.text(max_size=4)
values = st.one_of(words, st.none(), st.booleans(), st.floats(), st.integers(), st.builds(list))


@pytest.fixture
def surveyed(site):
    for number, name in enumerate("ab"):
        site.put(f"{name}.jpg", picture(name, number))
    site.ingest()
    site.label_rows([("a.jpg", "fox"), ("b.jpg", "empty")])
    label_files(site.store, ["a.jpg"], frozenset(), 2, {"sex": "male", "collar": "red"})
    days = {"start": "2025-01-01", "end": "2025-02-01"}
    describe(site.store, "1", days | {"latitude": 1, "longitude": 2, "timezone": "UTC"})
    describe_project(site.store, title="Ridge", contact="The park", sampling_design="targeted")
    name_species(site.store, "fox", "Vulpes")
    return site


def changed_text(data, text):
    for _ in range(data.draw(st.integers(1, 3))):
        start = data.draw(st.integers(0, len(text)))
        text = text[:start] + data.draw(words) + text[start + data.draw(st.integers(0, 25)) :]
    return text


def slots(node):
    keys = node if isinstance(node, dict) else range(len(node)) if isinstance(node, list) else ()
    for key in keys:
        yield node, key
        yield from slots(node[key])


def changed_json(data, text):
    document = json.loads(text)
    for _ in range(data.draw(st.integers(1, 3))):
        node, key = data.draw(st.sampled_from(list(slots(document))))
        node[key] = data.draw(values)
    return json.dumps(document)


def saved_again(data, text):
    """As another program would save the same table or document."""
    if text.startswith("{"):
        indent, in_order = data.draw(st.sampled_from([None, 0, "\t"])), data.draw(st.booleans())
        text = json.dumps(json.loads(text), indent=indent, sort_keys=in_order)
    else:
        style = {"delimiter": ",;\t", "quoting": [0, 1], "lineterminator": ["\n", "\r\n", "\r"]}
        chosen = {name: data.draw(st.sampled_from(list(values))) for name, values in style.items()}
        csv.writer(file := io.StringIO(), **chosen).writerows(csv.reader(io.StringIO(text)))
        text = file.getvalue()
    ending = data.draw(st.sampled_from(["", "\n\n"]))
    return (text + ending).encode(data.draw(st.sampled_from(["utf-8", "utf-8-sig", "utf-16"])))


def export_to_change(site, format_, data):
    """The folder of a new copy of that export, and one of its files."""
    clean, given = site.folder / "clean", site.folder / "given"
    if not clean.exists():
        clean.mkdir()
        site.exported(format_, new_project=True).rename(clean / "labels")
    shutil.copytree(clean, given, dirs_exist_ok=True)
    return given, data.draw(st.sampled_from(sorted(p for p in given.rglob("*") if p.is_file())))


formats = pytest.mark.parametrize(
    "format_", ["csv", "timelapse", "coco", "megadetector", "camtrap-dp"]
)


@formats
@one_station
@given(data=st.data())
def test_an_export_that_is_saved_again_gives_the_same_labels(surveyed, format_, data):
    given, path = export_to_change(surveyed, format_, data)
    clean = read_labels(given / "labels").rows
    assert {row.species for row in clean} == {"fox", "empty"}
    path.write_bytes(saved_again(data, path.read_text("utf-8")))
    assert read_labels(given / "labels").rows == clean


@formats
@one_station
@given(data=st.data())
def test_a_changed_export_is_applied_or_refused_whole(surveyed, format_, data):
    given, path = export_to_change(surveyed, format_, data)
    text = path.read_text("utf-8")
    text = (changed_json if text.startswith("{") else changed_text)(data, text)
    path.write_text(text, "utf-8", "surrogatepass")
    before = surveyed.records(), surveyed.store.waiting.all()
    try:
        surveyed.label_from(given / "labels")
    except Refusal:
        assert (surveyed.records(), surveyed.store.waiting.all()) == before


@one_station
@given(name=st.sampled_from(list(vars(Settings()))), value=values)
def test_any_setting_is_refused_or_reaches_a_child_as_it_is(tmp_path, monkeypatch, name, value):
    (tmp_path / "config.toml").write_text(f"{name} = {json.dumps(value)}")
    try:
        read = load_settings(tmp_path)
    except Refusal:
        return
    with monkeypatch.context() as patch:
        for variable, text in read.as_environment().items():
            patch.setenv(variable, text)
        assert load_settings(tmp_path / "elsewhere") == read


@one_station
@given(field=st.sampled_from(["site", "timezone", "start", "end"]), data=st.data())
def test_a_cameras_details_are_refused_or_can_be_exported(surveyed, field, data):
    text = data.draw(words) + data.draw(st.sampled_from(["", "+05:30", "Asia/Kabul", "2025-01-05"]))
    with suppress(Refusal):
        given = parse_bound(text, field) if field in ("start", "end") else text
        describe(surveyed.store, "1", {field: given})
    assert (
        len((surveyed.exported("camtrap-dp") / "deployments.csv").read_text("utf-8").split("\n"))
        == 3
    )


DEPLOYMENTS = """deployment,site,camera,folder,lat,lon,start,end,timezone,downtime,notes
A,Ridge,7,inbox,1°30'S,2.5,2024-12-30,13/01/2025 14:30,+3,2025-01-05/2025-01-06,wet
B,Ford,7,,1,2,2025-02-01T00:00:00+02:00,2025-03-01,Africa/Nairobi,,"""


@one_station
@given(data=st.data())
def test_a_changed_sheet_of_deployments_is_refused_whole_or_can_be_exported(surveyed, data):
    before, path = surveyed.deployments(), surveyed.folder / "deployments.csv"
    path.write_bytes(saved_again(data, DEPLOYMENTS))
    ridge, ford = (row.fields for row in read_deployments(path).sheet.rows)
    assert (ridge["latitude"], ridge["end"], ford["start"]) == (
        -1.5,
        "2025-01-13T14:30:00",
        "2025-02-01T01:00:00",
    )
    path.write_text(changed_text(data, DEPLOYMENTS), "utf-8", "surrogatepass")
    with suppress(Refusal):
        import_rows(surveyed.store, read_deployments(path).sheet.rows, path)
        for format_ in ("effort", "sites", "rates", "camtrapr-stations"):
            try:
                surveyed.exported(format_)
            except Refusal as refusal:
                pytest.fail(f"{format_} needs nothing of a deployment: {refusal}")
        for format_ in ("detection-history", "camtrap-dp"):
            with suppress(Refusal):
                surveyed.exported(format_)
        render_report(surveyed.station, EVERYTHING, 30)
        editing.undo(surveyed.store)
    assert surveyed.deployments() == before


@one_station
@given(data=st.data())
def test_a_changed_species_list_or_keyword_gives_only_names(tmp_path, data):
    path, text = tmp_path / "list.csv", "genus,species,common name\nVulpes,vulpes,fox\n,,bird"
    path.write_bytes(saved_again(data, text))
    assert read_species_list(path).taxa == {"fox": "Vulpes vulpes", "bird": ""}
    path.write_text(changed_text(data, text), "utf-8", "surrogatepass")
    with suppress(Refusal):
        assert all(read_species_list(path).taxa)
    packet = changed_text(data, xmp("digiKam:TagsList", "Species/fox", "Count/2").decode())
    keywords = read_keywords(path, packet.encode(errors="surrogatepass"))
    assert all(row.file == "a.jpg" for row in label_rows(keywords, "a.jpg", {"fox"}))


@given(st.data())
def test_a_changed_token_is_refused_or_reads_back(data):
    with suppress(Refusal):
        token = Token.parse(changed_text(data, "agoe1_" + "A" * 86))
        assert Token.parse(token.text) == token
