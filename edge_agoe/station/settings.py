"""Settings: `config.toml` in the state folder, then `EDGE_AGOE_*`, then flags."""

import math
import os
import sys
from dataclasses import Field, dataclass, field, fields
from pathlib import Path
from typing import Any

from edge_agoe.errors import Refusal
from edge_agoe.station.hours import parse_hours
from edge_agoe.station.layout import CONFIG

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

ENV_PREFIX = "EDGE_AGOE_"


def _number(default: float, least: float, most: float = math.inf) -> Any:
    return field(default=default, metadata={"range": (least, most)})


def _choice(*choices: str) -> Any:
    return field(default=choices[0], metadata={"choices": choices})


@dataclass(frozen=True)
class Settings:
    """docs/commands.md says what each one does."""

    weights: str = ""
    input_size: int = _number(0, 0, 1024)
    seed: int = _number(0, 0, 2**32)
    provider: str = _choice("auto", "tensorrt", "cuda", "cpu")
    device: str = _choice("auto", "cuda", "cpu")
    scan_seconds: float = _number(30.0, 0.1)
    patience_seconds: float = _number(5.0, 0)
    event_gap_seconds: float = _number(60.0, 0)
    memory_size: int = _number(2048, 32, 8192)
    round_labels: int = _number(16, 1, 96)
    export_rounds: int = _number(4, 1)
    kept_models: int = _number(5, 2)
    storage_mib: int = _number(16384, 128)
    trainer_gpu_mib: int = _number(1024, 64)
    learning_hours: str = field(default="", metadata={"check": parse_hours})
    max_celsius: float = _number(75.0, 0)
    min_free_mib: int = _number(1024, 0)
    min_battery_percent: float = _number(30.0, 0, 100)
    min_volts: float = _number(0.0, 0)
    people: str = _choice("show", "hide")
    sync_seconds: float = _number(900.0, 1)
    sync_images: str = _choice("none", "labelled")

    def as_environment(self) -> dict[str, str]:
        """What gives a child process these same settings."""
        return {_variable(each): str(getattr(self, each.name)) for each in fields(self)}


def load_settings(state: Path, **flags: object) -> Settings:
    """A flag that is None was not given."""
    known = {each.name: each for each in fields(Settings)}
    config = state / CONFIG
    values = {}
    for name, value in _read_config(config).items():
        if name not in known:
            raise Refusal(f"{config}: {name} is not a setting. They are {', '.join(known)}.")
        values[name] = _parse(known[name], value, f"{config}: {name}")
    for name, each in known.items():
        if text := os.environ.get(_variable(each)):
            values[name] = _parse(each, text, _variable(each))
        if flags.get(name) is not None:
            values[name] = _parse(each, flags[name], f"--{name.replace('_', '-')}")
    return Settings(**values)


def _variable(setting: Field[Any]) -> str:
    return ENV_PREFIX + setting.name.upper()


def _read_config(path: Path) -> dict[str, object]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except FileNotFoundError:
        return {}
    except (ValueError, RecursionError) as error:
        raise Refusal(f"{path} is not TOML in UTF-8: {error}. Correct it or delete it.") from error


def _parse(setting: Field[Any], given: object, origin: str) -> Any:
    if "range" not in setting.metadata:
        choices = setting.metadata.get("choices")
        text = str(given).lower() if choices else str(given)
        if "\0" in text:
            raise Refusal(f"{origin} holds something that is not text. Type it again.")
        if choices and text not in choices:
            raise Refusal(f"{origin} must be one of {', '.join(choices)}, not {given!r}.")
        try:
            setting.metadata.get("check", str)(text)
        except ValueError as expected:
            raise Refusal(f"{origin} must be {expected}, not {given!r}.") from expected
        return text
    least, most = setting.metadata["range"]
    kind: Any = type(setting.default)
    try:
        number = kind(str(given))
    except ValueError:
        number = math.nan
    if not least <= number <= most:
        noun = "a whole number" if kind is int else "a number"
        span = f"of {least} or more" if most == math.inf else f"from {least} to {most}"
        raise Refusal(f"{origin} must be {noun} {span}, not {given!r}.")
    return number
