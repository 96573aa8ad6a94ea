import json
import sqlite3
from contextlib import closing

import pytest
import torch

from edge_agoe.errors import Refusal
from edge_agoe.labelling.changes import apply_waiting
from edge_agoe.learn.checkpoint import pack, unpack
from edge_agoe.learn.trainer import Trainer
from edge_agoe.predict.settle import settle_all
from edge_agoe.station.files import DATABASE
from edge_agoe.status import read_status
from edge_agoe.store import Store
from edge_agoe.store.database import migration
from tests.backbones import run_of
from tests.site import picture


def older_database(site, version):
    """Replace the station's database by one of that format, with all that the format can hold."""
    site.close()
    newer = (site.state / DATABASE).rename(site.folder / "newer.db")
    db = sqlite3.connect(site.state / DATABASE)
    db.executescript("".join(map(migration, range(1, version + 1))))
    db.execute("attach ? as newer", [str(newer)])
    db.execute("insert into cameras (id, folder, body) select id, found_in, '' from deployments")
    tables = {name for (name,) in db.execute("select name from sqlite_master where type = 'table'")}
    for table in tables - {"sqlite_sequence", "heads", "cameras"}:
        names = (row[1] for row in db.execute(f"pragma main.table_info({table})"))
        renamed = {"camera": "deployment"} | ({"head": "version"} if table == "predictions" else {})
        renamed["random_state"] = "null"
        columns = ", ".join(renamed.get(name, name) for name in names)
        db.execute(f"insert into main.{table} select {columns} from newer.{table}")
    db.execute("delete from main.facts where name = 'head_version'")
    db.commit()
    return db


def to_format_1(site):
    """Move all that the station holds into a database and a checkpoint of the first format."""
    checkpoints = site.files.checkpoints
    tensors = unpack(checkpoints.get(site.store.rounds.checkpoint(0)))
    (group,) = json.loads(tensors["header"].numpy().tobytes())["param_groups"]
    del group["units"]
    for learner in group["learners"]:
        del learner["agreement"], learner["energy"]
    header = json.dumps({"version": 1, "param_groups": [group | {"wealth": 0.5}]})
    tensors["header"] = torch.frombuffer(bytearray(header, "ascii"), dtype=torch.uint8)
    checkpoint = checkpoints.put(pack(tensors), ".safetensors")
    with closing(older_database(site, 1)) as db:
        db.execute("update main.rounds set checkpoint = ?", [checkpoint])
        db.commit()


def test_a_format_1_station_opens_whole_and_goes_on_learning(site):
    site.teach(1, 4)
    rows = site.put_scenes(5, 8)
    site.ingest()
    Trainer(site.station).catch_up()
    settle_all(site.station)
    before = site.records()
    to_format_1(site)

    site.open()
    assert [vars(r) for r in site.records()] == [vars(r) | {"novel": None} for r in before]
    settle_all(site.station)
    assert [r.novel for r in site.records()] == [r.novel for r in before]
    site.label_rows(rows)
    Trainer(site.station).catch_up()
    (group,) = run_of(site).state.optimizer.param_groups
    assert (group["step"], group["balanced"]) == (6, True)


def test_a_format_2_station_opens_whole_and_sends_the_models_that_it_had(adapted, server):
    settle_all(adapted.station)
    before = adapted.records(), read_status(adapted.station)
    older_database(adapted, 2).close()

    adapted.open()
    settle_all(adapted.station)
    assert (adapted.records(), read_status(adapted.station)) == before
    server.enrol(adapted, "north")
    assert server.model("north").id == before[1].model.id


def test_a_format_3_station_opens_whole_and_its_waiting_label_is_a_rangers(site):
    site.teach(1, 3)
    site.label_rows([("late.jpg", "fox")])
    before = site.records(), read_status(site.station)
    older_database(site, 3).close()

    site.open()
    assert (site.records(), read_status(site.station)) == before
    site.put("late.jpg", picture("late"))
    site.ingest()
    apply_waiting(site.store)
    assert (site.records()[-1].label, site.records()[-1].label_source) == ("fox", "ranger")


def test_a_migration_that_fails_leaves_the_first_format(tmp_path):
    with closing(sqlite3.connect(tmp_path / DATABASE)) as db:
        db.executescript(f"{migration(1)} create index in_the_way on heads (bias);")
        with pytest.raises(Refusal, match="in_the_way"):
            Store(tmp_path / DATABASE)
        assert db.execute("pragma user_version").fetchone() == (1,)
        assert "novel" not in [row[1] for row in db.execute("pragma table_info(predictions)")]
