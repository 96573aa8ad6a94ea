import pytest

from edge_agoe.errors import Refusal
from edge_agoe.labelling.changes import rename_species
from edge_agoe.server.survey import updates
from edge_agoe.server.survey.names import Names
from edge_agoe.sync.exchange import Choices, sync
from tests.fleet import record
from tests.site import picture, run


@pytest.mark.parametrize(
    ("in_use", "expected"),
    [
        ({"cougar;Puma concolor": 1, "puma;puma  Concolor": 2, "cougar;": 0}, ["puma"] * 3),
        (
            {"elk;Alces alces": 1, "elk;Cervus canadensis": 1, "elk;": 1},
            ["elk (alces alces)", "elk (cervus canadensis)", "elk"],
        ),
        (
            {"red squirrel;Sciurus": 1, "grey squirrel;Sciurus": 1},
            ["red squirrel", "grey squirrel"],
        ),
        ({"vole;Microtus sp.": 1, "mouse;Microtus sp.": 1}, ["vole", "mouse"]),
        ({"wolf;Canis lupus": 1, "dog;Canis lupus familiaris": 1}, ["wolf", "dog"]),
    ],
)
def test_a_species_is_known_by_its_scientific_name(in_use, expected):
    names = Names(in_use, {})
    assert [names.of(*key.split(";")) for key in in_use] == expected


def test_merges_chain_and_outlive_a_change_of_the_commonest_name():
    merges = {"lion": "cougar", "big cat": "lion"}
    in_use = {"cougar;Puma concolor": 1, "puma;Puma concolor": 5, "lion;": 1, "big cat;": 1}
    for order in (merges, dict(reversed(merges.items()))):
        names = Names(in_use, order)
        assert (list(names.keys), names.find(["Puma concolor", "big cat"])) == (["puma"], ["puma"])


def test_the_fleet_counts_a_species_once_under_one_name(server, make_site, storage):
    east, west = make_site(), make_site()
    record(east, "ford", ["cougar", "cougar"])
    record(west, "heath", ["puma", "lion"])
    west.ingest([west.put("heath/soon.jpg", picture(1, 50_600))])
    west.label("heath/soon.jpg", "lion")
    for site, name in ((east, "cougar"), (west, "puma")):
        site.store.metadata.list_species({name: "Puma concolor"})
        server.enrol(site, name)

    def counts():
        page = {name: confirmed for name, (confirmed, _) in server.overview().totals}
        assert page == {row["species"]: int(row["confirmed"]) for row in server.table("rates")}
        return page

    assert counts() == {"cougar": 3, "lion": 2}
    place = "--data", server.data, *(f"--{name}={value}" for name, value in storage.items())
    run("server", "merge", "Lion", "cougar", *place)
    assert counts() == {"cougar": 4}, "the lion ten minutes after the puma is the same visit"
    assert "cougar  Puma concolor  also lion, puma" in run("server", "species", *place).stdout
    updates.merge(server.fleet, "lion", None)
    assert counts() == {"cougar": 3, "lion": 2}
    rename_species(east.store, "cougar", "mountain lion")
    sync(east.station, Choices())
    assert counts() == {"mountain lion": 3, "lion": 2}
    for name, target, words in (
        ("lion", None, "not been merged"),
        ("lionn", "puma", "Did you mean"),
    ):
        with pytest.raises(Refusal, match=words):
            updates.merge(server.fleet, name, target)
