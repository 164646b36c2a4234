"""Our own processes: they start quickly, and a child survives Ctrl-C but ends when its parent does."""

import gc
import os
import sys
from collections.abc import Callable
from typing import Any

CREATE_NEW_PROCESS_GROUP = 0x200
APART: dict[str, Any] = (
    {"creationflags": CREATE_NEW_PROCESS_GROUP} if sys.platform == "win32" else {"start_new_session": True}
)
"""Keywords for `Popen` that keep the terminal's Ctrl-C from the child."""


def spare_imports_from_gc() -> None:
    """Set aside the first 600,000 objects, which are nearly all modules, so that no collection scans them."""

    def freeze(*_: object) -> None:
        gc.callbacks.remove(freeze)
        gc.freeze()
        gc.set_threshold(200_000, 20, 20)

    gc.set_threshold(600_000)
    gc.callbacks.append(freeze)


def parent_pipe() -> Callable[[], object]:
    """Return a function that blocks until the parent closes our standard input, as it does when it dies.

    The pipe is first moved off standard input. On Windows, loading a library such as NumPy deadlocks while
    another thread is reading from there.
    """
    pipe = os.dup(0)
    with open(os.devnull) as nothing:  # noqa: PTH123
        os.dup2(nothing.fileno(), 0)
    return lambda: os.read(pipe, 1)
