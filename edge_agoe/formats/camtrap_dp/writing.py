"""A survey as a package. What the standard requires is asked for, and never made up."""

import mimetypes
import re
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from datetime import datetime, timezone
from pathlib import Path, PurePosixPath
from shlex import quote
from typing import Any

from edge_agoe import __version__
from edge_agoe.disk import replacing
from edge_agoe.errors import Refusal
from edge_agoe.formats.camtrap_dp import (
    BOX_TAG,
    COUNT_TAG,
    HASH_PREFIX,
    LABEL_TAG,
    OBSERVATION_TYPES,
    PACKAGE,
    PROGRAM,
)
from edge_agoe.formats.camtrap_dp.columns import COLUMNS
from edge_agoe.formats.cells import Cell, write_csv, write_json
from edge_agoe.formats.kinds import ANIMAL, HOMO_SAPIENS, HUMAN
from edge_agoe.formats.survey import Camera, Identification, ImageRecord, Survey, time_zone
from edge_agoe.formats.visits import identify, in_events

_STANDARD = "https://raw.githubusercontent.com/tdwg/camtrap-dp/1.0.2"

Row = dict[str, Cell]


def write(survey: Survey, folder: Path) -> None:
    used = {record.camera for record in survey.files}
    cameras = [camera for camera in survey.cameras.values() if camera.id in used]
    if not cameras:
        raise Refusal("There is no image to export, and a Camtrap DP needs one. Check the filters.")
    if missing := list(_missing(survey, cameras)):
        raise Refusal("Camtrap DP needs more than the station knows:\n" + "\n".join(missing))
    undated = {record.camera for record in survey.files if not record.dated}
    tables = {
        "deployments": (_deployment(camera, camera.id in undated) for camera in cameras),
        "media": (_medium(record, survey) for record in survey.files),
        "observations": _observations(survey),
    }
    folder.mkdir(exist_ok=True)
    with ExitStack() as together:
        for name, rows in tables.items():
            file = together.enter_context(replacing(folder / f"{name}.csv"))
            write_csv(COLUMNS[name], (map(row.get, COLUMNS[name]) for row in rows), file)
            file.flush()  # so that a full disk is met before any table is replaced
        with replacing(folder / PACKAGE) as file:
            write_json(_descriptor(survey, cameras), file)


def _missing(survey: Survey, cameras: Sequence[Camera]) -> Iterator[str]:
    for camera in cameras:
        wanted = {"latitude": "DEGREES", "longitude": "DEGREES", "timezone": "OFFSET"}
        wanted |= {"start": "DATE", "end": "DATE"}
        yield from _lacks(f"Camera {camera.id}", f"camera set {camera.id}", camera, wanted)
    for name in sorted(_species(survey) - survey.scientific_names.keys()):
        if survey.kind(name) == ANIMAL and name != ANIMAL:
            command = f"edge-agoe species set --scientific-name NAME -- {quote(name)}"
            yield f"  {name} has no scientific name: {command}"
    wanted = {"title": "TEXT", "contact": "NAME", "sampling_design": "DESIGN"}
    yield from _lacks("The project", "project", survey.project, wanted)


def _lacks(what: str, command: str, known: object, wanted: dict[str, str]) -> Iterator[str]:
    if names := [name for name in wanted if getattr(known, name) is None]:
        flags = " ".join(f"--{name.replace('_', '-')} {wanted[name]}" for name in names)
        yield f"  {what} has no {', '.join(names)}: edge-agoe {command} {flags}"


def _deployment(camera: Camera, undated: bool) -> Row:
    start, end = (
        _on_clock(datetime.fromisoformat(str(t)), camera) for t in (camera.start, camera.end)
    )
    return {
        "deploymentID": camera.id,
        "locationName": camera.site,
        "latitude": camera.latitude,
        "longitude": camera.longitude,
        "deploymentStart": start,
        "deploymentEnd": end,
        "cameraID": camera.body,
        "timestampIssues": "true" if undated else None,
    }


def _medium(record: ImageRecord, survey: Survey) -> Row:
    name = PurePosixPath(record.file).name
    plain_name = re.sub(r"\.\d+$", "", name)
    return {
        "mediaID": HASH_PREFIX + record.sha256,
        "deploymentID": record.camera,
        "captureMethod": survey.project.capture_method,
        "timestamp": _timestamp(record, survey),
        # The standard forbids the first three and two dots, and a spreadsheet would run the rest.
        "filePath": re.sub(r"^[./~=+@'\s-]|(?<=\.)\.|[\r\n]", _escaped, record.file),
        "filePublic": "false",
        "fileName": name,
        "fileMediatype": mimetypes.guess_type(f"/{plain_name}")[0] or "image/jpeg",
        "mediaComments": None if record.dated else "The timestamp is the file's, not the camera's.",
    }


def _observations(survey: Survey) -> Iterator[Row]:
    for event in in_events(survey.files):
        number = event[0].event
        yield from _about(event, identify(event), f"event-{number}", survey, level="event")
        for record in event:
            yield from _about([record], record.best, f"image-{record.image}", survey, level="media")


def _about(
    records: Sequence[ImageRecord],
    said: Sequence[Identification],
    key: str,
    survey: Survey,
    *,
    level: str,
) -> Iterator[Row]:
    row: Row = {
        "observationID": key,
        "deploymentID": records[0].camera,
        "mediaID": HASH_PREFIX + records[0].sha256 if level == "media" else None,
        "eventID": records[0].event,
        "eventStart": _timestamp(records[0], survey),
        "eventEnd": _timestamp(records[-1], survey),
        "observationLevel": level,
        "observationType": "unclassified",
    }
    if not said:
        yield row
    parts = [
        (what, *part)
        for what in said
        for part in (what.parts() if level == "media" else [(None, what.number)])
    ]
    for place, (what, box, count) in enumerate(parts, 1):
        tags = [LABEL_TAG + re.sub("[%|]", _escaped, what.species)]
        if what.has_station_boxes:
            tags += [BOX_TAG] * bool(box) + [COUNT_TAG] * (not what.count)
        yield row | {
            **dict(zip(("bboxX", "bboxY", "bboxWidth", "bboxHeight"), box or (), strict=False)),
            "observationID": f"{key}-{place}",
            "observationType": OBSERVATION_TYPES[survey.kind(what.species)],
            "scientificName": _scientific_name(what.species, survey),
            "count": count,
            "classificationMethod": "human" if what.source == "ranger" else "machine",
            "classifiedBy": f"{PROGRAM} {__version__}"
            if what.source == "prediction"
            else what.model,
            "classificationProbability": what.confidence,
            "observationTags": "|".join(tags),
        }


def _descriptor(survey: Survey, cameras: Sequence[Camera]) -> dict[str, Any]:
    taxa = {_scientific_name(name, survey): name for name in sorted(_species(survey))}
    project, places = survey.project, {(camera.longitude, camera.latitude) for camera in cameras}
    return {
        "profile": f"{_STANDARD}/camtrap-dp-profile.json",
        "resources": [
            {
                "name": name,
                "path": f"{name}.csv",
                "profile": "tabular-data-resource",
                "format": "csv",
                "mediatype": "text/csv",
                "encoding": "utf-8",
                "schema": f"{_STANDARD}/{name}-table-schema.json",
            }
            for name in COLUMNS
        ],
        "created": datetime.now(timezone.utc).isoformat(timespec="seconds"),
        "title": project.title,
        "contributors": [{"title": project.contact, "role": "contact"}],
        "sources": [{"title": PROGRAM, "version": __version__}],
        "project": {
            "title": project.title,
            "samplingDesign": project.sampling_design,
            "captureMethod": [project.capture_method],
            "individualAnimals": False,
            "observationLevel": ["media", "event"],
        },
        "spatial": {"type": "MultiPoint", "coordinates": sorted(places)},
        "temporal": {
            "start": min(str(camera.start) for camera in cameras)[:10],
            "end": max(str(camera.end) for camera in cameras)[:10],
        },
        # und is ISO 639's code for a language that is not known.
        "taxonomic": [
            {"scientificName": taxon, "vernacularNames": {"und": name}}
            for taxon, name in taxa.items()
            if taxon
        ],
    }


def _species(survey: Survey) -> set[str]:
    return {each.species for record in survey.files for each in record.best}


def _scientific_name(species: str, survey: Survey) -> str | None:
    kind = survey.kind(species)
    return {HUMAN: HOMO_SAPIENS, ANIMAL: survey.scientific_names.get(species)}.get(kind)


def _timestamp(record: ImageRecord, survey: Survey) -> str:
    if record.dated:
        return _on_clock(record.taken, survey.cameras[record.camera])
    return record.taken.replace(tzinfo=timezone.utc).isoformat()


def _on_clock(moment: datetime, camera: Camera) -> str:
    return moment.replace(tzinfo=time_zone(str(camera.timezone))).isoformat(timespec="seconds")


def _escaped(found: re.Match[str]) -> str:
    return "".join(f"%{byte:02X}" for byte in found[0].encode())
