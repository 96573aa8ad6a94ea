"""A real station in a temporary folder, and the things that a camera and a ranger do to it."""

import csv
import io
import json
import random
import shutil
import subprocess
import sys
import time
from contextlib import ExitStack
from datetime import datetime, timedelta
from types import SimpleNamespace

from PIL import ExifTags, Image

from benchmarks.device.processes import UNGOVERNED
from edge_agoe.formats import records_csv
from edge_agoe.formats.deployment_files import read_deployments
from edge_agoe.formats.label_files import read_labels
from edge_agoe.formats.label_sheet import read_sheet
from edge_agoe.ingest.folders import image_files
from edge_agoe.ingest.ingester import Ingester
from edge_agoe.ingest.scene_matching import SceneMatcher
from edge_agoe.labelling.changes import label_files, label_sheet
from edge_agoe.predict.loader import ModelLoader
from edge_agoe.predict.memory import replay_memory
from edge_agoe.predict.second_look import finish_second_look
from edge_agoe.predict.settle import settle_all
from edge_agoe.records.species import parse_species
from edge_agoe.review.views import Views
from edge_agoe.setup.choices import Choice, install
from edge_agoe.setup.initialisation import initialise
from edge_agoe.station.settings import Settings
from edge_agoe.station.state import open_station
from edge_agoe.store.selection import EVERYTHING, Selection
from edge_agoe.survey.deployment_edits import import_rows
from edge_agoe.survey.export import export
from edge_agoe.survey.listing import list_deployments
from edge_agoe.tables.sheets import ExportOptions

INPUT_SIZE = 64
COMMAND = [sys.executable, "-m", "edge_agoe"]


def picture(
    seed, seconds=None, *, format="JPEG", size=(96, 72), serial=None, tint=None, scene=None, **saved
):
    """A distinct picture for each seed, taken that many seconds into 2025.

    Those with one `scene` have the same ground, in different light.
    """
    blocks = Image.frombytes("RGB", (4, 3), random.Random(seed).randbytes(36))
    if scene:
        ground = Image.frombytes("L", (48, 36), random.Random(scene).randbytes(48 * 36))
        blocks = Image.blend(blocks.resize(ground.size), ground.convert("RGB"), 0.5)
    if tint:
        blocks = Image.blend(blocks, Image.new("RGB", blocks.size, tint), 0.6)
    exif, detail = Image.Exif(), {}
    if seconds is not None:
        taken = datetime(2025, 1, 1) + timedelta(seconds=seconds)
        detail[ExifTags.Base.DateTimeOriginal] = f"{taken:%Y:%m:%d %H:%M:%S}"
    if serial:
        detail[ExifTags.Base.BodySerialNumber] = serial
        exif[ExifTags.Base.Make], exif[ExifTags.Base.Model] = "Acme", "T1"
    if detail:
        exif[ExifTags.IFD.Exif] = detail
    file = io.BytesIO()
    blocks.resize(size).save(file, format, exif=exif.tobytes(), **saved)
    return file.getvalue()


def on(moment):
    """The seconds into 2025 of a moment such as "03-01 14:30"."""
    return int((datetime.fromisoformat(f"2025-{moment}") - datetime(2025, 1, 1)).total_seconds())


def table(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def touch(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(name)


def write_tinted_scenes(folder):
    """40 events of 4 frames. A species is a colour, which even random weights can tell apart."""
    tints, rows = ["red", "green", "blue", "yellow"], ["file,species"]
    for number in range(160):
        event = number // 4
        tint = tints[event % (3 if event < 12 else 4)]
        (folder / f"{number:03}.jpg").write_bytes(picture(number, 1000 * event, tint=tint))
        rows.append(f"{number:03}.jpg,{tint} bird")
    (folder / "labels.csv").write_text("\n".join(rows))


def run(*arguments, input=None, check=True, under=(), **options):
    done = subprocess.run(
        [*under, *COMMAND, *map(str, arguments)],
        input=input or "",
        capture_output=True,
        encoding="utf-8",
        timeout=600,
        **options,
    )
    assert "Traceback" not in done.stderr, done.stderr
    assert (done.returncode == 0) == check, done.stderr
    return done


def wait_until(condition, what):
    """The deadline only keeps a broken build from hanging; it is no measure of speed."""
    deadline = time.monotonic() + 180
    while not (result := condition()):
        assert time.monotonic() < deadline, f"never saw {what}"
        time.sleep(0.1)
    return result


def create_station(folder, weights, detector="none"):
    settings = Settings(
        weights=str(weights), detector=str(detector), teacher="none", input_size=INPUT_SIZE
    )
    with open_station(folder, settings, create=True) as station:
        initialise(station)


def records_of(store):
    """The rows of the CSV export with --best-guess, before they become text."""
    records = store.records.select(Selection(guesses=True), by_arrival=True)
    rows = records_csv.rows(records, store.records.failures(), store.deployments.all())
    return [SimpleNamespace(**row) for row in rows]


class Site:
    def __init__(self, folder, scenes, config):
        self.folder, self.state, self.inbox = folder, folder / "state", folder / "inbox"
        self.inbox.mkdir()
        config = {"patience_seconds": 0.5} | UNGOVERNED | config
        lines = (f"{name} = {json.dumps(value)}\n" for name, value in config.items())
        (self.state / "config.toml").write_text("".join(lines))
        self._scenes = scenes
        self._cleanup = ExitStack()
        self.open()

    def open(self):
        self.station = self._cleanup.enter_context(open_station(self.state))
        self.store, self.files = self.station.store, self.station.files
        self.settings = self.station.settings

    def close(self):
        self._cleanup.close()

    def put(self, name, data):
        path = self.inbox / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data)
        return path

    def put_scenes(self, first_event, last_event):
        """Copy these events in, and return their rows of the sheet."""
        rows = read_sheet(self._scenes / "labels.csv").rows[4 * (first_event - 1) : 4 * last_event]
        for row in rows:
            shutil.copy(self._scenes / row.file, self.inbox)
        return [(row.file, row.species) for row in rows]

    def use_detector(self, onnx):
        install(self.store, self.files.models, Choice("detector", "test.onnx", onnx))

    def use_teacher(self, onnx="none", names=None, **settings):
        """As `init --teacher` does. A value that is bytes is a file's contents."""
        given = {"teacher": onnx, "teacher_labels": names or ""} | settings
        for name, value in given.items():
            if isinstance(value, bytes):
                given[name] = self.folder / f"{name}.onnx"
                given[name].write_bytes(value)
        with open_station(self.state, Settings(**given)) as station:
            initialise(station)

    def look(self):
        count = finish_second_look(self.station)
        settle_all(self.station)
        return count

    def ingest(self, order=None):
        paths = order or list(image_files(self.inbox))
        Ingester(self.station).ingest_dataset(self.inbox, paths, one_camera=False)

    def read_card(self, moments, folder="DCIM/100RECNX", *, formatted=True, into=None, **camera):
        """As `watch --once` on a card with a frame at each moment. Returns their images."""
        if formatted:
            shutil.rmtree(self.inbox)
            self.inbox.mkdir()
        known, first = self.store.images.counts().images, len(list(self.inbox.rglob("*.JPG")))
        for number, moment in enumerate(moments, first):
            self.put(
                f"{folder}/IMG_{number:04}.JPG", picture(f"{known} {number}", on(moment), **camera)
            )
        ingester = Ingester(self.station, deployment=into)
        ingester.ingest_dataset(self.inbox, list(image_files(self.inbox)), one_camera=False)
        while SceneMatcher(self.store).compare_next():
            pass
        return list(range(known + 1, known + 1 + len(moments)))

    def import_deployments(self, text, **options):
        (path := self.folder / "deployments.csv").write_text(text, "utf-8")
        return import_rows(self.store, read_deployments(path, **options).sheet.rows, path)

    def deployments(self):
        return {each.deployment: each for each in list_deployments(self.store)}

    def places(self):
        return [record.deployment for record in self.records()]

    def exported(self, format_, selection=EVERYTHING, **options):
        export(self.station, format_, selection, self.folder / format_, ExportOptions(**options))
        return self.folder / format_

    def sheet(self, rows):
        path = self.folder / "sheet.csv"
        with path.open("w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows([("file", "species"), *rows])
        return path

    def label(self, name, species):
        return label_files(self.store, [str(name)], parse_species(species))

    def label_rows(self, rows, **options):
        return self.label_from(self.sheet(rows), **options)

    def teach(self, first_event, last_event):
        rows = self.put_scenes(first_event, last_event)
        self.ingest()
        self.label_rows(rows)
        return rows

    def records(self):
        return records_of(self.store)

    def memory(self):
        return replay_memory(self.store, self.settings.memory_size)

    def loaded(self):
        return ModelLoader(self.station).current

    def views(self):
        return Views(self.station)

    def labels(self):
        return {record.file: record.label for record in self.records()}

    def run(self, *arguments, **options):
        return run(*arguments, "--state", self.state, **options)

    def status(self):
        return json.loads(self.run("status", "--json").stdout)

    def export(self, *flags):
        return list(csv.DictReader(io.StringIO(self.run("export", *flags).stdout)))

    def start_daemon(self, *arguments, folder=None, **options):
        self.log = self.folder / "daemon.log"
        command = [*COMMAND, "watch", folder or self.inbox, "--state", self.state, *arguments]
        with self.log.open("w") as log:
            daemon = subprocess.Popen(command, stderr=log, **options)
        self._cleanup.callback(daemon.wait)
        self._cleanup.callback(daemon.terminate)
        wait_until(lambda: "Watching" in self.log.read_text() or daemon.poll(), "the daemon start")
        assert daemon.poll() is None, self.log.read_text()
        return daemon

    def start_review(self, *arguments):
        """Returns the first link that it prints."""
        command = [*COMMAND, "review", "--port", "0", "--state", self.state, *arguments]
        page = self._cleanup.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE))
        self._cleanup.callback(page.terminate)
        return page.stdout.readline().decode().strip()

    def label_from(self, path, **options):
        return label_sheet(self.store, read_labels(path), path, **options)

    def wait_for_images(self, count):
        wait_until(lambda: self.store.images.counts().images >= count, f"{count} images")
