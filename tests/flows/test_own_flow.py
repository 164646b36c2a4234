"""The flow and the tasks inside a user's own Prefect flow, and the user's own Prefect settings."""

import os
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pandas as pd
import pytest
from prefect import flow, task
from prefect.client.schemas.filters import FlowRunFilter
from prefect.runtime import flow_run

import civicflow as api
from civicflow.flows import prefect_server as servers
from civicflow.flows import run_study
from civicflow.storage.archive import pages
from civicflow.storage.blobs import blobs
from civicflow.storage.database import open_database
from civicflow.tasks import analyse, collect, prepare, translate
from tests.flows.test_steps import GROUPS, model, towns  # noqa: F401
from tests.servers import as_process


def test_a_study_is_a_true_subflow(own_prefect, tmp_path):
    towns(tmp_path / "towns.csv")
    (tmp_path / "study.toml").write_text(GROUPS)

    @flow
    def weekly():
        return flow_run.id, run_study(tmp_path / "study.toml", parameters={"least": 1}, out=tmp_path / "out")

    parent, outcome = weekly()
    assert outcome.results["analyses"]["groups"]["rows"] == 36
    assert outcome.report == tmp_path / "out/report.html"
    (child,) = own_prefect.read_flow_runs(
        flow_run_filter=FlowRunFilter(parent_flow_run_id={"any_": [parent]})
    )
    assert child.state_name == "Completed"


def test_the_pages_and_results_of_old_runs_of_a_users_flow_are_pruned(own_prefect, portal):
    @flow
    def daily():
        collect("places", kind="json", url=f"{portal.url}/api/places", rate=1000.0)

    sizes = []
    for _ in range(5):
        daily()
        with open_database().connect() as connection:
            sizes.append([len(connection.execute(table.select()).all()) for table in (pages, blobs)])
    assert sizes[3] == sizes[4]


def test_a_subflow_that_failed_raises_and_the_command_can_retry_it(own_prefect, civicflow, tmp_path):
    towns(tmp_path / "towns.csv")
    (tmp_path / "study.toml").write_text(GROUPS.replace('column = "x"', 'column = "ex"'))
    with pytest.raises(api.CivicflowError, match=r"big failed: .*no column 'ex'"):
        flow(lambda: run_study("study.toml"), name="weekly")()
    (tmp_path / "study.toml").write_text(GROUPS)
    assert civicflow("retry").status == 0


@pytest.mark.usefixtures("model")
def test_the_tasks_mix_with_a_users_own_and_use_prefects_cache(own_prefect, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    towns(tmp_path / "towns.csv")

    @task
    def doubled(rows):
        return rows.assign(y=rows["y"] * 2)

    @flow(name="Our towns")
    def weekly(refresh=False):
        rows = collect.submit("towns", kind="file", path=tmp_path / "towns.csv", key="id")
        named = translate("en", source=rows, column="id", to="en")
        sizes = pd.DataFrame({"id": ["t1", "t2", "t30", "t31"], "size": [1, 2, 3, 4]})
        joined = prepare("few", source=named, steps=[{"do": "join", "table": sizes, "on": "id"}])
        options = {"kind": "cluster", "columns": "x,y", "k": 2, "methods": "kmeans", "tsne": "none"}
        analysis = analyse.with_options(refresh_cache=refresh)
        state = analysis("groups", source=doubled(joined.table), **options, return_state=True)
        return joined, state.name, state.result()

    joined, state, groups = weekly()
    assert joined.table.loc[1, ["en", "size"]].tolist() == ["EN t1", 1]
    assert (state, groups.result.verdict, groups.table["cluster"].nunique()) == ("Completed", "clear", 2)
    assert weekly()[1] == "Cached"
    assert weekly()[2].result.profile == groups.result.profile
    assert weekly(refresh=True)[1] == "Completed"
    assert len(api.records("Our-towns", "towns")) == 40
    monkeypatch.setenv("CIVICFLOW_HOME", str(tmp_path / "another home"))
    assert weekly()[1] == "Completed"


def test_a_task_names_a_mistake_in_its_keywords(own_prefect):
    with pytest.raises(api.InputError, match="Did you mean 'columns'"):
        analyse("groups", kind="cluster", source=pd.DataFrame({"x": [1]}), colums="x")
    with pytest.raises(api.InputError, match="give that step's output or a DataFrame"):
        prepare("few", source="towns", steps=[])


def test_a_profiles_server_is_used_with_its_key_and_never_gets_our_password(tmp_path):
    heard = []

    class Refusing(BaseHTTPRequestHandler):
        def do_GET(self):
            heard.append(self.headers["Authorization"])
            self.send_error(401)

    towns(tmp_path / "towns.csv")
    (tmp_path / "study.toml").write_text(GROUPS)
    with ThreadingHTTPServer(("127.0.0.1", 0), Refusing) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        (tmp_path / "profiles.toml").write_text(
            'active = "desk"\n[profiles.desk]\nPREFECT_API_KEY = "their-key"\n'
            f'PREFECT_API_URL = "http://127.0.0.1:{server.server_port}/api"\n'
        )
        called = as_process(
            "run", "study.toml", cwd=tmp_path, PREFECT_HOME=str(tmp_path), CIVICFLOW_PASSWORD="x"
        )
        server.shutdown()
    assert (called.status, set(heard)) == (1, {"Bearer their-key"})


@pytest.mark.parametrize("system", [{}, {"https": "http://proxy.example:3128"}])
def test_the_systems_proxy_still_holds_once_loopback_is_exempt(system, monkeypatch):
    monkeypatch.setattr(os, "environ", {"CIVICFLOW_HOME": os.environ["CIVICFLOW_HOME"]})
    monkeypatch.setattr(servers, "getproxies", lambda: dict(system))
    servers.configure_prefect()
    proxies = {name: value for name, value in os.environ.items() if name.endswith("_proxy")}
    assert proxies == ({"https_proxy": system["https"], "no_proxy": "127.0.0.1"} if system else {})
