"""The deployments as cameras: each camera is described by its latest one."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from edge_agoe.errors import Refusal
from edge_agoe.ingest.evidence import SET_UP_MARGIN
from edge_agoe.records.deployment import Deployment, first_second, last_second
from edge_agoe.records.names import as_text
from edge_agoe.store import Store
from edge_agoe.survey.deployment_edits import Changes, changed, find_by_camera, start_anew
from edge_agoe.survey.descriptions import checked, parse_bound
from edge_agoe.survey.editing import Edit, editing


@dataclass(frozen=True)
class Camera:
    """The fields are the keys of `camera list --json`."""

    id: int
    folder: str
    body: str
    images: int
    first_image: str | None
    last_image: str | None
    site: str | None
    latitude: float | None
    longitude: float | None
    timezone: str | None
    start: str | None
    end: str | None
    clock_shift: int
    deployment: str


def list_cameras(store: Store) -> dict[int, Camera]:
    clocks, cameras = store.clocks.all(), {}
    for number, family in sorted(_by_camera(store.deployments.all().values()).items()):
        now, contents = _latest(family), list(map(store.deployments.contents, family))
        card = max(filter(None, (each.card for each in contents)), key=lambda c: c.id, default=None)
        cameras[number] = Camera(
            number,
            card.folder if card else now.folder or "",
            (card.body if card else now.model) or "",
            sum(each.images for each in contents),
            min(filter(None, (each.first_image for each in contents)), default=None),
            max(filter(None, (each.last_image for each in contents)), default=None),
            *(now.site, now.latitude, now.longitude, now.timezone),
            now.start and first_second(now.start).isoformat(),
            now.end and last_second(now.end).isoformat(),
            clocks[number].shift,
            now.name,
        )
    return cameras


def describe_cameras(store: Store, gap: float, names: Sequence[str], **given: Any) -> list[Camera]:
    """Set each of Deployment's fields that is given, and not None."""
    changes = checked({name: value for name, value in given.items() if value is not None})
    if not changes:
        raise Refusal("Give something to set, such as --site or --latitude. See --help.")
    changes |= {
        name: parse_bound(changes[name], f"--{name}") for name in changes.keys() & {"start", "end"}
    }
    with editing(store, gap, as_text(f"camera set {' '.join(names)}")) as edit:
        families = _by_camera(find_by_camera(edit.deployments, names))
        for family in families.values():
            for each in family if "timezone" in changes else ():
                if not each.timezone and not each.is_unassigned:
                    edit.put(replace(each, timezone=changes["timezone"]))
            _describe(store, edit, edit.deployments[_latest(family).id], changes)
    return [camera for camera in list_cameras(store).values() if camera.id in families]


def _describe(store: Store, edit: Edit, now: Deployment, changes: Changes) -> None:
    """Another place from a later start is a move, which leaves the earlier records as they are."""
    first = min(
        filter(None, [now.start, store.deployments.contents(now).first_image]), default=None
    )
    place = [name for name in ("site", "latitude", "longitude") if name in changes]
    is_elsewhere = any(getattr(now, name) not in (None, changes[name]) for name in place)
    is_elsewhere |= now.site is None and "site" in changes
    start = changes.get("start")
    if not (
        is_elsewhere
        and start
        and first
        and first_second(first) + SET_UP_MARGIN < first_second(start)
    ):
        edit.put(changed(now, changes))
        return
    start_anew(store, edit, now, changes)
    if not now.is_described:  # nothing says where it stood before
        edit.put(replace(edit.deployments[now.id], state="unassigned", end=None))


def _by_camera(deployments: Iterable[Deployment]) -> dict[int, list[Deployment]]:
    families = defaultdict(list)
    for each in deployments:
        families[each.camera].append(each)
    return families


def _latest(family: Sequence[Deployment]) -> Deployment:
    return max(family, key=lambda each: (not each.is_unassigned, each.start or "", each.id))
