"""Taking a station's report, and answering it."""

import hashlib

from edge_agoe.errors import Refusal
from edge_agoe.protocol.documents import Reply, Report, in_use_elsewhere
from edge_agoe.protocol.signing import Signed
from edge_agoe.server.fleet import Fleet
from edge_agoe.server.health import reported_concerns
from edge_agoe.server.rejections import Rejection
from edge_agoe.server.store.stations import StationRecord
from edge_agoe.server.survey import updates


def receive(
    fleet: Fleet, station: StationRecord, signed: Signed, quota: int, written_at: int | None = None
) -> None:
    """All of it or none. The latest report may come again, and changes nothing then.

    One that was carried here says how the station was at `written_at`, and not how it is now.
    """
    report = signed.open(Report, station.public_key)
    digest = hashlib.sha256(signed.body).hexdigest()
    if report.station != station.public_key:
        raise Refusal("The report names another station than the one that signed it.")
    with fleet.database.transaction() as store:
        station = store.stations.lock(station.id)
        if digest == station.report_hash:
            return
        if station.identity not in (None, report.identity):
            older = " If this is that one with older software, upgrade it." * (not report.identity)
            raise Rejection(409, in_use_elsewhere(station.name) + older)
        if station.report and report.number <= station.report.number:
            raise Rejection(
                409,
                f"Report {report.number} of {station.name} is old: the server has had report "
                f"{station.report.number}. Sync the station again.",
            )
        update, held = report.survey, updates.held_revision(store, station.id, report.identity)
        is_news = bool(report.identity and update and update.applies_to(held))
        lacking = store.files.lacking(report.model_copy(update={"survey": None}).files())
        # The last of a report's models is the oldest, and rows are kept in order of age.
        added = sum(store.models.put(station.id, m, report.number) for m in report.models[::-1])
        added += sum(store.images.put(station.id, image) for image in report.images)
        added -= store.images.remove(station.id, report.withdrawn)
        more = added + sum(file.size for file in lacking)
        if is_news and update and update.file:
            lacking, more = [*lacking, update.file], more + update.unpacked
        if more > 0 and station.stored_bytes + more > quota:
            raise Rejection(
                413,
                f"This would take {station.name} past its quota of {quota // 2**20} MiB. "
                "The operator can raise --quota-mib.",
            )
        store.files.expect(station.id, lacking)
        store.stations.charge(station.id, added)
        troubled = bool(reported_concerns(report))
        store.stations.record(station, report, digest, troubled, written_at)
        updates.note_report(store, store.stations.lock(station.id), report)


def reply_to(fleet: Fleet, station: StationRecord) -> Reply:
    with fleet.database.transaction() as store:
        station = store.stations.lock(station.id)
        report, offer = station.report, store.releases.offer_to(station.id)
        if report and report.station == station.public_key:
            wanted = {sha256: need.held for sha256, need in store.files.needs(station.id).items()}
            safe = [] if wanted else store.models.keys_in(station.id, report.number)
        else:  # a new token, and perhaps a new device
            report = Report(station=station.public_key, number=report.number if report else 0)
            wanted, safe = {}, []
        revision = updates.held_revision(store, station.id, station.identity)
    return Reply(
        station=station.public_key,
        name=station.name,
        received=report.number,
        wanted=wanted,
        safe=safe,
        images_through=0 if wanted else report.images_through,
        offer=offer if offer and offer.number != report.release else None,
        identity=station.identity,
        survey=revision,
    )
