"""Sending the alerts that wait, through Apprise."""

import logging
import tempfile
from pathlib import Path

import apprise

from edge_agoe.alerts.rules import Rule, read_rules, wanted_species
from edge_agoe.errors import Refusal
from edge_agoe.locks import exclusive
from edge_agoe.records.kinds import ANIMAL
from edge_agoe.station.people import PeopleFilter
from edge_agoe.store import Store
from edge_agoe.store.alerts import Alert
from edge_agoe.vision.crops import with_boxes
from edge_agoe.vision.decode import as_small_copy

# Its warnings say why a service refused.
logging.getLogger("apprise").addHandler(logging.StreamHandler())


def service_of(url: str) -> apprise.NotifyBase:
    service = apprise.Apprise.instantiate(url)
    if not service:
        raise Refusal(
            "Apprise cannot use that address. It takes ones such as json://host/path, "
            "ntfys://host/topic and mailtos://user:password@example.org."
        )
    return service


def describe(store: Store, rule: Rule) -> str:
    known, address = store.records.species(), service_of(rule.url).url(privacy=True)
    present = dict.fromkeys(store.renames.present(rule.species))
    names = [name if name in known else f"{name} (not known here yet)" for name in present]
    return (
        f"{rule.id}  {', '.join(names) or 'any species'}, {rule.min_confidence:.0%} sure or more, "
        f"quiet for {rule.quiet_minutes:g} minutes{', with the image' * rule.with_image}, to "
        f"{address.partition('?')[0]}; {len(store.alerts.waiting(rule.id))} waiting"
    )


def send_waiting(store: Store, state: Path, people: PeopleFilter) -> int:
    """Returns how many went. A rule whose service fails keeps its alerts, and holds up no other."""
    sent, failed = 0, []
    with exclusive(state / "alerts.lock"):
        for rule in read_rules(state):
            for alert in store.alerts.waiting(rule.id):
                if people.is_undecided(alert.image):
                    continue
                visible = people.is_visible(alert.image)
                if visible and not _send(store, people, rule, alert):
                    failed.append(str(rule.id))
                    break
                with store.transaction():
                    store.alerts.close(alert, "sent" if visible else "dropped")
                sent += visible
        failure = f"The alerts of rule {', '.join(failed)} did not go. They wait in the outbox."
        store.alerts.failure.set(failure if failed else None)
    if failed:
        raise Refusal(failure)
    return sent


def send_test(state: Path) -> int:
    rules = read_rules(state)
    for rule in rules:
        if not _notify(rule, "edge-agoe", f"Alerts of rule {rule.id} arrive here."):
            raise Refusal(f"Rule {rule.id} did not reach its service. Check the link and address.")
    return len(rules)


def _send(store: Store, people: PeopleFilter, rule: Rule, alert: Alert) -> bool:
    record = store.records.get(alert.image, guesses=False)
    site = " ".join(store.deployments.all()[record.deployment].site_name.split())
    when = f"at {record.taken}" if record.dated else "with no capture time"
    boxes = [(box, each.species) for each in record.best for box in each.boxes]
    # The answer may have changed while the alert waited.
    name = next((each.species for each in record.best if each.best_guess == alert.species), ANIMAL)
    count = sum(species == name for _, species in boxes)
    what = f"{name} ×{count}" if count > 1 else name
    what += f" (best guess: {alert.species})" * (name != alert.species)
    body = f"{what}, {alert.confidence:.0%} sure, {when}. Event {record.event}, {record.file}"
    # A picture of a person goes only by a rule that names people.
    names_people = wanted_species(store, rule) & store.metadata.people()
    may_show = names_people or people.shareable([alert.image])
    with tempfile.TemporaryDirectory(prefix="edge-agoe-") as scratch:
        attached = rule.with_image and may_show and store.copies.has(alert.image)
        picture = Path(scratch, f"event-{record.event}.jpg") if attached else None
        if picture:
            copy = store.copies.of(alert.image)
            picture.write_bytes(as_small_copy(with_boxes(copy, boxes)) if boxes else copy)
        return _notify(rule, f"{name} at {site}", body, picture)


def _notify(rule: Rule, title: str, body: str, picture: Path | None = None) -> bool:
    sender = apprise.Apprise()
    sender.add(service_of(rule.url))
    attachment, text = str(picture) if picture else None, apprise.NotifyFormat.TEXT
    # Called text, it is escaped for the services that take HTML.
    return bool(sender.notify(body, title, body_format=text, attach=attachment))
