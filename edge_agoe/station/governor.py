"""Whether the device can afford to learn now."""

from datetime import datetime

from edge_agoe.station.hours import within
from edge_agoe.station.sensors import Sensors
from edge_agoe.station.settings import Settings
from edge_agoe.station.state import Station
from edge_agoe.station.upkeep.storage import HEADROOM, MIB, has_room_to_learn

# The facts that hold why due learning has not started, and how the trainer last died.
WAITS = "learning_waits"
TRAINER_FAILURE = "trainer_failure"
BACKLOG = "Images are waiting to be classified."

# The trainer itself heats, drains and fills the device. So it is stopped only this far past the
# limits that it starts within, or it would start and stop for ever.
_SLACK_CELSIUS = 10
_SLACK_PERCENT = 5
_SLACK_VOLTS = 0.95
_SLACK_MEMORY = 1 / 8


def obstacle(station: Station, sensors: Sensors, *, running: bool = False) -> str | None:
    if not running and not has_room_to_learn(station):
        return f"The disk has under {HEADROOM // MIB} MiB free."
    return objection(station.settings, sensors, running=running)


def objection(settings: Settings, sensors: Sensors, *, running: bool = False) -> str | None:
    """The reason not to start learning, or with `running` the reason to stop."""
    if not within(settings.learning_hours, datetime.now().time()):
        return f"It is outside learning_hours, {settings.learning_hours}."
    hottest = settings.max_celsius + running * _SLACK_CELSIUS
    if (celsius := sensors.celsius()) is not None and celsius > hottest:
        return f"The device is too hot: over max_celsius, {settings.max_celsius:g} °C."
    emptiest = settings.min_battery_percent - running * _SLACK_PERCENT
    if (percent := sensors.battery_percent()) is not None and percent < emptiest:
        return f"The battery is low: under min_battery_percent, {settings.min_battery_percent:g}%."
    lowest = settings.min_volts * (_SLACK_VOLTS if running else 1)
    if lowest and (volts := sensors.volts()) is not None and volts < lowest:
        return f"The power is low: under min_volts, {settings.min_volts:g} V."
    least = settings.min_free_mib * (_SLACK_MEMORY if running else 1)
    if (free := sensors.free_mib()) is not None and free < least:
        return f"Memory is short: less is free than min_free_mib, {settings.min_free_mib} MiB."
    return None
