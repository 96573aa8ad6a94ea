"""Backbones, and every decision about which one serves."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Literal

from edge_agoe.models.manifest import Manifest
from edge_agoe.store.database import Table, now
from edge_agoe.store.facts import Counter, Fact
from edge_agoe.store.heads import Heads

_OfTheGate = Literal["shadow", "promoted", "refused", "reverted"]
_OfReleases = Literal["adopted", "merged", "unmerged", "declined"]
Outcome = Literal["initial", "rollback", "fallback"] | _OfTheGate | _OfReleases

# The roles in `lacking`.
DETECTOR, TEACHER, PEOPLE, IMAGE_TEXT = "detector", "teacher", "people detector", "image-text model"

_ID_LENGTH = 12
_SERVING = "select serving from decisions order by id desc limit 1"
# After each of these, training starts afresh from the model that serves.
_RESTARTS = "('initial', 'rollback', 'fallback', 'adopted')"


@dataclass(frozen=True)
class Model:
    id: str  # the start of the ONNX file's SHA-256
    onnx: str
    weights: str
    round: int | None
    origin: str | None = None  # the station that adapted it, if that was another


@dataclass(frozen=True)
class ModelFile:
    """A model that never learns: a detector, or the teacher."""

    onnx: str  # among the models
    name: str  # for people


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


class Models(Table):
    # Stored at `init`, so that an upgrade cannot change what the station's models are fed.
    manifest = Fact("manifest", Manifest.from_json, Manifest.to_json)
    provider = Fact("provider", str)  # the one that ONNX Runtime last used
    # The default models that could not be fetched yet: a sentence for each, by its role.
    lacking = Fact[dict[str, str]]("lacking_models", json.loads, json.dumps)
    people_detector_declined = Counter("people_detector_declined")

    def exist(self) -> bool:
        """False until `init` has finished."""
        return self.manifest.get() is not None

    def lacks(self, role: str) -> bool:
        return role in (self.lacking.get() or {})

    def note_lacking(self, role: str, notice: str | None) -> None:
        """With no `notice`, the station no longer awaits that model."""
        with self._db.transaction():
            notices = (self.lacking.get() or {}) | {role: notice}
            self.lacking.set({role: text for role, text in notices.items() if text} or None)

    def add(self, onnx: str, weights: str, round_: int | None, origin: str | None = None) -> Model:
        sql = "insert or ignore into models values (?, ?, ?, ?, ?, ?)"
        self._db.write(sql, onnx[:_ID_LENGTH], onnx, weights, round_, now(), origin)
        return self.with_file(onnx)

    def with_file(self, onnx: str) -> Model:
        return self.get(onnx[:_ID_LENGTH])

    def get(self, id_: str) -> Model:
        return self._one("id = ?", id_)

    def frozen(self) -> Model:
        """The starting weights."""
        return self._one("""
            id = (select serving from decisions where outcome = 'initial' order by id desc limit 1)
        """)

    def serving(self) -> Model:
        return self._one(f"id = ({_SERVING})")

    def latest_candidate(self) -> Model:
        """The trainer's last candidate, or where it started."""
        return self._one(f"""
            id = (
                select coalesce(candidate, serving) from decisions
                where candidate is not null or outcome in {_RESTARTS}
                order by id desc limit 1
            )
        """)

    def in_shadow(self) -> Model | None:
        """The candidate that the gate has yet to decide on."""
        sql = f"""
            select iif(outcome = 'shadow', candidate, null) from decisions
            where candidate is not null or outcome in {_RESTARTS} order by id desc limit 1
        """
        return self.get(id_) if (id_ := self._db.value(sql)) else None

    def start_of_training(self) -> Model:
        """The model that each run starts from."""
        sql = f"select serving from decisions where outcome in {_RESTARTS} order by id desc limit 1"
        return self.get(self._db.value(sql))

    def decide(
        self,
        outcome: Outcome,
        serving: str,
        reason: str,
        candidate: str | None = None,
        figures: Mapping[str, Any] | None = None,
    ) -> None:
        if serving != self._db.value(_SERVING):
            Heads(self._db).advance()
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

    def since_start(self) -> list[Decision]:
        """Those since the starting weights were chosen. Earlier models rest on other weights."""
        decisions = self.decisions()
        starts = [place for place, each in enumerate(decisions) if each.outcome == "initial"]
        return decisions[starts[-1] :]

    def lineage(self) -> list[str]:
        """The models that led to the serving one. Going back to one drops those after it."""
        line: list[str] = []
        for decision in self.since_start():
            if decision.serving in line:
                place = line.index(decision.serving)
                went_back = decision.outcome in ("rollback", "fallback")
                del line[place : None if went_back else place + 1]
            line.append(decision.serving)
        return line

    def rolled_back(self) -> set[str]:
        """Those that were put aside by hand, or that fell behind the starting one."""
        steps = pairwise(self.decisions())
        return {last.serving for last, each in steps if each.outcome in ("rollback", "reverted")}

    def latest_rollback(self) -> int:
        """The id of the latest decision that restarted training, or 0 for the very first."""
        sql = f"select max(id) from decisions where outcome in {_RESTARTS} and id > 1"
        return int(self._db.value(sql) or 0)

    def start_of_run(self) -> int:
        """The last round before the present run: that of a restart, or of the last candidate."""
        sql = f"""
            select max(iif(outcome = 'promoted', models.round, decisions.round))
            from decisions left join models on models.id = candidate
            where outcome in {_RESTARTS} or outcome in ('shadow', 'promoted', 'refused')
        """
        return int(self._db.value(sql))

    def _one(self, where: str, *parameters: object) -> Model:
        sql = f"select id, onnx, weights, round, origin from models where {where}"
        return Model(*self._db.rows(sql, *parameters)[0])
