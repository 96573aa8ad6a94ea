"""The camera trap that learns its own site."""

import os
from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from edge_agoe.api import (
        Activity,
        DeploymentSummary,
        Rate,
        Record,
        Refusal,
        Result,
        Station,
        open_station,
    )

__all__ = [
    "Activity",
    "DeploymentSummary",
    "Rate",
    "Record",
    "Refusal",
    "Result",
    "Station",
    "open_station",
]
__version__ = "0.1.0"

# From 1.29, ONNX Runtime on Linux reports to Microsoft unless this is set before it is imported.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")


def __getattr__(name: str) -> object:
    """The API is imported when it is first used, so that every command need not wait for it."""
    if name in __all__:
        return getattr(import_module("edge_agoe.api"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
