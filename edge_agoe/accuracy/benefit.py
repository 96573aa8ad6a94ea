"""What learning has bought at this site, as it was last measured."""

from dataclasses import dataclass

NOT_MEASURED = (
    "What learning has bought is not measured yet. That needs five labelled events of two species, "
    "and then a round or a second look."
)


@dataclass(frozen=True)
class Benefit:
    """Shares of the frames, each predicted by a head that was fitted without its event.

    A gain is in the share that is right, over the starting model's, and comes with the two ends of
    its 95% interval. It is None where the station has no such part.
    """

    frames: int
    events: int
    starting_accuracy: float
    adapted_gain: list[float] | None
    second_look_gain: list[float] | None  # with the adapted backbone, if one serves
    model: str
    teacher: str | None
    labelled: int  # images, when it was measured

    def sentences(self) -> list[str]:
        said = [
            f"With this site's labels, the starting model gets {self.starting_accuracy:.0%} of "
            f"{self.frames:,} frames right, in {self.events:,} events that it did not learn from."
        ]
        if self.adapted_gain:
            said.append(_sentence("The adapted backbone", *self.adapted_gain))
        else:
            said.append("No adapted backbone has proved better, so the starting one serves.")
        if self.second_look_gain:
            said.append(_sentence("With its second look, the station", *self.second_look_gain))
        return said


@dataclass(frozen=True)
class Saving:
    """The teacher's key frames since it first skipped one, and its latest checks of sure ones."""

    skipped: int
    seen: int
    checked: int
    changed: int

    def sentence(self) -> str:
        share = self.skipped / (self.skipped + self.seen)
        checks = (
            f" Of the last {self.checked} such answers that it checked, {self.changed} changed."
        )
        return (
            f"The teacher has skipped {self.skipped:,} frames that an adapted backbone was sure "
            f"of, which is {share:.0%} of its work since the first.{checks * bool(self.checked)}"
        )


def describe(benefit: Benefit | None, saving: Saving | None) -> list[str]:
    errors = benefit.sentences() if benefit else [NOT_MEASURED]
    return [*errors, saving.sentence()] if saving else errors


def _sentence(subject: str, gain: float, low: float, high: float) -> str:
    interval = f"95% interval: {100 * low:+.1f} to {100 * high:+.1f}"
    doubt = " That could be chance." if low <= 0 <= high else ""
    change = f"{abs(100 * gain):.1f} points {'worse' if gain < 0 else 'better'}"
    return f"{subject} does {change} than the starting model ({interval}).{doubt}"
