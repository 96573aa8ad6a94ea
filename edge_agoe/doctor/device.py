"""The device around the station: its disk, its clock, and what this user may read and write."""

import os
import shutil
from datetime import datetime, timezone
from pathlib import Path

from edge_agoe.doctor.finding import Finding, failure, ok, warning
from edge_agoe.records.names import as_text
from edge_agoe.station.files import CONFIG

# A round's checkpoint and a candidate, with the database's log.
LEAST_FREE_MIB = 128
AMPLE_FREE_MIB = 2048
# A Jetson with no clock battery wakes in 1970, or at the time that its system was built.
EARLIEST = datetime(2026, 1, 1, tzinfo=timezone.utc)


def check_disk(state: Path) -> Finding:
    free = shutil.disk_usage(_nearest_folder(state)).free >> 20
    detail, remedy = f"{free:,} MiB are free.", "Free some space, or move the state folder."
    if free >= AMPLE_FREE_MIB:
        return ok("disk", detail)
    return (failure if free < LEAST_FREE_MIB else warning)("disk", detail, remedy)


def check_clock(last_record: datetime | None = None) -> Finding:
    now = datetime.now(timezone.utc)
    detail = f"It is {now.astimezone():%Y-%m-%d %H:%M %Z}"
    if now >= max(EARLIEST, last_record or EARLIEST):
        return ok("clock", f"{detail}.")
    later = "this version" if now < EARLIEST else f"the last image, of {last_record:%F %H:%M %Z}"
    return warning(
        "clock",
        f"{detail}, which is before {later}. TLS and learning_hours go by the clock.",
        "Set it with `sudo timedatectl set-time`, and fit a clock battery.",
    )


def check_state_folder(state: Path) -> Finding:
    """A file that root has left there stops the daemon, though root itself can write to it."""
    folder = _nearest_folder(state)
    inside = [*state.glob("*"), *state.glob("engines/*")] if os.access(state, os.R_OK) else []
    for path in (folder, *(path for path in inside if path.name != "lost+found")):
        if path.name == CONFIG or not os.path.exists(path):
            continue
        foreign = path.stat().st_uid != folder.stat().st_uid and os.geteuid() == 0
        if foreign or not os.access(path, os.R_OK | os.W_OK):
            return failure(
                "permissions",
                f"The station's user cannot write to {as_text(path)}.",
                f"Run this as that user, or give {as_text(state)} to it with `sudo chown -R`.",
            )
    return ok("permissions", f"{as_text(state)} can be written to.")


def check_folder(folder: Path) -> Finding:
    name = as_text(folder)
    try:
        os.scandir(folder).close()
    except FileNotFoundError:
        return warning("folder", f"{name} is not there.", "Insert the card, or check the path.")
    except OSError as error:
        remedy = "Give a folder that the station's user can read."
        return failure("folder", f"{name} cannot be listed: {error.strerror}.", remedy)
    return ok("folder", f"{name} can be read.")


def _nearest_folder(path: Path) -> Path:
    whole = path.absolute()
    return next(each for each in (whole, *whole.parents) if os.path.isdir(each))
