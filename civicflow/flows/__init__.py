"""The study flow, Prefect's servers, deployments and workers."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from civicflow.settings import turn_off_telemetry

if TYPE_CHECKING:
    from civicflow.flows.study import run_study

__all__ = ["run_study"]


def __getattr__(name: str) -> Any:
    """Import the flow on first use, since Prefect reads its settings when it is imported."""
    if name != "run_study":
        raise AttributeError(f"module 'civicflow.flows' has no attribute {name!r}")
    turn_off_telemetry()
    return import_module("civicflow.flows.study").run_study
