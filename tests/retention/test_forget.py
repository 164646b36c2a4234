"""A forgotten record is nowhere, and stays out."""

import io
import json
from contextlib import suppress

import pandas as pd
import pytest
import sqlalchemy as sa
import zstandard
from prefect.server.database.orm_models import Base, Log

from civicflow.cli import main
from civicflow.errors import CivicflowError, InputError
from civicflow.retention.forget import forget
from civicflow.retention.prune import after_run
from civicflow.scrapers.drift import Drift, accept
from civicflow.storage import archive, runs
from civicflow.storage.database import open_database
from civicflow.storage.forgotten_keys import forgotten
from civicflow.storage.history import records
from civicflow.storage.trace import trace
from civicflow.studies.options import Keep
from tests.scrapers.scripted import DETAILS, Answer
from tests.translation.server import ModelServer

NAME = "Quillon Zarathy"
KEYED = 'kind = "json"\nkey = "id"\n'


def places_with(text, *folders):
    """Name every table of the database and every file that holds the text, compressed or not."""
    found, tables = set(), sa.MetaData()
    with open_database().connect() as connection:
        tables.reflect(connection)
        for table in tables.tables.values():
            for cell in (cell for row in connection.execute(table.select()) for cell in row):
                with suppress(TypeError, zstandard.ZstdError):
                    cell = zstandard.decompress(cell)
                found |= {table.name} if text in repr(cell) else set()
    files = (file for folder in folders for file in folder.rglob("*") if file.is_file())
    return found | {file.name for file in files if text.encode() in file.read_bytes()}


def people(count=30, **changed):
    return [
        {"id": n, "name": NAME if n == 7 else f"Person {n}", "city": "Springfield"} | changed
        for n in range(count)
    ]


def erase(*key, **options):
    return forget(open_database(), "study", "source", key, "On request.", **options)


def test_versions_and_pages_go_wherever_the_record_slid_and_other_evidence_stays(db, gather, portal, home):
    url, row = portal.url + "/places", portal.places.rows[10]
    row["title"], row["owner"] = NAME, "Owner Xyzzy"
    gather(url, DETAILS)
    del portal.places.rows[0]  # It moves from the second page to the first.
    gather(url, DETAILS)
    row["owner"] = "Owner Plugh"
    before = gather(url, DETAILS).frame

    done = erase("00011")
    assert (done.labels, done.versions) == (["id=00011"], 2)
    for text in NAME, "Xyzzy", "Plugh", "places/00011":
        assert places_with(text, home) == set()
    pd.testing.assert_frame_equal(
        records("study", "source"), before.query("id != '00011'").reset_index(drop=True)
    )
    assert [(load.rows, load.added, load.changed, load.removed) for load in gather.loads()] == [
        (44, 44, 0, 0),
        (43, 0, 0, 1),
        (43, 0, 0, 0),
    ]
    for key, erased in ("00012", [True, False]), ("00045", [False, False]):
        [found] = trace(db, "study", "source", [key])
        assert [archive.page(db, page).erased for page in found.versions[0].pages] == erased


def test_later_runs_leave_it_out_and_keep_no_page_of_it(db, gather, portal):
    url, source = portal.url + "/places", DETAILS + 'expect = { min_rows = 45, total = "#total" }'
    portal.places.rows[10]["title"] = NAME
    gather(url, source)
    erase("00011")
    result = gather(url, source)
    assert (result.load.rows, result.load.changes) == (44, 0)
    after_run(db, "study", Keep())
    assert places_with(NAME) == places_with("places/00011") == set()
    with db.connect() as connection:
        assert connection.execute(forgotten.select()).one().reason == "On request."


def test_held_crawls_and_ignored_columns_lose_it_too(db, gather, server):
    source = KEYED + 'ignore = "seen"'
    for day in ("Monday", "Tuesday"):
        server.pages["/"] = [row | {"seen": f"{row['name']} on {day}"} for row in people()]
        gather(server.url, source)
    server.pages["/"] = [*people(8), {"id": 99, "name": "Held Only"}]
    with pytest.raises(Drift):
        gather(server.url, source)
    erase("7")
    erase("99")
    assert places_with(NAME) == places_with("Held Only") == set()
    accept(db, "study", "source", "Real.")
    assert records("study", "source")["id"].tolist() == list(range(7))
    assert records("study", "source", 1)["seen"][7] == "Person 8 on Monday"


def test_a_workbook_is_erased_only_from_the_time_when_it_held_the_record(gather, server):
    for rows in people(7), people(8), [*people(8), {"id": 9, "name": "Later"}], people(7):
        pd.DataFrame(rows).to_excel(book := io.BytesIO(), index=False)
        server.pages["/a.xlsx"] = Answer(
            book.getvalue(), headers={"Content-Type": "application/octet-stream"}
        )
        gather(server.url + "/a.xlsx", 'kind = "file"\nkey = "id"')
    erase("7")
    with open_database().connect() as connection:
        books = archive.pages.select().where(archive.pages.c.url.endswith("xlsx")).order_by("id")
        assert [page.erased for page in connection.execute(books)] == [False, True, True, False]


def test_a_key_that_fits_several_records_needs_all_and_one_that_fits_none_is_refused(gather, server):
    server.pages["/"] = people(9)
    gather(server.url, KEYED)
    with pytest.raises(InputError, match=r"fits 9 records.*\n.*--all"):
        erase("city=Springfield")
    with pytest.raises(InputError, match="has no record '77'"):
        erase("77")
    assert main(["forget", "study", "source", "7", "--reason", " "]) == 2
    assert len(records("study", "source")) == 9
    assert erase("city=Springfield", several=True).versions == 9


def test_without_a_key_the_condition_keeps_the_record_out(gather, server):
    server.pages["/"] = people()
    gather(server.url, 'kind = "json"')
    erase(f"name={NAME}")
    server.pages["/"] = people(city="Shelbyville")
    assert NAME not in gather(server.url, 'kind = "json"').column("name")


def test_other_records_that_mention_it_are_named(gather, server):
    server.pages["/"] = [*people(), {"id": 99, "name": "A firm", "city": f"Care of {NAME}"}]
    gather(server.url, KEYED)
    assert not any("Other records" in place for place in erase("8").beyond_reach)
    assert "Other records of source in study" in erase("7").beyond_reach[0]


def test_prefects_logs_in_the_home_lose_it(gather, server, home):
    server.pages["/"] = people()
    gather(server.url, KEYED)
    (home / "prefect").mkdir()
    prefect = sa.create_engine(f"sqlite:///{home}/prefect/prefect.db")
    with prefect.begin() as connection:
        for table in Base.metadata.tables.values():
            connection.execute(sa.schema.CreateTable(table))
        for message in (f"{NAME} is unusual", "Stale: id = 7", "30 rows"):
            connection.execute(
                sa.insert(Log),
                {"name": "civicflow", "level": 30, "message": message, "timestamp": archive.now()},
            )
    erase("7")
    with prefect.connect() as connection:
        assert connection.scalars(sa.select(Log.message)).all() == ["30 rows"]
    prefect.dispose()
    assert places_with(NAME, home) == set()


def test_it_asks_first_on_a_terminal(gather, server, monkeypatch, capsys):
    server.pages["/"] = people()
    gather(server.url, KEYED)
    for stream in ("stdin", "stdout"):
        monkeypatch.setattr(f"sys.{stream}.isatty", lambda: True)
    for answer, status, rows in ("", 2, 30), ("y", 0, 29):
        monkeypatch.setattr("builtins.input", lambda _, answer=answer: answer)
        assert main(["forget", "study", "source", "7", "--reason", "Asked."]) == status
        assert len(records("study", "source")) == rows
    assert "Backups" in capsys.readouterr().out


STUDY = """
name = "study"
sources.source = { kind = "file", path = "people.csv", key = "id" }
sources.other = { kind = "file", path = "other.csv" }
translations.english = { source = "source", column = "name", from = "mn", to = "en" }
watches.large = { source = "source", where = "x > 100", show = ["name"] }
[analyses.groups]
kind = "cluster"
source = "source"
id = "name"
columns = ["x", "y"]
k = 2
methods = ["kmeans"]
[tables.clean]
source = "source"
steps = [{ do = "correct", where = { id = 7 }, set = { city = "Ogdenville" }, reason = "A slip" }]
"""


def test_a_studys_results_reports_alerts_and_answers_go_and_the_next_run_brings_nothing_back(
    civicflow, tmp_path, home, monkeypatch
):
    def run(x):
        rows = pd.DataFrame(people()).assign(
            x=lambda rows: rows["id"] % 2 * 20, y=lambda rows: rows["id"] % 5
        )
        rows.loc[7, "x"] = x
        rows.to_csv(tmp_path / "people.csv", index=False)
        called = civicflow("run", "study.toml", "--out", "out")
        assert called.status == 0, called.err

    (tmp_path / "study.toml").write_text(STUDY)
    (tmp_path / "other.csv").write_text("who\nSomeone\n")
    with ModelServer() as model:
        for name, value in {
            "OPENAI_BASE_URL": model.url,
            "OPENAI_API_KEY": "k",
            "CIVICFLOW_MODEL": "m",
        }.items():
            monkeypatch.setenv(name, value)
        run(20)
        run(500)
        assert places_with(NAME) >= {"alerts", "messages", "blobs", "model_answers"}

        called = civicflow("forget", "study.toml", "source", "7", "--reason", "On request.")
        assert "Your own copies of people.csv" in called.out
        assert places_with(NAME, home, tmp_path / "out") == set()
        assert "applied_corrections" not in places_with("Ogdenville")
        assert [run.outputs for run in runs.find(open_database())] == [None, None]

        (tmp_path / "study.toml").write_text(STUDY.partition("[tables")[0])
        run(600)
    assert places_with(NAME, tmp_path / "out") == set()
    assert json.loads((tmp_path / "out/results.json").read_text())["analyses"]["groups"]["rows"] == 29


def test_offline_uses_the_stored_rows_of_erased_pages_but_cannot_read_them_in_a_new_way(gather, portal):
    url = portal.url + "/places"
    gather(url, DETAILS)
    erase("00011")
    for _ in range(2):  # Before and after a run that finds the record on the site again.
        offline = gather(url, DETAILS, offline=True)
        assert (offline.load.rows, offline.load.changes, offline.generated) == (44, 0, True)
        pd.testing.assert_frame_equal(offline.frame, gather(url, DETAILS).frame)
    with pytest.raises(CivicflowError, match=r"forgotten record.*\n.*Run without --offline"):
        gather(url, DETAILS.replace("#owner", "h1"), offline=True)
