"""init."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from edge_agoe.cli.label import print_summary
from edge_agoe.cli.options import STATE, Sheet, Start, configure_pillow, opened
from edge_agoe.cli.parameters import option

if TYPE_CHECKING:
    from edge_agoe.store import Store


def init(
    start: Start,
    sheet: Sheet,
    state: Path = STATE,
    teacher_labels: Path | None = option("FILE", "A name for each output of the teacher."),
    people_detector: str | None = option(
        "FILE", "DETR's tensors or an ONNX MegaDetector, for the second look; or default, or none."
    ),
    image_text: str | None = option(
        "FILE", "For naming listed species: from `models export`; or default, or none."
    ),
    dataset: Path | None = option("DIR", "Learn from class folders, or images with a labels.csv."),
) -> None:
    """Create the station, fetch the models that it lacks, or give it others."""
    from edge_agoe.ingest.ingester import Ingester
    from edge_agoe.labelling.dataset import add_dataset, read_dataset
    from edge_agoe.learn.pipeline import learn
    from edge_agoe.setup.initialisation import initialise

    configure_pillow()
    labelled = read_dataset(dataset, sheet) if dataset else None
    start |= {"teacher_labels": teacher_labels, "people_detector": people_detector}
    start |= {"image_text": image_text}
    with opened(state, create=True, **start) as station:
        is_plain = not any(start[name] for name in start.keys() - {"seed"})
        new = initialise(station, labelled.input_size() if labelled else 0, is_plain=is_plain)
        verb = "Created a" if new else "There is already a"
        print(f"{verb} station in {station.folder},", *_describe_models(station.store))
        if labelled:
            print_summary(add_dataset(station.store, Ingester(station), labelled))
            print(learn(station, judge_now=True))


def _describe_models(store: "Store") -> Iterator[str]:
    detector, teacher = store.detections.detector(), store.second_look.teacher()
    using = f"the detector {detector.name}" if detector else "no detector"
    yield f"on {store.models.manifest.require().architecture}, with {using}."
    yield f"Its teacher is {teacher.name}." if teacher else "It has no teacher."
    if names := store.second_look.names.get():
        yield f"That gives machine labels from a list of {len(names):,}."
    if people_detector := store.second_look.people_detector():
        yield f"{people_detector.name} looks for people and vehicles."
    if image_text := store.zero_shot.file():
        yield f"{image_text.name} names {len(store.zero_shot.vectors())} listed species."
    elif store.zero_shot.count_wanted() and not detector:
        yield "Naming the listed species needs a detector."
    if unseen := store.detections.count_unseen():
        yield f"The daemon, or `edge-agoe adapt`, will find the boxes of {unseen} earlier images."
    if due := store.second_look.count_due():
        yield f"The daemon, or `edge-agoe adapt`, will take a second look at {due} images."
