import tomllib
from dataclasses import dataclass

import pytest
from pydantic import TypeAdapter

from civicflow.scrapers.collect import collect
from civicflow.scrapers.job import Job
from civicflow.scrapers.options import Source
from civicflow.storage import loads, records
from civicflow.storage.database import open_database
from tests.scrapers.scripted import Scripted

SOURCE = TypeAdapter(Source)


@pytest.fixture
def server():
    with Scripted() as server:
        yield server


@pytest.fixture
def other_server():
    with Scripted() as server:
        yield server


@dataclass
class Result:
    collected: object
    frame: object

    def __getattr__(self, name):
        return getattr(self.collected, name)

    @property
    def rows(self):
        return self.frame.astype(object).where(self.frame.notna(), None).to_dict("records")

    def column(self, name):
        return [row[name] for row in self.rows]


class Collector:
    """Collects a source that is written as in a study file. Unless it says so, it has no rate limit."""

    def __init__(self):
        self.runs = 0

    def job(self, url, text, *, scraper=None, **job):
        given = {"kind": "python", "function": "scraper:crawl"} if scraper else {"kind": "html"}
        given |= {"rate": float("inf"), "retries": 1} | ({"url": url} if url else {}) | tomllib.loads(text)
        self.runs += 1
        return Job(
            "study", "source", SOURCE.validate_python(given), self.runs, function=lambda _: scraper, **job
        )

    def __call__(self, url, text="", **job):
        collected = collect(open_database(), self.job(url, text, **job))
        return Result(collected, records.read(open_database(), collected.load.id))

    def loads(self):
        with open_database().connect() as connection:
            return connection.execute(loads.loads.select()).all()


@pytest.fixture(scope="session")
def empty_database(tmp_path_factory):
    """The bytes of a new SQLite database. Making its tables takes as long as most of these tests do."""
    path = tmp_path_factory.mktemp("empty") / "civicflow.db"
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("CIVICFLOW_DATABASE_URL", raising=False)
        patch.setenv("CIVICFLOW_HOME", str(path.parent))
        open_database().dispose()
    return path.read_bytes()


@pytest.fixture
def gather(home, empty_database):
    if not home.exists():
        home.mkdir(0o700)
        (home / "civicflow.db").touch(0o600)
        (home / "civicflow.db").write_bytes(empty_database)
    return Collector()
