"""init, watch, second-look and adapt."""

import importlib
import logging
import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from edge_agoe.cli import options
from edge_agoe.cli.label import print_summary
from edge_agoe.cli.options import DEFAULT_STATE, State, opened
from edge_agoe.errors import Refusal
from edge_agoe.formats.label_sheet import SheetOptions
from edge_agoe.vision.installation import HAS_TORCH, NO_TORCH

if TYPE_CHECKING:
    from edge_agoe.station.state import Station
    from edge_agoe.store.looks import Looks

log = logging.getLogger(__name__)


def init(
    state: State = DEFAULT_STATE,
    weights: options.Weights = None,
    backbone: options.Backbone = None,
    detector: options.Detector = None,
    teacher: options.Teacher = None,
    teacher_labels: options.TeacherLabels = None,
    people_detector: options.PeopleDetector = None,
    dataset: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR", help="Learn from class folders, or from images with a labels.csv."
        ),
    ] = None,
    seed: options.Seed = None,
    encoding: options.Encoding = None,
    file_column: options.FileColumn = None,
    species_column: options.SpeciesColumn = None,
) -> None:
    """Create the station, or give it another detector or teacher."""
    from edge_agoe.ingest.ingester import Ingester
    from edge_agoe.labelling.dataset import add_dataset, read_dataset

    options.configure_pillow()
    sheet = SheetOptions(encoding, file_column, species_column)
    labelled = read_dataset(dataset, sheet) if dataset else None
    flags = {"weights": weights, "backbone": backbone, "detector": detector, "seed": seed}
    flags |= {
        "teacher": teacher,
        "teacher_labels": teacher_labels,
        "people_detector": people_detector,
    }
    with opened(state, create=True, brief=False, **flags) as station:
        from edge_agoe.training.initialisation import initialise

        new = initialise(station, labelled.input_size() if labelled else 0)
        verb = "Created a" if new else "There is already a"
        architecture = station.store.models.manifest.require().architecture
        table = station.store.detections
        using = f"the detector {file.name}" if (file := table.detector()) else "no detector"
        print(f"{verb} station in {station.folder}, on {architecture}, with {using}.")
        if file and (unseen := table.count_unseen(file.onnx)):
            print(
                f"The daemon, or `edge-agoe adapt`, will find the boxes of {unseen} earlier images."
            )
        print(_describe_second_look(station.store.looks))
        if labelled:
            print_summary(add_dataset(station.store, Ingester.of(station), labelled))
            _learn(station, judge_now=True)


def watch(
    folders: Annotated[
        list[Path], typer.Argument(metavar="DIR", help="Where the cameras' images arrive.")
    ],
    state: State = DEFAULT_STATE,
    once: Annotated[
        bool, typer.Option("--once", help="Classify what is there, finish due learning, and exit.")
    ] = False,
    no_learn: Annotated[bool, typer.Option("--no-learn", help="Never start the trainer.")] = False,
    deployment: Annotated[
        str | None, typer.Option(metavar="NAME", help="The deployment that the images are from.")
    ] = None,
    weights: options.Weights = None,
    detector: options.Detector = None,
    teacher: options.Teacher = None,
    provider: options.Provider = None,
) -> None:
    """Classify images as they arrive, and learn from labels. Runs init if needed."""
    _import_numpy_with_one_thread()
    options.configure_pillow()
    from edge_agoe.daemon import watcher

    if not once:
        watcher.wait_for_room(state)
    with opened(
        state, create=True, weights=weights, detector=detector, teacher=teacher, provider=provider
    ) as station:

        def child(*command: str) -> list[str]:
            return [sys.executable, "-m", "edge_agoe", *command, "--state", str(station.folder)]

        trainer = None if no_learn else child("adapt", "--back-off")
        commands = watcher.Commands(
            child("init"), child("second-look"), trainer, child("sync"), child("alerts", "send")
        )
        watcher.watch(station, folders, commands, once=once, deployment=deployment)


def second_look(state: State = DEFAULT_STATE) -> None:
    """Have the teacher see the images that it has not, the doubtful ones first."""
    _import_numpy_with_one_thread()
    options.configure_pillow()
    from edge_agoe.serving.scorer import rescore_all
    from edge_agoe.serving.second_look import finish_second_look
    from edge_agoe.training.benefit import update_benefit

    with opened(state) as station:
        count = finish_second_look(station)
        update_benefit(station)
        rescore_all(station)
        print(f"Took a second look at {count} image(s).")


def adapt(
    state: State = DEFAULT_STATE,
    judge_now: Annotated[
        bool,
        typer.Option("--export-now", help="Make and judge a candidate, however few rounds it has."),
    ] = False,
    back_off: Annotated[
        bool,
        typer.Option(
            "--back-off", help="For the daemon: skip the second look, and wait after refusals."
        ),
    ] = False,
) -> None:
    """Finish the second look, run the due rounds, and judge a candidate when one is due."""
    with opened(state) as station:
        _learn(station, judge_now=judge_now, back_off=back_off)


def _describe_second_look(looks: "Looks") -> str:
    teacher, people_detector, names = looks.teacher(), looks.people_detector(), looks.names.get()
    said = [f"Its teacher is {teacher.name}." if teacher else "It has no teacher."]
    if names:
        said.append(f"That gives machine labels from a list of {len(names):,}.")
    if people_detector:
        said.append(f"{people_detector.name} looks for people and vehicles.")
    if due := looks.count_due():
        said.append(f"The daemon, or `edge-agoe adapt`, will take a second look at {due} images.")
    return " ".join(said)


def _import_numpy_with_one_thread() -> None:
    """Its idle threads would spin on the workers' cores. The trainer must not inherit the limit."""
    if "OPENBLAS_NUM_THREADS" not in os.environ:
        os.environ["OPENBLAS_NUM_THREADS"] = "1"
        importlib.import_module("numpy")
        del os.environ["OPENBLAS_NUM_THREADS"]


def _learn(station: "Station", *, judge_now: bool, back_off: bool = False) -> None:
    from edge_agoe.serving.detector import Backfill, DetectorLoader
    from edge_agoe.serving.scorer import rescore_all
    from edge_agoe.serving.second_look import finish_second_look
    from edge_agoe.station.locks import daemon_pid
    from edge_agoe.training.benefit import update_benefit
    from edge_agoe.training.schedule import needs

    store = station.store
    before = store.rounds.count()
    options.configure_pillow()
    if not daemon_pid(station.folder):  # which does this itself, under the governor
        Backfill(store, DetectorLoader(store, station.load_detector)).finish()
    try:
        if not back_off:  # or else the daemon does it, in a process of its own
            finish_second_look(station)
    except Refusal as cause:  # the rangers' labels can still be learned from
        log.warning("%s", cause)
    if HAS_TORCH:
        from edge_agoe.training.trainer import Trainer  # once the teacher has left the memory

        Trainer(station).catch_up(judge_now=judge_now, back_off=back_off)
    update_benefit(station)
    if not back_off:
        with store.transaction():
            store.heads.make_all_due()
    rescore_all(station)
    labels, frames = needs(store, station.settings, back_off=back_off)
    taught = f", or {frames} new frames that the teacher has seen" if store.looks.teacher() else ""
    more = f"A round needs {labels} new labels and two species{taught}." if HAS_TORCH else NO_TORCH
    ran = store.rounds.count() - before
    print(f"Ran {ran} round(s); model {store.models.serving().id} serves. {more}")
