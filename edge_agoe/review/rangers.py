"""Who has the page open, and which events each has been given."""

import time
from collections.abc import Collection
from dataclasses import dataclass

# After so long with no question, a ranger has gone, and others may have the events.
LEASE_SECONDS = 300
_MOST_PAGES = 100


@dataclass(frozen=True)
class _Lease:
    name: str
    events: Collection[int]
    until: float


class Rangers:
    """Nothing here needs to last, as a stale answer is refused whoever gives it."""

    def __init__(self) -> None:
        self._leases: dict[str, _Lease] = {}  # by page

    def give(self, page: str, name: str, events: Collection[int]) -> None:
        others = list(self._others(page).items())[-_MOST_PAGES:]
        self._leases = dict(others) | {page: _Lease(name, events, time.monotonic() + LEASE_SECONDS)}

    def taken(self, page: str) -> set[int]:
        """By the other pages."""
        return {event for lease in self._others(page).values() for event in lease.events}

    def names(self, page: str) -> list[str]:
        return sorted({e.name or "another ranger" for e in self._others(page).values() if e.events})

    def _others(self, page: str) -> dict[str, _Lease]:
        now = time.monotonic()
        return {key: each for key, each in self._leases.items() if key != page and each.until > now}
