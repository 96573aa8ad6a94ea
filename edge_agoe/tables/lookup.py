"""Filters and deployments, as a user names them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date

from edge_agoe.errors import Refusal
from edge_agoe.records.deployment import Deployment
from edge_agoe.records.filters import Filters
from edge_agoe.records.names import as_seen, as_text


@dataclass(frozen=True)
class Asked:
    species: Sequence[str] = ()
    cameras: Sequence[str] = ()
    deployments: Sequence[str] = ()
    since: date | None = None
    until: date | None = None
    min_confidence: float | None = None
    ranger_only: bool = False
    best_guess: bool = False

    def filters(self, species: Sequence[str], known: Mapping[int, Deployment]) -> Filters:
        """The caller has looked up the `species`."""
        since, until = (d and date(d.year, d.month, d.day) for d in (self.since, self.until))
        if since and until and since > until:
            raise Refusal("--since is after --until. Swap them.")
        chosen = [find_deployment(known, name) for name in self.deployments]
        numbers = tuple(each.id for each in [*chosen, *find_by_camera(known, self.cameras)])
        trust = self.min_confidence, self.ranger_only or None, self.best_guess
        return Filters(species, numbers, since, until, *trust)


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
