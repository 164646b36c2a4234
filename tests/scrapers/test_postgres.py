"""Locks and loads on a Postgres that restarts, and on one behind a pooler."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from civicflow.errors import InputError, PassingFault
from civicflow.storage import locks, runs
from civicflow.storage.database import open_database
from civicflow.storage.history import records
from civicflow.storage.locks import is_alive, sign_of_life, try_lock, wait_for_lock
from tests.databases import running_pgbouncer
from tests.scrapers.scripted import DETAILS

pytestmark = pytest.mark.parametrize("database_url", ["postgres"], indirect=True)
KEYED = 'kind = "json"\nkey = "id"\n'


@pytest.fixture(autouse=True)
def quick_locks(monkeypatch):
    monkeypatch.setattr(locks, "SECONDS_BETWEEN_CHECKS", 0.05)
    monkeypatch.setattr(locks, "SECONDS_TO_COME_BACK", 1.5)


@pytest.fixture
def pooled(postgres, database_url, monkeypatch):
    @contextmanager
    def through(*settings):
        with running_pgbouncer(postgres, *settings) as pooler:
            monkeypatch.setenv("CIVICFLOW_DATABASE_URL", pooler.url(database_url.rpartition("/")[2]))
            yield

    return through


def test_after_a_restart_during_a_crawl_another_run_still_waits_its_turn(db, postgres, gather, server):
    asked, go_on = threading.Event(), threading.Event()

    def slow_and_old(_):
        asked.set()
        go_on.wait(60)
        return [{"id": 1, "status": "old"}]

    def run():
        with wait_for_lock(db, "study"):
            return gather(server.url, KEYED)

    server.pages["/"] = slow_and_old
    with ThreadPoolExecutor() as threads:
        first = threads.submit(run)
        assert asked.wait(60)
        server.pages["/"] = [{"id": 1, "status": "new"}]
        postgres.stop()
        postgres.start()
        second = threads.submit(run)
        time.sleep(locks.SECONDS_TO_COME_BACK + 0.5)
        was_waiting = len(server.targets()) == 1
        go_on.set()
        assert [run.result().column("status") for run in (first, second)] == [["old"], ["new"]]
    assert was_waiting


def test_an_older_crawl_never_replaces_a_newer_even_with_no_lock(db, gather, server):
    def overtaken(_):
        server.pages["/"] = [{"id": 1, "status": "new"}]
        gather(server.url, KEYED)
        return [{"id": 1, "status": "old"}]

    server.pages["/"] = overtaken
    with pytest.raises(PassingFault, match="Run 2 stored source during this crawl"):
        gather(server.url, KEYED)
    assert records("study", "source")["status"].tolist() == ["new"]


def test_a_lock_whose_holder_died_passes_on(db):
    lock = locks._PostgresLock(db, "study")
    lock.acquire()
    lock._released.set()
    lock._keeper.join()
    lock._drop()
    with try_lock(db, "study") as got:
        assert got


def test_pooled_by_transaction_a_lock_has_one_holder_and_a_healthy_run_is_alive(pooled, gather, portal):
    with pooled("transaction"):
        db = open_database()
        with sign_of_life(db, "a run"), wait_for_lock(db, "study"):
            assert gather(portal.url + "/places", DETAILS).load.rows == 45
            portal.places.rows[0]["title"] = "Renamed"
            assert gather(portal.url + "/places", DETAILS).load.changed == 1
            for _ in range(20):
                with try_lock(db, "study") as got:
                    assert (got, is_alive(db, "a run")) == (False, True)
        assert not is_alive(db, "a run")
        db.dispose()


@pytest.mark.parametrize("settings", [("statement",), ("transaction", 2)])
def test_a_pooler_that_cannot_serve_a_run_is_refused_at_the_start(pooled, settings):
    refused = pytest.raises(InputError, match="pool by transaction or session, with ten")
    with pooled(*settings), refused, sign_of_life(db := open_database(), "a run"), wait_for_lock(db, "study"):
        pass


def test_the_command_outlives_a_restart_during_its_crawl(db, postgres, civicflow, server, tmp_path):
    def restarting(_):
        postgres.stop()
        postgres.start()
        return [{"id": 1, "status": "open"}]

    server.pages["/"] = restarting
    (tmp_path / "study.toml").write_text(f'name = "study"\n[sources.source]\nurl = "{server.url}"\n{KEYED}')
    called = civicflow("run", "study.toml", "--out", "out")
    assert called.status == 0, called.err
    assert records("study", "source")["status"].tolist() == ["open"]
    assert [run.state for run in runs.find(db)] == ["done"]
