"""The process in which a worker executes one flow run: `python -m civicflow.flows.worker_process ID`."""

import os
import sys
import threading
import time
from collections.abc import Callable
from uuid import UUID

from civicflow.errors import CivicflowError
from civicflow.processes import parent_pipe, spare_imports_from_gc
from civicflow.progress import interrupted, log, show_log
from civicflow.storage.database import open_database
from civicflow.storage.locks import sign_of_life

SECONDS_TO_STOP = 10


def main(flow_run: UUID) -> None:
    """Execute a flow run, and stop it when the worker stops."""
    pipe, db = parent_pipe(), open_database()
    show_log()
    with sign_of_life(db, str(flow_run)):  # Before the slow imports, so that none doubts it.
        from prefect import get_client

        from civicflow.flows.execute import execute, record_stop

        with get_client(sync_client=True) as client:
            threading.Thread(target=_stop_with_the_worker, args=[pipe], daemon=True).start()
            threading.Thread(
                target=_stop_for_certain, args=[lambda: record_stop(client, db, flow_run)], daemon=True
            ).start()
            state = execute(db, client.read_flow_run(flow_run))
    if state.is_failed():
        log.error("%s", state.result(raise_on_failure=False))


def _stop_with_the_worker(pipe: Callable[[], object]) -> None:
    """Stop the run when the worker asks. If the pipe just closes, the worker was killed: exit at once."""
    if not pipe():
        os._exit(1)
    interrupted.set()


def _stop_for_certain(record_stop: Callable[[], object]) -> None:
    """Exit if a run that was told to stop is still stuck in a step. All that it has stored survives."""
    interrupted.wait()
    time.sleep(SECONDS_TO_STOP)
    try:
        record_stop()
    finally:
        os._exit(0)


if __name__ == "__main__":
    spare_imports_from_gc()
    try:
        main(UUID(sys.argv[1]))
    except CivicflowError as error:  # The database is away, say. The worker marks the run as crashed.
        sys.exit(str(error))
