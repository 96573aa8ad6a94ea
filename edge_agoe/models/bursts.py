"""One guess for a burst from all its frames, and two where two species are really there."""

from collections import defaultdict
from collections.abc import Container, Iterable, Sequence
from dataclasses import replace

from edge_agoe.records.boxes import WHOLE
from edge_agoe.records.kinds import ANIMAL, EMPTY, VEHICLE
from edge_agoe.records.prediction import Chances, Observation, Prediction
from edge_agoe.records.species import UNKNOWN

# A second species must be beside the first in a third of the frames, or else have two frames of its
# own with this confidence.
_CLEAR = 0.9
# A person or a vehicle needs this score in some frame. A box that never moves falls below it.
_DETECTED = 0.8
_TALL = 0.5  # of the frame, as a person is who stands near the camera


def pooled(frames: Iterable[Prediction]) -> dict[str, float]:
    """The chances that the burst shows each species. A frame counts as far as it shows anything."""
    sums, shown = defaultdict[str, float](float), [0.0]
    for frame in frames:
        shown.append(sum(frame.chances.values()))
        for species, chance in frame.chances.items():
            sums[species] += chance
    return {species: total * max(shown) / sum(shown) for species, total in sums.items() if total}


def best_guess(chances: Chances) -> str:
    return max(chances.keys() - {UNKNOWN}, key=lambda name: (chances[name], name), default=ANIMAL)


def showing(frames: Sequence[Prediction]) -> list[Prediction]:
    return [each for each in frames if each.species not in (EMPTY, UNKNOWN)]


def is_detected(species: str, shown: Sequence[Prediction], *, at_night: bool = False) -> bool:
    """Of a person or a vehicle. In a lone night frame, even a sure box is often an animal."""
    scores = _confidences(species, shown)
    boxes = (o.box for frame in shown for o in frame.observations if o.species == species)
    is_clear = not at_night or (species != VEHICLE and any(box.height >= _TALL for box in boxes))
    is_supported = len(scores) > 1 or (is_clear and 3 * len(scores) >= len(shown))
    return is_supported and max(scores, default=0) >= _DETECTED


def unified(frames: Sequence[Prediction], people: Container[str]) -> list[Prediction]:
    """Each frame with the burst's guesses and chances. No vote removes a person."""
    shown = showing(frames)
    voters = [each for each in shown if each.species not in people]
    winner = best_guess(pooled(voters))
    others = {
        species: sum(scores := _confidences(species, shown)) / len(scores)
        for species in {each.species for frame in shown for each in _seen(frame)} - {winner}
        if species in people or not voters or _is_there_too(species, shown)
    }
    own = pooled([each for each in voters if each.species not in others] if shown else frames)
    chances = own | {name: max(chance, own.get(name, 0)) for name, chance in others.items()}

    def agreeing(frame: Prediction) -> Prediction:
        if frame.species in (EMPTY, UNKNOWN):
            return replace(frame, chances=chances)
        share = sum(frame.chances.values()) / (sum(own.values()) or 1)
        seen, is_apart = list[Observation](), frame.species in others or winner == VEHICLE
        for each in _seen(frame):
            if each.species in others or (seen and is_apart and each.species != VEHICLE):
                seen.append(each)
            elif not seen or each.species != VEHICLE or winner == VEHICLE:
                confidence = min(1, share * own.get(winner, 0))
                seen.append(replace(each, species=winner, confidence=confidence))
        said, boxed = seen[0], (*seen,) if frame.observations else ()
        answer = replace(frame, species=said.species, confidence=said.confidence)
        return replace(answer, observations=boxed, chances=chances)

    return list(map(agreeing, frames))


def _seen(frame: Prediction) -> Sequence[Observation]:
    return frame.observations or [Observation(WHOLE, frame.species, frame.confidence, "")]


def _confidences(species: str, frames: Sequence[Prediction]) -> list[float]:
    """The best in each frame that has it."""
    found = ([e.confidence or 0 for e in _seen(frame) if e.species == species] for frame in frames)
    return [max(each) for each in found if each]


def _is_there_too(species: str, shown: Sequence[Prediction]) -> bool:
    if species == VEHICLE:
        return is_detected(species, shown)
    names = ({each.species for each in _seen(frame)} for frame in shown)
    beside = sum(species in each and len(each) > 1 for each in names)
    clear = sum(each.species == species and (each.confidence or 0) >= _CLEAR for each in shown)
    return species != ANIMAL and (3 * beside >= len(shown) or clear > 1)
