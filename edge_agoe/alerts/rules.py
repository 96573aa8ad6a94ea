"""The rules for alerts. Their addresses hold passwords, so they have a private file."""

import json
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

from edge_agoe.disk import write_durably
from edge_agoe.errors import Refusal
from edge_agoe.records.kinds import ANIMAL, CANT_TELL, EMPTY
from edge_agoe.station.files import ALERT_RULES
from edge_agoe.station.state import Station
from edge_agoe.store import Store
from edge_agoe.store.alerts import Alert, State
from edge_agoe.store.selection import Selection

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
        apply_rule(store, rule, store.alerts.recent(), frozenset(), "earlier")
    return rule


def remove_rule(store: Store, state: Path, number: int) -> None:
    with store.transaction():
        rules = read_rules(state)
        if all(rule.id != number for rule in rules):
            raise Refusal(f"There is no rule {number}. See `edge-agoe alerts list`.")
        store.alerts.forget(number)
        store.alerts.failure.set(None)
        _write(state, [rule for rule in rules if rule.id != number])


def raise_alerts(station: Station, settle: Callable[[Sequence[int]], None]) -> None:
    """Show the rules each new answer of a recent frame, once its second look is done.

    A second look that keeps failing holds none up.
    """
    store, second_look = station.store, station.store.second_look
    if not (images := store.alerts.candidates()):
        return
    try:
        rules = read_rules(station.folder)
    except Refusal as refusal:  # it must not hold up an image
        store.alerts.failure.set(str(refusal))
        return

    def looked_at(images: Sequence[int]) -> list[int]:
        waiting = second_look.due_among(images).union(second_look.due_for_alerts(-1))
        return [image for image in images if image not in waiting or second_look.failure.get()]

    if rules:
        if not (images := looked_at(images)):
            return
        settle(images)
    with store.transaction():  # so that a kill loses or doubles none
        if rules:
            outdated = store.predictions.outdated(store.heads.version(), images)
            images = looked_at(sorted(set(images).difference(outdated)))
        recent = sorted(set(store.alerts.recent()).intersection(images)) if rules else []
        for rule in rules:
            apply_rule(store, rule, recent, station.people.hidden_species(), "waiting")
        store.alerts.withdraw(images)


def apply_rule(
    store: Store, rule: Rule, images: Sequence[int], hidden: frozenset[str], state: State
) -> None:
    """An event raises one alert, and one more for each other species that a ranger names in it.

    A rule for a species also takes a best guess of it, because a rare one may never be sure.
    """
    wanted = wanted_species(store, rule)
    for record in (
        list(store.records.select(Selection(images=images, guesses=True))) if images else ()
    ):
        if hidden.intersection(each.species for each in record.best):
            continue
        answers = store.records.get(record.image, guesses=False).best
        for said in record.best:
            confidence = 1 if said.confidence is None else said.confidence
            answer = next((e.species for e in answers if e.best_guess == said.species), ANIMAL)
            names = {answer, answer if record.novel else said.species}
            is_wanted = names & wanted if wanted else said.species not in (EMPTY, CANT_TELL)
            if not is_wanted or confidence < rule.min_confidence:
                continue
            alerted = store.alerts.species_in_event(rule.id, record.event)
            species, quiet = said.species, 60 * rule.quiet_minutes
            is_new = species not in alerted if said.source == "ranger" else not alerted
            if is_new and not store.alerts.is_quiet(rule.id, record.image, species, quiet):
                alert = Alert(record.image, species, confidence)
                store.alerts.add(rule.id, alert, state, MOST_WAITING)


def wanted_species(store: Store, rule: Rule) -> set[str]:
    """A rule's file is not rewritten when a species is renamed, so an undo reaches the rule too."""
    names, people = {*rule.species, *store.renames.present(rule.species)}, store.metadata.people()
    return names | people if names & people else names


def _write(state: Path, rules: Sequence[Rule]) -> None:
    text = json.dumps({"format": FORMAT, "rules": [asdict(rule) for rule in rules]}, indent=2)
    write_durably(state / ALERT_RULES, text.encode(), private=True)
