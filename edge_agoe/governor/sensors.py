"""What Linux says of the device's heat, memory and power. None where it has no such sensor."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

# By type, as zones are numbered differently on each board. Some others read a constant 100 °C.
_PROCESSOR = re.compile(r"cpu|gpu|soc|tj|pkg", re.IGNORECASE)


@dataclass(frozen=True)
class Sensors:
    root: Path = Path("/")

    def celsius(self) -> float | None:
        """The hottest part of the processor. A zone that is powered down fails, or reads -256."""
        zones = self.root.glob("sys/class/thermal/thermal_zone*")
        readings = [_number(z / "temp") for z in zones if _PROCESSOR.search(_text(z / "type"))]
        return max((r / 1000 for r in readings if r is not None and r > -100_000), default=None)

    def free_mib(self) -> float | None:
        found = re.search(r"MemAvailable:\s*(\d+) kB", _text(self.root / "proc/meminfo"))
        return int(found[1]) / 1024 if found else None

    def battery_percent(self) -> float | None:
        """Of the system's fullest battery, and not a mouse's."""
        charges = [
            _number(supply / "capacity")
            for supply in self.root.glob("sys/class/power_supply/*")
            if _text(supply / "type") in ("Battery", "UPS") and _text(supply / "scope") != "Device"
        ]
        return max((charge for charge in charges if charge is not None), default=None)

    def volts(self) -> float | None:
        """At a Jetson module's input."""
        for label in self.root.glob("sys/class/hwmon/*/in*_label"):
            if _text(label) == "VDD_IN":
                millivolts = _number(label.with_name(label.name.replace("label", "input")))
                return None if millivolts is None else millivolts / 1000
        return None


def _number(path: Path) -> int | None:
    return int(text) if re.fullmatch(r"-?\d+", text := _text(path)) else None


def _text(path: Path) -> str:
    """Not through a file object, which takes a sleeping sensor's EAGAIN for no error at all."""
    try:
        with path.open("rb", buffering=0) as file:
            return os.read(file.fileno(), 4096).decode(errors="replace").strip()
    except OSError:
        return ""
