import subprocess
import sys
import time
from contextlib import suppress

import psutil
import pytest

from civicflow.errors import CivicflowError
from civicflow.practice.web import json
from civicflow.progress import interrupted
from civicflow.scrapers.browser import chrome

OWNER = """
from civicflow.practice.web import json
from civicflow.progress import interrupted
from civicflow.scrapers.browser.chrome import Chrome
browser = Chrome("civicflow")
print("started", flush=True)
input()
"""


def drivers():
    return [child for child in psutil.Process().children() if child.name() == "chromedriver"]


def running(processes):
    def runs(process):
        with suppress(psutil.NoSuchProcess):
            return process.is_running() and process.status() != psutil.STATUS_ZOMBIE

    return [process for process in processes if runs(process)]


def wait_until_gone(processes):
    deadline = time.monotonic() + 60
    while running(processes) and time.monotonic() < deadline:
        time.sleep(0.05)
    return running(processes)


def test_no_process_or_profile_outlives_an_owner_that_is_killed(chromium, tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", OWNER], text=True, **pipes) as owner:
        owner.stdout.readline()
        started = psutil.Process(owner.pid).children(recursive=True)
        assert list(tmp_path.glob("civicflow-*/profile"))
        owner.kill()
    assert len(started) > 3
    assert wait_until_gone(started) == []
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("victim", ["browser", "page"])
def test_a_browser_that_crashes_is_replaced_and_none_is_left(places, portal, victim):
    answer, started, others = portal.routes["/api/places"], [], drivers()

    def crashing(request):
        [driver] = set(drivers()) - set(others)
        if request.query["page"] == "3" and not started:
            started.extend([driver, *driver.children(recursive=True)])
            pages = [
                process for process in running(started) if "--type=renderer" in " ".join(process.cmdline())
            ]
            for process in pages if victim == "page" else running(started[1:]):
                process.kill()
        elif started:
            started.extend([driver, *driver.children(recursive=True)])
        return answer(request)

    portal.routes["/api/places"] = crashing
    rows, _ = places("/app/places", next="#next", retries=1)
    assert len(rows) == 45
    assert len(portal.paths("/app/")) == 2
    assert wait_until_gone(started) == []


def test_an_interruption_ends_a_browser_that_is_waiting(places, portal):
    others, started = drivers(), []

    def interrupting(_):
        [driver] = set(drivers()) - set(others)
        started.extend([driver, *driver.children(recursive=True)])
        interrupted.set()
        return json({})

    portal.routes["/api/places"] = interrupting
    try:
        with pytest.raises(CivicflowError, match="stopped"):
            places("/app/places", browser={"wait": "#never", "patience": 600})
    finally:
        interrupted.clear()
    assert started
    assert wait_until_gone(started) == []


def test_a_page_that_hangs_its_browser_times_out(items):
    with pytest.raises(CivicflowError, match="no answer for 2 seconds"):
        items("for (;;);", timeout=2)


def test_with_no_chrome_the_message_says_how_to_get_one(scrape, monkeypatch, tmp_path):
    monkeypatch.setenv("CIVICFLOW_CHROME", str(tmp_path / "absent"))
    assert not chrome.available()
    with pytest.raises(CivicflowError, match="apt install chromium chromium-driver"):
        scrape("/app/places", kind="html", table="#list", browser=True)


def test_with_no_driver_selenium_manager_is_asked_with_its_statistics_off(monkeypatch, tmp_path):
    browser, manager = tmp_path / "chrome", tmp_path / "manager"
    answer = '{"logs": [], "result": {"driver_path": "/cache/chromedriver"}}'
    for program in (browser, manager):
        program.write_text(f"#!/bin/sh\necho \"$@\" > $0.asked\necho '{answer}'\n")
        program.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("SE_MANAGER_PATH", str(manager))
    assert chrome.find_chrome(["chrome"]) == (str(browser), "/cache/chromedriver")
    assert "--avoid-stats" in (tmp_path / "manager.asked").read_text().split()


def test_a_driver_that_cannot_be_downloaded_is_named(monkeypatch, tmp_path):
    (browser := tmp_path / "chrome").write_text("#!/bin/sh\necho Google Chrome 130.0.6723.58\n")
    browser.chmod(0o755)
    for name, value in {"PATH": tmp_path, "SE_CACHE_PATH": tmp_path, "SE_OFFLINE": "true"}.items():
        monkeypatch.setenv(name, str(value))
    with pytest.raises(CivicflowError, match="put a chromedriver"):
        chrome.find_chrome(["chrome"])


def test_a_chrome_that_does_not_start_is_not_available(chromium, monkeypatch):
    assert chrome.available()
    monkeypatch.setenv("CIVICFLOW_CHROME", "false")
    assert not chrome.available()
