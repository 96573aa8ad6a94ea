"""The fleet's tables, which are a station's own, over all its stations' archives."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import astuple, replace
from functools import lru_cache
from pathlib import Path
from typing import Any, TextIO

from edge_agoe.errors import Refusal
from edge_agoe.formats.camtrap_dp import writing as camtrap_dp
from edge_agoe.formats.cells import Cell, write_csv
from edge_agoe.records.deployment import Deployment
from edge_agoe.records.images import Project, Survey
from edge_agoe.records.kinds import HOMO_SAPIENS, PEOPLE
from edge_agoe.records.visits import as_files, identify, in_events
from edge_agoe.report.render import Report
from edge_agoe.server.access import station_named
from edge_agoe.server.fleet import Fleet
from edge_agoe.server.survey.archive import (
    Events,
    SentArchive,
    read_archives,
    read_events,
    with_own_camera,
)
from edge_agoe.server.survey.names import NEVER_MERGED
from edge_agoe.server.survey.updates import read_names
from edge_agoe.tables.lookup import Asked
from edge_agoe.tables.sheets import OF_SPECIES, ExportOptions, sheet
from edge_agoe.tables.study import Study, refuse_groups

FORMATS = {
    "csv": "Events, with their species",
    "camtrapr": "Independent records, for camtrapR",
    "camtrapr-stations": "Sites and their dates, for camtrapR",
    "effort": "Effort, by deployment",
    "sites": "Sites, with their covariates",
    "detection-history": "Detection history",
    "detection-states": "Detection history, in three states",
    "detection-effort": "Effort, by occasion",
    "rates": "Rates, with their intervals",
    "activity": "Activity by hour",
    "camtrap-dp": "Camtrap DP",
    "report": "Report",
}
EVENT_COLUMNS = (
    *("station", "site", "deployment", "event", "start", "end", "images"),
    *("species", "count", "label_source", "confidence", "best_guess"),
)


class FleetTables:
    """Only one station's events are held at a time, where the format allows."""

    def __init__(
        self,
        fleet: Fleet,
        format_: str,
        asked: Asked,
        stations: Sequence[str],
        options: ExportOptions,
    ) -> None:
        if format_ not in FORMATS:
            raise Refusal(f"The fleet's formats are {', '.join(FORMATS)}.")

        @lru_cache(1)
        def events(survey: int) -> Events:
            with fleet.database.transaction() as store:
                return read_events(store, survey)

        with fleet.database.transaction() as store:
            wanted = {station_named(store, name).id for name in stations}
            names, archives = read_names(store), read_archives(store, store.surveys.all(), events)
        _tell_apart(archives)
        archives = [each for each in archives if not wanted or each.survey.station in wanted]
        if not any(each.coverage.deployments for each in archives):
            raise Refusal(
                "No events have come. Upgrade the stations, and run `edge-agoe sync` there."
            )
        for each in archives:
            each.species = {
                name: names.of(name, taxon) for name, taxon in each.about.species.items()
            }
        groups = {
            each.species.get(name, name) for each in archives for name in each.about.not_species
        }
        taxa = names.scientific_names
        people = PEOPLE.union(name for name, taxon in taxa.items() if taxon == HOMO_SAPIENS)
        self._study = Study(archives, taxa, groups | NEVER_MERGED, people, _project(archives))
        self._filters = asked.filters(names.find(asked.species), self._study.deployments())
        self._format, self._options = format_, options

    def write(self, file: TextIO) -> None:
        """Any format but a Camtrap DP."""
        study, filters, options = self._study, self._filters, self._options
        if (format_ := self._format) in OF_SPECIES:
            refuse_groups(study.not_species, filters.species)
        if format_ == "report":
            page = Report(study, filters, options.independence).render(
                people=None,
                exact_positions=options.exact_positions,
                failed=sum(len(each.coverage.failures) for each in study.archives),
            )
            file.write(page)
        elif format_ == "csv":
            study.check(filters, for_rates=False)
            write_csv(EVENT_COLUMNS, self._event_rows(), file)
        else:
            write_csv(*sheet(study, format_, filters, options), file)

    def write_package(self, folder: Path) -> None:
        """It has events, and no media."""
        study, filters, options = self._study, self._filters, self._options
        files = [record for each in study.archives for record in as_files(each.records(filters))]
        names = study.scientific_names, study.people
        survey = Survey("", files, {}, study.deployments(), *names, study.project)
        people = {r.event for r in files if any(each.best_guess in study.people for each in r.best)}
        efforts = [
            replace(e, deployment=with_own_camera(e.deployment)) for e in study.check(filters)[0]
        ]
        camtrap_dp.write(
            *(survey, efforts, filters.species, folder),
            withheld=None if options.with_people else people,
            exact_positions=options.exact_positions,
            with_media=False,
        )

    def _event_rows(self) -> Iterator[tuple[Cell, ...]]:
        wanted = self._filters.species
        for archive in self._study.archives:
            for frames in in_events(archive.records(self._filters)):
                first, place = frames[0], archive.coverage.deployments[frames[0].deployment]
                names = (None, None) if place.is_unassigned else (place.site_name, place.name)
                event = first.event, first.captured_at, frames[-1].captured_at, len(frames)
                for each in identify(frames):
                    if each.species in wanted or not wanted:
                        what = each.species, each.number, each.source, each.confidence
                        yield archive.name, *names, *event, *what, each.best_guess


def _tell_apart(archives: Sequence[SentArchive]) -> None:
    """Two stations' sites of one name may be two places, so each gets its station's name too."""

    def shared(name_of: Callable[[Deployment], str]) -> Collection[str]:
        own = ({name_of(d) for d in each.coverage.deployments.values()} for each in archives)
        return {name for name, count in Counter(n for e in own for n in e).items() if count > 1}

    sites, names = shared(lambda each: each.site_name), shared(lambda each: each.name)
    for archive in archives:
        mark = f" ({archive.name})"
        deployments = {
            id_: replace(
                each,
                name=each.name + mark * (each.name in names),
                site=each.site_name + mark * (each.site_name in sites),
                details={**each.details, "fleet_station": archive.name},
            )
            for id_, each in archive.coverage.deployments.items()
        }
        archive.coverage = replace(archive.coverage, deployments=deployments)


def _project(archives: Sequence[SentArchive]) -> Project:
    """What most stations say."""
    said = (
        Counter(filter(None, each))
        for each in zip(*(astuple(a.about.project) for a in archives), strict=True)
    )
    values: list[Any] = [max(each, key=each.__getitem__, default=None) for each in said]
    return Project(*values)
