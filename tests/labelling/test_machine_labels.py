import json

import pytest

from edge_agoe.errors import Refusal
from edge_agoe.labelling.changes import apply_waiting, rename_species, undo
from edge_agoe.labelling.queue import LabelQueue
from edge_agoe.learn.schedule import learning_due
from edge_agoe.learn.trainer import Trainer
from edge_agoe.predict.settle import Settler, settle_all
from edge_agoe.status import read_status


def tell(site, rows, score=0.9, **options):
    predictions = [
        {"filepath": f"/data/{file}", "prediction": f"id;;;;;;{name}", "prediction_score": score}
        for file, name in rows
    ]
    (site.folder / "net.json").write_text(json.dumps({"predictions": predictions}))
    return site.label_from(site.folder / "net.json", **options)


def first(site):
    return site.records()[0].label, site.records()[0].label_source


def test_a_large_model_teaches_a_station_and_counts_in_no_accuracy(site):
    rows = site.put_scenes(1, 6)
    site.ingest()
    assert tell(site, rows, 0.4, min_confidence=0.5).blank == 24
    assert tell(site, rows).machine == 24
    assert learning_due(site.store, site.settings)
    later = site.put_scenes(7, 9)
    site.ingest()
    assert [record.prediction for record in site.records()[24:]] == [name for _, name in later]
    tell(site, later)
    status = read_status(site.station)
    assert (status.labelled, status.machine_labelled, status.accuracy.checked) == (36, 36, 0)
    assert site.store.predictions.accuracy_by_month(12) == []
    assert len(LabelQueue(site.store, Settler(site.station)).next().images) == 4


@pytest.mark.parametrize("machine_first", [True, False])
def test_a_machine_never_overrides_a_ranger_even_by_waiting(site, machine_first):
    steps = [
        lambda: tell(site, [("000.jpg", "fox")]),
        lambda: site.label_rows([("000.jpg", "owl")]),
    ]
    for step in steps[:: 1 if machine_first else -1]:
        step()
    site.put_scenes(1, 1)
    site.ingest()
    apply_waiting(site.store)
    assert first(site) == ("owl", "ranger")
    assert tell(site, [("000.jpg", "deer")]).overruled == 1
    assert first(site) == ("owl", "ranger")
    undo(site.store, 2 if machine_first else 1)
    assert first(site) == ("fox", "machine")
    rename_species(site.store, "fox", "red fox")
    assert first(site) == ("red fox", "machine")


def test_confirming_a_machines_label_makes_it_a_rangers_with_no_new_round(site):
    rows = site.put_scenes(1, 4)
    site.ingest()
    tell(site, rows)
    Trainer(site.station).catch_up()
    assert tell(site, rows).change is None
    assert site.label_rows(rows).added == 16
    assert (first(site), learning_due(site.store, site.settings)) == (("red bird", "ranger"), False)


def test_a_detectors_animal_teaches_only_until_a_species_is_named(site):
    rows = site.put_scenes(1, 3)
    site.ingest()
    tell(site, [(file, "animal" if "red" in name else "blank") for file, name in rows])
    settle_all(site.station)
    assert site.records()[0].prediction == "animal"
    site.label("000.jpg", "fox")
    assert {each.species for each in site.memory()} == {"fox", "empty"}


def test_rows_of_one_name_are_told_apart_by_their_times(site):
    site.put_scenes(1, 1)
    site.ingest()
    sheet = site.folder / "images.csv"
    sheet.write_text(
        "filename,is_blank,common_name,timestamp,number_of_objects\n"
        "000.jpg,0,Fox,2024-06-01 10:00:00,1\n"
        "000.jpg,0,Deer,2025-01-01 00:00:00,1\n"
        "000.jpg,0,Deer,2025-01-01 00:00:00,2\n"
        "001.jpg,0,Owl,2025-01-01 01:00:00,1\n"  # its clock was corrected there
    )
    assert len(site.label_from(sheet).waiting) == 1
    assert [(each.label, each.count) for each in site.records()[:2]] == [
        ("deer", "3"),
        ("owl", "1"),
    ]
    site.put("other/000.jpg", (site.inbox / "000.jpg").read_bytes() + b"another")
    site.ingest()
    assert apply_waiting(site.store) == 0
    sheet.write_text(sheet.read_text().replace("2024-06-01 10:00:00", "01/06/2024 10:00"))
    with pytest.raises(Refusal, match="line 2: several rows name"):
        site.label_from(sheet)


def test_half_a_character_in_a_json_name_stays_text(site):
    assert "\ufffd.jpg has not arrived" in tell(site, [("\ud800.jpg", "fox")]).waiting[0]
