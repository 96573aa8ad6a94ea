"""Recording what the images cannot say: where a camera stood, a species' name, whose project."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from typing import Any

from edge_agoe.errors import Refusal
from edge_agoe.formats.names import as_text
from edge_agoe.formats.species import near_name
from edge_agoe.formats.survey import Camera, Project, time_zone
from edge_agoe.store import Store
from edge_agoe.vision.exif import YEARS

SAMPLING_DESIGNS = (
    *("simpleRandom", "systematicRandom", "clusteredRandom"),
    *("experimental", "targeted", "opportunistic"),
)
CAPTURE_METHODS = "activityDetection", "timeLapse"
MAX_TEXT = 200


def find_cameras(store: Store, names: Sequence[str]) -> list[Camera]:
    """By number, or else by site."""
    cameras = store.cameras.all().values()
    found: dict[int, Camera] = {}
    for name in names:
        numbered = [each for each in cameras if str(each.id) == name]
        fits = numbered or [each for each in cameras if each.name.casefold() == name.casefold()]
        if not fits:
            raise Refusal(
                f"There is no camera {name!r}. `edge-agoe camera list` has their numbers."
            )
        found |= {each.id: each for each in fits}
    return list(found.values())


def describe_cameras(store: Store, names: Sequence[str], **given: Any) -> list[Camera]:
    """Set each of Camera's fields that is given, and not None."""
    changes = {name: value for name, value in given.items() if value is not None}
    if not changes:
        raise Refusal("Give something to set, such as --site or --latitude. See --help.")
    for name, limit in (("latitude", 90), ("longitude", 180)):
        if not abs(changes.get(name, 0)) <= limit:
            raise Refusal(f"--{name} must be in decimal degrees, from -{limit} to {limit}.")
    if "site" in changes:
        changes["site"] = _text(changes["site"], "--site")
    if "timezone" in changes:
        _check_zone(changes["timezone"])
    for name in changes.keys() & {"start", "end"}:
        changes[name] = parse_moment(changes[name], f"--{name}", end=name == "end").isoformat()
    with store.transaction():
        cameras = [replace(each, **changes) for each in find_cameras(store, names)]
        for camera in cameras:
            if camera.start and camera.end and camera.start > camera.end:
                raise Refusal(f"Camera {camera.id} would end before it starts. Check the dates.")
            store.cameras.update(camera)
    return cameras


def name_species(store: Store, species: str, scientific_name: str) -> str | None:
    """It may have no label yet. Returns a labelled one of which it looks like a misspelling."""
    with store.transaction():
        store.metadata.set_scientific_name(species, _text(scientific_name, "--scientific-name"))
    known = store.labels.species_counts()
    return None if species in known else near_name(species, known)


def read_project(store: Store) -> Project:
    return store.metadata.project.get() or Project()


def describe_project(store: Store, **given: str | None) -> Project:
    choices = {"sampling_design": SAMPLING_DESIGNS, "capture_method": CAPTURE_METHODS}
    changes = {}
    for name, value in given.items():
        flag = f"--{name.replace('_', '-')}"
        if value is not None:
            if value not in choices.get(name, [value]):
                raise Refusal(f"{flag} must be one of {', '.join(choices[name])}.")
            changes[name] = _text(value, flag)
    with store.transaction():
        project = replace(read_project(store), **changes)
        store.metadata.project.set(project)
    return project


def _text(given: str, flag: str) -> str:
    text = " ".join(as_text(given).split())
    if not 0 < len(text) <= MAX_TEXT:
        raise Refusal(f"{flag} must have from 1 to {MAX_TEXT} letters.")
    return text


def _check_zone(name: str) -> None:
    try:
        time_zone(name)
    except ValueError as error:
        raise Refusal(
            f"--timezone {name!r} is not known. Give the offset of the camera's clock, such as "
            "-08:00, or a zone such as Africa/Nairobi."
        ) from error


def parse_moment(given: str, flag: str, *, end: bool = False) -> datetime:
    """A day alone is its first second, or with `end` its last."""
    time_of_day = "23:59:59" if end else "00:00:00"
    try:
        moment = datetime.fromisoformat(given if len(given) > 10 else f"{given}T{time_of_day}")
    except ValueError:
        moment = None
    if not moment or moment.tzinfo or moment.year not in YEARS:
        raise Refusal(f"{flag} must be like 2026-03-01 or 2026-03-01T14:30, with no time zone.")
    return moment.replace(microsecond=0)
