"""The server's end of a USB stick: reports in, and a reply for every station out."""

from dataclasses import dataclass, field

from edge_agoe.errors import Refusal
from edge_agoe.protocol.documents import File, Report
from edge_agoe.protocol.stick import Stick
from edge_agoe.server.fleet import Fleet
from edge_agoe.server.rejections import Unavailable
from edge_agoe.server.reports import receive, reply_to
from edge_agoe.server.transfers import store_piece


@dataclass
class Summary:
    received: list[str] = field(default_factory=list)  # the stations' names
    refused: list[str] = field(default_factory=list)  # a sentence for each
    replies: int = 0


def exchange(fleet: Fleet, stick: Stick, quota: int) -> Summary:
    """One station's bad report holds up no other's."""
    summary = Summary()
    for key in stick.stations("reports"):
        try:
            summary.received.append(_take(fleet, stick, key, quota))
        except Unavailable:
            raise
        except Refusal as refusal:
            summary.refused.append(f"{stick.path('reports', key)}: {refusal}")
    with fleet.database.transaction() as store:
        stations = store.stations.active()
    written: set[File] = set()
    for station in stations:
        reply = reply_to(fleet, station)
        for file in set(reply.offer.files() if reply.offer else ()) - written:
            if not stick.has(file):
                stick.put(file, fleet.read(file))
            written.add(file)
        stick.write("replies", station.public_key, fleet.signer.sign(reply))
    summary.replies = len(stations)
    return summary


def _take(fleet: Fleet, stick: Stick, key: str, quota: int) -> str:
    """A report leaves the stick once all of it is on the server."""
    with fleet.database.transaction() as store:
        station, signed = store.stations.find(public_key=key), stick.read("reports", key)
    if not station or station.revoked or not signed:
        raise Refusal("It is not from a station of this fleet, or its token was revoked.")
    report = signed.open(Report, key)
    with fleet.database.transaction() as store:
        lacking = store.files.lacking(report.files())
    for file in lacking:
        stick.get(file)  # so that a damaged stick changes nothing
    written_at = report.written_at or int(stick.path("reports", key).stat().st_mtime)
    receive(fleet, station, signed, quota, written_at)
    wanted = reply_to(fleet, station).wanted
    for file in (each for each in lacking if each.sha256 in wanted):
        data, held = stick.get(file), 0
        while held < file.size:  # the link may have brought a part
            held = store_piece(fleet, station, file.sha256, held, data[held:])
    stick.path("reports", key).unlink()
    return station.name
