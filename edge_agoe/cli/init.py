"""init."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from edge_agoe.cli import options
from edge_agoe.cli.label import print_summary
from edge_agoe.cli.options import DEFAULT_STATE, State, opened
from edge_agoe.formats.label_sheet import SheetOptions

if TYPE_CHECKING:
    from edge_agoe.store.second_look import SecondLookState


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
    """Create the station, fetch the models that it lacks, or give it others."""
    from edge_agoe.ingest.ingester import Ingester
    from edge_agoe.labelling.dataset import add_dataset, read_dataset
    from edge_agoe.learn.pipeline import learn
    from edge_agoe.setup.initialisation import initialise

    options.configure_pillow()
    sheet = SheetOptions(encoding, file_column, species_column)
    labelled = read_dataset(dataset, sheet) if dataset else None
    named = {"weights": weights, "backbone": backbone, "detector": detector, "teacher": teacher}
    named |= {"teacher_labels": teacher_labels, "people_detector": people_detector}
    with opened(state, create=True, brief=False, seed=seed, **named) as station:
        size = labelled.input_size() if labelled else 0
        new = initialise(station, size, is_plain=not any(named.values()))
        verb = "Created a" if new else "There is already a"
        architecture = station.store.models.manifest.require().architecture
        table = station.store.detections
        using = f"the detector {file.name}" if (file := table.detector()) else "no detector"
        print(f"{verb} station in {station.folder}, on {architecture}, with {using}.")
        if file and (unseen := table.count_unseen()):
            print(
                f"The daemon, or `edge-agoe adapt`, will find the boxes of {unseen} earlier images."
            )
        print(_describe_second_look(station.store.second_look))
        if labelled:
            print_summary(add_dataset(station.store, Ingester.of(station), labelled))
            print(learn(station, judge_now=True))


def _describe_second_look(looks: "SecondLookState") -> str:
    teacher, people_detector, names = looks.teacher(), looks.people_detector(), looks.names.get()
    said = [f"Its teacher is {teacher.name}." if teacher else "It has no teacher."]
    if names:
        said.append(f"That gives machine labels from a list of {len(names):,}.")
    if people_detector:
        said.append(f"{people_detector.name} looks for people and vehicles.")
    if due := looks.count_due():
        said.append(f"The daemon, or `edge-agoe adapt`, will take a second look at {due} images.")
    return " ".join(said)
