"""`records`, and the verbs changes, trace and export."""

import hashlib
import time
from datetime import UTC, date, datetime

import pandas as pd
import pytest

import civicflow
from civicflow.cli import main
from civicflow.errors import InputError
from civicflow.storage import archive, changes, runs
from civicflow.tables.read import read_file


@pytest.fixture(autouse=True)
def in_ulaanbaatar():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", "UBN-8")
        time.tzset()
        yield
    time.tzset()


@pytest.fixture
def command(capsys):
    def run(*arguments, status=0):
        assert main([str(argument) for argument in arguments]) == status, capsys.readouterr().err
        printed = capsys.readouterr()
        return (printed.err if status else printed.out).splitlines()

    return run


@pytest.fixture
def three_runs(store):
    store({"id": [1, 2], "name": ["Deli", "Cafe"], "score": [90, 80]}, at="2026-03-01T23:30:00.5+08:00")
    store({"id": [1, 3], "name": ["Deli", "Bar"], "score": [71, None]}, at="2026-03-02T00:30+08:00")
    store({"id": [1, 2], "name": ["Deli", "Cafe"], "score": [90, 85]}, at="2026-03-09T06:00+08:00")


@pytest.mark.usefixtures("three_runs")
def test_as_of_takes_a_run_a_moment_or_the_end_of_a_local_day():
    expected = {
        None: 3,
        2: 2,
        "2": 2,
        "2026-03-01": 1,
        "20260302": 2,
        date(2026, 3, 2): 2,
        "2026-03-01 23:30:00+08:00": 1,
        "2026-03-02T00:29": 1,
        "2026-03-01T17:00Z": 2,
        datetime(2026, 3, 1, 17, tzinfo=UTC): 2,
        pd.Timestamp("2026-03-02 00:10"): 1,
    }
    assert {when: civicflow.records("city", "places", when).attrs["run"] for when in expected} == expected
    assert list(civicflow.records("city", "places", "2026-03-01").name) == ["Deli", "Cafe"]


@pytest.mark.usefixtures("three_runs")
def test_what_cannot_be_found_is_named_with_what_can():
    for arguments, message in [
        (("city", "places", "2026-02-28"), r"first collected in run 1 \(2026-03-01 23:30:00\+08:00\)"),
        (("city", "places", "03/01/2026"), "Write 12, 2026-03-01"),
        (("city", "places", "2026"), "No run 2026 .* Choose from 3, 2 and 1"),
        (("city", "place"), "Did you mean 'places'"),
        (("cty", "places"), "Did you mean 'city'"),
        (("city", "places", None, "other.csv"), "Choose from: declared"),
    ]:
        with pytest.raises(InputError, match=message):
            civicflow.records(*arguments)


def test_an_empty_database_says_where_it_is(command, home):
    assert command("changes", "city", status=2) == [
        f"Nothing is stored in {home / 'civicflow.db'}. Run a study first."
    ]


def test_a_study_is_named_by_its_name_or_its_file(store, tmp_path):
    store({"id": [1]})
    (tmp_path / "study.toml").write_text('name = "city"\nhalf_written = true')
    assert list(civicflow.records(tmp_path / "study.toml", "places").id) == [1]


def test_the_default_origin_is_the_declared_one_or_the_only_one(store, tmp_path, monkeypatch, caplog):
    monkeypatch.chdir(tmp_path)
    store({"id": [1]}, origin=str(tmp_path / "a.csv"))
    assert list(civicflow.records("city", "places").id) == [1]
    store({"id": [2]}, origin="http://127.0.0.1:1")
    with pytest.raises(InputError, match="Name one with --origin"):
        civicflow.records("city", "places")
    store({"id": [3]})
    store({"id": [4]}, origin=str(tmp_path / "a.csv"))
    assert list(civicflow.records("city", "places").id) == [3]
    assert "Its last run read another origin" in caplog.text
    assert list(civicflow.records("city", "places", origin="a.csv").id) == [4]
    with pytest.raises(InputError, match="Run 4 took places from the origin"):
        civicflow.records("city", "places", as_of=4)


@pytest.mark.usefixtures("three_runs")
def test_changes_compares_the_last_run_with_the_one_before(command):
    assert command("changes", "city") == [
        "places: run 2 (2026-03-02 00:30:00+08:00) -> run 3 (2026-03-09 06:00:00+08:00)",
        "  1 added, 1 changed, 1 removed",
        "  + id=2  name: Cafe; score: 85",
        "  ~ id=1",
        "      score: 71 -> 90",
        "  - id=3  name: Bar",
    ]


@pytest.mark.usefixtures("three_runs")
def test_changes_over_several_runs_are_net(command):
    assert command("changes", "city", "--since", "2026-03-01")[1:] == [
        "  0 added, 1 changed, 0 removed",
        "  ~ id=2",
        "      score: 80 -> 85",
    ]
    assert command("changes", "city", "--until", 1, "--limit", 1) == [
        "places: nothing stored -> run 1 (2026-03-01 23:30:00+08:00)",
        "  2 added, 0 changed, 0 removed",
        "  + id=1  name: Deli; score: 90",
        "  ... and 1 more. Raise --limit, or write them all with --to FILE.",
    ]
    assert "Swap" in command("changes", "city", "--since", 3, "--until", 1, status=2)[0]
    assert "later --until" in command("changes", "city", "--until", "2020-01-01", status=2)[0]


@pytest.mark.usefixtures("three_runs")
def test_changes_can_be_written_as_a_table(command, tmp_path):
    command("changes", "city", "--until", 2, "--limit", 0, "--to", tmp_path / "changes.csv")
    assert (tmp_path / "changes.csv").read_text("utf-8-sig").splitlines() == [
        "source,change,record,column,old,new",
        "places,added,id=3,id,,3",
        "places,added,id=3,name,,Bar",
        "places,changed,id=1,score,90,71",
        "places,removed,id=2,id,2,",
        "places,removed,id=2,name,Cafe,",
        "places,removed,id=2,score,80,",
    ]


def test_more_differences_than_can_be_listed_are_still_counted(store, command, tmp_path, monkeypatch):
    monkeypatch.setattr(changes, "MOST_FIELDS", 50)
    store({"id": range(51)})
    assert command("changes", "city")[1] == "  51 added, 0 changed, 0 removed"
    assert "too many to list" in command("changes", "city", "--to", tmp_path / "all.csv", status=2)[0]


def test_changes_stay_within_one_origin_and_name_it(store, command):
    store({"id": [1, 2]})
    store({"id": [1]}, origin="/part.csv")
    title, counts, _ = command("changes", "city")
    assert title.startswith("places (from /part.csv): nothing stored -> run 2")
    assert counts == "  1 added, 0 changed, 0 removed"
    assert "history of its own" in command("changes", "city", "--since", 1, status=2)[0]
    assert command("changes", "city", "--origin", "declared")[1] == "  2 added, 0 changed, 0 removed"


def test_a_retried_run_is_compared_with_the_run_before_it(store, command):
    store({"id": [1]}, run=1)
    store({"id": [1, 2]}, run=2)
    store({"id": [1, 2]}, run=2)
    assert command("changes", "city")[1] == "  1 added, 0 changed, 0 removed"


def test_a_new_reading_and_its_new_columns_are_not_passed_off_as_changes_at_the_site(store, command):
    store({"id": [1], "old": ["a"]})
    store({"id": [1], "new": ["a"]}, reading=True)
    assert command("changes", "city")[2:] == [
        "  Archived pages were read again (--offline): these need not be changes at the site.",
        "  New columns: new",
        "  Dropped columns: old",
        "  ~ id=1",
        "      new: (blank) -> a",
        "      old: a -> (blank)",
    ]
    assert "by a new reading" in command("trace", "city", "places", 1)[4]


def test_a_source_with_no_key_has_changes_and_traces_too(store, command):
    store({"name": ["a", "a", "b"]}, key=None)
    store({"name": ["a", "c"]}, key=None)
    assert command("changes", "city")[2:] == [
        "  + row 2  name: c",
        "  - row 2  name: a",
        "  - row 3  name: b",
    ]
    assert [line.split(" in ")[0] for line in command("trace", "city", "places", "name=b")] == [
        "places: name=b",
        "  Added",
        "    name: b",
        "  Removed",
    ]
    assert "write COLUMN=VALUE" in command("trace", "city", "places", "b", status=2)[0]


def test_a_sites_control_characters_reach_no_terminal(store, command):
    store({"id": ["a"], "name": ["x"]})
    store({"id": ["a"], "name": ["\x1b[2J\n  - id=forged\0\u202e"]})
    for lines in command("changes", "city"), command("trace", "city", "places", "a"):
        assert r"name: x -> \x1b[2J\n  - id=forged\x00\u202e" in [line.strip() for line in lines]


@pytest.mark.usefixtures("three_runs")
def test_trace_follows_a_record_through_its_removal_and_return(command):
    assert command("trace", "city", "places", 2) == [
        "places: id=2",
        "  Added in run 1 (2026-03-01 23:30:00+08:00)",
        *["    id: 2", "    name: Cafe", "    score: 80"],
        "  Removed in run 2 (2026-03-02 00:30:00+08:00)",
        "  Came back in run 3 (2026-03-09 06:00:00+08:00)",
        *["    id: 2", "    name: Cafe", "    score: 85"],
        "  It is a current record.",
    ]
    assert command("trace", "city", "places", 9, status=2) == [
        "places has never had a record '9'. Give the id as stored, or write COLUMN=VALUE."
    ]


def test_trace_finds_by_the_start_of_a_key_or_by_any_column_in_each_origin(store, command):
    key = ["id", "year"]
    store({"id": [1, 1, 2], "year": [2018, 2019, 2019], "name": ["a", "a", "b"]}, key=key)
    store({"id": ["1"], "year": [2019], "name": ["c"]}, key=key, origin="/part.csv")

    def found(*key):
        return [line for line in command("trace", "city", "places", *key) if line.startswith("places")]

    assert found(1, 2018) == ["places: id=1, year=2018"]
    assert found(1)[1:] == ["places: id=1, year=2019", "places (from /part.csv): id=1, year=2019"]
    assert found("Name=b", "year=2019") == ["places: id=2, year=2019"]


def test_trace_gives_the_page_that_proves_each_version(db, store, command, tmp_path):
    crawl = archive.start_crawl(
        db, study="city", source="places", origin="declared", scope="", run=1, refresh=False
    )
    body, html = "<p>Москва</p>".encode("cp1251"), {"content-type": "text/html; charset=windows-1251"}
    page = archive.ArchivedPage("https://example.org/1.exe", body, "http", headers=html)
    page.fetched_at = datetime(2026, 3, 1, 15, tzinfo=UTC)
    archive.CrawlPages(db, crawl).save(page)
    store({"id": [1]}, evidence={"page": [page.id]})
    checksum = hashlib.sha256(body).hexdigest()
    saved = tmp_path / "proof" / f"{checksum[:16]}.html"
    assert command("trace", "city", "places", 1, "--pages", saved.parent)[2:6] == [
        "    From     https://example.org/1.exe",
        "    Fetched  2026-03-01 23:00:00+08:00",
        f"    SHA-256  {checksum}",
        f"    Saved    {saved}",
    ]
    assert saved.read_bytes() == body


def test_trace_shows_a_correction_beside_the_version_that_it_was_applied_to(db, store, command):
    with db.begin() as connection:
        for _ in range(3):
            runs.register(connection, study="city", snapshot="", options={}, served=False)
    store({"id": [1, 2], "score": [900, 900]})
    store({"id": [1, 2], "score": [90, 900]})
    store({"id": [2], "score": [900]}, origin="/practice.csv")
    for run, record in (1, 1), (3, 2):
        fix = {"key": {"id": record}, "column": "score", "old": 900, "new": 90, "reason": "A typing slip"}
        runs.record_corrections(db, run, "clean", "places", [fix])
    lines = command("trace", "city", "places", 1)
    corrected = "    Corrected in the table clean (run 1): score: 900 -> 90. Reason: A typing slip"
    assert [n for n, line in enumerate(lines) if "Corrected" in line] == [lines.index(corrected)] == [4]
    assert "Corrected" not in "".join(command("trace", "city", "places", 2, "--origin", "declared"))


@pytest.mark.usefixtures("three_runs")
def test_export_writes_the_rows_of_a_day_and_says_which(command, tmp_path):
    path = tmp_path / "then.parquet"
    assert command("export", "city", "places", "--to", path, "--as-of", "2026-03-01") == [
        f"{path}: 2 rows of places, as of run 1 (2026-03-01 23:30:00+08:00)"
    ]
    assert pd.read_parquet(path).to_dict("list") == {
        "id": [1, 2],
        "name": ["Deli", "Cafe"],
        "score": [90, 80],
    }


def test_an_export_keeps_formulas_as_text_and_negative_numbers_as_numbers(store, command, tmp_path):
    store({"id": ["=1+1"], "amount": [-5.0]})
    for name in "rows.csv", "rows.xlsx", "rows.jsonl":
        command("export", "city", "places", "--to", tmp_path / name)
    assert (tmp_path / "rows.csv").read_text("utf-8-sig").splitlines()[1] == "'=1+1,-5.0"
    assert read_file(tmp_path / "rows.xlsx").values.tolist() == [["=1+1", -5]]
    assert (tmp_path / "rows.jsonl").read_text() == '{"id":"=1+1","amount":-5.0}\n'
