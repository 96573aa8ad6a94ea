"""A sequential test of one model against another, which is valid whenever it is stopped.

Each labelled event that neither has learned from is a bet on the contender's Brier score. If that
is no better, the wealth is a supermartingale, and so ever reaches 1 / α with a chance of α at most
(Ville's inequality).
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

# A contender that is no better replaces the serving model this often at most.
MAX_CHANCE = 0.1

_STAKE = 0.45  # a Brier score is from 0 to 2, so no event can take all of the wealth


class Scores(NamedTuple):
    """One model's sums over some frames."""

    errors: float = 0
    brier: float = 0


class ScoredEvent(NamedTuple):
    frames: int
    contender: Scores
    serving: Scores
    correction: float = 0  # of its gain, from unlabelled events. Its mean is 0.

    @property
    def gain(self) -> float:
        return max((self.serving.brier - self.contender.brier) / self.frames + self.correction, -2)


@dataclass(frozen=True)
class Comparison:
    contender: str
    serving: str
    wealth: float = 1.0
    events: int = 0
    frames: int = 0
    errors: Sequence[float] = (0, 0)  # the contender's and the serving model's, like the next
    briers: Sequence[float] = (0, 0)
    last_unlabelled: int = 0  # the last such event that has been used

    def after(self, events: Sequence[ScoredEvent]) -> "Comparison":
        scores = [each.contender for each in events], [each.serving for each in events]
        return replace(
            self,
            wealth=min(self.wealth * math.prod(1 + _STAKE * e.gain for e in events), 1e9),
            events=self.events + len(events),
            frames=self.frames + sum(each.frames for each in events),
            errors=[self.errors[n] + sum(each.errors for each in scores[n]) for n in (0, 1)],
            briers=[self.briers[n] + sum(each.brier for each in scores[n]) for n in (0, 1)],
        )

    def passed_to(self, contender: str) -> "Comparison":
        """A later candidate knows all that this one did, and keeps its lead. It must double that.

        Each brings a wealth of 1 at most, and a promotion takes 1 / α, so the bound holds for them
        together.
        """
        return Comparison(contender, self.serving, min(max(self.wealth, 1), 0.5 / MAX_CHANCE))

    @property
    def is_won(self) -> bool:
        return self.wealth >= 1 / MAX_CHANCE and self.errors[0] < self.errors[1]

    def tally(self, subject: str) -> str:
        if not self.events:
            return f"No later label has scored {subject}."
        return (
            f"On {self.frames:,} frames of {self.events:,} later events, {subject} made "
            f"{self.errors[0]:,.0f} errors and the serving model {self.errors[1]:,.0f}."
        )

    def figures(self, role: str) -> dict[str, Any]:
        scores = zip((role, "serving"), self.errors, self.briers, strict=True)
        return {"frames": self.frames, "events": self.events, "chance": 1 / max(self.wealth, 1)} | {
            name: {"error": errors / self.frames, "brier": brier / self.frames}
            for name, errors, brier in scores
            if self.frames
        }


@dataclass(frozen=True)
class Evidence:
    """For each of the serving model's contenders, if it has that."""

    candidate: Comparison | None
    frozen: Comparison | None
