"""alerts."""

from typing import Annotated

import typer

from edge_agoe.cli import filters
from edge_agoe.cli.options import DEFAULT_STATE, State, opened
from edge_agoe.records.species import require_species

app = typer.Typer(help="Be told when an animal comes.", no_args_is_help=True)


@app.command()
def add(
    url: Annotated[str, typer.Argument(metavar="URL", help="Apprise's, such as ntfys://topic.")],
    state: State = DEFAULT_STATE,
    species: filters.Species = None,
    min_confidence: Annotated[
        float, typer.Option(min=0, max=1, metavar="F", help="How sure a frame must be.")
    ] = 0.7,
    quiet_minutes: Annotated[
        float, typer.Option(min=0, metavar="N", help="Between a species' alerts at one camera.")
    ] = 30,
    with_image: Annotated[
        bool, typer.Option("--with-image", help="Send the frame's small copy too.")
    ] = False,
) -> None:
    """Add a rule. With no --species, anything but empty matches."""
    from edge_agoe.alerts.rules import Rule, add_rule
    from edge_agoe.alerts.sending import describe, service_of

    service_of(url)
    names = sorted({name for given in species or () for name in require_species(given)})
    with opened(state) as station:
        rule = Rule(url, names, min_confidence, quiet_minutes, with_image)
        print(describe(station.store, add_rule(station.store, state, rule)))


@app.command("list")
def list_rules(state: State = DEFAULT_STATE) -> None:
    """Show the rules, with their secrets masked."""
    from edge_agoe.alerts.rules import read_rules
    from edge_agoe.alerts.sending import describe

    with opened(state) as station:
        print("\n".join(describe(station.store, rule) for rule in read_rules(state)) or "No rules.")


@app.command()
def remove(rule: Annotated[int, typer.Argument(metavar="N")], state: State = DEFAULT_STATE) -> None:
    """Remove a rule, and its alerts that still wait."""
    from edge_agoe.alerts.rules import remove_rule

    with opened(state) as station:
        remove_rule(station.store, state, rule)
    print(f"Rule {rule} is removed.")


@app.command()
def send(
    state: State = DEFAULT_STATE,
    trial: Annotated[
        bool, typer.Option("--trial", help="Send a test message through each rule.")
    ] = False,
) -> None:
    """Send the alerts that wait. The daemon does this by itself."""
    from edge_agoe.alerts.sending import send_test, send_waiting

    with opened(state) as station:
        sent = send_test(state) if trial else send_waiting(station.store, state, station.people)
    print(f"Sent {sent} alert(s).")
