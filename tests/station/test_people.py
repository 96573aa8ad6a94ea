import pytest

from edge_agoe.errors import Refusal
from edge_agoe.predict.settle import settle_all
from edge_agoe.server.access import station_named
from edge_agoe.store.selection import EVERYTHING
from edge_agoe.survey.metadata import name_species
from edge_agoe.survey.report import render_report


def teach_hikers(site):
    """Red birds are hikers. They are labelled in events 1 and 4, and predicted in event 7."""
    rows = site.put_scenes(1, 9)
    site.ingest()
    site.label_rows([(file, species.replace("red bird", "hiker")) for file, species in rows[:24]])
    name_species(site.store, "hiker", "Homo sapiens")
    settle_all(site.station)


@pytest.mark.parametrize("setting", ["show", "hide"])
def test_people_stay_out_of_the_page_the_report_and_sync(make_site, server, setting):
    site, shown = make_site(people=setting, sync_images="labelled"), setting == "show"
    teach_hikers(site)
    views, asked = site.views(), []
    while events := views.next_event(asked)["events"]:
        asked.append(events[0]["event"])
    assert sorted(asked) == [7, 8, 9][not shown :]
    events = {card["event"] for card in views.browse(EVERYTHING, None)["events"]}
    assert events == {2, 3, 5, 6, 8, 9} | ({1, 4, 7} if shown else set())
    assert (">hiker<" in render_report(site.station, EVERYTHING, 30)) == shown
    server.enrol(site, "north")
    assert ("hiker" in server.model("north").species) == shown
    with server.fleet.database.transaction() as store:
        assert len(store.images.of(station_named(store, "north").id)) == 16  # none of a hiker


def test_beside_a_person_only_a_rangers_word_shows_a_frame(make_site):
    site = make_site(people="hide")
    site.put_scenes(1, 1)
    site.ingest()
    site.label_rows([("000.jpg", "Person"), ("001.jpg", "dog; human"), ("002.jpg", "dog")])
    assert [site.station.people.is_visible(image) for image in (1, 2, 3, 4)] == [
        False,
        False,
        True,
        False,
    ]
    with pytest.raises(Refusal, match="hidden"):
        site.views().picture(site.records()[0].sha256, full=True)
    assert len(site.views().events([1])["events"][0]["frames"]) == 1
