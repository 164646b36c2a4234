"""The flow, on a real Prefect server."""

import asyncio
import json
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
import requests

import civicflow as api
from civicflow.flows.prefect_server import Server, connected, server_process
from civicflow.practice.trouble import Trouble
from civicflow.practice.web import Response
from civicflow.storage import runs
from civicflow.storage.database import open_database
from tests.flows.serving import places
from tests.servers import as_process

POINTS = "id,x,y\n" + "".join(f"p{i},{i % 2 * 20 + i % 5},{i % 2 * 20 + i % 3}\n" for i in range(30))
CLEAN = """
import factors
def tidy(rows):
    return rows.assign(x=rows["x"] * factors.FACTOR)
"""
STUDY = """
name = "points"
sources.points = { kind = "file", path = "points.csv", key = ["id"] }
tables.tidy = { source = "points", steps = [{ do = "python", function = "clean.py:tidy", cache = true }] }
analyses.first = { kind = "cluster", source = "tidy", id = "id", k = 2, methods = ["kmeans"] }
analyses.second = { kind = "cluster", source = "points", id = "id", k = 3, methods = ["kmeans"] }
"""


@pytest.fixture
def study(tmp_path):
    for name, text in {"points.csv": POINTS, "clean.py": CLEAN, "factors.py": "FACTOR = 1\n"}.items():
        (tmp_path / name).write_text(text)
    (tmp_path / "study.toml").write_text(STUDY)
    return tmp_path / "study.toml"


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def steps(state):
    """The steps of the last run that ended so."""
    db = open_database()
    return {step.name for step in runs.steps_of(db, runs.find(db, limit=1)[0].id) if step.state == state}


def flow_run(server):
    last = runs.find(open_database(), limit=1)[0]
    return requests.get(f"{server}/flow_runs/{last.flow_run}", auth=("tests", "secret")).json()


def test_a_second_run_reuses_its_steps_and_writes_the_whole_output_again(civicflow, study, tmp_path):
    out = tmp_path / "out"
    assert civicflow("run", study, "--out", out).status == 0
    first = {path.name: path.read_bytes() for path in out.glob("tables/*")}
    shutil.rmtree(out)
    assert civicflow("run", study, "--out", out).status == 0
    assert steps("reused") == {"tidy", "first", "second"}
    assert {path.name: path.read_bytes() for path in out.glob("tables/*")} == first
    assert set(first) == {"points.csv", "tidy.csv", "first.csv", "second.csv"}
    results = json.loads((out / "results.json").read_text())
    assert (results["sources"]["points"]["rows"], results["sources"]["points"]["added"]) == (30, 0)
    assert "Findings" in (out / "report.html").read_text()


def test_a_change_redoes_just_what_rests_on_it(civicflow, study, tmp_path):
    def redone(*arguments):
        assert civicflow("run", study, *arguments).status == 0
        return steps("done") - {"points"}

    assert redone() == {"tidy", "first", "second"}
    edit(study, "k = 3", "k = 4")
    assert redone() == {"second"}
    edit(tmp_path / "factors.py", "1", "5")
    assert redone() == {"tidy", "first"}
    edit(tmp_path / "clean.py", "import", "# The same rows come out.\nimport")
    assert redone() == {"tidy"}
    assert redone("--refresh", "tidy") == {"tidy", "first"}
    edit(tmp_path / "points.csv", "p0,0,0", "p0,1,0")
    assert redone() == {"tidy", "first", "second"}


def test_a_function_is_called_again_unless_the_study_asks_for_the_cache(
    prefect_server, study, tmp_path, monkeypatch
):
    edit(study, ", cache = true", "")
    (tmp_path / "factors.py").write_text("import os\nFACTOR = int(os.path.expandvars('$RATE'))")
    for factor in (2, 3):
        monkeypatch.setenv("RATE", str(factor))
        api.run(study, out=tmp_path / "out")
        assert pd.read_csv(tmp_path / "out/tables/tidy.csv")["x"][1] == 21 * factor


def test_a_failed_step_fails_the_run_and_a_retry_redoes_only_that(
    civicflow, prefect_server, study, portal, tmp_path
):
    study.write_text(STUDY + places(portal))
    assert civicflow("run", study, "--out", "out").status == 0
    edit(tmp_path / "clean.py", '["x"]', '["ex"]')
    failed = civicflow("run", study, "--out", "out", "--refresh", "second")
    assert failed.status == 1
    assert "tidy failed: KeyError: 'ex' (clean.py, line 4)" in failed.err
    assert "Traceback" not in failed.err
    assert flow_run(prefect_server)["state_type"] == "FAILED"
    results = json.loads((tmp_path / "out/results.json").read_text())
    assert (set(results["analyses"]), set(results["failed"])) == ({"second"}, {"tidy", "first"})
    current = {path.stem for path in tmp_path.glob("out/tables/*") if ".as-of-" not in path.stem}
    assert current == {"points", "places", "second"}
    assert "tidy failed: KeyError" in civicflow("status").out
    assert "civicflow retry 2" in civicflow("status").out

    edit(tmp_path / "clean.py", '["ex"]', '["y"]')
    portal.log.clear()
    assert civicflow("retry").status == 0
    assert portal.log == []
    assert steps("done") == {"tidy", "first"}
    assert (tmp_path / "out/tables/first.csv").exists()
    assert (flow_run(prefect_server)["state_type"], flow_run(prefect_server)["run_count"]) == ("COMPLETED", 2)
    assert civicflow("retry").status == 2


def test_retrying_an_old_run_does_not_bring_back_old_rows(civicflow, study, portal, tmp_path):
    study.write_text(f'name = "old"\n{places(portal)}tables.few = {{ source = "places", steps = [] }}')
    edit(study, "[]", '[{ do = "select", columns = "titel" }]')
    assert civicflow("run", study, "--out", "out").status == 1
    edit(study, "titel", "title")
    portal.places.rows[0]["title"] = "Renamed"
    assert civicflow("run", study, "--out", "out").status == 0
    assert civicflow("retry", 1).status == 0
    assert pd.read_csv(tmp_path / "out/tables/few.csv")["title"][0] == "Renamed"


def test_a_run_for_one_year_leaves_another_years_records_alone(prefect_server, study, tmp_path):
    study.write_text(
        'name = "y"\nparameters.year = 1\nsources.s = { kind = "file", path = "${year}.csv", key = "id" }'
    )
    for year in (2018, 2019):
        (tmp_path / f"{year}.csv").write_text(f"id,n\na,{year}\n")
        figures = api.run(study, parameters={"year": np.int64(year)}, out=tmp_path / "out").results[
            "sources"
        ]["s"]
        assert (figures["rows"], figures["added"], figures["changed"]) == (1, 1, 0)
    assert api.records("y", "s", origin="year=2018")["n"].tolist() == [2018]


def test_in_a_notebook_a_run_gives_findings_and_a_failure_raises(prefect_server, study, tmp_path):
    async def cell():
        return api.run(study, out=tmp_path / "out")

    assert asyncio.run(cell()).findings["first"]
    edit(tmp_path / "clean.py", "return", "raise SystemExit\n    return")
    with pytest.raises(api.CivicflowError, match=r"tidy failed: SystemExit.*clean.py, line 4"):
        asyncio.run(cell())


def test_a_passing_fault_is_retried_and_a_challenge_is_not(civicflow, study, portal, tmp_path):
    (tmp_path / "flaky.py").write_text(
        "from civicflow.errors import PassingFault\ntries = []\n"
        "def crawl(site):\n    tries.append(1)\n"
        "    if len(tries) == 1: raise PassingFault('busy')\n    yield {'a': 1}\n"
    )
    flaky = f'sources.flaky = {{ kind = "python", function = "flaky.py:crawl", url = "{portal.url}" }}\n'
    study.write_text(f'name = "faults"\n{flaky}{places(portal)}')
    portal.trouble = Trouble("challenge", where="/places")
    assert civicflow("run", study).status == 1
    assert (steps("done"), steps("failed")) == ({"flaky"}, {"places"})
    assert len(portal.paths("/places")) == 1


def test_independent_sources_are_collected_side_by_side(civicflow, study, portal):
    both = threading.Barrier(2, timeout=60)
    portal.routes[r"/(a|b)\.csv"] = lambda *_: (both.wait(), Response(b"n\n1\n", content_type="text/csv"))[1]
    sources = [f'sources.{n} = {{ kind = "file", url = "{portal.url}/{n}.csv", rate = 50 }}' for n in "ab"]
    study.write_text("\n".join(['name = "pair"', *sources]))
    assert civicflow("run", study).status == 0
    assert not both.broken


def test_an_optional_source_that_cannot_be_had_costs_only_what_needs_it(civicflow, study, portal):
    extra = (
        f'sources.extra = {{ kind = "file", url = "{portal.url}/absent.csv", rate = 50, optional = true }}\n'
    )
    study.write_text(STUDY + extra + 'tables.more = { source = "extra", steps = [] }')
    assert civicflow("run", study).status == 0
    assert steps("skipped") == {"extra", "more"}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--refresh", "tidi"], "has no step 'tidi'. Did you mean 'tidy'?"),
        (["--input", "points"], "Write --input SOURCE=FILE_OR_URL"),
        (["--out", "points.csv"], "Cannot make the folder"),
        (["--input", "points=tables/points.csv", "--out", "."], "would replace its own input"),
        (["--out", "."], "points.csv, which civicflow did not write"),
        (["--ofline"], "--offline"),
    ],
)
def test_a_wrong_call_is_refused_before_a_run_begins(civicflow, study, tmp_path, arguments, message):
    (tmp_path / "tables").mkdir()
    (tmp_path / "tables/points.csv").write_text(POINTS)
    called = civicflow("run", study, *arguments)
    assert called.status == 2
    assert message in called.err
    assert len(called.err.splitlines()) <= 2
    assert runs.find(open_database()) == []


def test_a_server_that_does_not_answer_gets_a_plain_message(civicflow, study, portal, monkeypatch):
    monkeypatch.setenv("PREFECT_API_URL", f"{portal.url}/no-prefect")
    called = civicflow("run", study)
    assert called.status == 1
    assert "PREFECT_API_URL" in called.err


def test_two_first_runs_at_once_take_turns_and_prefect_keeps_every_task_run(
    study, home, tmp_path, monkeypatch
):
    sources = [f'sources.s{n} = {{ kind = "file", path = "points.csv" }}' for n in range(30)]
    study.write_text("\n".join(['name = "many"', *sources]))
    with ThreadPoolExecutor() as pool:
        calls = list(pool.map(lambda out: as_process("run", study, "--out", out, cwd=tmp_path), "ab"))
    assert [(call.status, "Traceback" in call.err) for call in calls] == [(0, False)] * 2, calls
    added = [json.loads((tmp_path / out / "results.json").read_text())["sources"] for out in "ab"]
    assert sorted(sum(source["added"] for source in sources.values()) for sources in added) == [0, 900]
    assert home.stat().st_mode & 0o777 == 0o700

    with server_process("later:on") as (_, port):
        url = f"http://127.0.0.1:{port()}/api"
        with connected(Server(url, "later:on")) as client:
            assert [run.state_name for run in client.read_task_runs()] == ["Completed"] * 62
