"""civicflow: from public records to findings that can be defended.

Each name is imported on first use, so that importing the package, and `civicflow --help`, cost nothing.
Each kind of analysis is a function here too, such as `civicflow.cluster`.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from civicflow.errors import CivicflowError, InputError

if TYPE_CHECKING:
    from civicflow.flows.run import retry, run
    from civicflow.storage.history import records
    from civicflow.studies.query import query

__all__ = ["CivicflowError", "InputError", "query", "records", "retry", "run"]

_MODULES = {"query": "studies.query", "records": "storage.history", "retry": "flows.run", "run": "flows.run"}


def __dir__() -> list[str]:
    return [*__all__, *import_module("civicflow.studies.kinds").AT_ONCE]


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return getattr(import_module(f"civicflow.{_MODULES[name]}"), name)
    if name in __dir__():
        return import_module("civicflow.studies.one_table").python_call(name)
    raise AttributeError(f"module 'civicflow' has no attribute {name!r}")
