"""doctor."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from edge_agoe.cli.options import DEFAULT_STATE, Json, State


def doctor(
    folders: Annotated[
        list[Path] | None, typer.Argument(metavar="[DIR]...", help="Watched folders to check too.")
    ] = None,
    state: State = DEFAULT_STATE,
    as_json: Json = False,
) -> None:
    """Check the device and the station, and say how to mend what is wrong."""
    from edge_agoe.doctor.checks import run_checks

    findings = []
    for each in run_checks(state, folders or ()):
        findings.append(each)
        if not as_json:
            remedy = f"\n{'':<22}{each.remedy}" if each.remedy else ""
            print(f"{each.level:<9}{each.check:<13}{each.detail}{remedy}", flush=True)
    if as_json:
        print(json.dumps([asdict(each) for each in findings], indent=2))
    if any(each.level == "failure" for each in findings):
        raise typer.Exit(1)
