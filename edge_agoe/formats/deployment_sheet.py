"""Reading deployments from a field sheet, or from Camtrap DP, camtrapR or Wildlife Insights."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, tzinfo
from pathlib import Path
from typing import Any

from edge_agoe.errors import Refusal, prefixed
from edge_agoe.formats import effort
from edge_agoe.formats.camtrap_dp import PART_TAG
from edge_agoe.formats.label_rows import read_bytes
from edge_agoe.formats.tables import Table, find_tables
from edge_agoe.records.deployment import MAX_DEPLOYMENTS, is_day, time_zone
from edge_agoe.records.names import as_seen, as_text, heading_key
from edge_agoe.records.positions import parse_degrees
from edge_agoe.records.times import is_day_first, parse_date

# By Deployment's field. Where a sheet has several, the earliest here wins.
_HEADINGS = {
    "name": "deployment deploymentid deploymentname",
    "site": "site sitename locationname placename station stationname location place siteid "
    "stationid locationid",
    "camera_name": "camera cameraname cameraid cam camid cameranumber camerano",
    "serial": "serial serialnumber serialno cameraserial cameraserialnumber",
    "model": "model cameramodel",
    "folder": "folder directory dir path cardfolder imagefolder",
    "latitude": "latitude lat decimallatitude latdd gpslatitude gpslat latitudedd latwgs84",
    "longitude": "longitude lon long lng decimallongitude londd longdd gpslongitude gpslon gpslong "
    "longitudedd lonwgs84 longwgs84",
    "start": "start startdate deploymentstart setupdate setup datedeployed deployed deploymentdate "
    "deploydate dateset setdate datestart begin from starttime",
    "end": "end enddate deploymentend retrievaldate retrieval dateretrieved retrieved "
    "datecollected collected pickupdate dateend finish until to endtime",
    "timezone": "timezone tz utcoffset",
    "downtime": "downtime",
    "ran_until": "ranuntil",
}
_TIMES_OF_DAY = {"start": ("starttime", "setuptime"), "end": ("endtime", "retrievaltime")}
# These hold degrees in some sheets, and metres on a grid in others.
_AXES = (
    ("gpsy", "gpsx"),
    ("y", "x"),
    ("ycoord", "xcoord"),
    ("coordy", "coordx"),
    ("pointy", "pointx"),
)
_PAIRS = "gps", "coordinates", "latlon", "latlong", "latlng", "position"
_DOWNTIME = re.compile(
    r"(?:problem|downtime|failure|malfunction|outage|inactive)(\d*)"
    r"(?:(from|start|begin)|to|end|until)(?:date|time)?(\d*)"
)
# Columns of free text that Camtrap DP has a place for.
_DETAILS = {
    **dict.fromkeys(("comment", "comments", "notes", "remarks"), "deploymentComments"),
    **{"habitat": "habitat", "setupby": "setupBy", "recordedby": "setupBy"},
}
_DERIVED = set(map(heading_key, effort.COLUMNS))
_MISSING = "", "NA", "N/A", "n/a", "NaN", "nan", "#N/A", "-"
_MOST_DETAILS = 100


@dataclass(frozen=True)
class DeploymentRow:
    origin: str  # begins any message about it
    fields: dict[str, Any]  # of a Deployment. A cell that is empty gives none.
    is_failure: bool = False  # it only adds downtime, to a deployment that is known
    utc: bool = False  # its times end in Z, which says nothing of the camera's clock


@dataclass(frozen=True)
class DeploymentSheet:
    rows: list[DeploymentRow]
    notes: list[str] = field(default_factory=list)


def read_tables(path: Path, data: bytes, encoding: str | None) -> list[Table]:
    example = "deployment,site,camera,folder,latitude,longitude,start,end,timezone"
    return find_tables(path, data, encoding, _known_columns, example)


def parse_deployments(tables: Sequence[Table], day_first: bool | None) -> DeploymentSheet:
    rows = [row for table in tables for row in _rows(table, day_first)]
    if not rows:
        raise Refusal(f"{tables[0].path} has no deployment below its header.")
    failures = [row for row in rows if row.is_failure]
    rows, seen = (
        _rejoined(_named([r for r in rows if not r.is_failure])),
        dict[str, DeploymentRow](),
    )
    for row in rows:  # a sheet may repeat a deployment for each of its downtimes
        first = seen.setdefault(row.fields["name"].casefold(), row).fields
        if first | {"downtime": ()} != row.fields | {"downtime": ()}:
            raise Refusal(
                f"{row.origin}{row.fields['name']!r} has a row above. Rename one of them."
            )
        if spans := dict.fromkeys([*first.get("downtime", ()), *row.fields.get("downtime", ())]):
            first["downtime"] = tuple(spans)
    details = [row.fields.get("details", ()) for row in rows]
    kept = ", ".join(dict.fromkeys(repr(key[:40]) for keys in details for key in keys))
    notes = [f"These columns are kept as details: {kept}."] * bool(kept)
    if any("utm_x" in r.fields.get("details", ()) for r in rows if "latitude" not in r.fields):
        notes.append(
            "utm_x and utm_y name no zone. The map and Camtrap DP need latitude and longitude."
        )
    return DeploymentSheet([*seen.values(), *failures], notes)


def parse_span(text: str, day_first: bool | None = None) -> tuple[str, str]:
    """As in 2026-04-01/2026-04-14, or 1/4/2026 to 14/4/2026. One day is both its ends."""
    ends = re.split(r" to | ?\.\. ?| [-–] |(?<=\d)/(?=\d{4}-)", text.strip())
    if len(ends) > 2:
        raise Refusal(f"{text[:60]!r} is not a period. Write it like 2026-04-01/2026-04-14.")
    return parse_date(ends[0], day_first)[0], parse_date(ends[-1], day_first)[0]


def _known_columns(keys: list[str]) -> int:
    """Another table of a project has a deployment's name too, and the time of a record."""
    found = {name for name, headings in _HEADINGS.items() if set(keys) & set(headings.split())}
    found |= {"downtime"} if any(map(_DOWNTIME.fullmatch, keys)) else set()
    if set(keys) & set(_PAIRS) or any(set(pair) <= set(keys) for pair in _AXES):
        found.add("latitude")
    is_other = set(keys) & {"filename", "filepath", "sequenceid", "observationid", "sha256"}
    is_ours = found & {"name", "site", "camera_name"} and not is_other
    return len(found) if is_ours else min(1, len(found))


def _rows(table: Table, day_first: bool | None) -> Iterator[DeploymentRow]:
    columns = {name: table.column(headings.split()) for name, headings in _HEADINGS.items()}
    times = {name: table.column(headings) for name, headings in _TIMES_OF_DAY.items()}
    problems = {n: found for n, key in enumerate(table.keys) if (found := _DOWNTIME.fullmatch(key))}
    used = {*columns.values(), *times.values(), *problems}
    lines = []
    for place, cells in table.rows():
        if heading_key(cells[0]) in ("total", "totals"):
            continue
        lines.append((place, [as_seen(as_text(c)) if c not in _MISSING else "" for c in cells]))
        if len(lines) > MAX_DEPLOYMENTS:
            raise Refusal(f"{table.path} is over the limit of {MAX_DEPLOYMENTS:,} deployments.")
    if columns["latitude"] is None and (axes := _axes(table, [cells for _, cells in lines])):
        columns["latitude"], columns["longitude"] = axes
        used.update(axes)
    pair = table.column(_PAIRS)
    is_failures = bool(problems) and columns["start"] is None and columns["end"] is None
    if day_first is None:
        dated = [n for n in (columns["start"], columns["end"], *problems) if n is not None]
        day_first = is_day_first(cells[n] for _, cells in lines for n in dated)
    cameras = _insights_cameras(table)
    for place, cells in lines:
        origin = f"{as_text(table.path)}, {place}: "
        given = {name: cells[n] for name, n in columns.items() if n is not None and cells[n]}
        for name, column in times.items():
            if name in given and column is not None and column != columns[name] and cells[column]:
                given[name] = f"{given[name].removesuffix(' 00:00:00')} {cells[column]}"
        given |= cameras.get(given.get("camera_name", ""), {})
        both = re.split(r", |;|,(?=-?\d+\.)|(?<=[NS]) ", cells[pair]) if pair is not None else []
        has_pair = (
            len(both) == 2 and "latitude" not in given and all(map(_is_degrees, both, (90, 180)))
        )
        if has_pair:
            given["latitude"], given["longitude"] = (each.strip() for each in both)
        with prefixed(origin):
            fields = _fields(given, _problems(problems, cells), day_first)
        if details := _details(table, cells, used | {pair} if has_pair else used):
            fields["details"] = details
        if not fields.keys() & {"name", "site", "camera_name"}:
            raise Refusal(f"{origin}the row names no deployment, site or camera. Fill one in.")
        if {"station", "setupdate"} <= set(table.keys) and "camera_name" in fields:
            fields["station"] = fields.get("site")
        utc = "timezone" not in given and given.get("start", "").upper().endswith("Z")
        yield DeploymentRow(origin, fields, is_failures, utc)


def _axes(table: Table, rows: Sequence[Sequence[str]]) -> tuple[int, int] | None:
    for pair in (pair for pair in _AXES if set(pair) <= set(table.keys)):
        y, x = map(table.keys.index, pair)
        exact = (row for row in rows if re.search(r"[.,°]", row[y]))  # unlike a grid's cells
        if any(_is_degrees(row[y], 90) and _is_degrees(row[x], 180) for row in exact):
            return y, x
    return None


def _is_degrees(text: str, limit: int) -> bool:
    try:
        parse_degrees(text.strip(), limit)
    except Refusal:
        return False
    return True


def on_clock(fields: dict[str, Any], zone: tzinfo) -> None:
    """Move a row's times, which are in its own zone, to that one."""
    own = time_zone(fields["timezone"])

    def moved(text: str) -> str:
        moment = datetime.fromisoformat(text).replace(tzinfo=own).astimezone(zone)
        return text if is_day(text) else moment.isoformat()[:19]

    fields |= {name: moved(fields[name]) for name in ("start", "end") if name in fields}
    if "downtime" in fields:
        fields["downtime"] = tuple(
            (moved(first), moved(last)) for first, last in fields["downtime"]
        )
    fields["timezone"] = str(zone).removeprefix("UTC") or "+00:00"


def _fields(
    given: Mapping[str, str], problems: Sequence[Sequence[str]], day_first: bool | None
) -> dict[str, Any]:
    fields: dict[str, Any] = {name: text for name, text in given.items() if name != "downtime"}
    for name, limit in (("latitude", 90), ("longitude", 180)):
        if name in given:
            fields[name] = parse_degrees(given[name], limit)
    zone = _zone(given["timezone"], fields) if "timezone" in given else None
    bounds = [name for name in ("start", "end") if name in given]
    # A spreadsheet, and Wildlife Insights, write a day as its midnight.
    are_days = all(re.fullmatch(r"[^:]+?( 0?0:00(:00)?)?", given[name]) for name in bounds)
    for name in bounds:
        text, own = parse_date(given[name], day_first)
        moment = datetime.fromisoformat(text).replace(tzinfo=own)
        if own and not zone:  # a camera's clock keeps the offset that it was set to
            zone, fields["timezone"] = own, moment.isoformat()[-6:]
        text = moment.astimezone(zone).isoformat()[:19] if own else text
        fields[name] = text[:10] if are_days else text
    if "ran_until" in given:
        fields["ran_until"] = parse_date(given["ran_until"], day_first)[0]
    spans = [parse_span(text, day_first) for text in given.get("downtime", "").split(";") if text]
    for first, last in problems:
        if not (first and (last or "end" in given)):
            raise Refusal("a downtime needs both its start and its end. Fill in the other.")
        span = parse_date(first, day_first)[0], parse_date(last or given["end"], day_first)[0]
        is_midnight = all(is_day(each) or each.endswith("T00:00:00") for each in span)
        spans.append((span[0][:10], span[1][:10]) if is_midnight and are_days else span)
    return fields | {"downtime": tuple(spans)} if spans else fields


def _zone(text: str, fields: dict[str, Any]) -> tzinfo:
    """A spreadsheet takes +3 for the number 3, and +05:30 for a time of day."""
    if re.fullmatch(r"-?\d\d?([.,]\d+)?", text):
        minutes = round(abs(float(text.replace(",", "."))) * 60)
        text = f"{'-' if text[0] == '-' else '+'}{minutes // 60:02}:{minutes % 60:02}"
    elif clock := re.fullmatch(r"([+-]?)(\d\d?:\d\d)(:00)?", text):
        text = (clock[1] or "+") + clock[2].zfill(5)
    try:
        fields["timezone"] = text
        return time_zone(text)
    except ValueError:
        raise Refusal(
            f"{text[:40]!r} is not a time zone. Give the offset of the camera's clock, such as "
            "-08:00, or a zone such as Africa/Nairobi."
        ) from None


def _problems(columns: Mapping[int, re.Match[str]], cells: Sequence[str]) -> list[list[str]]:
    spans: dict[str, list[str]] = defaultdict(lambda: ["", ""])
    for column, found in columns.items():
        spans[f"{found[1]} {found[3]}"][not found[2]] = cells[column]
    return [span for span in spans.values() if any(span)]


def _details(table: Table, cells: Sequence[str], used: set[int | None]) -> dict[str, str]:
    columns = (n for n, key in enumerate(table.keys) if key and key not in _DERIVED and cells[n])
    named = ((table.keys[n], table.headings[n], cells[n]) for n in columns if n not in used)
    others = [(_DETAILS.get(key, as_text(heading)), cell) for key, heading, cell in named]
    if len(others) > _MOST_DETAILS:
        raise Refusal(f"{table.path} is over the limit of {_MOST_DETAILS} columns. Delete some.")
    return dict(others)


def _insights_cameras(table: Table) -> dict[str, dict[str, str]]:
    """Wildlife Insights keeps each camera's model and serial number in a table beside it."""
    path, cameras = table.path.with_name("cameras.csv"), {}
    if {"placename", "cameraid"} <= set(table.keys) and path.is_file():
        for other in read_tables(path, read_bytes(path), None):
            for _, row in other.rows():
                cells = {k: v for k, v in zip(other.keys, row, strict=True) if v not in _MISSING}
                model = "-".join(filter(None, map(cells.get, ("make", "model"))))
                given = {"serial": cells.get("serialnumber", ""), "model": model}
                cameras[cells.get("cameraid", "")] = {k: v for k, v in given.items() if v}
    return cameras


def _named(rows: Sequence[DeploymentRow]) -> list[DeploymentRow]:
    """A row with no name takes its site's, with its camera and its start if that is not enough."""
    stations = defaultdict(set)
    for fields in (row.fields for row in rows):
        stations[fields.get("camera_name")].add(fields.get("station"))
    names = [[row.fields.get("name") or row.fields.get("site") or ""] for row in rows]
    for key in ("camera_name", "start"):
        uses = Counter(map(tuple, names))
        for row, words in zip(rows, names, strict=True):
            if "name" not in row.fields and (uses[tuple(words)] > 1 or not any(words)):
                words.append(row.fields.get(key, "")[: 10 if key == "start" else None])
    named = []
    for row, words in zip(rows, names, strict=True):
        fields = row.fields | {"name": " ".join(filter(None, words))}
        # In camtrapR, every station may have a camera that is called 1.
        if (station := fields.pop("station", None)) and len(stations[fields["camera_name"]]) > 1:
            fields["camera_name"] = f"{station} {fields['camera_name']}"
        named.append(replace(row, fields=fields))
    return named


def _rejoined(rows: Sequence[DeploymentRow]) -> list[DeploymentRow]:
    """The parts into which our Camtrap DP cuts a deployment at its downtime."""
    by_name, whole = {row.fields["name"]: row.fields for row in rows}, []
    for row in rows:
        tags = row.fields.get("details", {}).get("deploymentTags", "")
        first = by_name.get(tags.rpartition(PART_TAG)[2], {}) if PART_TAG in tags else {}
        if "end" in first and row.fields.keys() >= {"start", "end"}:
            first["downtime"] = (*first.get("downtime", ()), (first["end"], row.fields["start"]))
            first["end"] = row.fields["end"]
        else:
            whole.append(row)
    return whole
