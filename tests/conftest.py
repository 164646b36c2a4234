import gc
import os
import signal
import tempfile
from pathlib import Path

import pytest
from hypothesis import settings

from civicflow.flows.prefect_server import CLIENT
from civicflow.settings import NO_TELEMETRY

# Prefect reads these when it is first imported, which may be while tests are collected.
os.environ.update(NO_TELEMETRY | CLIENT, PREFECT_HOME=tempfile.mkdtemp(prefix="civicflow-tests-"))

# A shell's background job ignores Ctrl-C, and so would the commands that tests start and then interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)

# As in the command: with so many modules loaded, each full collection takes a third of a second.
gc.set_threshold(200_000, 20, 20)

SHARED_DATA = Path(__file__).parents[2] / "shared" / "data"

pytest_plugins = ["tests.databases", "tests.pages", "tests.portals", "tests.servers"]

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=40)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """Each test has a home of its own, and none of the developer's settings or keys."""
    for name in list(os.environ):
        if name.startswith(("CIVICFLOW_", "OPENAI_", "PREFECT_", "CENSUS_")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("CIVICFLOW_HOME", str(tmp_path / "home"))
    return tmp_path / "home"


@pytest.fixture(scope="session")
def real_data():
    if not SHARED_DATA.is_dir():
        pytest.skip("the real data is not in ../shared/data")
    return SHARED_DATA


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """CI has every part installed, so a skip there is a failure."""
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome, report.longrepr = "failed", f"Skipped in CI: {report.longrepr}"
    return report
