"""doctor, backup and restore."""

from pathlib import Path

import typer

from edge_agoe.cli.options import JSON, STATE, Reading, print_json
from edge_agoe.cli.parameters import argument, flag


def doctor(
    folders: list[Path] | None = argument("[DIR]...", "Watched folders to check too.", None),
    state: Path = STATE,
    as_json: bool = JSON,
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
        print_json(findings)
    if any(each.level == "failure" for each in findings):
        raise typer.Exit(1)


def backup(
    station: Reading, place: Path = argument("DIR", "A new folder, or one to keep backups in.")
) -> None:
    """Copy all that the station knows. The daemon may go on running."""
    from edge_agoe.maintenance.backup import back_up

    print(back_up(station.store, station.folder, place))


def restore(
    source: Path = argument("DIR", "What `backup` printed."),
    state: Path = STATE,
    replace: bool = flag("--replace", "Set aside the station that is there."),
) -> None:
    """Make a station of a backup, on this device or a new one."""
    from edge_agoe.maintenance import restore as restoring

    index, set_aside = restoring.restore(source, state, replace=replace)
    print(f"Restored {index.images} images, {index.labelled} labelled, as of {index.made_at}.")
    if set_aside:
        print(f"What was there is kept in {set_aside}.")
