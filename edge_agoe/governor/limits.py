"""The limits on time, heat, power, memory and disk within which the trainer may run."""

import shutil
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

from edge_agoe.governor.sensors import Sensors
from edge_agoe.station.hours import within
from edge_agoe.station.settings import Settings
from edge_agoe.station.storage import HEADROOM, MIB

# The trainer itself heats, drains and fills the device. So it is stopped only this far past the
# limits that it starts within, or it would start and stop for ever.
_SLACK_CELSIUS = 10
_SLACK_PERCENT = 5
_SLACK_VOLTS = 0.95
_SLACK_MEMORY = 1 / 8


@dataclass(frozen=True)
class Governor:
    settings: Settings
    state: Path
    sensors: Sensors = field(default_factory=Sensors)

    def reason_to_wait(self, *, running: bool = False) -> str | None:
        """Why the trainer should not start, or why one that is `running` should stop."""
        settings, sensors = self.settings, self.sensors
        if not running and shutil.disk_usage(self.state).free < HEADROOM:
            return f"The disk has under {HEADROOM // MIB} MiB free."
        if not within(settings.learning_hours, datetime.now().time()):
            return f"It is outside learning_hours, {settings.learning_hours}."
        hottest = settings.max_celsius + running * _SLACK_CELSIUS
        if (celsius := sensors.celsius()) is not None and celsius > hottest:
            return f"The device is too hot: over max_celsius, {settings.max_celsius:g} °C."
        least = settings.min_battery_percent
        percent = sensors.battery_percent()
        if percent is not None and percent < least - running * _SLACK_PERCENT:
            return f"The battery is low: under min_battery_percent, {least:g}%."
        lowest = settings.min_volts * (_SLACK_VOLTS if running else 1)
        if lowest and (volts := sensors.volts()) is not None and volts < lowest:
            return f"The power is low: under min_volts, {settings.min_volts:g} V."
        least = settings.min_free_mib * (_SLACK_MEMORY if running else 1)
        if (free := sensors.free_mib()) is not None and free < least:
            return f"Memory is short: less is free than min_free_mib, {settings.min_free_mib} MiB."
        return None
