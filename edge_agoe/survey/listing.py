"""Deployments as plain values, for `deployments list`, the page and the Python API."""

from dataclasses import dataclass

from edge_agoe.records.effort import in_days
from edge_agoe.store import Store
from edge_agoe.survey.records import read_coverage


@dataclass(frozen=True)
class DeploymentSummary:
    """The fields are the keys of `deployments list --json`."""

    deployment: str
    site: str | None
    camera: str | None
    camera_number: int
    serial: str | None
    model: str | None
    folder: str | None
    latitude: float | None
    longitude: float | None
    timezone: str | None
    start: str | None
    end: str | None
    downtime: list[tuple[str, str]]
    trap_nights: float | None
    images: int
    first_image: str | None
    last_image: str | None
    images_outside_dates: int
    cards: list[int]
    unassigned: bool
    suggestion: str | None
    details: dict[str, str]
    unobserved: list[tuple[str, str]]
    ran_until: str | None
    clock_shift: int


def list_deployments(store: Store) -> list[DeploymentSummary]:
    coverage = read_coverage(store)
    deployments, clocks, summaries = coverage.deployments, store.clocks.all(), []
    for effort in coverage.efforts(deployments.values()):
        each, like = effort.deployment, deployments.get(effort.deployment.suggestion or 0)
        contents, card, nights = effort.contents, effort.contents.card, effort.trap_nights
        summaries.append(
            DeploymentSummary(
                deployment=each.name,
                site=None if each.is_unassigned else each.site_name,
                camera=each.camera_name,
                camera_number=each.camera,
                serial=each.serial or (card.serial if card else None) or None,
                model=each.model or (card.model or card.body if card else None) or None,
                folder=each.folder or (card.folder if card else None),
                latitude=each.latitude,
                longitude=each.longitude,
                timezone=each.timezone,
                start=each.start,
                end=each.end,
                downtime=list(each.downtime),
                trap_nights=None if nights is None or each.is_unassigned else round(nights, 3),
                images=contents.images,
                first_image=contents.first_image,
                last_image=contents.last_image,
                images_outside_dates=contents.outside_dates,
                cards=[own.id for own in store.cards.in_deployment(each.id)],
                unassigned=each.is_unassigned,
                suggestion=like.name if like else None,
                details=dict(each.details),
                unobserved=list(map(in_days, effort.unobserved)),
                ran_until=each.ran_until,
                clock_shift=clocks[each.camera].shift,
            )
        )
    return summaries
