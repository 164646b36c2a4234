"""The steps of a study as Prefect tasks, which a user's own flow can call too."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from civicflow.settings import turn_off_telemetry

if TYPE_CHECKING:
    from civicflow.tasks.output import Output
    from civicflow.tasks.steps import analyse, collect, extract, prepare, translate

__all__ = ["Output", "analyse", "collect", "extract", "prepare", "translate"]

turn_off_telemetry()  # Before Prefect, which reads its settings when it is imported.


def __getattr__(name: str) -> Any:
    steps = import_module("civicflow.tasks.steps") if name in __all__ else None
    if steps is None:
        raise AttributeError(f"module 'civicflow.tasks' has no attribute {name!r}")
    return getattr(steps, name)
