"""The edge-agoe that the tests install. It treats its database as the real one does."""

import os
import sqlite3
import sys
from pathlib import Path

from edge_agoe.store.schema import FAULT, RELEASE, VERSION


def main():
    command, *rest = sys.argv[1:]
    flags = dict(zip(rest[::2], rest[1::2], strict=False))
    if command == "--version":
        return print(f"edge-agoe {RELEASE}")
    if command == "env":
        return print(os.environ[rest[0]])
    state = Path(flags.get("--state") or os.environ["EDGE_AGOE_STATE"])
    database = sqlite3.connect(state / "station.db", isolation_level=None)
    try:
        return run(command, flags, state, database)
    except sqlite3.DatabaseError:
        return "The database is damaged."
    finally:
        database.close()


def run(command, flags, state, database):
    if database.execute("pragma user_version").fetchone()[0] > VERSION:
        return "The database is too new."
    database.executescript(f"""
        pragma journal_mode = wal;
        pragma synchronous = off;
        create table if not exists models (id);
        create table if not exists images (id);
        create table if not exists changes (id integer primary key, species, undone_at);
        pragma user_version = {VERSION};
    """)
    labels = " ".join(name for (name,) in database.execute("select species from changes"))
    if command == FAULT:
        return f"{command} is broken."
    if command == "init":
        if "--weights" not in flags:
            return "No starting weights."
        (state / "models").mkdir()
        (state / "models/first").write_bytes(Path(flags["--weights"]).read_bytes())
        if "--detector" in flags:
            (state / "models/detector").write_bytes(Path(flags["--detector"]).read_bytes())
        database.execute("insert into models values ('first')")
    elif command == "label":
        database.execute("insert into changes (species) values (?)", [flags["--as"]])
    elif command == "export":
        Path(flags["--output"]).write_text(labels)
    elif command == "status":
        print(labels)
    return None
