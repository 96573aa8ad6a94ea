"""All the checks, in order. A check is skipped if one that it depends on has failed."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from edge_agoe.doctor import device, software
from edge_agoe.doctor.finding import Finding, refused, warning
from edge_agoe.doctor.station import RESTORE, check_station
from edge_agoe.errors import Refusal
from edge_agoe.governor.limits import Governor
from edge_agoe.governor.sensors import Sensors
from edge_agoe.station.settings import Settings, load_settings
from edge_agoe.station.state import NoStation, open_station


def run_checks(
    state: Path, folders: Sequence[Path] = (), root: Path = Path("/")
) -> Iterator[Finding]:
    """`root` is where the device's /etc, /dev, /sys and /proc are."""
    permissions = device.check_state_folder(state)
    usable, settings = permissions.level == "ok", Settings()
    yield permissions
    yield from map(device.check_folder, folders)
    yield device.check_disk(state)
    try:
        settings = load_settings(state) if usable else settings
    except (Refusal, OSError) as error:
        yield refused("settings", error, "Correct it, and start the daemon again.")
    board = software.Board.read(root)
    yield from software.check_wheels(board, software.installed_versions())
    yield from (providers := list(software.check_providers(board, settings)))
    yield from software.check_trainer(board, settings)
    if not usable:
        return
    governor = Governor(settings, state, Sensors(root))
    can_infer = all(finding.level != "failure" for finding in providers)
    try:
        with open_station(state, settings, brief=True) as station:
            yield from check_station(station, governor, can_infer=can_infer)
    except NoStation:
        yield device.check_clock()
        yield warning("database", "There is no station here yet.", "Run `edge-agoe init`.")
    except Refusal as refusal:
        yield refused("database", refusal, RESTORE)
