"""A folder of labelled images: class folders, or images with a `labels.csv`."""

import logging
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from edge_agoe.errors import Refusal
from edge_agoe.formats.label_sheet import SheetOptions, read_sheet
from edge_agoe.ingest.folders import image_files, is_still_name
from edge_agoe.ingest.ingester import Ingester
from edge_agoe.labelling import lookup
from edge_agoe.labelling.changes import LabelSummary, Species, add_labels
from edge_agoe.labelling.matching import combined, named_labels
from edge_agoe.records.names import as_text
from edge_agoe.records.species import parse_species
from edge_agoe.store import Store
from edge_agoe.store.labels import Label
from edge_agoe.vision.decode import longest_side

log = logging.getLogger(__name__)

SHEET = "labels.csv"
_SIZED = 20  # the images whose size is looked at
PRETRAINED_SIZE = 224  # ImageNet's


@dataclass(frozen=True)
class Dataset:
    root: Path
    labels: Mapping[Path, Species]
    in_class_folders: bool
    by_machine: Collection[Path] = ()  # the sheet does not give their labels as a person's

    def input_size(self) -> int:
        """For a station that starts on these images, or 0 for its manifest's.

        A manifest may ask for a large input, to find small animals. That only blurs thumbnails.
        """
        paths = list(self.labels)
        sides = filter(None, map(longest_side, paths[:: len(paths) // _SIZED + 1]))
        return PRETRAINED_SIZE if max(sides, default=0) < PRETRAINED_SIZE else 0


def read_dataset(folder: Path, options: SheetOptions | None = None) -> Dataset:
    if not folder.is_dir():
        raise Refusal(f"{folder} is not a folder.")
    root = folder.resolve()
    files = [path for path in image_files(root) if is_still_name(path.name)]
    sheet = next((path for path in sorted(root.iterdir()) if path.name.lower() == SHEET), None)
    given = _from_sheet(sheet, files, options) if sheet else _from_folders(root, files)
    labels = {path: label.species for path, label in given.items() if label.species}
    # A lone class folder is more likely images/ with its sheet mislaid.
    if len(set(labels.values())) < (1 if sheet else 2):
        raise Refusal(
            f"{folder} has no labelled images. It needs a folder for each of two or more "
            f"species, or images and a {SHEET} with the columns file and species."
        )
    return Dataset(root, labels, sheet is None, {path for path in labels if given[path].machine})


def ingest(
    store: Store, ingester: Ingester, dataset: Dataset, paths: Sequence[Path]
) -> dict[int, Species]:
    """Classify these files of the data set, and return their images' labels without giving them."""
    ingester.ingest_dataset(dataset.root, paths, one_camera=dataset.in_class_folders)
    labels: dict[int, Species] = defaultdict(frozenset)
    for path in paths:
        file = store.files.at(path)
        if file and not file.failure:
            labels[file.image] |= dataset.labels[path]
    return dict(labels)


def add_dataset(store: Store, ingester: Ingester, dataset: Dataset) -> LabelSummary:
    species = ingest(store, ingester, dataset, list(dataset.labels))
    by_machine = {file.image for file in map(store.files.at, dataset.by_machine) if file}
    labels = {
        image: Label(names, machine=True, model=SHEET) if image in by_machine else Label(names)
        for image, names in species.items()
    }
    return add_labels(store, labels, f"--dataset {as_text(dataset.root.name)}")


def _from_folders(root: Path, files: Sequence[Path]) -> dict[Path, Label]:
    return {
        path: Label(parse_species(as_text(path.relative_to(root).parts[0])))
        for path in files
        if path.parent != root
    }


def _from_sheet(
    sheet: Path, files: Sequence[Path], options: SheetOptions | None
) -> dict[Path, Label]:
    given = named_labels(read_sheet(sheet, options).rows, sheet)
    depths = {path: len(path.relative_to(sheet.parent).parts) for path in files}
    found = lookup.among(depths, {named.target.name for named in given})
    labels: dict[Path, Label] = {}
    for named in (named for named in given if named.label.species):
        name = named.target.name
        paths = found[name]
        if len(paths) > 1:
            raise Refusal(named.origin + lookup.explain_ambiguity(name, paths))
        if paths:
            labels[paths[0]] = combined(labels.get(paths[0], named.label), named.label)
        else:
            log.warning("%s%s is not in the folder, and is left out.", named.origin, name)
    return labels
