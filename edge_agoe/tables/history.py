"""How sure each cell of a detection history is, and which answer would settle the most."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from edge_agoe.formats.histories import Occasions
from edge_agoe.records.kinds import ANIMAL
from edge_agoe.records.species import UNKNOWN
from edge_agoe.records.summaries import EventSummary

# Wrong names fall in cells of their own, while right ones share theirs. So a 1 needs to be surer.
SURE = 0.98
UNLIKELY = 0.05  # that a 0 hides a detection
LEAST_CHECKED = 20  # events. With fewer, the station's chances rule no species out.
_FAINT = 0.75  # an event with a lower chance of showing anything

Cell = tuple[str, int]  # a site, and an occasion


class Progress(NamedTuple):
    open_cells: int
    detections: int
    missed: float

    def __str__(self) -> str:
        return (
            f"{self.open_cells} cell(s) are open, and {self.detections} have a detection. About "
            f"{self.missed:.0f} more are probably still missed."
        )


class Detections:
    """One species' cells. Those that no unchecked event falls in have nothing to hide."""

    def __init__(self, events: Sequence[EventSummary], occasions: Occasions, species: str) -> None:
        is_known = any(species in each.chances for each in events)
        alike = [ANIMAL, species if is_known else UNKNOWN]
        can_rule_out = sum(each.checked for each in events) >= LEAST_CHECKED
        scale = _shortfall(events)
        self.confirmed, self.sure = set[Cell](), set[Cell]()
        self._absence = defaultdict[Cell, float](lambda: 1)
        self._unruled, self._events = set[Cell](), list[tuple[EventSummary, Cell, float]]()
        for each in (each for each in events if each.dated):
            if each.checked:
                self.confirmed |= occasions.cells(each.deployment, each.confirmed.get(species, ()))
                continue
            named, shown = each.named.get(species, 0), sum(each.chances.values())
            chance = sum(each.chances.get(name, 0) for name in alike) * min(scale, 1 / (shown or 1))
            chance = min(1, max(named, chance))
            cells = occasions.cells(each.deployment, (each.start, each.end))
            for cell in cells:
                self._absence[cell] *= 1 - chance
                self._events.append((each, cell, chance))
            if named >= SURE and len(cells) == 1:
                self.sure |= cells
            if not can_rule_out and shown > UNLIKELY:
                self._unruled |= cells

    def open(self) -> set[Cell]:
        likely = {cell for cell, absence in self._absence.items() if 1 - absence > UNLIKELY}
        return (likely | self._unruled) - self.confirmed - self.sure

    def missed(self) -> float:
        """The detections that are expected in the cells that are not a 1."""
        cells = self._absence.keys() - self.confirmed - self.sure
        return sum(1 - self._absence[cell] for cell in cells)

    def progress(self) -> Progress:
        return Progress(len(self.open()), len(self.confirmed | self.sure), self.missed())

    def questions(self) -> list[tuple[int, Cell]]:
        """The open cells' events, the likeliest first. Then those of the cells most often wrong."""
        still_open = self.open()
        ranked = [
            (cell in still_open, 1 - chance if cell in self.sure else chance, -each.event, cell)
            for each, cell, chance in self._events
            if cell not in self.confirmed
            and not each.evicted
            and (cell not in self.sure or chance >= SURE)
        ]
        return [(-event, cell) for *_, event, cell in sorted(ranked, reverse=True)]


def _shortfall(events: Sequence[EventSummary]) -> float:
    """How many times as often as their chances say faint events have turned out to show something.

    Until some labels are of `empty`, the chances have only the detector's word for that.
    """
    checked = ((sum(e.chances.values()), bool(e.confirmed)) for e in events if e.checked)
    faint = [each for each in checked if each[0] < _FAINT]
    return max(1, (1 + sum(seen for _, seen in faint)) / (1 + sum(said for said, _ in faint)))
