"""What the users of every released version do alike. It runs on that version's code.

A script's arguments are the folder to fill, a folder of scenes with their labels.csv, the starting
weights, and a folder of other models.
"""

import json
import shutil
import sys
from pathlib import Path

from typer.testing import CliRunner

import edge_agoe
from edge_agoe.cli import app
from edge_agoe.station.state import open_station

folder, scenes, weights, models = map(Path, sys.argv[1:])
inbox, stick, server = folder / "inbox", folder / "stick", folder / "server"
rows = (scenes / "labels.csv").read_text().splitlines()[1:]
CONFIG = """
input_size = 32
export_rounds = 1
patience_seconds = 0
min_free_mib = 0
sync_images = "labelled"
"""


def run(*arguments, station="ridge"):
    place = ("--data", server) if arguments[0] == "server" else ("--state", folder / station)
    done = CliRunner().invoke(app, [*map(str, (*arguments, *place))], catch_exceptions=False)
    assert done.exit_code == 0, done.output
    return done.stdout


def ingest(chosen):
    for row in chosen:
        shutil.copy(scenes / row.partition(",")[0], inbox)
    run("watch", inbox, "--once", "--no-learn")


def label(lines):
    (folder / "sheet.csv").write_text("\n".join(lines))
    run("label", "--from", folder / "sheet.csv")


def begin(*flags):
    assert Path(edge_agoe.__file__).is_relative_to(Path.cwd()), "This is not the old code."
    for each in (inbox, stick, folder / "ridge"):
        each.mkdir()
    (folder / "ridge/config.toml").write_text(CONFIG)
    run("init", "--weights", weights, *flags)


def do_a_rangers_work():
    label(["file,species,count", "000.jpg,red bird,3", "001.jpg,red bird; tick,", "late.jpg,fox,"])
    run("label", "002.jpg", "--as", "mistake")
    run("label", "--undo")
    run("label", "003.jpg", "--as", "second thought")
    run("species", "set", "red bird", "--scientific-name", "Cardinalis cardinalis")
    run("project", "--title", "Ridge survey", "--contact", "Ridge station")
    run("camera", "set", "1", "--site", "Ridge", "--latitude", "60.5", "--longitude", "8.25")
    run("camera", "shift", "1", "--by", "-1h", "--ongoing")
    run("review", "--new-token", "--link-only")
    (inbox / "broken.jpg").write_text("not a picture")
    ingest(rows[144:152])
    # Nothing listens on port 0, so the alert stays in the outbox.
    run("alerts", "add", "json://127.0.0.1:0/", "--min-confidence", "0", "--quiet-minutes", "0")
    ingest(rows[152:156])
    with open_station(folder / "ridge") as ridge, ridge.store.transaction():
        ridge.store.copies.evict(ridge.store.files.at(inbox / "144.jpg").image)


def end(*listings):
    """Syncs by stick and makes a backup. Notes all that the public commands then say."""

    def describe(station):
        told = {"csv": run("export", station=station)}  # which brings predictions up to date
        told["coco"] = json.loads(run("export", "--format", "coco", station=station))
        told["status"] = json.loads(run("status", "--json", station=station))
        for name in ("models", *listings):
            told[name] = json.loads(run(name, "list", "--json", station=station))
        return told

    tokens = {
        name: run("server", "add-station", name).strip() for name in ("ridge", "valley", "new")
    }
    password = run("server", "add-operator", "office").strip()
    run("sync", "--usb", stick, "--token", tokens["ridge"])
    run("server", "usb", stick)
    run("server", "publish", "ridge")
    run("server", "usb", stick)
    run("sync", "--usb", stick)
    run("sync", "--usb", stick, "--token", tokens["valley"], station="valley")

    told = {
        "ridge": describe("ridge"),
        "valley": describe("valley"),
        "stations": json.loads(run("server", "stations", "--json")),
        "tokens": tokens,
        "password": password,
    }
    run("backup", folder / "backup")
    (folder / "told.json").write_text(json.dumps(told))
