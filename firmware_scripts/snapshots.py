"""Copies of the state folder, for a version that migrates the database. Run by the scripts.

It opens the database by itself, because a version would migrate it, and may be the one that broke.
Each copy is a state folder in its own right.
"""

import argparse
import fcntl
import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing, suppress
from itertools import count
from pathlib import Path

DATABASE = "station.db"
# Their files never change once written, so a hard link is as good as a copy.
VAULTS = "models", "checkpoints"
SPARE_BYTES = 64 * 2**20


def query(folder, sql):
    with closing(sqlite3.connect(folder / DATABASE, timeout=60)) as database:
        return database.execute(sql).fetchall()


def stored_format(state):
    """0 until `init` has finished."""
    if not (state / DATABASE).exists():
        return 0
    version = query(state, "pragma user_version")[0][0]
    with suppress(sqlite3.OperationalError):
        if not query(state, "select 1 from models limit 1"):
            return 0
    return version


def flush(*paths):
    for path in paths:
        descriptor = os.open(path, os.O_RDONLY)
        os.fsync(descriptor)
        os.close(descriptor)


def link_vaults(source, target):
    for name in VAULTS:
        (target / name).mkdir(parents=True, exist_ok=True)
        for file in (source / name).glob("*"):
            # The running daemon may have just pruned it.
            with suppress(FileExistsError, FileNotFoundError):
                if file.is_file():
                    os.link(file, target / name / file.name)
        flush(target / name)


def copy_state(state, target):
    partial = state / "snapshots/partial"
    shutil.rmtree(partial, ignore_errors=True)
    shutil.rmtree(target, ignore_errors=True)
    needed = (state / DATABASE).stat().st_size + SPARE_BYTES
    if shutil.disk_usage(state).free < needed:
        sys.exit(
            f"This upgrade changes the database, and needs {needed // 2**20} MiB in {state} for a "
            "copy of it. Free some space, and run it again."
        )
    try:
        # Before and after, so that a model that comes or goes meanwhile is there either way.
        link_vaults(state, partial)
        with (
            closing(sqlite3.connect(state / DATABASE, timeout=60)) as live,
            closing(sqlite3.connect(partial / DATABASE)) as copy,
        ):
            live.backup(copy)
        link_vaults(state, partial)
        with suppress(FileNotFoundError):
            shutil.copy(state / "config.toml", partial)
        flush(partial / DATABASE, partial)
        partial.rename(target)
        flush(target.parent)
    finally:
        shutil.rmtree(partial, ignore_errors=True)


def newest_snapshot(state, readable):
    folders = (state / f"snapshots/format-{number}" for number in range(readable, 0, -1))
    return next((folder for folder in folders if (folder / DATABASE).exists()), None)


def news(state, snapshot):
    """In words, what the station holds and the snapshot does not. Empty if that is nothing."""
    changes, images = "select id, undone_at from changes", "select count(*) from images"
    try:
        labels = len(set(query(state, changes)) - set(query(snapshot, changes)))
        arrived = query(state, images)[0][0] - query(snapshot, images)[0][0]
    except sqlite3.DatabaseError:
        return "label changes and images that cannot be counted"
    return f"{labels} label change(s) and {arrived} image(s)" if labels or arrived else ""


def refuse_if_open(state):
    # The last connection to close removes the log. That of a damaged database stays regardless.
    with suppress(sqlite3.DatabaseError):
        query(state, "select count(*) from sqlite_master")
        if (state / f"{DATABASE}-wal").exists():
            sys.exit(
                "Another program has the database open, such as `edge-agoe label` or `review`. "
                "Close it, and run edge-agoe-rollback again."
            )


def set_aside(state, what):
    folder = next(path for n in count(1) if not (path := state / f"set-aside/{n}").exists())
    link_vaults(state, folder)
    for name in DATABASE, f"{DATABASE}-wal":
        with suppress(FileNotFoundError):
            os.link(state / name, folder / name)
    flush(folder, folder.parent, state)
    sheet = folder / "labels.csv"
    export = [Path(sys.executable).with_name("edge-agoe"), "export", "--state", state]
    notice = f"The restored database lacks {what}. They are kept in {folder}, a whole state folder."
    if subprocess.run([*export, "--output", sheet]).returncode == 0:
        notice += f"\nTo give the labels again: sudo edge-agoe label --from '{sheet}'"
    else:
        notice += "\nThe newer version could not export them. A later one can, with --state."
    (folder / "README.txt").write_text(notice + "\n")
    with suppress(OSError):  # the terminal may have gone
        print(notice, file=sys.stderr)


def restore(state, readable, consent):
    snapshot = newest_snapshot(state, readable)
    if not snapshot:
        sys.exit(
            "The earlier version cannot read the database, and there is no snapshot that it can. "
            "Stay on this version, or install a newer one."
        )
    refuse_if_open(state)
    if what := news(state, snapshot):
        if not consent:
            sys.exit(
                "The earlier version cannot read the database, and the snapshot from before the "
                f"upgrade lacks {what}. Nothing was changed. To set those aside and go back, add "
                "--restore-database."
            )
        set_aside(state, what)
    with (state / "write.lock").open("a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        refuse_if_open(state)
        if news(state, snapshot) != what:
            sys.exit("A label was given just now. Run edge-agoe-rollback again.")
        link_vaults(snapshot, state)
        for suffix in "-wal", "-shm":
            (state / f"{DATABASE}{suffix}").unlink(missing_ok=True)
        (snapshot / DATABASE).replace(state / DATABASE)
        flush(state)
    shutil.rmtree(snapshot)


def prune(state, readable):
    """Keep only what a version that reads up to this format would restore. With 0, keep none."""
    needed = newest_snapshot(state, readable)
    for folder in (state / "snapshots").glob("*"):
        if folder != needed:
            shutil.rmtree(folder)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("state", type=Path)
    parser.add_argument("action", choices=["format", "trial", "take", "restore", "prune"])
    parser.add_argument("readable", type=int, nargs="?", help="the earlier version's format")
    parser.add_argument("--set-aside", action="store_true", help="restore even over newer labels")
    parser.add_argument("--damaged", type=int, help="the format to print for a damaged database")
    given = parser.parse_args()
    state, trial = given.state, given.state / "snapshots/trial"
    try:
        match given.action:
            case "format":
                print(stored_format(state))
            case "trial":
                copy_state(state, trial)
                print(trial)
            case "take":
                copy_state(state, state / f"snapshots/format-{stored_format(state)}")
            case "restore":
                restore(state, given.readable, given.set_aside)
            case "prune":
                prune(state, given.readable)
    except (OSError, sqlite3.Error) as error:
        if given.damaged and type(error) is sqlite3.DatabaseError:
            print(given.damaged)
        else:
            sys.exit(
                f"Cannot use {state}: {error}. Check the disk's free space, that the folder "
                "belongs to the user edge-agoe, and that the database is whole."
            )


if __name__ == "__main__":
    main()
