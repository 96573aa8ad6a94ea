"""The server's copy of each station's survey."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from itertools import islice
from typing import Any

from sqlalchemy import ColumnElement, bindparam, delete, func, insert, select, update

from edge_agoe.protocol.survey import Change
from edge_agoe.server.store.tables import Table, stations, survey_rows, surveys

_ROWS_AT_ONCE = 1000


@dataclass(frozen=True)
class SurveyRecord:
    id: int
    station: int
    identity: str
    revision: str
    as_of: int
    behind: bool  # the station has since reported answers that it has not sent
    unread: bool  # it awaits a card, or has one with no deployment
    name: str  # the station's


class Surveys(Table):
    def all(self, among: Collection[int] | None = None) -> list[SurveyRecord]:
        """Those of these stations, by the station's name, and then with its latest device first."""
        return self._all(*[surveys.c.station.in_(among or ())] * (among is not None))

    def beside(self, ids: Collection[int]) -> list[SurveyRecord]:
        """These, with those of their stations' other devices."""
        return self.all(
            self._db.scalars(select(surveys.c.station).where(surveys.c.id.in_(ids))).all()
        )

    def find(self, station: int, identity: str | None) -> SurveyRecord | None:
        return next(
            iter(self._all(surveys.c.station == station, surveys.c.identity == identity)), None
        )

    def add(self, station: int, identity: str) -> None:
        blank = {"revision": "", "as_of": 0, "behind": 1, "unread": 0}
        self._db.execute(insert(surveys).values(station=station, identity=identity, **blank))

    def set(self, survey: int, **values: int | str) -> None:
        self._db.execute(update(surveys).where(surveys.c.id == survey).values(values))

    def in_doubt(self, silent_since: float, limit: int) -> tuple[int, list[tuple[Any, ...]]]:
        """The number of stations whose events may be lacking, and the first of them.

        Each is its id and name, and then its survey's `as_of`, `behind` and `unread`, or nulls.
        """
        own = (surveys.c.station == stations.c.id) & (surveys.c.identity == stations.c.identity)
        state = surveys.c.as_of, surveys.c.behind, surveys.c.unread
        doubt = (func.coalesce(state[0], 0) < int(silent_since)) | (state[1] + state[2] > 0)
        query = select(stations.c.id, stations.c.name, *state).outerjoin(surveys, own)
        query = query.where(doubt, stations.c.token_hash.is_not(None))
        count = self._db.scalar(select(func.count()).select_from(query.subquery())) or 0
        return count, list(
            map(tuple, self._db.execute(query.order_by(stations.c.name).limit(limit)))
        )

    def rows(self, ids: Collection[int], *kinds: str) -> list[tuple[int, str, int, str]]:
        """In order of their numbers."""
        chosen = survey_rows.c.survey.in_(ids), survey_rows.c.kind.in_(kinds)
        query = select(survey_rows).where(*chosen).order_by(*list(survey_rows.c)[:3])
        return list(map(tuple, self._db.execute(query)))

    def change(self, survey: int, changes: Iterable[Change], *, whole: bool) -> int:
        """With `whole`, no other row stays. Returns the bytes that it added."""
        own = survey_rows.c.survey == survey
        size = select(func.coalesce(func.sum(func.length(survey_rows.c.record)), 0)).where(own)
        before, rest = self._db.scalar(size), iter(changes)
        if whole:
            self._db.execute(delete(survey_rows).where(own))
        one = survey_rows.c.kind == bindparam("k"), survey_rows.c.number == bindparam("n")
        while some := {each[:2]: each.text for each in islice(rest, _ROWS_AT_ONCE)}:
            self._db.execute(
                delete(survey_rows).where(own, *one), [{"k": k, "n": n} for k, n in some]
            )
            rows = [
                {"survey": survey, "kind": kind, "number": number, "record": text}
                for (kind, number), text in some.items()
                if text
            ]
            if rows:
                self._db.execute(insert(survey_rows), rows)
        return int(self._db.scalar(size) or 0) - int(before or 0)

    def _all(self, *conditions: ColumnElement[bool]) -> list[SurveyRecord]:
        query = select(surveys, stations.c.name).join(stations, stations.c.id == surveys.c.station)
        query = query.where(*conditions).order_by(stations.c.name, surveys.c.id.desc())
        return [SurveyRecord(*row) for row in self._db.execute(query)]
