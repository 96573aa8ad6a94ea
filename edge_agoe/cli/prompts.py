"""Labelling at a terminal, one event at a time. Each answer is saved as it is given."""

import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from edge_agoe.errors import Refusal
from edge_agoe.station.classifier import Classifier
from edge_agoe.station.inbox import Arrival
from edge_agoe.station.labelling import Species, label_images, undo
from edge_agoe.station.names import as_text
from edge_agoe.station.species import UNKNOWN, near_name, require_species
from edge_agoe.station.state import Station
from edge_agoe.station.store.images import UnlabelledFrame

HELP = (
    "Type a species, or press Enter for the guess in brackets. "
    "f: frame by frame, s: skip, u: undo, q: quit."
)

Frames = Sequence[UnlabelledFrame]


class Prompts:
    def __init__(self, station: Station) -> None:
        self._store = station.store
        self._classifier = Classifier(station)
        self._queue: list[Frames] = []
        self._answered: list[tuple[int | None, Frames]] = []
        self._last_event = 0

    def run(self) -> int:
        """Ask until nothing is unlabelled or the ranger stops. Returns the images labelled."""
        _say(HELP)
        with tempfile.TemporaryDirectory(prefix="edge-agoe-") as previews:
            try:
                while frames := self._next():
                    guess = self._show(frames, Path(previews))
                    answer = _ask(f"Species [{guess}]: " if guess else "Species: ")
                    if answer.lower() == "q":
                        break
                    self._obey(answer or guess, frames)
                else:
                    _say("No unlabelled event is left.")
            except (EOFError, KeyboardInterrupt):
                _say("")
        return sum(len(frames) for _, frames in self._answered)

    def _next(self) -> Frames:
        if self._queue:
            return self._queue.pop()
        frames = self._store.images.unlabelled_event(after=self._last_event)
        self._last_event = frames[0].event if frames else self._last_event
        return frames

    def _show(self, frames: Frames, previews: Path) -> str:
        """List the frames, and return the commonest guess, which knows the answers so far."""
        _say(f"\nEvent {frames[0].event}, {frames[0].captured_at or 'undated'}")
        guesses = self._classifier.guesses([frame.image for frame in frames])
        for frame, guess in zip(frames, guesses, strict=True):
            _say(f"  {as_text(self._viewable(frame, previews))}  {guess}")
        commonest = max(guesses, key=guesses.count)
        return "" if commonest == UNKNOWN else commonest

    def _viewable(self, frame: UnlabelledFrame, previews: Path) -> Path:
        """The original, or the small copy where the original has left or been overwritten."""
        for sighting in self._store.files.of(frame.image):
            arrival = Arrival.of(sighting.path.parent, sighting.path)
            if arrival and arrival.signature == sighting.signature:
                return sighting.path
        preview = previews / f"{frame.image}-{Path(frame.file).stem[:100]}.jpg"
        preview.write_bytes(self._store.images.small_copy(frame.image))
        return preview

    def _obey(self, answer: str, frames: Frames) -> None:
        match answer.lower():
            case "s" | "":
                pass
            case "f":
                self._queue += [[frame] for frame in reversed(frames)]
            case "u":
                self._queue.append(frames)
                self._undo()
            case _:
                try:
                    species = self._confirmed(require_species(answer))
                except Refusal as refusal:
                    _say(f"{refusal}\n{HELP}")
                    self._queue.append(frames)
                    return
                labels = {frame.image: species for frame in frames}
                receipt = label_images(self._store, labels, f"event {frames[0].event}")
                self._answered.append((receipt.change, frames))

    def _undo(self) -> None:
        if not self._answered:
            _say("Nothing to undo here. For earlier labels, see `edge-agoe label --history`.")
            return
        change, frames = self._answered.pop()
        if change:
            undo(self._store, change)
        self._queue.append(frames)

    def _confirmed(self, species: Species) -> Species:
        known = self._store.labels.species_counts()
        names = set()
        for name in sorted(species):
            near = None if name in known else near_name(name, known)
            meant = near and _ask(f"{name} is new. Did you mean {near}? [y/N]: ").lower()[:1] == "y"
            names.add(near if near and meant else name)
        return frozenset(names)


def _say(text: str) -> None:
    print(text, file=sys.stderr)


def _ask(question: str) -> str:
    print(question, end="", file=sys.stderr, flush=True)
    return input().strip()
