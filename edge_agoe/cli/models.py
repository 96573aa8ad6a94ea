"""The commands under models."""

import json
import shlex
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from edge_agoe.cli.options import DEFAULT_STATE, Json, State, opened

app = typer.Typer(help="See, export or go back to the station's models.", no_args_is_help=True)


@app.command("list")
def list_models(state: State = DEFAULT_STATE, as_json: Json = False) -> None:
    """Show every decision about the serving model, with the gate's figures."""
    from edge_agoe.predict.retention import kept_models

    with opened(state) as station:
        decisions = station.store.models.decisions()
        kept = kept_models(station.store.models, station.settings.models_within_budget)
    if as_json:
        print(json.dumps([asdict(each) | {"kept": each.serving in kept} for each in decisions]))
        return
    for each in decisions:
        subject = each.candidate if each.outcome in ("refused", "declined") else each.serving
        print(f"{each.made_at}  round {each.round}  {each.outcome} {subject or ''}  {each.reason}")
        if "serving" in each.figures:
            figures = each.figures
            errors = ", ".join(
                f"{role} {figures[role]['error']:.1%} ({figures[role]['brier']:.3f})"
                for role in ("candidate", "offer", "merged", "serving", "frozen")
                if role in figures
            )
            held_out = f"{figures['frames']} frames of {figures['events']} held-out events"
            print(f"    error (Brier) on {held_out}: {errors}")
    served = dict.fromkeys(each.serving for each in decisions if each.serving in kept)
    print(f"Serving: {decisions[-1].serving}. Kept for rollback: {', '.join(served)}.")


@app.command()
def rollback(
    model: Annotated[
        str | None,
        typer.Argument(
            metavar="ID", help="A model's id, or its start. By default, the one before."
        ),
    ] = None,
    state: State = DEFAULT_STATE,
) -> None:
    """Serve an earlier model, and train on from it."""
    from edge_agoe.predict.rollback import roll_back

    with opened(state) as station:
        serving = roll_back(station.store, station.files.models, model)
        print(f"Model {serving.id} serves.")


@app.command()
def export(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="Where to write them.")],
    state: State = DEFAULT_STATE,
) -> None:
    """Write the starting weights, the detector and the teacher, to start another station from."""
    from edge_agoe.maintenance.model_export import export_models

    with opened(state, brief=True) as station:
        written = export_models(station.store, station.files.models, folder)
        labels = " --teacher-labels FILE" if station.store.second_look.names.get() else ""
    flags = shlex.join(str(word) for pair in written.items() for word in pair)
    print(f"edge-agoe init {flags}{labels}")


@app.command("drop-fleet-head")
def drop_fleet(state: State = DEFAULT_STATE) -> None:
    """Predict from this station's own labels alone, until it takes another release."""
    from edge_agoe.predict.fleet_head import drop_fleet_head

    with opened(state) as station:
        drop_fleet_head(station.store)
        print("The fleet head is dropped.")
