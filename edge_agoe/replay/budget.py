"""How much a replay's ranger labels, and who chooses what."""

from dataclasses import dataclass
from enum import Enum

from edge_agoe.errors import Refusal


class Choice(str, Enum):
    queue = "queue"
    random = "random"


@dataclass(frozen=True)
class LabelBudget:
    share: float = 1.0  # of the events
    choice: Choice = Choice.queue

    def __post_init__(self) -> None:
        if not 0 <= self.share <= 1:
            raise Refusal(f"--label-share must be from 0 to 1, not {self.share:g}. A fifth is 0.2.")


ALL_LABELS = LabelBudget()
