"""Settings: `config.toml` in the state folder, then `EDGE_AGOE_*`, then flags."""

import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, Field, ValidationError, field_validator

from edge_agoe.errors import Refusal
from edge_agoe.station.files import CONFIG
from edge_agoe.station.hours import parse_hours
from edge_agoe.store.events import GAP_SECONDS

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

ENV_PREFIX = "EDGE_AGOE_"
# So that MobileNetV2's earlier models take an eighth of a small storage budget.
_BUDGET_MIB_A_MODEL = 128
_ANY_CASE = BeforeValidator(lambda given: str(given).lower())


class Settings(BaseModel, frozen=True, extra="forbid"):
    """docs/commands.md says what each one does."""

    backbone: str = ""
    weights: str = ""
    detector: str = ""
    teacher: str = ""
    teacher_labels: str = ""
    teacher_pixels: Annotated[Literal["auto", "0-1", "0-255", "imagenet"], _ANY_CASE] = "auto"
    people_detector: str = ""
    species: str = ""
    image_text: str = ""
    input_size: int = Field(default=0, ge=0, le=1024)
    seed: int = Field(default=0, ge=0, le=2**32)
    provider: Annotated[Literal["auto", "tensorrt", "cuda", "cpu"], _ANY_CASE] = "auto"
    device: Annotated[Literal["auto", "cuda", "cpu"], _ANY_CASE] = "auto"
    scan_seconds: float = Field(default=30, ge=0.1)
    patience_seconds: float = Field(default=5, ge=0)
    event_gap_seconds: float = Field(default=GAP_SECONDS, ge=0)
    memory_size: int = Field(default=2048, ge=32, le=8192)
    round_labels: int = Field(default=16, ge=1, le=96)
    export_rounds: int = Field(default=4, ge=1)
    kept_models: int = Field(default=5, ge=2)
    storage_mib: int = Field(default=16384, ge=128)
    trainer_gpu_mib: int = Field(default=1024, ge=64)
    learning_hours: str = ""
    max_celsius: float = Field(default=75, ge=0)
    min_free_mib: int = Field(default=1024, ge=0)
    min_battery_percent: float = Field(default=30, ge=0, le=100)
    min_volts: float = Field(default=0, ge=0)
    people: Annotated[Literal["show", "hide"], _ANY_CASE] = "show"
    sync_seconds: float = Field(default=900, ge=1)
    sync_events: Annotated[Literal["none", "animals", "all"], _ANY_CASE] = "animals"
    sync_images: Annotated[Literal["none", "labelled"], _ANY_CASE] = "none"

    @field_validator("*", mode="before")
    @classmethod
    def _as_text(cls, given: object) -> str:
        """As from a variable. So a path is taken, and `true` is not taken for the number 1."""
        if "\0" in str(given):
            raise ValueError("text without a null character")
        return str(given)

    @field_validator("learning_hours")
    @classmethod
    def _spans_of_the_day(cls, text: str) -> str:
        parse_hours(text)
        return text

    @property
    def models_within_budget(self) -> int:
        return min(self.kept_models, max(2, self.storage_mib // _BUDGET_MIB_A_MODEL))

    @property
    def teacher_choice(self) -> str:
        """All that chooses the second look's models, as one text. Empty if nothing does."""
        named = self.teacher, self.teacher_labels, self.people_detector
        return ascii([*named, self.teacher_pixels]) if any(named) else ""

    def as_environment(self) -> dict[str, str]:
        """What gives a child process these same settings."""
        return {_variable(name): str(value) for name, value in self}


def load_settings(state: Path, **flags: object) -> Settings:
    """A flag that is None was not given. A bad value is refused even if another overrides it."""
    config = state / CONFIG
    variables = {name.upper(): value for name, value in os.environ.items() if value}
    from_environment = {name: variables.get(_variable(name)) for name in Settings.model_fields}
    sources: list[tuple[dict[str, Any], Callable[[str], str]]] = [
        (_read_config(config), lambda name: f"{config}: {name}"),
        (from_environment, _variable),
        (flags, lambda name: f"--{name.replace('_', '-')}"),
    ]
    values: dict[str, Any] = {}
    for given, spelled in sources:
        values |= {name: value for name, value in given.items() if value is not None}
        try:
            settings = Settings(**values)
        except ValidationError as error:
            problem = error.errors()[0]
            origin = spelled(str(problem["loc"][0]))
            if problem["type"] == "extra_forbidden":
                known = ", ".join(Settings.model_fields)
                raise Refusal(f"{origin} is not a setting. They are {known}.") from error
            expected = problem["msg"].removeprefix("Input should be ").removeprefix("Value error, ")
            raise Refusal(f"{origin} must be {expected}, not {problem['input']!r}.") from error
    return settings


def _variable(setting: str) -> str:
    return ENV_PREFIX + setting.upper()


def _read_config(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except FileNotFoundError:
        return {}
    except (ValueError, RecursionError) as error:
        raise Refusal(f"{path} is not TOML in UTF-8: {error}. Correct it or delete it.") from error
