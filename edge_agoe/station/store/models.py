"""Backbones, and every decision about which one serves."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from edge_agoe.station.store.database import Database, now

Outcome = Literal["initial", "promoted", "refused", "reverted", "rollback", "fallback"]

_ID_LENGTH = 12


@dataclass(frozen=True)
class Model:
    id: str  # the start of the ONNX file's SHA-256
    onnx: str
    weights: str
    round: int | None


@dataclass(frozen=True)
class Decision:
    id: int
    made_at: str
    outcome: Outcome
    serving: str
    candidate: str | None
    round: int
    reason: str
    figures: dict[str, Any]


class Models:
    def __init__(self, db: Database) -> None:
        self._db = db

    def add(self, onnx: str, weights: str, round_: int | None) -> Model:
        id_ = onnx[:_ID_LENGTH]
        sql = "insert or ignore into models values (?, ?, ?, ?, ?)"
        self._db.write(sql, id_, onnx, weights, round_, now())
        return self.get(id_)

    def get(self, id_: str) -> Model:
        return self._one("id = ?", id_)

    def frozen(self) -> Model:
        """The starting weights."""
        return self._one("round is null")

    def serving(self) -> Model:
        return self._one("id = (select serving from decisions order by id desc limit 1)")

    def latest_export(self) -> Model:
        """The model nearest to the trainer's copy: its last candidate, or where it started."""
        return self._one("""
            id = (
                select coalesce(candidate, serving) from decisions
                where candidate is not null or outcome in ('initial', 'rollback', 'fallback')
                order by id desc limit 1
            )
        """)

    def decide(
        self,
        outcome: Outcome,
        serving: str,
        reason: str,
        *,
        candidate: str | None = None,
        figures: Mapping[str, Any] | None = None,
    ) -> None:
        self._db.insert(
            "decisions",
            made_at=now(),
            outcome=outcome,
            serving=serving,
            candidate=candidate,
            round=self._db.value("select max(id) from rounds") or 0,
            reason=reason,
            figures=json.dumps(figures or {}, allow_nan=False),
        )

    def decisions(self) -> list[Decision]:
        """The oldest first."""
        rows = self._db.stream("""
            select id, made_at, outcome, serving, candidate, round, reason, figures
            from decisions order by id
        """)
        return [Decision(*(*row[:-1], json.loads(row[-1]))) for row in rows]

    def latest_rollback(self) -> int:
        """The id of the latest rollback or fallback, or 0. Training starts afresh after each."""
        sql = "select max(id) from decisions where outcome in ('rollback', 'fallback')"
        return int(self._db.value(sql) or 0)

    def last_judged_round(self) -> int:
        return int(self._db.value("select max(round) from decisions"))

    def _one(self, where: str, *parameters: object) -> Model:
        sql = f"select id, onnx, weights, round from models where {where}"
        return Model(*self._db.rows(sql, *parameters)[0])
