"""Each table by the name of its format."""

import logging
from collections.abc import Sequence
from dataclasses import astuple, dataclass, fields

from edge_agoe.formats import camtrapr, effort, histories
from edge_agoe.formats.cells import Sheet
from edge_agoe.records.effort import Effort
from edge_agoe.records.filters import Filters
from edge_agoe.records.visits import as_files, find_visits
from edge_agoe.tables.detection_tables import history_table
from edge_agoe.tables.study import Study

log = logging.getLogger(__name__)

OF_EFFORT_ALONE = "effort", "detection-effort", "camtrapr-stations", "sites"
OF_SPECIES = "detection-history", "detection-states", "rates", "activity"
SHEETS = *OF_EFFORT_ALONE, *OF_SPECIES, "camtrapr"


@dataclass(frozen=True)
class ExportOptions:
    independence: float = 30  # minutes
    occasion_days: int = 7
    occasions_from_site: bool = False
    new_project: bool = False
    with_people: bool = False
    exact_positions: bool = False
    labels_only: bool = False


def sheet(study: Study, format_: str, filters: Filters, options: ExportOptions) -> Sheet:
    efforts, _ = study.check(filters)
    if format_ == "camtrapr":
        return _record_table(study, filters, efforts, options.independence)
    if format_ == "effort":
        return effort.table(efforts)
    if format_ == "sites":
        return effort.site_table(efforts)
    if format_ in ("rates", "activity"):
        return _estimates(study, format_, filters, efforts, options.independence)
    if format_ == "camtrapr-stations":
        table, arguments = camtrapr.station_table(efforts)
        log.info("Give camtrapR's cameraOperation %s.", arguments)
        return table
    from_site = options.occasions_from_site
    occasions = histories.Occasions(efforts, options.occasion_days, from_site=from_site)
    first_day = "each site's first day" if from_site else occasions.first_day
    log.info("Occasion o1 starts on %s.", first_day)
    if format_ == "detection-effort":
        return occasions.columns, occasions.effort_rows()
    return history_table(study, filters, occasions, three_states=format_ == "detection-states")


def _estimates(
    study: Study, format_: str, filters: Filters, efforts: Sequence[Effort], independence: float
) -> Sheet:
    from edge_agoe.tables.rates import Activity, Estimates, Rate  # the other tables need no numpy

    found = Estimates(study, filters, efforts, independence)
    kind, rows = (Rate, found.rates()) if format_ == "rates" else (Activity, found.activity())
    if any(each.events is None for each in rows):
        log.warning("Some estimates need a random sample. Run `edge-agoe label --rates`.")
    return [each.name for each in fields(kind)], map(astuple, rows)


def _record_table(
    study: Study, filters: Filters, efforts: Sequence[Effort], independence: float
) -> Sheet:
    """The species are chosen last, or one stray frame would make a visit of its own."""
    deployments = study.deployments()
    visits = [
        visit
        for archive in study.archives
        for visit in find_visits(as_files(archive.records(filters)), deployments, independence)
        if not filters.species or visit.what.species in filters.species
    ]
    if undated := sum(not visit.records[0].dated for visit in visits):
        log.warning("%d visit(s) with no capture time are left out.", undated)
    dated, absent = [v for v in visits if v.records[0].dated], camtrapr.of_no_length(efforts)
    absent |= {each.site_name for each in deployments.values() if each.is_unassigned}
    if left_out := sum(visit.site in absent for visit in dated):
        log.warning(
            "%d visit(s) are left out, as camtrapR stops on an unassigned card or a site with no "
            "trap-night. Place the card, or give the deployment's dates their times.",
            left_out,
        )
    return camtrapr.record_table([each for each in dated if each.site not in absent])
