"""What about a station needs an operator's attention, and whether it uses the release."""

import time
from datetime import datetime, timezone

from edge_agoe.protocol.documents import Health, Offer, Report, Tally
from edge_agoe.server.store.stations import StationRecord

DAY = 24 * 3600
SILENT_DAYS = 7
IMAGELESS_DAYS = 14
LEAST_FREE_BYTES = 2**30
# So many unreadable files, if they are this share of the latest, are more than a few cut short.
FAILED_FILES, FAILED_SHARE = 20, 0.1
# So many of the latest checked predictions, so far below the earlier ones, are a fall.
FALL_CHECKED = 50
FALL = 0.15

_USES = {
    "adopted": "It uses the release's backbone and head.",
    "merged": "It uses the release's head, on its own backbone.",
    "declined": "It has kept its own model.",
    "waiting": "It has not decided yet.",
    "refused": "It cannot use it.",
    "rollback": "Someone at the station went back to an earlier model.",
    "fallback": "The station went back to an earlier model.",
    "reverted": "It fell behind there, so the station went back to an earlier model.",
    "unmerged": "Someone at the station dropped the release's head.",
}


def silent_since() -> float:
    return time.time() - SILENT_DAYS * DAY


def concerns(station: StationRecord) -> list[str]:
    if station.revoked:
        return []
    if not (station.last_contact and station.report):
        return ["It has never reported."]
    days = (int(time.time()) - station.last_contact) // DAY
    silence = [f"No contact for {days} days."] if station.last_contact < silent_since() else []
    return silence + reported_concerns(station.report)


def reported_concerns(report: Report) -> list[str]:
    """They follow from the report alone, so they hold until the next."""
    if (health := report.health) is None:
        return ["It has no model yet."]
    found = list(health.warnings)
    if health.daemon is False:
        found.append("Its daemon is not running.")
    # A report of version 1 has only the totals.
    read = health.lately.right if health.lately else max(0, health.images - health.failed)
    files = health.lately.checked if health.lately else health.images
    if (failed := files - read) >= max(FAILED_FILES, FAILED_SHARE * files):
        cause = f" {health.last_failure}" if health.last_failure else ""
        found.append(f"{failed:,} of its latest {files:,} files could not be read.{cause}")
    if health.last_image and report.written_at:
        if (days := (report.written_at - health.last_image) // DAY) >= IMAGELESS_DAYS:
            found.append(f"No image has come for {days} days.")
        if found:
            last = datetime.fromtimestamp(health.last_image, timezone.utc)
            found[-1] += f" Its last image came on {last:%Y-%m-%d at %H:%M} UTC."
    if health.disk_free < LEAST_FREE_BYTES:
        found.append("Its disk has less than 1 GiB free.")
    return found + _fall(health)


def release_use(station: StationRecord, release: Offer) -> tuple[bool, str]:
    """Whether it serves with the release, or with its head, and why."""
    if station.revoked:
        return False, "It is revoked."
    if not (station.report and station.report.release >= release.number):
        return False, "It has not received it yet."
    if not (use := station.health and station.health.release):
        return False, "It has received it. Its software is too old to say what came of that."
    said = f"{_USES.get(use.outcome, '')} {use.reason}".strip()
    return use.outcome in ("adopted", "merged", "own"), said


def _fall(health: Health) -> list[str]:
    """A new month with a few labels is judged together with those before it."""
    earlier, latest = [tally for _, tally in sorted(health.monthly_accuracy.items())], list[Tally]()
    while earlier and sum(each.checked for each in latest) < FALL_CHECKED:
        latest.append(earlier.pop())
    if sum(each.checked for each in earlier) < FALL_CHECKED:
        return []
    before, now = (
        sum(each.right for each in months) / sum(each.checked for each in months)
        for months in (earlier, latest)
    )
    return [f"Accuracy fell from {before:.0%} to {now:.0%} lately."] if now < before - FALL else []
