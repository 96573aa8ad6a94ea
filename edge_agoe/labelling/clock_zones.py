"""The zones of cameras' clocks, where a package has turned their times to UTC or another zone."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import datetime, timedelta, timezone, tzinfo

from edge_agoe.formats.deployment_sheet import DeploymentRow, on_clock
from edge_agoe.formats.label_rows import LabelRow
from edge_agoe.labelling import lookup
from edge_agoe.records.deployment import time_zone
from edge_agoe.records.names import as_text, without_upload_time
from edge_agoe.store import Store

_STEP, _MOST = timedelta(minutes=15), timedelta(hours=14)


def reveal_zones(store: Store, rows: Sequence[LabelRow]) -> dict[str, tzinfo]:
    """By deployment, where most of its media that are here are that far from UTC.

    A name may fit another camera's file too, but hardly ever to the second of a quarter hour.
    """
    stated = {
        (as_text(r.file), r.deployment, _instant(r))
        for r in rows
        if r.offset is not None and not r.sha256
    }
    names = {name: without_upload_time(name) or name for name, *_ in stated}
    found, votes = (
        lookup.find(store, {*names, *names.values()}),
        defaultdict[str, Counter[timedelta]](Counter),
    )
    for name, deployment, instant in stated:
        times = (each.captured_at for each in found[name] or found[names[name]])
        gaps = {datetime.fromisoformat(each) - instant for each in times if each}
        votes[deployment].update(gap for gap in gaps if abs(gap) <= _MOST and not gap % _STEP)
    leaders = {
        name: (count.most_common(1), count.total()) for name, count in votes.items() if count
    }
    return {name: timezone(gap) for name, ([(gap, n)], total) in leaders.items() if 2 * n > total}


def on_clocks(rows: Sequence[LabelRow], zones: Mapping[str, tzinfo]) -> list[LabelRow]:
    def moved(row: LabelRow) -> LabelRow:
        instant = _instant(row).replace(tzinfo=timezone.utc)
        return replace(row, taken=instant.astimezone(zones[row.deployment]).isoformat()[:19])

    return [moved(r) if r.offset is not None and r.deployment in zones else r for r in rows]


def _instant(row: LabelRow) -> datetime:
    return datetime.fromisoformat(row.taken) - (row.offset or timedelta())


def known_zones(store: Store) -> dict[str, tzinfo]:
    named = (each for each in store.deployments.all().values() if each.named)
    return {each.name: time_zone(each.timezone) for each in named if each.timezone}


def with_camera_times(store: Store, rows: Sequence[LabelRow]) -> list[LabelRow]:
    return on_clocks(rows, known_zones(store) | reveal_zones(store, rows))


def set_zones(
    store: Store, rows: Sequence[DeploymentRow], media: Sequence[LabelRow], given: str | None
) -> bool:
    """Put each row on its camera's clock. Returns whether that is known for all that are in UTC."""
    revealed, known, is_known = reveal_zones(store, media), known_zones(store), True
    for row in (row for row in rows if not row.is_failure):
        name, fields = row.fields["name"], row.fields
        told = time_zone(given) if given else known.get(name)
        if (zone := revealed.get(name) or (told if row.utc else None)) and "timezone" in fields:
            on_clock(fields, zone)
        elif row.utc:
            del fields["timezone"]
            is_known = False
        elif given:
            fields.setdefault("timezone", given)
    return is_known
