"""Deployments and days, as a user names them."""

from collections.abc import Mapping, Sequence
from datetime import date

from edge_agoe.errors import Refusal
from edge_agoe.records.deployment import Deployment
from edge_agoe.records.filters import Filters
from edge_agoe.records.names import as_seen, as_text


def within(
    known: Mapping[int, Deployment],
    cameras: Sequence[str] | None,
    deployments: Sequence[str] | None,
    days: tuple[date | None, date | None],
) -> Filters:
    since, until = (day and date(day.year, day.month, day.day) for day in days)
    if since and until and since > until:
        raise Refusal("--since is after --until. Swap them.")
    chosen = [find_deployment(known, name) for name in deployments or ()]
    numbers = tuple(each.id for each in [*chosen, *find_by_camera(known, cameras or ())])
    return Filters((), numbers, since, until)


def find_deployment(deployments: Mapping[int, Deployment], name: str) -> Deployment:
    if found := deployment_named(deployments, name):
        return found
    raise Refusal(f"There is no deployment {name!r}. `edge-agoe deployments list` has their names.")


def find_by_camera(deployments: Mapping[int, Deployment], names: Sequence[str]) -> list[Deployment]:
    """Those of the cameras with these numbers, or else at these sites, or else with these names."""
    found: dict[int, Deployment] = {}
    for name in names:
        for key in ("camera", "site_name", "camera_name"):
            values = ((each, str(getattr(each, key) or "")) for each in deployments.values())
            if fits := {each.id: each for each, v in values if v.casefold() == name.casefold()}:
                found |= fits
                break
        else:
            raise Refusal(f"There is no camera {name!r}. See `edge-agoe deployments list`.")
    return list(found.values())


def deployment_named(deployments: Mapping[int, Deployment], name: str) -> Deployment | None:
    wanted = " ".join(as_seen(as_text(name)).split()).casefold()
    by_name = (each for each in deployments.values() if each.name.casefold() == wanted)
    by_id = (each for each in deployments.values() if not each.named and wanted == str(each.id))
    return next(by_name, None) or next(by_id, None)
