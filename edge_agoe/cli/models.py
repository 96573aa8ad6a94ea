"""The commands under models."""

import shlex
from pathlib import Path

import typer

from edge_agoe.cli.options import JSON, Opened, Reading, print_json
from edge_agoe.cli.parameters import argument, command

app = typer.Typer(help="See, export or go back to the station's models.", no_args_is_help=True)


@command(app, "list")
def list_models(station: Opened, as_json: bool = JSON) -> None:
    """Show every decision about the serving model, with the gate's figures."""
    from edge_agoe.predict.retention import kept_models

    decisions = station.store.models.decisions()
    kept = kept_models(station.store.models, station.settings.models_within_budget)
    if as_json:
        print_json([vars(each) | {"kept": each.serving in kept} for each in decisions])
        return
    for each in decisions:
        subject = (
            each.candidate if each.outcome in ("shadow", "refused", "declined") else each.serving
        )
        print(f"{each.made_at}  round {each.round}  {each.outcome} {subject or ''}  {each.reason}")
        if "serving" in (figures := each.figures):
            errors = ", ".join(
                f"{role} {figures[role]['error']:.1%} ({figures[role]['brier']:.3f})"
                for role in ("candidate", "offer", "merged", "serving", "frozen")
                if role in figures
            )
            held_out = f"{figures['frames']} frames of {figures['events']} held-out events"
            print(f"    error (Brier) on {held_out}: {errors}")
    served = dict.fromkeys(each.serving for each in decisions if each.serving in kept)
    print(f"Serving: {decisions[-1].serving}. Kept for rollback: {', '.join(served)}.")


@command(app)
def rollback(
    station: Opened,
    model: str | None = argument("ID", "An id, or its start. By default, the one before.", None),
) -> None:
    """Serve an earlier model, and train on from it."""
    from edge_agoe.predict.rollback import roll_back

    print(f"Model {roll_back(station.store, station.files.models, model).id} serves.")


@command(app)
def export(station: Reading, folder: Path = argument("DIR", "Where to write them.")) -> None:
    """Write the starting weights and the frozen models, to start another station from."""
    from edge_agoe.setup.choices import export_models

    written = export_models(station.store, station.files.models, folder)
    labels = " --teacher-labels FILE" if station.store.second_look.names.get() else ""
    flags = shlex.join(str(word) for pair in written.items() for word in pair)
    print(f"edge-agoe init {flags}{labels}")


@command(app, "drop-fleet-head")
def drop_fleet(station: Opened) -> None:
    """Predict from this station's own labels alone, until it takes another release."""
    from edge_agoe.predict.fleet_head import drop_fleet_head

    drop_fleet_head(station.store)
    print("The fleet head is dropped.")
