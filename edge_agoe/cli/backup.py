"""backup and restore."""

from pathlib import Path
from typing import Annotated

import typer

from edge_agoe.cli.options import DEFAULT_STATE, State, opened


def backup(
    place: Annotated[
        Path, typer.Argument(metavar="DIR", help="A new folder, or one to keep backups in.")
    ],
    state: State = DEFAULT_STATE,
) -> None:
    """Copy all that the station knows. The daemon may go on running."""
    from edge_agoe.maintenance.backup import back_up

    with opened(state, brief=True) as station:
        print(back_up(station.store, station.folder, place))


def restore(
    source: Annotated[Path, typer.Argument(metavar="DIR", help="What `backup` printed.")],
    state: State = DEFAULT_STATE,
    replace: Annotated[
        bool, typer.Option("--replace", help="Set aside the station that is there.")
    ] = False,
) -> None:
    """Make a station of a backup, on this device or a new one."""
    from edge_agoe.maintenance import restore as restoring

    done = restoring.restore(source, state, replace=replace)
    index = done.index
    print(f"Restored {index.images} images, {index.labelled} labelled, as of {index.made_at}.")
    if done.set_aside:
        print(f"What was there is kept in {done.set_aside}.")
