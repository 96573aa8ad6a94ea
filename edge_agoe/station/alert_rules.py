"""The rules for alerts. Their addresses hold passwords, so they have a private file."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field, replace

from edge_agoe.disk import write_durably
from edge_agoe.errors import Refusal
from edge_agoe.station.layout import ALERT_RULES
from edge_agoe.station.people import hidden_species
from edge_agoe.station.species import EMPTY
from edge_agoe.station.state import Station

FORMAT = 1
FAILURE = "alert_failure"  # the fact that `status` shows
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


def read_rules(station: Station) -> list[Rule]:
    path = station.folder / ALERT_RULES
    try:
        stored = json.loads(path.read_bytes())
        if (version := stored["format"]) > FORMAT:
            raise Refusal(f"{path} has format {version}. Upgrade edge-agoe.")
        return [Rule(**each) for each in stored["rules"]]
    except FileNotFoundError:
        return []
    except (OSError, KeyError, TypeError, ValueError) as error:
        raise Refusal(f"{path} cannot be read. Delete it, and add the alerts again.") from error


def add_rule(station: Station, rule: Rule) -> Rule:
    with station.store.transaction():
        rules = read_rules(station)
        rule = replace(rule, id=max((each.id for each in rules), default=0) + 1)
        station.store.alerts.forget(rule.id)  # of a rule that had this number
        _write(station, [*rules, rule])
    return rule


def remove_rule(station: Station, number: int) -> None:
    with station.store.transaction():
        rules = read_rules(station)
        if all(rule.id != number for rule in rules):
            raise Refusal(f"There is no rule {number}. See `edge-agoe alerts list`.")
        station.store.alerts.forget(number)
        del station.store.facts[FAILURE]
        _write(station, [rule for rule in rules if rule.id != number])


def raise_alerts(station: Station, images: Iterable[int]) -> None:
    """Inside the transaction that adds these images, so that a kill loses or doubles none."""
    store = station.store
    try:
        rules = read_rules(station)
    except Refusal as refusal:  # it must not hold up an image
        store.facts[FAILURE] = str(refusal)
        return
    unwanted = hidden_species(station) if rules else frozenset()
    for image in images if rules else ():
        species, confidence = store.scores.first_prediction(image)
        for rule in (rule for rule in rules if rule.matches(species, confidence)):
            hushed = store.alerts.is_hushed(rule.id, image, 60 * rule.quiet_minutes)
            if not hushed and species not in unwanted:
                store.alerts.add(rule.id, image, MOST_WAITING)


def _write(station: Station, rules: Sequence[Rule]) -> None:
    text = json.dumps({"format": FORMAT, "rules": [asdict(rule) for rule in rules]}, indent=2)
    write_durably(station.folder / ALERT_RULES, text.encode(), private=True)
