"""Compiled kernels, and the threads that they run on.

Kernels release the GIL and run on ordinary threads, since numba's own pool aborts the process when two
threads enter it at once. Work is divided by the shape of the input, never by the number of threads, so that
number cannot change a result.
"""

import warnings
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from threading import Lock
from typing import Any, TypeVar, cast

import numba
import scipy.linalg  # noqa: F401  SciPy has a BLAS of its own, which must be loaded before it can be limited.
from threadpoolctl import threadpool_limits

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")
Function = TypeVar("Function", bound=Callable[..., object])

THREADS: int = numba.config.NUMBA_NUM_THREADS  # type: ignore[attr-defined]
FLAGS: dict[str, Any] = {"error_model": "numpy", "no_cfunc_wrapper": True}
"""Division by zero gives infinity, as in NumPy, and no time goes to compiling an entry for C."""
WORTH_THREADS = 2e7
"""Multiplications that take a few milliseconds. Less work than that is done before a thread has started."""


def kernel(function: Function) -> Function:
    """Compile at first use, and keep the machine code on disk.

    numba notices a change to the kernel's own file only. After editing a kernel that other files call,
    delete this package's `__pycache__`.
    """
    return cast(Function, numba.njit(nogil=True, cache=True, fastmath={"contract"}, **FLAGS)(function))


def inlined(function: Function) -> Function:
    """Compile into the kernels that call it, with its sums in whatever order vectorises best.

    It may make no array. In return it counts no references, which threads would fight over on every call.
    """
    flags: dict[str, Any] = {"_nrt": False, "no_cpython_wrapper": True, "fastmath": {"contract", "reassoc"}}
    return cast(Function, numba.njit(forceinline=True, **flags, **FLAGS)(function))


def spread(
    function: Callable[[Item], Outcome], items: Iterable[Item], *, work: float = WORTH_THREADS
) -> list[Outcome]:
    """Return `function` of each item, in order, using all cores. `work` estimates the multiplications."""
    jobs = list(items)
    if work < WORTH_THREADS or min(THREADS, len(jobs)) < 2:
        return [function(job) for job in jobs]
    with ThreadPoolExecutor(THREADS, "civicflow-kernel") as pool:
        return list(pool.map(function, jobs))


class _OneThread:
    """Holds BLAS to one thread, since its sums round differently on different numbers of them.

    The limit is the whole process's, so it lasts until the last of the callers who share it has left.
    """

    def __init__(self) -> None:
        self._lock, self._callers, self._limit = Lock(), 0, ExitStack()

    @contextmanager
    def __call__(self) -> Iterator[None]:
        with self._lock:
            if not self._callers:
                self._limit.enter_context(threadpool_limits(1, "blas"))
            self._callers += 1
        try:
            yield
        finally:
            with self._lock:
                self._callers -= 1
                if not self._callers:
                    self._limit.close()


one_thread = _OneThread()
_turns = Lock()


@contextmanager
def scikit_learn() -> Iterator[None]:
    """Make it safe to import scikit-learn and fit with it. The import is slow, so it waits until now.

    Callers take turns: a thread must not find the package half imported, and liblinear's fits share one
    random generator.
    """
    with _turns:
        from sklearn.exceptions import ConvergenceWarning

        # Callers read convergence from the fitted model, and report it in the result.
        with (
            one_thread(),
            threadpool_limits(1, "openmp"),
            warnings.catch_warnings(action="ignore", category=ConvergenceWarning),
        ):
            yield
