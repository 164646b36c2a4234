import tomllib
from dataclasses import dataclass
from pathlib import Path

import pytest

from civicflow.cli import main
from civicflow.scrapers.collect import collect
from civicflow.storage import records
from civicflow.storage.database import open_database
from civicflow.studies.load import load_study
from tests.scrapers.scripted import Scripted


@dataclass
class Drafted:
    status: int
    out: str
    err: str

    @property
    def text(self):
        assert self.status == 0, self.err
        return Path("mine.toml").read_text(encoding="utf-8")

    @property
    def source(self):
        return tomllib.loads(self.text)["sources"]["mine"]

    def collected(self):
        """Every row, as a run collects it."""
        print(self.text)
        snapshot, db = load_study("mine.toml"), open_database()
        job = snapshot.job("mine")
        return records.read(db, collect(db, job).load.id)


@pytest.fixture
def new(tmp_path, monkeypatch, capsys):
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")

    def new(origin, *more, name="mine"):
        pace = ["--rate", "inf"] if str(origin).startswith("http") else []
        return Drafted(main(["new", name, "--from", str(origin), *pace, *more]), *capsys.readouterr())

    return new


@pytest.fixture
def site():
    with Scripted() as site:
        yield site


@pytest.fixture
def draft(new, site):
    def draft(page, *more):
        site.pages["/list"] = page
        return new(f"{site.url}/list", *more)

    return draft
