"""Schedules, and what a restart of `serve` finds."""

import re
import signal
import sqlite3
import time
from contextlib import closing
from datetime import UTC, datetime
from itertools import pairwise

from prefect.client.schemas.schedules import CronSchedule

from tests.flows.serving import DETAILS, descendants, gone, places, serving
from tests.servers import as_process, eventually

FILE = 'sources.rows = { kind = "file", path = "rows.csv" }\n'
SECONDS = 4


def test_a_schedule_fires_and_after_a_kill_the_restart_mends_all(tmp_path, portal):
    (tmp_path / "rows.csv").write_text("n\n1\n")
    often, weekly = tmp_path / "often.toml", tmp_path / "weekly.toml"
    often.write_text(f'name = "often"\nschedule.interval = "{SECONDS} seconds"\n{FILE}')
    weekly.write_text(
        f'name = "weekly"\nschedule = {{ cron = "0 6 * * 1", timezone = "Asia/Tokyo" }}\n{FILE}'
    )
    (tmp_path / "slow.toml").write_text(f'name = "slow"\n{places(portal, more=DETAILS, rate=8)}')

    with serving(tmp_path) as served:
        eventually(lambda: len(served.runs("often", "COMPLETED")) >= 2)
        assert all(a.end_time <= b.start_time for a, b in pairwise(served.runs("often", "COMPLETED")))
        next_run = served.runs("weekly", "SCHEDULED")[0].expected_start_time
        assert (next_run.astimezone(UTC).weekday(), next_run.astimezone(UTC).hour) == (6, 21)
        assert f"Next run: {next_run:%Y-%m-%d} 21:00 UTC" in as_process("status", TZ="UTC").out

        deployment = served.deployment("weekly")
        served.client.update_deployment_schedule(deployment.id, deployment.schedules[0].id, active=False)
        served.client.create_deployment_schedules(deployment.id, [(CronSchedule(cron="0 0 1 1 *"), True)])
        served.client.pause_deployment(deployment.id)
        killed = served.start("slow")
        eventually(lambda: len(portal.paths("/places/")) > 10)
        processes, (its_process,) = descendants(served.process), descendants(served.process, str(killed))
        served.process.kill()
        its_process.kill()
        down = datetime.now(UTC)
        eventually(lambda: gone(processes))

    time.sleep(2 * SECONDS)
    weekly.write_text(weekly.read_text().replace("0 6", "0 7"))
    restarted = datetime.now(UTC)
    with serving(tmp_path) as served:
        assert served.state(killed) == "CRASHED"
        deployment = served.deployment("weekly")
        schedules = {schedule.schedule.cron: schedule.active for schedule in deployment.schedules}
        assert (schedules, deployment.paused) == ({"0 7 * * 1": False, "0 0 1 1 *": True}, True)

        eventually(lambda: any(run.start_time > restarted for run in served.runs("often", "COMPLETED")))
        every = served.runs("often", "SCHEDULED", "PENDING", "RUNNING", "COMPLETED")
        assert len([run for run in every if down < run.expected_start_time < restarted]) <= 1
        often.write_text(f'name = "often"\n{FILE}')
        eventually(lambda: not served.deployment("often").schedules)

        assert served.ended(served.start("slow")) == "COMPLETED"
        assert len(set(portal.paths("/places/"))) == 45
        assert len(portal.paths("/places/")) <= 45 + 3

        portal.log.clear()
        stopped = served.start("slow", refresh=["places"])
        eventually(lambda: portal.paths("/places/"))
        served.process.send_signal(signal.SIGINT)
        assert served.process.wait(90) == 0
    assert re.search(r"slow\n.*, cancelled", as_process("status").out)
    with closing(sqlite3.connect(tmp_path / "home/prefect/prefect.db")) as prefect:
        states = prefect.execute("select state_type from flow_run where id = ?", [str(stopped)]).fetchall()
    assert states == [("CANCELLED",)]
