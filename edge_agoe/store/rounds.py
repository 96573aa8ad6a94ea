"""AGOE rounds: which labels each took up, and what a restart needs in order to carry on."""

from collections.abc import Sequence
from dataclasses import dataclass

from edge_agoe.accuracy.benefit import Benefit
from edge_agoe.accuracy.comparison import Comparison, Evidence
from edge_agoe.store.database import AMONG, Table, now
from edge_agoe.store.facts import Fact, record_fact
from edge_agoe.store.models import Model, Models


@dataclass(frozen=True)
class RoundResult:
    loss: float
    learner_weights: list[float]
    checkpoint: str


class Rounds(Table):
    seed = Fact("seed", int)
    reason_to_wait = Fact("learning_waits", str)  # why a due round has not started
    trainer_failure = Fact("trainer_failure", str)
    benefit = record_fact("benefit", Benefit)
    # The gate's evidence so far, for each of the serving model's two contenders.
    of_candidate = record_fact("candidate_comparison", Comparison)
    of_frozen = record_fact("frozen_comparison", Comparison)

    def evidence(self) -> Evidence:
        """What was gathered against another serving model counts for nothing."""
        models = Models(self._db)
        serving = models.serving()

        def of(contender: Model | None, stored: Comparison | None) -> Comparison | None:
            if contender is None or contender == serving:
                return None
            is_same = stored and (stored.contender, stored.serving) == (contender.id, serving.id)
            return stored if is_same else Comparison(contender.id, serving.id)

        candidate = of(models.in_shadow(), self.of_candidate.get())
        return Evidence(candidate, of(models.frozen(), self.of_frozen.get()))

    def current_benefit(self) -> Benefit | None:
        """None too if another backbone has come to serve since it was measured."""
        benefit = self.benefit.get()
        return benefit if benefit and benefit.model == Models(self._db).serving().id else None

    def add(
        self, labels: list[int], trained: Sequence[int], rollback: int, result: RoundResult | None
    ) -> int:
        """With no `result`, its labels gave nothing to learn from yet."""
        id_ = self._add(labels, rollback=rollback, **(vars(result) if result else {}))
        self._db.write(
            f"update images set trained = ? where id {AMONG} and not trained", id_, trained
        )
        return id_

    def add_failure(self, labels: list[int], rollback: int, cause: str) -> int:
        """The labels count as taken up, so that the same round is not tried for ever."""
        return self._add(labels, rollback=rollback, failure=cause)

    def checkpoint(self, after: int) -> str | None:
        """Of the last good round since that one, unless training has been restarted."""
        sql = """
            select checkpoint from rounds
            where id > ? and rollback = ? and checkpoint is not null order by id desc limit 1
        """
        name: str | None = self._db.value(sql, after, Models(self._db).latest_rollback())
        return name

    def latest_id(self) -> int:
        return int(self._db.value("select max(id) from rounds") or 0)

    def count(self, after: int = 0) -> int:
        sql = "select count(*) from rounds where id > ? and checkpoint is not null"
        return int(self._db.value(sql, after))

    def latest_failure(self) -> str | None:
        """Why the latest round was dropped, if it was."""
        cause: str | None = self._db.value("select failure from rounds order by id desc limit 1")
        return cause

    def trained_events(self, model: Model) -> set[int]:
        """Those that this station's rounds had learned from when the model was made."""
        sql = "select distinct event from images where trained between 1 and ?"
        return set(self._db.column(sql, model.round)) if model.round else set()

    def _add(self, labels: list[int], **values: object) -> int:
        id_ = self._db.insert("rounds", finished_at=now(), labels=len(labels), **values)
        for label in labels:
            self._db.write("update labels set round = ? where id = ?", id_, label)
        return id_
