"""What about a station needs an operator's attention."""

import time

from edge_agoe.protocol.documents import Health
from edge_agoe.server.store.stations import StationRecord

DAY = 24 * 3600
SILENT_DAYS = 7
LEAST_FREE_BYTES = 2**30
# A month with so many checked predictions, and so far below the earlier ones, is a fall.
FALL_CHECKED = 50
FALL = 0.15


def silent_since() -> float:
    return time.time() - SILENT_DAYS * DAY


def concerns(station: StationRecord) -> list[str]:
    if station.revoked:
        return []
    if not station.last_contact:
        return ["It has never reported."]
    days = (int(time.time()) - station.last_contact) // DAY
    silence = [f"No contact for {days} days."] if station.last_contact < silent_since() else []
    return silence + reported_concerns(station.health)


def reported_concerns(health: Health | None) -> list[str]:
    if health is None:
        return ["It has no model yet."]
    found = list(health.warnings)
    if health.disk_free < LEAST_FREE_BYTES:
        found.append("Its disk has less than 1 GiB free.")
    *earlier, latest = [*health.monthly_accuracy.values()] or [health.accuracy]
    checked = sum(month.checked for month in earlier)
    if min(checked, latest.checked) >= FALL_CHECKED:
        before, now = sum(month.right for month in earlier) / checked, latest.right / latest.checked
        if now < before - FALL:
            found.append(f"Accuracy fell from {before:.0%} to {now:.0%} in its latest month.")
    return found
