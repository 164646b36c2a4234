"""The fixture `db`, which runs a test on SQLite and on a real Postgres."""

import itertools
import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import psycopg
import pytest

from civicflow.storage.database import open_database

USER = "nobody" if os.geteuid() == 0 else None  # Neither Postgres nor PgBouncer runs as root.


def postgres_programs():
    """The folder of the server's programs, which Debian keeps off the PATH."""
    found = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    return found and Path(found).resolve().parent


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class Postgres:
    """A server on loopback, or a pooler in front of one."""

    password = "never-in-a-message"

    def __init__(self, port, command, **how):
        self.port, self._numbers = port, itertools.count(1)
        self._launch = lambda: subprocess.Popen(command, stderr=subprocess.DEVNULL, **how)

    def start(self):
        self.process, deadline = self._launch(), time.monotonic() + 120
        while True:
            try:
                return self.execute("SELECT 1")
            except psycopg.OperationalError:
                if self.process.poll() is not None or time.monotonic() > deadline:
                    raise
                time.sleep(0.05)

    def stop(self, how=signal.SIGINT):
        self.process.send_signal(how)
        self.process.wait()

    def url(self, database="postgres"):
        return f"postgresql://civicflow:{self.password}@127.0.0.1:{self.port}/{database}"

    def execute(self, statement, database="postgres"):
        with psycopg.connect(self.url(database), autocommit=True) as connection:
            connection.execute(statement)

    @contextmanager
    def database(self):
        """The URL of a new, empty database."""
        name = f"test_{next(self._numbers)}"
        self.execute(f"CREATE DATABASE {name} STRATEGY file_copy")
        try:
            yield self.url(name)
        finally:
            self.execute(f"DROP DATABASE {name} WITH (FORCE)")


@contextmanager
def running_postgres(*, durable=False):
    programs = postgres_programs()
    with tempfile.TemporaryDirectory(prefix="civicflow-postgres-") as folder:
        Path(folder, "password").write_text(Postgres.password)
        if USER:
            shutil.chown(folder, USER)
            shutil.chown(f"{folder}/password", USER)
        how = {"user": USER, "cwd": folder, "stdout": subprocess.DEVNULL}
        first = ["-U", "civicflow", "-A", "password", "--pwfile=password", "-E", "UTF8", "--locale=C", "-N"]
        subprocess.run([programs / "initdb", "-D", "data", *first], check=True, **how)
        port = free_port()
        address = ["-h", "127.0.0.1", "-p", str(port), "-k", ""]
        command = [programs / "postgres", "-D", "data", *address, *([] if durable else ["-F"])]
        server = Postgres(port, command, **how)
        try:
            server.start()
            yield server
        finally:
            server.stop(signal.SIGQUIT)


@contextmanager
def running_pgbouncer(server, pool_mode, pool_size=20):
    if not (program := shutil.which("pgbouncer", path=f"{os.environ['PATH']}:/usr/sbin")):
        pytest.skip("PgBouncer is not installed")
    with tempfile.TemporaryDirectory(prefix="civicflow-pgbouncer-") as folder:
        Path(folder).chmod(0o755)
        Path(folder, "users").write_text(f'"civicflow" "{server.password}"')
        port = free_port()
        Path(folder, "pgbouncer.ini").write_text(
            f"[databases]\n* = host=127.0.0.1 port={server.port}\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
            f"auth_type = plain\nauth_file = users\npool_mode = {pool_mode}\n"
            f"default_pool_size = {pool_size}\nserver_round_robin = 1\nquery_wait_timeout = 3\n"
        )
        pooler = Postgres(port, [program, "pgbouncer.ini"], user=USER, cwd=folder)
        try:
            pooler.start()
            yield pooler
        finally:
            pooler.stop(signal.SIGKILL)


@pytest.fixture(scope="session")
def postgres():
    if not postgres_programs():
        pytest.skip("Postgres is not installed")
    with running_postgres() as server:
        yield server


@pytest.fixture(params=["sqlite", "postgres"])
def database_url(request, home, monkeypatch):
    """An empty database, which the settings name: so do commands and processes that the test starts."""
    if request.param == "sqlite":
        yield f"sqlite:///{home / 'civicflow.db'}"
        return
    with request.getfixturevalue("postgres").database() as url:
        monkeypatch.setenv("CIVICFLOW_DATABASE_URL", url)
        yield url


@pytest.fixture
def db(database_url):
    engine = open_database()
    yield engine
    engine.dispose()
