"""What the first release stored opens whole, on SQLite and on Postgres, and its history goes on.

The databases hold generated records: see `desk.py`, and `write.py` for their nine runs.
"""

import json
import re
import sqlite3
import tarfile
import time
from contextlib import closing
from datetime import date
from hashlib import sha256
from pathlib import Path

import pandas as pd
import psycopg
import pytest
import requests
import sqlalchemy as sa
from warcio.archiveiterator import ArchiveIterator

from civicflow import records
from civicflow.report.site import serving_reports
from civicflow.storage.database import open_database
from tests.databases import free_port
from tests.released import desk
from tests.scrapers.scripted import Scripted
from tests.translation.server import ModelServer


@pytest.fixture(autouse=True)
def in_utc():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", "UTC")
        time.tzset()
        yield
    time.tzset()


@pytest.fixture
def said(database_url, home, tmp_path):
    """Restores the release's database and the desk's files, and gives what the release said about them."""
    kind = sa.make_url(database_url).get_backend_name()
    with tarfile.open(Path(__file__).with_name("desk.tar.xz")) as archive:
        dump, said = (archive.extractfile(name).read().decode() for name in (f"{kind}.sql", "said.json"))
    if kind == "sqlite":
        home.mkdir(exist_ok=True)
        with closing(sqlite3.connect(home / "civicflow.db")) as connection:
            connection.executescript(dump)
    else:
        with psycopg.connect(database_url) as connection:
            connection.execute(dump)
    desk.write_studies(tmp_path)
    yield json.loads(said)[kind]
    open_database().dispose()


@pytest.fixture
def site(said, tmp_path):
    with Scripted() as server:
        server.pages = desk.pages(3)
        desk.write_studies(tmp_path, server.url)
        yield server


def typed(places):
    return [row | {"opened": date(2020, 3, int(row["id"]))} for row in places]


def test_its_records_and_their_history_read_as_they_did(said, civicflow):
    for week in (1, 2, 3):
        assert records("inspections", "places", as_of=week).to_dict("records") == typed(desk.places(week))
    payments = records("inspections.toml", "payments")
    assert payments.iloc[0].tolist() == [
        *["Firm A", 1200.5, date(2024, 3, 24), pd.Timestamp("2024-03-24 14:30Z"), True, "02134"]
    ]
    assert (len(payments), len(records("inspections", "payments", origin="/srv/desk/trial.csv"))) == (4, 1)
    assert records("notices", "notices").to_dict("records") == desk.notices(30)
    assert len(pd.read_sql("SELECT id, score FROM inspections__places", open_database())) == 25

    assert civicflow("export", "inspections", "places", "--to", "then.parquet", "--as-of", 2).status == 0
    assert pd.read_parquet("then.parquet").to_dict("records") == typed(desk.places(2))
    for question, answer in said["printed"].items():
        assert civicflow(*question.split()).out == answer


def test_its_pages_runs_and_reports_are_all_there(said, civicflow):
    assert civicflow("archive", "inspections", "places", "--to", "all.warc").status == 0
    with Path("all.warc").open("rb") as file:
        replies = {
            (r.rec_headers["WARC-Target-URI"], r.content_stream().read()) for r in ArchiveIterator(file)
        }
    assert replies > {
        (desk.SITE + at, page.encode()) for n in (1, 2, 3) for at, page in desk.pages(n).items()
    }

    status = civicflow("status").out
    assert re.search(
        r"(?s)inspections\n.* 5\b.*failed.*page=2.*ledger\n.* 9\b.*done.*notices\n.* 7\b", status
    )
    assert "12 rows were found, against 30" in status

    port = free_port()
    with serving_reports(open_database(), "127.0.0.1", port, "me:secret"), requests.Session() as reader:
        reader.auth = ("me", "secret")
        assert "inspections" in reader.get(f"http://127.0.0.1:{port}/").text
        for run, files in said["reports"].items():
            for name, checksum in files.items():
                stored = reader.get(f"http://127.0.0.1:{port}/runs/{run}/{name}").content
                assert sha256(stored).hexdigest() == checksum

    assert civicflow("labels", "review", "ledger.toml", "--to", "sheet.csv").status == 0
    assert pd.read_csv("sheet.csv").set_index("original").loc["Unheard of", "category"] == "goods"


def test_a_new_run_continues_its_history_and_pays_for_nothing_again(site, civicflow, monkeypatch):
    with ModelServer() as model:
        monkeypatch.setenv("OPENAI_BASE_URL", model.url)
        monkeypatch.setenv("CIVICFLOW_MODEL", "generated")
        run = civicflow("run", "inspections.toml", "--out", "out")
    assert (run.status, model.log) == (0, []), run.err
    sources = json.loads(Path("out/results.json").read_text())["sources"]
    counts = {name: [of[n] for n in ("rows", "added", "changed", "removed")] for name, of in sources.items()}
    assert counts == {"places": [25, 0, 0, 0], "payments": [4, 0, 0, 0]}
    assert civicflow("changes", "inspections").out.count("0 added, 0 changed, 0 removed") == 2

    clean = pd.read_csv("out/tables/clean.csv")
    english = {title: f"EN {title}" for title in desk.TITLES} | {desk.CORRECTED_TITLE: desk.CORRECTION}
    assert dict(zip(clean["title"], clean["title_en"], strict=True)) == english
    assert clean["owner"][0] == "Owner A"


def test_the_drift_that_it_held_can_still_be_accepted(site, civicflow):
    site.pages["/notices"] = desk.notices(12)
    assert civicflow("accept", "notices", "notices", "--reason", "They expired.").status == 0
    assert civicflow("run", "notices.toml").status == 0
    assert records("notices", "notices").to_dict("records") == desk.notices(12)
    assert len(records("notices", "notices", as_of=6)) == 30
