import re

import pandas as pd

from civicflow.practice.portal import Portal
from tests.databases import free_port
from tests.docs.manual import ROOT, commands, examples
from tests.flows.serving import serving, started
from tests.servers import as_process

TUTORIAL = [ROOT / "docs" / "tutorials" / "alert.md"]


def test_the_tutorial_leads_from_an_address_to_a_scheduled_alert(civicflow, tmp_path, home):
    """As written, but on free ports."""
    port, study = str(free_port()), tmp_path / "places.toml"
    shown = commands("".join(e.text for e in examples("sh", pages=TUTORIAL)))
    portal, new, first, check, second, later, third, found, changes, trace, serve, status = shown
    draft, addition, schedule = (e.text.replace("8765", port) for e in examples("toml", pages=TUTORIAL))

    with started(tmp_path / "portal", [*portal, "--port", port], "The practice portal is at"):
        assert civicflow(*(word.replace("8765", port) for word in new)).status == 0
        assert study.read_text(encoding="utf-8").replace(" ", "") == draft.replace(" ", "")
        assert civicflow(*first).status == 0
        study.write_text(draft + addition, encoding="utf-8")
        assert [civicflow(*command).status for command in (check, second)] == [0, 0]

    with started(tmp_path / "portal", [*later, "--port", port], "The practice portal is at"):
        assert civicflow(*third).status == 0
        with Portal() as same:
            owners = [row["owner"] for row in same.places.rows]
        assert pd.read_csv(tmp_path / "civicflow-out/places/tables/places.csv")["owner"].tolist() == owners
        assert re.findall("low found: (.*)", civicflow(*found).out) == [f"{owners[0]}, Score 12.5"]
        assert all("12.5" in civicflow(*command).out for command in (changes, trace))

        study.write_text(draft.replace(f"# {schedule}", schedule) + addition, encoding="utf-8")
        with serving(tmp_path, *serve) as served:
            assert served.deployment("places").schedules[0].schedule.cron == "0 6 * * 1"
            assert served.ended(served.start("places")) == "COMPLETED"
            assert (home / "reports" / "places" / "report.html").is_file()
            shown = as_process(*status, cwd=tmp_path, PREFECT_API_URL="", PREFECT_API_AUTH_STRING="")
            assert re.search(r"Next run: .* 06:00", shown.out), shown
