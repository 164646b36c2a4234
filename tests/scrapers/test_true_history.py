"""What the history says happened is what happened at the site."""

import json
import zipfile
from contextlib import nullcontext
from datetime import UTC, date, datetime, timedelta

import pandas as pd
import pytest

from civicflow.cli import main
from civicflow.errors import InputError, PassingFault
from civicflow.practice.trouble import Trouble
from civicflow.practice.web import Response
from civicflow.scrapers.drift import Drift, accept
from civicflow.storage import archive
from civicflow.storage.database import open_database
from civicflow.storage.history import records
from tests.scrapers.scripted import DETAILS, ITEMS, PLACES, Answer, items

KEYED = 'kind = "json"\nkey = "id"\n'
CSV = 'kind = "file"\nkey = "id"\n'


def table(header, rows):
    text = "\n".join([header, *(",".join(map(str, row)) for row in rows), ""])
    return Answer(text, headers={"Content-Type": "text/csv"})


def counts(result):
    return result.load.added, result.load.changed, result.load.removed


@pytest.fixture
def clock(monkeypatch):
    """Sets the time by which crawls are begun, held and judged."""
    return lambda moment: monkeypatch.setattr(archive, "now", lambda: moment)


def test_a_record_withdrawn_mid_crawl_does_not_retire_its_neighbour(gather, server):
    names, source = [f"n{n}" for n in range(30)], ITEMS + 'key = "name"\nnext = "a"'

    def first_page(_):
        shown = items(*names[:15], next="/2")
        if withdrawn:
            names.remove(withdrawn.pop())  # n15 slides onto the page that has just been read.
        return shown

    withdrawn = []
    server.pages |= {"/": first_page, "/2": lambda _: items(*names[15:])}
    gather(server.url + "/", source)
    withdrawn.append("n3")
    assert "n15" in gather(server.url + "/", source).column("name")
    assert gather(server.url + "/", source).column("name") == names
    assert sum(load.removed for load in gather.loads()) == 1


def test_a_list_is_read_twice_only_when_a_record_is_missing(gather, portal):
    gather(portal.url + "/places", DETAILS)
    portal.log.clear()
    gather(portal.url + "/places", DETAILS)
    assert portal.paths().count("/places") == 1
    portal.log.clear()
    portal.places.rows.pop()
    assert counts(gather(portal.url + "/places", DETAILS)) == (0, 0, 1)
    assert (portal.paths().count("/places"), len(portal.paths("/places/"))) == (2, 44)


def test_replacing_all_keys_is_a_drift(gather, server):
    server.pages["/"] = [{"id": n} for n in range(100)]
    gather(server.url, KEYED)
    server.pages["/"] = [{"id": n} for n in range(100, 200)]
    with pytest.raises(Drift, match="100 of the last good run's keys are gone"):
        gather(server.url, KEYED)


def test_a_retry_30_days_later_reads_no_old_page(gather, portal, clock):
    portal.trouble = Trouble("error_page", "503", where="page=3")
    with pytest.raises(PassingFault):
        gather(portal.url + "/places", PLACES)
    portal.trouble, portal.places.rows[0]["title"] = None, "Today's"
    clock(datetime.now(UTC) + timedelta(days=30))
    gather.runs -= 1
    assert gather(portal.url + "/places", PLACES).column("title")[0] == "Today's"


def test_a_record_whose_details_fail_is_marked_in_exports_and_trace_until_they_are_back(
    gather, portal, tmp_path, capsys
):
    owner, routes = gather(portal.url + "/places", DETAILS).column("owner")[2], portal.routes
    portal.routes = {"/places/00003": lambda _: Response(status=500)} | routes
    portal.places.rows[2]["title"] = "REVOKED"
    gather(portal.url + "/places", DETAILS)
    main(["export", "study", "source", "--to", str(tmp_path / "a.csv")])
    exported = pd.read_csv(tmp_path / "a.csv").dropna(subset="stale")
    assert exported[["title", "owner", "stale"]].to_numpy().tolist() == [
        ["REVOKED", owner, f"since {date.today()}"]
    ]
    main(["trace", "study", "source", "00003"])
    assert "It is a current record, and is stale." in capsys.readouterr().out

    portal.routes = routes
    result = gather(portal.url + "/places", DETAILS)
    assert (counts(result), "stale" in result.frame) == ((0, 0, 0), False)


def test_one_repeated_key_is_kept_and_many_are_a_drift(gather, server):
    rows = [{"id": n, "name": f"Firm {n}"} for n in range(200)]
    server.pages["/"] = [*rows, {"id": 7, "name": "Another"}]
    assert gather(server.url, KEYED).load.rows == 201
    assert counts(gather(server.url, KEYED)) == (0, 0, 0)
    server.pages["/"] = [*rows, *({"id": n, "name": "Another"} for n in range(40))]
    with pytest.raises(Drift, match=r"the key \(id\) is blank or repeated in 80 of 240 rows"):
        gather(server.url, KEYED)


def test_a_few_cells_that_do_not_fit_are_kept_and_many_are_a_drift(gather, server):
    source = CSV + 'types.jobs = "integer"'
    server.pages["/a.csv"] = table("id,jobs", [(n, "TBA" if n == 3 else n) for n in range(100)])
    row = gather(server.url + "/a.csv", source).rows[3]
    assert row == {"id": 3, "jobs": None, "jobs (as written)": "TBA"}
    server.pages["/a.csv"] = table("id,jobs", [(n, f"{n} jobs" if n < 30 else n) for n in range(100)])
    with pytest.raises(Drift, match="30 of 100 cells of 'jobs' do not fit its type"):
        gather(server.url + "/a.csv", source)


@pytest.mark.parametrize("declared", [False, True])
@pytest.mark.parametrize(
    ("kind", "written"),
    [("date", "03/{:02}/2024"), ("number", '"$1,2{:02}.50"'), ("datetime", "2024-03-{:02}T17:30-07:00")],
)
def test_one_new_word_among_values_changes_no_other_record(gather, server, kind, written, declared):
    source, rows = CSV + f'types.v = "{kind}"' * declared, [(n, written.format(n)) for n in range(1, 29)]
    server.pages["/a.csv"] = table("id,v", rows)
    first = gather(server.url + "/a.csv", source)
    server.pages["/a.csv"] = table("id,v", [*rows, (29, "pending")])
    assert counts(gather(server.url + "/a.csv", source)) == (1, 0, 0)
    server.pages["/a.csv"] = table("id,v", [*rows, (29, written.format(29))])
    assert counts(gather(server.url + "/a.csv", source)) == (0, 1, 0)
    pd.testing.assert_frame_equal(records("study", "source", as_of=1), first.frame)


def test_an_ignored_column_makes_no_version_and_is_still_up_to_date(gather, server):
    source = KEYED + 'ignore = "Updated"'
    for day, acres in enumerate([5, 5, 9], 1):
        server.pages["/"] = [{"id": 1, "acres": acres, "Updated": f"day {day}"}]
        gather(server.url, source)
    assert [load.changed for load in gather.loads()] == [0, 0, 1]
    assert [records("study", "source", run)["Updated"][0] for run in (1, 2, 3)] == ["day 1", "day 2", "day 3"]


def test_accept_stores_every_held_crawl_under_its_own_time(db, gather, server):
    sizes, times = [100, 50, 0, 40], []
    for size in sizes:
        server.pages["/"] = [{"id": n} for n in range(size)]
        with pytest.raises(Drift) if times else nullcontext():
            gather(server.url, KEYED)
        times.append(datetime.now(UTC))
    with pytest.raises(InputError, match="No crawl of run 9 is held"):
        accept(db, "study", "source", "Real.", leave_out=[9])
    accept(db, "study", "source", "Real, but for an outage.", leave_out=[3])
    assert [len(records("study", "source", moment)) for moment in times] == [100, 50, 50, 40]


def test_a_crawl_that_is_accepted_late_goes_before_the_runs_that_followed_it(db, gather, server):
    server.pages["/"] = everything = [{"id": n} for n in range(100)]
    gather(server.url, KEYED)
    server.pages["/"] = everything[:10]
    with pytest.raises(Drift):
        gather(server.url, KEYED)
    server.pages["/"] = everything
    assert "What run 2 found is still held" in gather(server.url, KEYED).notes[0]
    accept(db, "study", "source", "They were withdrawn for a day.")
    assert [len(records("study", "source", run)) for run in (1, 2, 3, None)] == [100, 10, 100, 100]


def held_runs(gather, server, days):
    """Collect each day's ids with nobody to accept a drift, and return the runs that failed."""
    failed = []
    for run, ids in enumerate(days, 1):
        server.pages["/"] = [{"id": n} for n in ids]
        try:
            gather(server.url, KEYED)
        except Drift:
            failed.append(run)
    return failed


def test_an_early_drift_is_stored_once_later_crawls_show_that_such_losses_are_usual(gather, server):
    days = [range(20), *(range(5 + 3 * day, 20 + 3 * day - day % 2) for day in range(6))]
    failed = held_runs(gather, server, days)
    assert 2 in failed and len(days) not in failed
    assert [set(records("study", "source", run)["id"]) for run in range(1, 8)] == [set(ids) for ids in days]


def test_the_run_that_stores_held_crawls_counts_their_rows(gather, monkeypatch):
    def run(*ids):
        return gather(None, 'key = "id"\ncovers = "additions"', scraper=lambda _: [{"id": n} for n in ids])

    first = run(1, 2)
    with monkeypatch.context() as patch, pytest.raises(Drift):
        patch.setattr("civicflow.scrapers.drift.Baseline.drifts", lambda *_: ["it is odd"])
        run(3)
    last = run(1, 2)
    assert (sorted(last.column("id")), last.load.rows, counts(last)) == ([1, 2, 3], 3, (1, 0, 0))
    assert first.load.digest != last.load.digest == run(1, 2).load.digest


def test_records_that_turn_over_while_a_crawl_is_held_are_not_taken_for_replaced_keys(gather, server):
    days = [range(100), range(30, 100), *(range(30 + 5 * day, 100 + 5 * day) for day in range(1, 6))]
    assert held_runs(gather, server, [*days, range(60, 160)]) == [2, 3, 4, 5, 6, 7]


@pytest.mark.parametrize(
    "later",
    [
        [range(day, 20 + day) for day in range(12)],
        [range(1000 + 6 * day, 1100 + 6 * day) for day in range(12)],
        [range(5), range(78)] * 5,
        [range(0), range(1000, 1100), range(1000, 1100)],
    ],
    ids=["only the first page", "renumbered", "flapping", "renumbered after an outage"],
)
def test_a_fault_that_lasts_is_never_taken_for_the_usual(gather, server, later):
    assert held_runs(gather, server, [range(100), *later]) == list(range(2, 2 + len(later)))


def test_a_real_list_of_fires_seldom_needs_a_person_and_every_day_is_stored(gather, server, real_data):
    source, expected, needed = 'kind = "json"\nrows = "Incidents"\nkey = "UniqueId"', [], 0
    with zipfile.ZipFile(real_data / "history" / "fires-2021.zip") as days:
        for name in sorted(days.namelist()):
            fires = json.loads(days.read(name))["Incidents"]
            expected.append({fire["UniqueId"] for fire in fires})
            server.pages["/"] = {"Incidents": fires}
            try:
                gather(server.url, source)
            except Drift as drift:
                print(name, drift)
                needed += 1
                accept(open_database(), "study", "source", "Fires go out.")
    assert needed <= 3
    for run in range(1, len(expected) + 1, 7):
        assert set(records("study", "source", run).get("UniqueId", [])) == expected[run - 1]
    assert [load.rows for load in gather.loads()] == [len(ids) for ids in expected]
