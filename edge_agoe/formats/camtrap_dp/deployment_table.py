"""Deployments as the rows of a package."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import count, pairwise
from typing import Any

from edge_agoe.formats.camtrap_dp import PART_TAG
from edge_agoe.formats.cells import Cell
from edge_agoe.records.deployment import (
    SECOND,
    Deployment,
    first_second,
    last_second,
    midpoint,
    time_zone,
)
from edge_agoe.records.effort import Effort, Span, without

DIGITS = 2  # of a rounded position
_ROUNDING_METRES = 790  # the furthest that it can then be from the camera


@dataclass(frozen=True)
class Part:
    """A deployment, or one of its runs between downtimes and silences."""

    id: str
    effort: Effort
    start: datetime
    end: datetime


def rounded(deployment: Deployment) -> Deployment:
    """Without its comments, which often say how to find the camera."""
    details = {key: text for key, text in deployment.details.items() if key != "deploymentComments"}
    given = re.match(r"\d{1,8}", details.get("coordinateUncertainty", ""))
    details["coordinateUncertainty"] = str(_ROUNDING_METRES + int(given[0] if given else 0))
    north, east = (round(x or 0, DIGITS) for x in (deployment.latitude, deployment.longitude))
    return replace(deployment, latitude=north, longitude=east, details=details)


def is_rounding_of(fields: Mapping[str, Any], known: Deployment) -> bool:
    """Whether a row has only the position that `rounded` gives this deployment."""
    vague, uncertainty = rounded(known), fields.get("details", {}).get("coordinateUncertainty")
    return known.latitude is not None and (
        (fields.get("latitude"), fields.get("longitude"), uncertainty)
        == (vague.latitude, vague.longitude, vague.details["coordinateUncertainty"])
    )


def parts_of(efforts: Sequence[Effort]) -> dict[int, list[Part]]:
    """By deployment. Each must have its dates."""
    bounds = {
        e.deployment.id: [first_second(str(e.start)), last_second(str(e.end))] for e in efforts
    }
    in_order = sorted(efforts, key=lambda each: (each.deployment.camera, each.start))
    for one, next_ in pairwise(in_order):
        ends, starts = bounds[one.deployment.id], bounds[next_.deployment.id]
        if one.deployment.camera == next_.deployment.camera and ends[1] > starts[0]:
            ends[1] = _handover(one, next_, (starts[0], ends[1]))
            starts[0] = ends[1] + SECOND
    parts = {}
    for each in efforts:
        start, end = bounds[each.deployment.id]
        runs = without((start, end), each.gaps) or [(start, start)]
        names = (each.deployment.name + f"~{n}" * (n > 1) for n in count(1))
        parts[each.deployment.id] = [Part(next(names), each, *run) for run in runs]
    return parts


def rows(parts: Sequence[Part], *, undated: bool) -> Iterator[dict[str, Cell]]:
    """Of one deployment."""
    deployment, card = parts[0].effort.deployment, parts[0].effort.contents.card
    details = deployment.details
    serial = deployment.serial or (card and card.serial)
    for part in parts:
        tags = details.get("deploymentTags"), (PART_TAG + deployment.name) * (part is not parts[0])
        yield {
            **details,
            "deploymentID": part.id,
            "locationID": details.get("locationID") or deployment.site_name,
            "locationName": deployment.site,
            "latitude": deployment.latitude,
            "longitude": deployment.longitude,
            "deploymentStart": on_clock(part.start, deployment),
            "deploymentEnd": on_clock(part.end, deployment),
            "cameraID": deployment.camera_name or serial or deployment.camera,
            "cameraModel": deployment.model or (card.model or card.body if card else None),
            "timestampIssues": "true" if undated else details.get("timestampIssues"),
            "deploymentTags": "|".join(filter(None, tags)),
        }


def on_clock(moment: datetime, deployment: Deployment) -> str:
    zone = time_zone(str(deployment.timezone))
    return moment.replace(tzinfo=zone).isoformat(timespec="seconds")


def _handover(one: Effort, next_: Effort, day: Span) -> datetime:
    """When a camera was moved, where only the day is known: at noon, unless its images deny it."""
    last, first = one.contents.last_image, next_.contents.first_image
    moment = max(midpoint(str(one.end)), first_second(last) if last else day[0])
    moment = min(moment, first_second(first) - SECOND if first else day[1])
    return min(max(moment, day[0] - SECOND), day[1])
