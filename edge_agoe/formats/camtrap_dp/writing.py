"""A survey as a package. What the standard requires is asked for, and never made up."""

import mimetypes
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from datetime import datetime, timezone
from decimal import Decimal
from pathlib import Path, PurePosixPath
from shlex import quote
from typing import Any

from edge_agoe import __version__
from edge_agoe.disk import replacing
from edge_agoe.errors import Refusal
from edge_agoe.formats.camtrap_dp import (
    BOX_TAG,
    COLUMNS,
    COUNT_TAG,
    HASH_PREFIX,
    LABEL_TAG,
    OBSERVATION_TYPES,
    PACKAGE,
    PROGRAM,
    deployment_table,
)
from edge_agoe.formats.camtrap_dp.deployment_table import Part, on_clock
from edge_agoe.formats.camtrap_dp.tags import as_columns, escaped
from edge_agoe.formats.cells import Cell, write_csv, write_json
from edge_agoe.records.deployment import Deployment
from edge_agoe.records.effort import Effort
from edge_agoe.records.images import Identification, ImageRecord, Survey
from edge_agoe.records.kinds import ANIMAL, CANT_TELL, HOMO_SAPIENS, HUMAN
from edge_agoe.records.tags import IDENTIFIED_BY
from edge_agoe.records.visits import identify, in_events, is_a_species

_STANDARD = "https://raw.githubusercontent.com/tdwg/camtrap-dp/1.0.2"

Row = dict[str, Cell]


@dataclass(frozen=True)
class _Event:
    records: Sequence[ImageRecord]
    said: Sequence[Identification]
    media: Sequence[ImageRecord]  # those of its records that go into the package


def write(
    survey: Survey,
    efforts: Sequence[Effort],
    species: Collection[str],
    folder: Path,
    *,
    withheld: Collection[int] | None,
    exact_positions: bool,
    with_media: bool = True,
) -> None:
    """`survey` has every species, as an event is known only from all its frames.

    `withheld` has the events with people, and is None if people were asked for.
    """
    efforts = [each for each in efforts if not each.is_outside]
    efforts = [e for e in efforts if e.running or e.contents.images or e.trap_nights is None]
    if not efforts:
        raise Refusal(
            "No deployment with a card that was read fits, and a Camtrap DP needs one. Check the "
            "filters."
        )
    used = {each.deployment.id for each in efforts}
    events = list(_chosen(survey, used, species, withheld or ()))
    events = events if with_media else [replace(each, media=()) for each in events]
    said = [each for event in events for each in event.said]
    said += [each for event in events for record in event.media for each in record.best]
    if missing := list(_missing(survey, [each.deployment for each in efforts], said)):
        raise Refusal("Camtrap DP needs more than the station knows:\n" + "\n".join(missing))
    if not exact_positions:
        efforts = [replace(e, deployment=deployment_table.rounded(e.deployment)) for e in efforts]
    parts = deployment_table.parts_of(efforts)
    descriptor = _descriptor(survey, [part for own in parts.values() for part in own], said)
    descriptor["project"]["observationLevel"] = ["media", "event"] if with_media else ["event"]
    descriptor |= _limits(withheld is not None, exact_positions)
    placed = [(event, _part_of(event.records[0], parts)) for event in events]
    undated = {r.deployment for event in events for r in event.records if not r.dated}
    tables = {
        "deployments": (
            row
            for id_, own in parts.items()
            for row in deployment_table.rows(own, undated=id_ in undated)
        ),
        "media": (_medium(r, part, survey) for event, part in placed for r in event.media),
        "observations": (row for each in placed for row in _observations(*each, survey)),
    }
    folder.mkdir(exist_ok=True)
    with ExitStack() as together:
        for name, rows in tables.items():
            file = together.enter_context(replacing(folder / f"{name}.csv"))
            cells = (map(_typed, map(row.get, COLUMNS[name])) for row in rows)
            write_csv(COLUMNS[name], cells, file)
            file.flush()  # so that a full disk is met before any table is replaced
        with replacing(folder / PACKAGE) as file:
            write_json(descriptor, file)


def _typed(cell: Cell) -> Cell:
    """A negative number that was kept as text must not be marked as a formula."""
    is_negative = isinstance(cell, str) and re.fullmatch(r"-[1-9]\d*(\.\d+)?|-0\.\d+", cell)
    return Decimal(str(cell)) if is_negative else cell


def _chosen(
    survey: Survey,
    deployments: Collection[int],
    species: Collection[str],
    withheld: Collection[int],
) -> Iterator[_Event]:
    """The events of those species, with what is said of them and the frames that show them."""

    def wanted(said: Iterable[Identification]) -> tuple[Identification, ...]:
        return tuple(each for each in said if each.species in species or not species)

    for event in in_events(record for record in survey.files if record.deployment in deployments):
        said = wanted(identify(event))
        if event[0].event in withheld:  # a dog that came with a person still counts
            animals = [e for e in said if is_a_species(e) and survey.kind(e.species) == ANIMAL]
            yield from [_Event(event, animals, [])] * bool(animals)
        elif not species:
            yield _Event(event, said, event)
        elif said:
            shown = ((record, wanted(record.best)) for record in event)
            yield _Event(event, said, [replace(r, labels=own) for r, own in shown if own])


def _part_of(record: ImageRecord, parts: Mapping[int, Sequence[Part]]) -> Part:
    own = parts[record.deployment]
    return next((part for part in reversed(own) if part.start <= record.taken), own[0])


def _missing(
    survey: Survey, used: Sequence[Deployment], said: Sequence[Identification]
) -> Iterator[str]:
    wanted = {"latitude": "DEGREES", "longitude": "DEGREES", "timezone": "OFFSET"}
    wanted |= {"start": "DATE", "end": "DATE"}
    for each in used:
        yield from _lacks(f"Deployment {each.name}", "deployments edit", each, wanted, each.name)
    for name in sorted({each.species for each in said} - survey.scientific_names.keys()):
        if survey.kind(name) == ANIMAL and name not in (ANIMAL, CANT_TELL):
            command = f"edge-agoe species set --scientific-name NAME -- {quote(name)}"
            yield f"  {name} has no scientific name: {command}"
    wanted = {"title": "TEXT", "contact": "NAME", "sampling_design": "DESIGN"}
    yield from _lacks("The project", "project", survey.project, wanted)


def _lacks(
    what: str, command: str, known: object, wanted: dict[str, str], name: str = ""
) -> Iterator[str]:
    if fields := [field for field in wanted if getattr(known, field) is None]:
        flags = " ".join(f"--{field.replace('_', '-')} {wanted[field]}" for field in fields)
        last = f" -- {quote(name)}" if name else ""
        yield f"  {what} has no {', '.join(fields)}: edge-agoe {command} {flags}{last}"


def _medium(record: ImageRecord, part: Part, survey: Survey) -> Row:
    name = PurePosixPath(record.file).name
    plain_name = re.sub(r"\.\d+$", "", name)
    return {
        "mediaID": HASH_PREFIX + record.sha256,
        "deploymentID": part.id,
        "captureMethod": survey.project.capture_method,
        "timestamp": _timestamp(record, survey),
        # The standard forbids the first three and two dots, and a spreadsheet would run the rest.
        "filePath": re.sub(r"^[./~=+@'\s-]|(?<=\.)\.|[\r\n]", escaped, record.file),
        "filePublic": "false",
        "fileName": name,
        "fileMediatype": _media_type(plain_name, is_clip=record.clip is not None),
        "mediaComments": None if record.dated else "The timestamp is the file's, not the camera's.",
    }


def _media_type(name: str, *, is_clip: bool) -> str:
    """The standard takes only types of image, video and sound, and an ASF's is none of them."""
    kind, guess = "video/" if is_clip else "image/", mimetypes.guess_type(f"/{name}")[0] or ""
    if guess.startswith(kind):
        return guess
    return f"video/x-{PurePosixPath(name).suffix[1:].lower()}" if is_clip else "image/jpeg"


def _observations(event: _Event, part: Part, survey: Survey) -> Iterator[Row]:
    shared: Row = {"deploymentID": part.id, "eventID": event.records[0].event}
    key = f"event-{event.records[0].event}"
    yield from (shared | row for row in _about(event.records, event.said, key, survey, "event"))
    for record in event.media:
        rows = _about([record], record.best, f"image-{record.image}", survey, "media")
        yield from (shared | row for row in rows)


def _about(
    records: Sequence[ImageRecord],
    said: Sequence[Identification],
    key: str,
    survey: Survey,
    level: str,
) -> Iterator[Row]:
    row: Row = {
        "observationID": key,
        "mediaID": HASH_PREFIX + records[0].sha256 if level == "media" else None,
        "eventStart": _timestamp(records[0], survey),
        "eventEnd": _timestamp(records[-1], survey),
        "observationLevel": level,
        "observationType": "unclassified",
    }
    if not said:
        yield row
    said = [s if level == "media" else replace(s, count=s.number, boxes=()) for s in said]
    parts = [(what, *part) for what in said for part in what.parts()]
    for place, (what, box, count, tags) in enumerate(parts, 1):
        marks = [LABEL_TAG + re.sub("[%|]", escaped, what.species)]
        if what.has_station_boxes:
            marks += [BOX_TAG] * bool(box) + [COUNT_TAG] * (not what.count)
        author = {"ranger": tags.get(IDENTIFIED_BY), "machine": what.model}
        signed = IDENTIFIED_BY if what.source == "ranger" else None
        columns, others = as_columns({name: tags[name] for name in tags if name != signed})
        kind = what.species if what.species == CANT_TELL else survey.kind(what.species)
        yield row | {
            **columns,
            **dict(zip(("bboxX", "bboxY", "bboxWidth", "bboxHeight"), box or (), strict=False)),
            "observationID": f"{key}-{place}",
            "observationType": OBSERVATION_TYPES[kind],
            "scientificName": _scientific_name(what.species, survey),
            "count": count,
            "classificationMethod": "human" if what.source == "ranger" else "machine",
            "classifiedBy": author.get(what.source, f"{PROGRAM} {__version__}"),
            "classificationProbability": None if what.guess else what.confidence,
            "observationTags": "|".join(marks + others),
        }


def _limits(without_people: bool, exact_positions: bool) -> dict[str, Any]:
    """What the package leaves out, in its own fields."""
    precision = 10**-deployment_table.DIGITS
    said = ["Deployments cover only the time for which a card was read and the camera ran."]
    if without_people:
        said.append("Observations of people, and all the media of their events, are withheld.")
    if exact_positions:
        return {"description": " ".join(said)}
    said.append(f"Positions are rounded to {precision}°, and deployments' comments are withheld.")
    return {"description": " ".join(said), "coordinatePrecision": precision}


def _descriptor(
    survey: Survey, parts: Sequence[Part], said: Sequence[Identification]
) -> dict[str, Any]:
    taxa = {_scientific_name(name, survey): name for name in sorted({e.species for e in said})}
    places = {(p.effort.deployment.longitude, p.effort.deployment.latitude) for p in parts}
    project = survey.project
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
            "individualAnimals": any("individual" in each.tags for each in said),
        },
        "spatial": {"type": "MultiPoint", "coordinates": sorted(places)},
        "temporal": {
            "start": str(min(each.start for each in parts).date()),
            "end": str(max(each.end for each in parts).date()),
        },
        # und is ISO 639's code for a language that is not known.
        "taxonomic": [
            {"scientificName": taxon, "vernacularNames": {"und": name}}
            for taxon, name in taxa.items()
            if taxon
        ],
    }


def _scientific_name(species: str, survey: Survey) -> str | None:
    kind = survey.kind(species)
    return {HUMAN: HOMO_SAPIENS, ANIMAL: survey.scientific_names.get(species)}.get(kind)


def _timestamp(record: ImageRecord, survey: Survey) -> str:
    if record.dated:
        return on_clock(record.taken, survey.deployments[record.deployment])
    return record.taken.replace(tzinfo=timezone.utc).isoformat()
