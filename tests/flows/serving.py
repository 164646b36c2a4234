"""`civicflow serve` as a process, and what a test needs to drive it."""

import os
import subprocess
from contextlib import contextmanager
from pathlib import Path

import psutil
from prefect.client.schemas.filters import DeploymentFilter

from civicflow.flows.prefect_server import Server, connected
from tests.databases import free_port
from tests.servers import COMMAND, eventually

OURS = ("CIVICFLOW_", "OPENAI_", "PREFECT_", "CENSUS_")


def places(portal, name="places", more="", rate=200):
    """A source of the portal's list, as a line of a study file."""
    fields = '{ id = "td:nth-child(1)", title = "td:nth-child(2)" }'
    return (
        f'sources.{name} = {{ kind = "html", url = "{portal.url}/places", key = ["id"], rate = {rate}, '
        f'rows = "table#list tbody tr", next = "a[rel=next]", fields = {fields}{more} }}\n'
    )


DETAILS = ', detail = { link = "td a", fields = { owner = "#owner" } }'


@contextmanager
def started(folder, arguments, ready, **environment):
    """The command, running in the background with a home in its folder, once it has printed `ready`."""
    folder.mkdir(exist_ok=True)
    clean = {name: value for name, value in os.environ.items() if not name.startswith(OURS)}
    environment = clean | environment | {"CIVICFLOW_HOME": str(folder / "home")}
    with (folder / "log").open("w") as log:
        process = subprocess.Popen(
            [*COMMAND, *arguments], cwd=folder, env=environment, stdout=log, stderr=log
        )
    try:
        eventually(lambda: ready in (folder / "log").read_text() or process.poll() is not None)
        assert process.poll() is None
        yield process
    finally:
        process.terminate()
        process.wait(90)
        print((folder / "log").read_text())


class Served:
    def __init__(self, folder, process, client, port, password):
        self.folder, self.process, self.client, self.password = folder, process, client, password
        self.url = f"http://127.0.0.1:{port}"

    def deployment(self, study):
        return self.client.read_deployment_by_name(f"civicflow/{study}")

    def start(self, study, job_variables=None, **parameters):
        deployment = self.deployment(study).id
        return self.client.create_flow_run_from_deployment(
            deployment, parameters=parameters, job_variables=job_variables
        ).id

    def state(self, flow_run):
        return self.client.read_flow_run(flow_run).state_type.value

    def ended(self, flow_run):
        eventually(lambda: self.client.read_flow_run(flow_run).state.is_final())
        return self.state(flow_run)

    def runs(self, study, *states):
        found = self.client.read_flow_runs(deployment_filter=DeploymentFilter(name={"any_": [study]}))
        return sorted(
            (run for run in found if run.state_type.value in states), key=lambda run: run.expected_start_time
        )


@contextmanager
def serving(folder, *arguments, port=None, **environment):
    port, reports = port or free_port(), free_port()
    arguments = [*(arguments or ["serve"]), "--port", str(port), "--reports-port", str(reports)]
    with started(folder, arguments, "The password is in", **environment) as process:
        password = environment.get("CIVICFLOW_PASSWORD") or Path(folder, "home/password").read_text().strip()
        with connected(Server(f"http://127.0.0.1:{port}/api", f"civicflow:{password}")) as client:
            served = Served(folder, process, client, port, password)
            served.reports = f"http://127.0.0.1:{reports}"
            yield served


def descendants(process, word=""):
    found = []
    for child in psutil.Process(process.pid).children(recursive=True):
        try:
            found += [child] * (word in " ".join(child.cmdline()))
        except psutil.NoSuchProcess:
            continue
    return found


def gone(processes):
    return not any(p.is_running() and p.status() != psutil.STATUS_ZOMBIE for p in processes)
