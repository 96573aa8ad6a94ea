"""alerts."""

import typer

from edge_agoe.cli.options import SPECIES, Opened
from edge_agoe.cli.parameters import argument, command, flag, option
from edge_agoe.records.species import require_species

app = typer.Typer(help="Be told when an animal comes.", no_args_is_help=True)


@command(app)
def add(
    station: Opened,
    url: str = argument("URL", "Apprise's, such as ntfys://topic."),
    species: list[str] | None = SPECIES,
    min_confidence: float = option("F", "How sure a frame must be.", 0.7, min=0, max=1),
    quiet_minutes: float = option("N", "Between a species' alerts at one camera.", 30, min=0),
    with_image: bool = flag("--with-image", "Send the frame's small copy too."),
) -> None:
    """Add a rule. With no --species, anything but empty matches."""
    from edge_agoe.alerts.rules import Rule, add_rule
    from edge_agoe.alerts.sending import describe, service_of

    service_of(url)
    names = sorted({name for given in species or () for name in require_species(given)})
    rule = Rule(url, names, min_confidence, quiet_minutes, with_image)
    print(describe(station.store, add_rule(station.store, station.folder, rule)))


@command(app, "list")
def list_rules(station: Opened) -> None:
    """Show the rules, with their secrets masked."""
    from edge_agoe.alerts.rules import read_rules
    from edge_agoe.alerts.sending import describe

    rules = read_rules(station.folder)
    print("\n".join(describe(station.store, rule) for rule in rules) or "No rules.")


@command(app)
def remove(station: Opened, rule: int = argument("N")) -> None:
    """Remove a rule, and its alerts that still wait."""
    from edge_agoe.alerts.rules import remove_rule

    remove_rule(station.store, station.folder, rule)
    print(f"Rule {rule} is removed.")


@command(app)
def send(
    station: Opened, trial: bool = flag("--trial", "Send a test message through each rule.")
) -> None:
    """Send the alerts that wait. The daemon does this by itself."""
    from edge_agoe.alerts.sending import send_test, send_waiting

    state = station.folder
    sent = send_test(state) if trial else send_waiting(station.store, state, station.people)
    print(f"Sent {sent} alert(s).")
