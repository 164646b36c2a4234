"""One `civicflow serve`, used as people use it."""

import json
from base64 import b64encode
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
import requests
from prefect.client.schemas.actions import DeploymentUpdate
from prefect.client.schemas.filters import ArtifactFilter, LogFilter
from prefect.client.schemas.schedules import CronSchedule
from prefect.exceptions import PrefectHTTPStatusError
from prefect.states import Cancelling, Scheduled, Suspended
from selenium.common import WebDriverException
from selenium.webdriver.common.by import By
from selenium.webdriver.support.wait import WebDriverWait

from civicflow.practice.portal import Portal
from civicflow.practice.trouble import Trouble
from civicflow.practice.web import Response
from civicflow.settings import Settings
from civicflow.storage import runs
from civicflow.storage.database import open_database
from tests.flows.mail import inboxes
from tests.flows.serving import DETAILS, descendants, gone, places, serving
from tests.servers import as_process, eventually

SLOW_FUNCTION = "import time\ndef think(rows):\n    print('thinking')\n    time.sleep(600)\n"
ROWS = "n,year\n1,2018\n2,2019\n3,2019\n"
YEARS = """
name = "years"
parameters = { year = 2018, file = "rows", word = "St. Louis" }
sources.rows = { kind = "file", path = "${file}.csv" }
tables.chosen = { source = "rows", steps = [{ do = "filter", column = "year", equals = "${year}" }] }
"""


@pytest.fixture(scope="module")
def site():
    with Portal() as portal:
        yield portal


@pytest.fixture(scope="module")
def inbox():
    with inboxes() as inbox:
        inbox.portal.routes["/beat/secret-token"] = lambda _: Response(b"ok")
        yield inbox


@pytest.fixture(scope="module")
def served(tmp_path_factory, site, inbox):
    folder = tmp_path_factory.mktemp("served")
    api = f'sources.api = {{ kind = "json", url = "{site.url}/api/places", rows = "results", rate = 200 }}\n'
    rendered = ', browser = true, detail = { link = "td a", fields = { owner = "#owner" } }'
    studies = {
        "years": YEARS,
        "two": f'name = "two"\nparameters.note = "none"\ntitle = "Note: ${{note}}"\n{places(site)}{api}',
        "slow": f'name = "slow"\n{places(site, more=DETAILS, rate=8)}',
        "rendered": f'name = "rendered"\n{places(site, more=rendered, rate=1)}',
        "paused": f'name = "paused"\n{places(site, more=DETAILS, rate=6)}',
        "stuck": YEARS.replace("years", "stuck")
        + 'tables.own = { source = "rows", steps = [{ do = "python", function = "own.py:think" }] }',
        "kept": YEARS.replace("years", "kept") + 'title = "First"\nschedule.cron = "0 0 1 1 *"',
        "typo": YEARS.replace("years", "typo").replace("path", "pth"),
        "watched": f'name = "watched"\nquiet_days.places = 0.0001\n{places(site)}',
    }
    for name, text in studies.items():
        (folder / f"{name}.toml").write_text(text)
    (folder / "rows.csv").write_text(ROWS)
    (folder / "own.py").write_text(SLOW_FUNCTION)
    secrets = {
        "CIVICFLOW_NOTIFY": inbox.addresses,
        "CIVICFLOW_HEARTBEAT_URL": f"{inbox.portal.url}/beat/secret-token",
    }
    with serving(folder, **secrets) as served:
        yield served
        processes = descendants(served.process)
    printed = (folder / "log").read_text()
    assert (served.process.returncode, gone(processes)) == (0, True)
    assert not [word for word in ("Traceback", "secret-token", served.password) if word in printed]


@pytest.fixture(autouse=True)
def mended(site):
    site.trouble = None
    site.log.clear()


def results(served, study):
    return requests.get(
        f"{served.reports}/studies/{study}/results.json", auth=("civicflow", served.password)
    ).json()


def database(served):
    return open_database(Settings(home=served.folder / "home"))


def command(served, *arguments):
    return as_process(*arguments, cwd=served.folder, CIVICFLOW_HOME=str(served.folder / "home"))


def test_start_fail_retry_and_read_in_the_ui(served, site, reader):
    # The UI draws an element anew whenever it has polled the server.
    patient = WebDriverWait(reader, 60, ignored_exceptions=[WebDriverException])

    def click(path):
        patient.until(lambda _: reader.find_element(By.XPATH, path).click() or True)

    # With no graphics card, the UI's graph would take a whole core at its own rate of frames.
    slowly = "window.requestAnimationFrame = draw => setTimeout(() => draw(performance.now()), 200)"
    reader.execute_cdp_cmd("Page.addScriptToEvaluateOnNewDocument", {"source": slowly})
    reader.get(served.url)
    reader.find_element(By.CSS_SELECTOR, "input[type=password]").send_keys(f"civicflow:{served.password}\n")
    click("//a[.='Deployments']")
    click("//a[.='two']")
    click("//main//button[normalize-space(.)='Run']")
    click("//*[@role='menuitem' and .='Custom run']")
    note = reader.find_element(By.XPATH, "//textarea[.='none']")
    note.send_keys(" at all")
    site.trouble = Trouble("challenge", where="^/places", after=1)
    click("//button[.='Submit']")
    (failed,) = eventually(lambda: served.runs("two", "FAILED"))

    reader.refresh()
    click(f"//a[.='{failed.name}']")
    click("//*[@role='tab' and .='Task Runs']")
    assert reader.find_elements(By.XPATH, "//*[@role='tabpanel']//*[.='Failed']")
    assert reader.find_elements(By.XPATH, "//*[@role='tabpanel']//a[.='collect places']")
    assert site.paths("/api")
    site.trouble = None
    site.log.clear()
    click("//main//button[.='Open menu']")
    click("//*[@role='menuitem' and .='Retry']")
    click("//*[@role='alertdialog' or @role='dialog']//button[.='Retry']")
    eventually(lambda: served.state(failed.id) == "COMPLETED")
    assert site.paths() == [f"/places?page={page}" for page in range(2, 6)]
    summaries = ArtifactFilter(flow_run_id={"any_": [failed.id]}, key={"any_": ["summary"]})
    (summary,) = served.client.read_artifacts(artifact_filter=summaries)
    assert "did not finish" not in summary.data

    reader.refresh()
    click("//*[@role='tab' and .='Artifacts']")
    click("//a[.//*[.='The full report']]")
    login = b64encode(f"civicflow:{served.password}".encode()).decode()
    link = patient.until(lambda _: reader.find_element(By.LINK_TEXT, "Open the report").get_attribute("href"))
    reader.execute_cdp_cmd("Network.enable", {})  # What the browser's own login box would send.
    reader.execute_cdp_cmd("Network.setExtraHTTPHeaders", {"headers": {"Authorization": f"Basic {login}"}})
    reader.get(link)
    assert reader.find_element(By.TAG_NAME, "h1").text == "Note: none at all"
    assert "incomplete" not in reader.find_element(By.TAG_NAME, "main").text


def test_nothing_is_open_without_the_password(served):
    api, login = f"{served.url}/api", ("civicflow", served.password)
    assert requests.get(f"{api}/admin/version").status_code == 401
    assert requests.post(f"{api}/flow_runs/filter", auth=login).status_code == 403  # It has no CSRF token.
    elsewhere = {"Origin": "https://example.org", "Access-Control-Request-Method": "POST"}
    assert "access-control-allow-origin" not in requests.options(f"{api}/flows/", headers=elsewhere).headers
    assert requests.get(served.reports, auth=("civicflow", "guess")).status_code == 401
    assert "years" in requests.get(served.reports, auth=login).text
    for path in ("/password", "/runs/1/..%2F..%2Fpassword", "/runs/1/civicflow.db", "/studies/years/"):
        assert requests.get(served.reports + path, auth=login).status_code == 404
    processes = [psutil.Process(served.process.pid), *descendants(served.process, "server_process")]
    assert {c.laddr.ip for p in processes for c in p.net_connections() if c.status == "LISTEN"} == {
        "127.0.0.1"
    }
    assert [(served.folder / name).stat().st_mode & 0o077 for name in ("home", "home/password")] == [0, 0]


def test_a_run_takes_the_studys_parameters_but_names_no_file_or_code(served):
    with pytest.raises(PrefectHTTPStatusError):
        served.start("years", parameters={"file": "other"})
    assert served.ended(refused := served.start("years", parameters={"word": "../secret"})) == "FAILED"
    assert "it looks like a path" in served.client.read_flow_run(refused).state.message
    elsewhere = {"command": "touch marker", "env": {"CIVICFLOW_HOME": str(served.folder / "marker")}}
    run = served.start("years", elsewhere, parameters={"year": 2019, "word": "St. Paul"})
    assert served.ended(run) == "COMPLETED"
    (done,) = runs.of_flow_run(database(served), run)
    written = json.loads((served.folder / "home/reports/years/results.json").read_text())
    assert written["tables"]["chosen"]["rows"] == 2
    assert (done.name, done.given) == (served.client.read_flow_run(run).name, "year=2019, word=St. Paul")
    assert runs.latest(database(served), "years") is None
    assert not (served.folder / "marker").exists()

    served.client.set_flow_run_state(run, Scheduled(name="AwaitingRetry"))
    assert served.ended(run) == "COMPLETED"
    assert "Retry was refused" in served.client.read_flow_run(run).state.message
    assert runs.of_flow_run(database(served), run) == [done]


def test_a_run_of_the_command_is_retried_by_a_worker_with_the_repaired_file(served):
    (served.folder / "own").mkdir()
    (served.folder / "own/rows.csv").write_text(ROWS)
    study = served.folder / "own/study.toml"
    study.write_text(YEARS.replace('"years"', '"own"').replace('column = "year"', 'column = "yaer"'))
    assert command(served, "run", study, "--set", "year=2019", "--out", "own/out").status == 1
    (failed,) = served.runs("own", "FAILED")
    assert str(served.folder) not in json.dumps(failed.parameters)
    study.write_text(study.read_text().replace("yaer", "year"))
    served.client.set_flow_run_state(failed.id, Scheduled(name="AwaitingRetry"))
    eventually(lambda: served.state(failed.id) == "COMPLETED")
    assert json.loads((served.folder / "own/out/results.json").read_text())["tables"]["chosen"]["rows"] == 2


def test_a_killed_run_is_marked_crashed_and_the_next_resumes(served, site, inbox):
    first = served.start("slow")
    eventually(lambda: len(site.paths("/places/")) > 15)
    (process,) = descendants(served.process, str(first))
    process.kill()
    assert served.ended(first) == "CRASHED"
    assert "crashed\n  To redo what did not finish: civicflow retry" in command(served, "status").out
    (notice,) = eventually(lambda: inbox.said("of slow did not finish"))
    page = requests.get(notice.split()[-1], auth=("civicflow", served.password))
    assert ("The run crashed." in notice, "crashed</span>" in page.text) == (True, True)
    assert served.ended(served.start("slow")) == "COMPLETED"
    assert results(served, "slow")["sources"]["places"]["rows"] == 45
    assert len(site.paths("/places/")) <= 45 + 3


def test_cancelling_stops_the_crawl_and_its_browsers(served, site, chromium):
    run = served.start("rendered")
    eventually(lambda: len(site.paths("/places")) > 1)
    processes = descendants(served.process, "chrom") + descendants(served.process, str(run))
    assert len(processes) > 2
    served.client.set_flow_run_state(run, Cancelling())
    assert served.ended(run) == "CANCELLED"
    eventually(lambda: gone(processes))
    assert len(site.paths("/places")) < 25


def test_a_paused_crawl_stops_and_goes_on_when_resumed(served, site):
    run = served.start("paused")
    eventually(lambda: len(site.paths("/places/")) > 3)
    processes = descendants(served.process, str(run))
    served.client.set_flow_run_state(run, Suspended(timeout_seconds=300))  # What the UI's Pause sends.
    eventually(lambda: gone(processes))
    assert (served.state(run), len(site.paths("/places/")) < 45) == ("PAUSED", True)
    assert runs.of_flow_run(database(served), run)[0].state == "paused"
    served.client.resume_flow_run(run)
    assert served.ended(run) == "COMPLETED"
    assert 45 <= len(site.paths("/places/")) <= 45 + 3


def test_a_slow_function_prints_to_the_log_and_when_cancelled_all_say_so(served, inbox):
    run = served.start("stuck")
    logs = LogFilter(flow_run_id={"any_": [run]})
    eventually(lambda: "thinking" in [line.message for line in served.client.read_logs(logs)])
    assert "thinking" in (served.folder / "log").read_text()
    served.client.set_flow_run_state(run, Cancelling())
    assert served.ended(run) == "CANCELLED"
    eventually(lambda: runs.of_flow_run(database(served), run)[0].state == "cancelled")
    assert not inbox.said("stuck")


def test_a_study_with_a_typo_holds_up_no_other_and_new_or_mended_ones_are_picked_up(served):
    assert "typo.toml: sources.rows.pth: unknown key" in (served.folder / "log").read_text()
    (served.folder / "typo.toml").write_text(YEARS.replace("years", "typo"))
    (served.folder / "added.toml").write_text(YEARS.replace("years", "added"))
    eventually(lambda: {"typo", "added"} <= {each.name for each in served.client.read_deployments()})


def test_what_is_saved_in_the_ui_is_kept_until_the_files_own_value_changes(served):
    def edit(old, new):
        file, before = (
            served.folder / "kept.toml",
            (served.folder / "log").read_text().count("kept is served"),
        )
        file.write_text(file.read_text().replace(old, new))
        eventually(lambda: (served.folder / "log").read_text().count("kept is served") > before)
        now = served.deployment("kept")
        return [each.schedule.cron for each in now.schedules], now.parameters.get("parameters")

    deployment, saved = served.deployment("kept"), {"year": 2019, "word": "St. Paul"}
    served.client.update_deployment(
        deployment.id, DeploymentUpdate(parameters={"study": "kept", "parameters": saved})
    )
    served.client.update_deployment_schedule(
        deployment.id, deployment.schedules[0].id, schedule=CronSchedule(cron="0 0 2 2 *")
    )
    assert edit("First", "Second") == (["0 0 2 2 *"], saved)
    served.client.delete_deployment_schedule(deployment.id, deployment.schedules[0].id)
    assert edit("year = 2018", "year = 2017") == ([], {"word": "St. Paul"})
    assert edit("0 0 1 1", "0 0 3 3") == (["0 0 3 3 *"], {"word": "St. Paul"})


def test_a_share_cannot_be_started_by_hand(served):
    share = served.client.read_deployment_by_name("civicflow-share/share")
    with pytest.raises(PrefectHTTPStatusError):
        served.client.create_flow_run_from_deployment(share.id)


def test_a_quiet_source_is_told_of_once_and_the_heartbeat_beats(served, inbox):
    (notice,) = eventually(lambda: inbox.said("places in watched is quiet"))
    assert "No run has found a change since" in notice
    assert inbox.portal.paths("/beat")


def test_requests_that_cross_in_prefects_database_all_succeed(served):
    """The UI, unlike the Python client, does not try again."""
    api, browser = f"{served.url}/api", requests.Session()
    browser.auth = ("civicflow", served.password)
    token = browser.get(f"{api}/csrf-token?client=test").json()["token"]
    browser.headers.update({"Prefect-Csrf-Token": token, "Prefect-Csrf-Client": "test"})
    url, ended = f"{api}/deployments/{served.deployment('slow').id}/create_flow_run", {"type": "CANCELLED"}
    with ThreadPoolExecutor(3) as pool:
        replies = pool.map(lambda _: browser.post(url, json={"state": ended}), range(30))
    assert {reply.status_code for reply in replies} == {201}


def test_a_second_serve_on_one_home_is_refused(served):
    called = command(served, "serve")
    assert (called.status, "already running" in called.err) == (2, True)
