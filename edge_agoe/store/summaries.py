"""A row for each event, which is far quicker to read than its frames' records."""

import json
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable
from functools import cache

from edge_agoe.records.kinds import ANIMAL, EMPTY
from edge_agoe.records.summaries import EventSummary
from edge_agoe.store.database import Table
from edge_agoe.store.queue import Queue
from edge_agoe.store.renames import Renames
from edge_agoe.store.selection import COARSE, EVERYTHING, Selection

_UNSCORED = 0.9  # a machine's label that has no confidence


class Summaries(Table):
    def select(self, selection: Selection = EVERYTHING) -> list[EventSummary]:
        """In order of time. It follows only the filters of place and time, as effort does."""
        where, parameters = selection.of_effort().where()
        sql = f"""
            select event, min(deployment), min(moment), max(moment), count(captured_at) > 0,
                min(id), max(drawn), min(evicted), count(*), json_group_array(distinct chances),
                json_group_array(distinct iif(rollup is null, species, null))
            from images left join predictions on image = id
            where event > 0 and {where} group by event order by 3, 1
        """
        rows, labels = self._db.rows(sql, *parameters), self._labels(where, parameters)
        strata, present = Queue(self._db).strata.get() or [], cache(self._present)
        events = []
        for event, deployment, *span, dated, first, drawn, evicted, frames, stored, answers in rows:
            chances = _likeliest(json.loads(stored), present)
            named = {name: chances[name] for name in json.loads(answers) if name in chances}
            confirmed, empties = {}, 0
            for species, machine, count, start, end, confidence in labels[event]:
                if machine:
                    named[species] = confidence
                elif species == EMPTY:
                    empties = count
                else:
                    confirmed[species] = start, end
            place = event, deployment, span[0], span[1], bool(dated), bisect_left(strata, first)
            flags = bool(drawn), bool(evicted), bool(confirmed) or empties == frames
            named = {name: chance for name, chance in named.items() if name not in (ANIMAL, EMPTY)}
            events.append(EventSummary(*place, *flags, confirmed, chances, named))
        return events

    def _labels(
        self, where: str, parameters: list[object]
    ) -> dict[int, list[tuple[str, bool, int, float, float, float]]]:
        sql = f"""
            select event, species, machine, count(*), min(moment), max(moment),
                max(coalesce(confidence, {_UNSCORED}))
            from labels join images on images.id = image
            where current and not {COARSE} and {where} group by 1, 2, 3
        """
        labels = defaultdict(list)
        for event, *row in self._db.stream(sql, *parameters):
            labels[event].append(tuple(row))
        return labels

    def _present(self, name: str) -> str:
        """Chances that are kept from an earlier backbone may have a name that has gone."""
        renames = Renames(self._db)
        return name if renames.is_in_use(name) else renames.present([name])[0]


def _likeliest(stored: list[str | None], present: Callable[[str], str]) -> dict[str, float]:
    """From each appearance's chances. A frame with none may show anything."""
    chances: dict[str, float] = {}
    for text in stored:
        for name, chance in (json.loads(text) if text else {ANIMAL: 1}).items():
            chances[present(name)] = max(chance, chances.get(present(name), 0))
    return chances
