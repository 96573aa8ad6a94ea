"""The public Python API. docs/research/python.md has an example."""

import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from datetime import date, datetime
from pathlib import Path

from edge_agoe.errors import Refusal
from edge_agoe.ingest.folders import MAX_FILE_BYTES
from edge_agoe.labelling.changes import label_files
from edge_agoe.predict.completion import complete
from edge_agoe.predict.detector import DetectorLoader
from edge_agoe.predict.loader import ModelLoader
from edge_agoe.records.deployment import Deployment
from edge_agoe.records.images import Identification, ImageRecord, Source
from edge_agoe.records.species import SEPARATOR, UNKNOWN, require_species
from edge_agoe.records.tags import STANDARD, Group, require_tags
from edge_agoe.station import state
from edge_agoe.survey.filters import choose
from edge_agoe.survey.listing import DeploymentSummary, list_deployments
from edge_agoe.survey.records import read_study
from edge_agoe.tables.lookup import Asked
from edge_agoe.tables.rates import Activity, Estimates, Rate
from edge_agoe.tables.study import refuse_groups
from edge_agoe.vision.decode import Unreadable

__all__ = [
    "Activity",
    "DeploymentSummary",
    "Rate",
    "Record",
    "Refusal",
    "Result",
    "Station",
    "open_station",
]

PathLike = str | os.PathLike[str]
Names = str | Sequence[str]


@dataclass(frozen=True)
class Record:
    """One species in one image, or one group of it where the animals' tags differ."""

    file: str
    folder: str
    sha256: str
    captured_at: datetime | None
    deployment: str | None
    site: str | None
    event: int
    species: str
    scientific_name: str | None
    source: Source
    confidence: float | None
    count: int | None
    prediction: str
    sex: str | None
    age: str | None
    behaviour: str | None
    individual: str | None
    comment: str | None
    identified_by: str | None
    tags: dict[str, str]  # the user's own
    best_guess: str


@dataclass(frozen=True)
class Result:
    """A prediction, or why there is none. A box is x, y, width and height, as shares."""

    file: str | None
    species: str | None
    confidence: float | None
    novel: bool | None
    boxes: list[tuple[float, float, float, float]]
    failure: str | None
    best_guess: str | None = None


class Station:
    """Use it from the thread that opened it. A daemon may run beside it, and none is needed."""

    def __init__(self, path: PathLike) -> None:
        self._stack = ExitStack()
        self._station = self._stack.enter_context(state.open_station(Path(path).expanduser()))
        self._models = ModelLoader(self._station)
        self._detectors = DetectorLoader(self._station)

    def __enter__(self) -> "Station":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._stack.close()

    def records(
        self,
        *,
        species: Names = (),
        deployments: Names = (),
        since: date | None = None,
        until: date | None = None,
        min_confidence: float | None = None,
        ranger_only: bool = False,
        best_guess: bool = False,
    ) -> list[Record]:
        """In order of time. An image's species are its labels, or else its predictions."""
        store, names = self._station.store, (_listed(species), (), _listed(deployments))
        trust = min_confidence, ranger_only, best_guess
        chosen = choose(store, Asked(*names, since, until, *trust))
        images = list(store.records.select(complete(self._station, chosen)))
        places = {d.id: d for d in store.deployments.all().values() if not d.is_unassigned}
        taxa, records = store.metadata.all_taxa(), []
        for image in images:
            place = places.get(image.deployment)
            for said in image.best or [Identification(UNKNOWN, "prediction")]:
                if said.species in chosen.species or not chosen.species:
                    records += _records(image, said, place, taxa.get(said.species))
        return records

    def rates(
        self,
        *,
        species: Names = (),
        deployments: Names = (),
        since: date | None = None,
        until: date | None = None,
        independence: float = 30,
    ) -> list[Rate]:
        """The commonest first. `independence` is in minutes."""
        return self._estimates(species, deployments, (since, until), independence).rates()

    def activity(
        self,
        *,
        species: Names = (),
        deployments: Names = (),
        since: date | None = None,
        until: date | None = None,
        independence: float = 30,
    ) -> list[Activity]:
        """For each species and hour of the day."""
        return self._estimates(species, deployments, (since, until), independence).activity()

    def deployments(self) -> list[DeploymentSummary]:
        """With the cards that are still unassigned."""
        return list_deployments(self._station.store)

    def label(
        self,
        files: PathLike | Iterable[PathLike],
        species: Names,
        *,
        count: int | None = None,
        tags: Mapping[str, str] | None = None,
    ) -> int:
        """As a ranger, and as one change. Returns how many images it changed.

        A file is a path, a folder, a name as in `records`, or a record's `sha256`.
        """
        names = [files] if isinstance(files, str | os.PathLike) else files
        paths = [os.fspath(name) for name in names]
        said = require_species(SEPARATOR.join(_listed(species)))
        summary = label_files(self._station.store, paths, said, count, require_tags(tags or {}))
        return summary.added + summary.corrected

    def predict(
        self, images: PathLike | bytes | Iterable[PathLike | bytes], *, burst: bool = False
    ) -> list[Result]:
        """A result for each file or its bytes. Nothing is added to the station.

        In a `burst`, the images are one event in order, and get one answer.
        """
        given = [images] if isinstance(images, str | bytes | os.PathLike) else list(images)
        failures: dict[int, str] = {}

        def read(place: int, image: PathLike | bytes) -> bytes:
            try:
                if isinstance(image, bytes) or os.path.getsize(image) <= MAX_FILE_BYTES:
                    return image if isinstance(image, bytes) else Path(image).read_bytes()
                failures[place] = f"The file is over the limit of {MAX_FILE_BYTES >> 20} MiB."
            except OSError as error:
                failures[place] = f"The file cannot be read: {error.strerror}."
            return b""

        loaded, classifier = self._detectors.refresh(), self._models.refresh().classifier
        data = (read(*each) for each in enumerate(given))
        results, detector = [], loaded.detector if loaded else None
        for place, said in enumerate(classifier.predict(data, detector, burst=burst)):
            file = None if isinstance(image := given[place], bytes) else os.fspath(image)
            if isinstance(said, Unreadable):
                results.append(Result(file, None, None, None, [], failures.get(place, said.cause)))
            else:
                boxes = [each.box[:4] for each in said.observations]
                answer = said.rollup or said.species, said.confidence, said.novel, boxes
                results.append(Result(file, *answer, None, said.species))
        return results

    def _estimates(
        self, species: Names, places: Names, days: tuple[date | None, date | None], minutes: float
    ) -> Estimates:
        if not minutes >= 0:
            raise Refusal(f"independence must be 0 minutes or more, not {minutes}.")
        store = self._station.store
        chosen = choose(store, Asked(_listed(species), (), _listed(places), *days))
        refuse_groups(store.metadata.not_species(), chosen.species)
        chosen, study = complete(self._station, chosen), read_study(store)
        return Estimates(study, chosen, study.check(chosen)[0], minutes)


def open_station(path: PathLike) -> Station:
    """`path` is its state folder. Like every method, it raises Refusal on bad input."""
    return Station(path)


def _listed(names: Names) -> Sequence[str]:
    return [names] if isinstance(names, str) else names


def _records(
    image: ImageRecord, said: Identification, place: Deployment | None, taxon: str | None
) -> list[Record]:
    groups = said.groups if len(said.groups) > 1 else [Group(said.number, said.tags)]
    return [
        Record(
            file=image.file,
            folder=image.folder,
            sha256=image.sha256,
            captured_at=image.taken if image.dated else None,
            deployment=place.name if place else None,
            site=place.site_name if place else None,
            event=image.event,
            species=said.species,
            scientific_name=taxon,
            source=said.source,
            confidence=said.confidence,
            count=count,
            prediction=image.prediction.species if image.prediction else UNKNOWN,
            **{name: tags.get(name) for name in STANDARD},
            tags={name: value for name, value in tags.items() if name not in STANDARD},
            best_guess=said.best_guess,
        )
        for count, tags in groups
    ]
