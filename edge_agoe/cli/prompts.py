"""Labelling at a terminal, one event at a time. Each answer is saved as it is given."""

import sys
import tempfile
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from edge_agoe.errors import Refusal
from edge_agoe.goals import Goal
from edge_agoe.labelling.changes import Species, label_images, undo
from edge_agoe.labelling.queue import LabelQueue, Query
from edge_agoe.predict.originals import original_of
from edge_agoe.predict.settle import Settler
from edge_agoe.records.kinds import ANIMAL, CANT_TELL, EMPTY
from edge_agoe.records.names import as_text
from edge_agoe.records.species import UNKNOWN, near_name, require_species
from edge_agoe.station.state import Station

HELP = (
    "Type a species, or press Enter for the guess in brackets. "
    "?: can't tell, f: frame by frame, s: skip, u: undo, q: quit."
)

WHY = {
    "doubtful": "; the model is in doubt",
    "disputed": "; the model and its teacher disagree",
    "typical": "; the first of a common kind",
    "novel": "; unlike anything labelled",
    "random": "; drawn at random to measure accuracy, so please do not skip it",
    "earliest": "",
    "marked": "; a ranger says that it is not empty",
    "cell": "; the likeliest to settle a cell of the history",
    "before": "; it came just before a random check, and may be the same visit",
}


class Prompts:
    def __init__(self, station: Station, goal: Goal, *, in_order: bool = False) -> None:
        self._store, self._goal = station.store, goal
        self._settler = Settler(station)
        self._queue = LabelQueue(self._store, self._settler, in_order=in_order)
        self._again: list[Query] = []
        self._answered: list[tuple[int | None, Query]] = []

    def run(self) -> int:
        """Ask until nothing is unlabelled or the ranger stops. Returns the images labelled."""
        _say(HELP + f" y: it shows {self._goal.species}." * bool(self._goal.species))
        with tempfile.TemporaryDirectory(prefix="edge-agoe-") as previews:
            try:
                while query := self._again.pop() if self._again else self._next():
                    guesses = self._show(query, Path(previews))
                    answer = _ask(f"Species [{_summary(guesses)}]: " if guesses else "Species: ")
                    if answer.lower() == "q":
                        break
                    if guesses and not answer:
                        self._label({i: frozenset([name]) for i, name in guesses.items()}, query)
                    else:
                        self._handle(answer, query)
                else:
                    _say("No unlabelled event is left to ask about.")
            except (EOFError, KeyboardInterrupt):
                _say("")
        return sum(len(query.images) for _, query in self._answered)

    def _next(self) -> Query | None:
        if self._goal.kind != "teach" or not self._answered:
            _say(self._goal.progress(self._store))
        return self._goal.next(self._store, self._settler, self._queue)

    def _show(self, query: Query, previews: Path) -> dict[int, str]:
        """List the frames, and return what Enter would call each: empty, or one animal."""
        first = self._store.records.get(query.images[0])
        _say(f"\nEvent {first.event}, {first.captured_at or 'undated'}{WHY[query.reason]}")
        predictions = self._settler.answers(query.images)
        for image, each in zip(query.images, predictions, strict=True):
            sureness = "" if each.confidence is None else f" {each.confidence:.0%}"
            _say(f"  {as_text(self._viewable(image, previews))}  {each.species}{sureness}")
        guesses = [prediction.species for prediction in predictions]
        named = [guess for guess in guesses if guess not in (UNKNOWN, ANIMAL, EMPTY)]
        # The only species so far is worth offering to a person, though it is no prediction.
        known = self._store.labels.species_counts().keys() - {EMPTY}
        animal = max(named, key=named.count) if named else known.pop() if len(known) == 1 else ""
        offered = [EMPTY if guess == EMPTY else animal for guess in guesses]
        return dict(zip(query.images, offered, strict=True)) if all(offered) else {}

    def _viewable(self, image: int, previews: Path) -> Path:
        """The original, or the small copy where the original has left or been overwritten."""
        if self._store.files.of(image) and (original := original_of(self._store, image)):
            return original
        stem = Path(self._store.records.get(image).file).stem
        preview = previews / f"{image}-{stem[:100]}.jpg"
        preview.write_bytes(self._store.copies.of(image))
        return preview

    def _handle(self, answer: str, query: Query) -> None:
        match answer.lower():
            case "s" | "":
                pass
            case "?":
                self._label(dict.fromkeys(query.images, frozenset([CANT_TELL])), query)
            case "y" | "yes" if self._goal.species:
                said = dict(zip(query.images, self._settler.answers(query.images), strict=True))
                shown = [image for image in said if said[image].species != EMPTY] or [*said]
                names = {image: self._goal.species if image in shown else EMPTY for image in said}
                self._label({image: frozenset([name]) for image, name in names.items()}, query)
            case "n" | "no" if self._goal.species:
                _say("Type what it shows.")
                self._again.append(query)
            case "f":
                self._again += [replace(query, images=[image]) for image in reversed(query.images)]
            case "u":
                self._again.append(query)
                self._undo()
            case _:
                try:
                    species = self._confirmed(require_species(answer))
                except Refusal as refusal:
                    _say(f"{refusal}\n{HELP}")
                    self._again.append(query)
                    return
                self._label(dict.fromkeys(query.images, species), query)

    def _label(self, labels: Mapping[int, Species], query: Query) -> None:
        summary = label_images(self._store, labels, f"event {query.event}")
        self._answered.append((summary.change, query))

    def _undo(self) -> None:
        if not self._answered:
            _say("Nothing to undo here. For earlier labels, see `edge-agoe label --history`.")
            return
        change, query = self._answered.pop()
        if change:
            undo(self._store, change)
        self._again.append(query)

    def _confirmed(self, species: Species) -> Species:
        known = {*self._store.labels.species_counts(), *self._store.metadata.species_list()}
        names = set()
        for name in sorted(species):
            near = None if name in known else near_name(name, known)
            meant = near and _ask(f"{name} is new. Did you mean {near}? [y/N]: ").lower()[:1] == "y"
            names.add(near if near and meant else name)
        return frozenset(names)


def _summary(guesses: Mapping[int, str]) -> str:
    counts = Counter(guesses.values())
    return ", ".join(f"{name} in {n}" if len(counts) > 1 else name for name, n in counts.items())


def _say(text: str) -> None:
    print(text, file=sys.stderr)


def _ask(question: str) -> str:
    print(question, end="", file=sys.stderr, flush=True)
    return input().strip()
