"""Prefect's worker, made to start nothing but our flows."""

import asyncio
import os
import socket
import subprocess
import sys
from typing import Any

from anyio import CancelScope
from anyio.abc import TaskStatus
from prefect.client.schemas.objects import FlowRun
from prefect.settings import get_current_settings
from prefect.workers.base import BaseJobConfiguration, BaseVariables, BaseWorker, BaseWorkerResult

from civicflow.flows.deploy import SHARE_POOL, STUDY_POOL
from civicflow.processes import APART

STUDIES_AT_ONCE = 4


class Ended(BaseWorkerResult):
    """The result that Prefect asks of a worker: a process's id and exit status."""

    pass


class Worker(BaseWorker[BaseJobConfiguration, BaseVariables, Ended]):
    """Starts each run in a process of ours. Prefect's own would run any command that the run named."""

    type = "civicflow"
    job_configuration = BaseJobConfiguration

    async def run(
        self,
        flow_run: FlowRun,
        configuration: BaseJobConfiguration,
        task_status: TaskStatus[Any] | None = None,
    ) -> Ended:
        settings = get_current_settings().to_environment_variables(exclude_unset=True)
        process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-P", "-m", "civicflow.flows.worker_process", str(flow_run.id)),
            env=os.environ | settings | {"TTY_COMPATIBLE": "0"},  # Several runs' progress bars would collide.
            stdin=subprocess.PIPE,
            **APART,
        )
        assert process.stdin and task_status
        task_status.started(process.pid)
        try:
            return Ended(identifier=str(process.pid), status_code=await process.wait())
        finally:
            if process.returncode is None:  # The worker is stopping, and the run is to stop too.
                process.stdin.write(b"stop")
            with CancelScope(shield=True):
                await process.wait()


async def work() -> None:
    """Take runs from both pools until cancelled. One share at a time, so that other workers get theirs."""
    name = f"{socket.gethostname()} {os.getpid()}"
    async with asyncio.TaskGroup() as workers:
        for pool, limit in ((STUDY_POOL, STUDIES_AT_ONCE), (SHARE_POOL, 1)):
            worker = Worker(
                pool, name=name, limit=limit, prefetch_seconds=0.5, create_pool_if_not_found=False
            )
            workers.create_task(worker.start(printer=lambda *_: None))
