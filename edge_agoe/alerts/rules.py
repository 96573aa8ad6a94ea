"""The rules for alerts. Their addresses hold passwords, so they have a private file."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field, replace
from itertools import product
from pathlib import Path

from edge_agoe.disk import write_durably
from edge_agoe.errors import Refusal
from edge_agoe.records.kinds import EMPTY
from edge_agoe.station.layout import ALERT_RULES
from edge_agoe.station.people import PeopleFilter
from edge_agoe.store import Store

FORMAT = 1
# For each rule. Past this, as after months with no link, the oldest are dropped.
MOST_WAITING = 200


@dataclass(frozen=True)
class Rule:
    url: str = field(repr=False)
    species: Sequence[str]  # with none, any but empty
    min_confidence: float
    quiet_minutes: float
    with_image: bool
    id: int = 0

    def matches(self, species: str, confidence: float | None) -> bool:
        wanted = species in self.species if self.species else species != EMPTY
        return wanted and confidence is not None and confidence >= self.min_confidence


def read_rules(state: Path) -> list[Rule]:
    path = state / ALERT_RULES
    try:
        stored = json.loads(path.read_bytes())
        if (version := stored["format"]) > FORMAT:
            raise Refusal(f"{path} has format {version}. Upgrade edge-agoe.")
        return [Rule(**each) for each in stored["rules"]]
    except FileNotFoundError:
        return []
    except (OSError, KeyError, TypeError, ValueError) as error:
        raise Refusal(f"{path} cannot be read. Delete it, and add the alerts again.") from error


def add_rule(store: Store, state: Path, rule: Rule) -> Rule:
    with store.transaction():
        rules = read_rules(state)
        rule = replace(rule, id=max((each.id for each in rules), default=0) + 1)
        store.alerts.forget(rule.id)  # of a rule that had this number
        _write(state, [*rules, rule])
    return rule


def remove_rule(store: Store, state: Path, number: int) -> None:
    with store.transaction():
        rules = read_rules(state)
        if all(rule.id != number for rule in rules):
            raise Refusal(f"There is no rule {number}. See `edge-agoe alerts list`.")
        store.alerts.forget(number)
        store.alerts.failure.set(None)
        _write(state, [rule for rule in rules if rule.id != number])


def raise_alerts(store: Store, state: Path, people: PeopleFilter, images: Iterable[int]) -> None:
    """Inside the transaction that adds these images, so that a kill loses or doubles none."""
    try:
        rules = read_rules(state)
    except Refusal as refusal:  # it must not hold up an image
        store.alerts.failure.set(str(refusal))
        return
    # A rule's file is not rewritten when a species is renamed, so an undo reaches the rule too.
    rules = [replace(r, species=[*r.species, *store.renames.present(r.species)]) for r in rules]
    unwanted = people.hidden_species() if rules else frozenset()
    for image in images if rules else ():
        first, boxes = store.predictions.first(image), store.predictions.observations(image)
        said = [(first.species, first.confidence), *((b.species, b.confidence) for b in boxes)]
        if unwanted.intersection(species for species, _ in said):
            continue
        for rule, (species, confidence) in product(rules, said):
            if rule.matches(species, confidence) and not store.alerts.is_suppressed(
                rule.id, image, species, 60 * rule.quiet_minutes
            ):
                store.alerts.add(rule.id, image, species, confidence or 0, MOST_WAITING)


def _write(state: Path, rules: Sequence[Rule]) -> None:
    text = json.dumps({"format": FORMAT, "rules": [asdict(rule) for rule in rules]}, indent=2)
    write_durably(state / ALERT_RULES, text.encode(), private=True)
