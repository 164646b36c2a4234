"""The compose file's services as plain processes: they share Postgres, and no disk."""

import os
import shutil
import subprocess
from contextlib import ExitStack
from pathlib import Path

import pytest
import requests
import yaml

from civicflow.practice.portal import Portal
from tests.flows.serving import DETAILS, descendants, places, serving, started
from tests.servers import eventually

RATE, PLACES = 10, 200
ROOT = Path(__file__).parents[2]


def compose(folder, **settings):
    if not shutil.which("docker-compose"):
        pytest.skip("docker-compose is not installed")
    shutil.copy(ROOT / "docker-compose.yml", folder)  # Away from the developer's own .env.
    (folder / ".env").write_text("".join(f"{name}={value}\n" for name, value in settings.items()))
    return subprocess.run(
        ["docker-compose", "config"],
        cwd=folder,
        env={"PATH": os.environ["PATH"]},
        capture_output=True,
        text=True,
    )


def test_every_setting_and_secret_in_the_env_file_reaches_the_workers(tmp_path):
    own = {"CIVICFLOW_MAX_DOLLARS": "1", "REGISTER_TOKEN": "chosen"}
    services = yaml.safe_load(compose(tmp_path, CIVICFLOW_PASSWORD="a", POSTGRES_PASSWORD="b", **own).stdout)[
        "services"
    ]
    assert own.items() <= services["worker"]["environment"].items()


def test_the_compose_file_has_no_default_password_and_opens_loopback_alone(tmp_path):
    assert compose(tmp_path).returncode != 0
    services = yaml.safe_load(compose(tmp_path, CIVICFLOW_PASSWORD="a", POSTGRES_PASSWORD="b").stdout)[
        "services"
    ]
    ports = [port for service in services.values() for port in service.get("ports", [])]
    assert len(ports) == 2
    assert all("127.0.0.1" in str(port) for port in ports)
    assert all("healthcheck" in service for service in services.values())


def test_two_workers_share_a_crawl_at_one_rate_and_it_outlives_one_of_them(tmp_path, postgres):
    checked = compose(tmp_path, CIVICFLOW_PASSWORD="chosen", POSTGRES_PASSWORD=postgres.password)
    services = yaml.safe_load(checked.stdout)["services"]
    with ExitStack() as stack:
        portal = stack.enter_context(Portal(places=PLACES))
        database = stack.enter_context(postgres.database()).replace(f":{postgres.password}", "")
        desk = tmp_path / "server"
        desk.mkdir()
        (desk / "clean.py").write_text("def first(rows): return rows.head(7)\n")
        tidy = '[tables.few]\nsource = "places"\nsteps = [{ do = "python", function = "clean.py:first" }]'
        source = places(portal, more=f"{DETAILS}, shares = 2", rate=RATE)
        (desk / "big.toml").write_text(f'name = "big"\n{source}{tidy}')

        command = [word.replace("0.0.0.0", "127.0.0.1") for word in services["server"]["command"]]
        prefects = stack.enter_context(postgres.database()).replace(f":{postgres.password}", "")
        here = {"CIVICFLOW_DATABASE_URL": database, "CIVICFLOW_PREFECT_DATABASE_URL": prefects}
        served = stack.enter_context(serving(desk, *command, **services["server"]["environment"] | here))
        assert not (desk / "home/prefect/prefect.db").exists()
        here["PREFECT_API_URL"] = f"{served.url}/api"
        environment = services["worker"]["environment"] | here
        workers = [
            stack.enter_context(
                started(tmp_path / name, services["worker"]["command"], "Waiting", **environment)
            )
            for name in ("one", "two")
        ]
        run = served.start("big")
        shares = eventually(lambda: found if len(found := served.runs("share", "RUNNING")) == 2 else None)
        assert [len([s for s in shares if descendants(worker, str(s.id))]) for worker in workers] == [1, 1]
        eventually(lambda: len(portal.paths("/places/")) > PLACES / 4)
        (leader,) = [worker for worker in workers if descendants(worker, str(run))]
        for process in [*descendants(leader), leader]:
            process.kill()

        eventually(lambda: served.state(run) == "COMPLETED", 400)
        results = requests.get(
            f"{served.reports}/studies/big/results.json", auth=("civicflow", "chosen")
        ).json()
        assert (results["sources"]["places"]["rows"], results["tables"]["few"]["rows"]) == (PLACES, 7)
        assert len(portal.paths("/places/")) <= PLACES + 10
        times = sorted(visit.arrived for visit in portal.log)
        assert min(later - earlier for earlier, later in zip(times, times[3 * RATE :], strict=False)) > 2.5
