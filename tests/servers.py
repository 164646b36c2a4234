"""Fixtures that run the command: in this process on a shared Prefect server, or as a process of its own."""

import os
import subprocess
import sys
import time
from dataclasses import dataclass

import pytest

from civicflow.cli import main
from civicflow.flows.prefect_server import Server, connected, server_process

COMMAND = [sys.executable, "-m", "civicflow"]


@dataclass
class Called:
    status: int
    out: str
    err: str


@pytest.fixture(scope="session")
def shared_prefect(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CIVICFLOW_HOME", str(tmp_path_factory.mktemp("prefect")))
        starting = server_process("tests:secret")
        _, port = starting.__enter__()
    yield f"http://127.0.0.1:{port()}/api"
    starting.__exit__(None, None, None)


@pytest.fixture
def prefect_server(shared_prefect, home, monkeypatch):
    """A real server that all tests of a process share, since starting one takes seconds."""
    monkeypatch.setenv("PREFECT_API_URL", shared_prefect)
    monkeypatch.setenv("PREFECT_API_AUTH_STRING", "tests:secret")
    return shared_prefect


@pytest.fixture
def own_prefect(prefect_server, tmp_path):
    """A client of that server, with Prefect pointed at it as it is in a user's own flow."""
    from prefect.settings import temporary_settings

    storage = {"results.local_storage_path": tmp_path / "results"}
    with connected(Server(prefect_server, "tests:secret")) as client, temporary_settings(storage):
        yield client


@pytest.fixture
def civicflow(prefect_server, tmp_path, monkeypatch, capsys):
    """Calls the command in this process, in the test's folder."""
    monkeypatch.chdir(tmp_path)

    def call(*arguments):
        capsys.readouterr()
        status = main([str(argument) for argument in arguments])
        return Called(status, *capsys.readouterr())

    return call


def as_process(*arguments, cwd=None, **environment):
    done = subprocess.run(
        [*COMMAND, *map(str, arguments)],
        cwd=cwd,
        env=os.environ | environment,
        capture_output=True,
        text=True,
        timeout=600,
    )
    return Called(done.returncode, done.stdout, done.stderr)


def eventually(condition, seconds=180):
    """The first truthy value of `condition`."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "it did not happen in time"
        time.sleep(0.2)
    return value
