"""AGOE rounds: which labels each took up, and what a restart needs in order to carry on."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from edge_agoe.accuracy.benefit import Benefit
from edge_agoe.store.database import Table, now
from edge_agoe.store.facts import Fact, record_fact
from edge_agoe.store.models import Models


@dataclass(frozen=True)
class RoundResult:
    loss: float
    learner_weights: list[float]
    random_state: Mapping[str, Any]
    checkpoint: str


@dataclass(frozen=True)
class ResumePoint:
    checkpoint: str
    random_state: dict[str, Any]


class Rounds(Table):
    seed = Fact("seed", int)
    reason_to_wait = Fact("learning_waits", str)  # why a due round has not started
    trainer_failure = Fact("trainer_failure", str)
    benefit = record_fact("benefit", Benefit)

    def current_benefit(self) -> Benefit | None:
        """None too if another backbone has come to serve since it was measured."""
        benefit = self.benefit.get()
        return benefit if benefit and benefit.model == Models(self._db).serving().id else None

    def add(
        self, labels: list[int], trained: Iterable[int], rollback: int, result: RoundResult
    ) -> int:
        for image in trained:
            self._db.write("update images set trained = 1 where id = ?", image)
        return self._add(
            labels,
            rollback=rollback,
            loss=result.loss,
            learner_weights=result.learner_weights,
            random_state=result.random_state,
            checkpoint=result.checkpoint,
        )

    def add_failure(self, labels: list[int], rollback: int, cause: str) -> int:
        """The labels count as taken up, so that the same round is not tried for ever."""
        return self._add(labels, rollback=rollback, failure=cause)

    def resume_point(self, rollback: int) -> ResumePoint | None:
        """The end of the last good round since that rollback."""
        sql = """
            select checkpoint, random_state from rounds
            where rollback = ? and failure is null order by id desc limit 1
        """
        for checkpoint, random_state in self._db.rows(sql, rollback):
            return ResumePoint(checkpoint, json.loads(random_state))
        return None

    def latest_id(self) -> int:
        return int(self._db.value("select max(id) from rounds") or 0)

    def count(self, after: int = 0) -> int:
        sql = "select count(*) from rounds where id > ? and failure is null"
        return int(self._db.value(sql, after))

    def latest_failure(self) -> str | None:
        """Why the latest round was dropped, if it was."""
        cause: str | None = self._db.value("select failure from rounds order by id desc limit 1")
        return cause

    def trained_events(self) -> set[int]:
        return set(self._db.column("select distinct event from images where trained"))

    def _add(self, labels: list[int], **values: object) -> int:
        id_ = self._db.insert("rounds", finished_at=now(), labels=len(labels), **values)
        for label in labels:
            self._db.write("update labels set round = ? where id = ?", id_, label)
        return id_
