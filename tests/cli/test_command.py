import json
import os
import re
import subprocess
import sys
from pathlib import Path
from unittest.mock import Mock, patch

import pytest

from civicflow.cli import VERBS, main
from civicflow.studies.load import read_study

HEAVY = {"prefect", "pandas", "numpy", "sklearn", "sqlalchemy", "selenium", "openai", "requests"}
ROOT = Path(__file__).parents[2]


def test_help_loads_no_heavy_library():
    script = (
        "import sys; from civicflow.cli import main; main(['--help']); print(*sys.modules, file=sys.stderr)"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert "demo" in done.stdout
    assert not HEAVY & set(done.stderr.split())


@pytest.mark.parametrize("verb", VERBS)
def test_every_verb_has_help_and_is_in_the_manual(verb, capsys):
    assert main([verb, "--help"]) == 0
    assert f"Usage: civicflow {verb}" in capsys.readouterr().out
    assert f"civicflow {verb}" in (ROOT / "docs/commands.md").read_text()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["rnu"], "run"),
        (["run", "chicago"], "Did you mean 'chicago-schools'"),
        (["cluster", "x.csv", "--k", "1"], "--k: should be greater than or equal to 2, not"),
        (["serve", "--port", "0"], "--port: should be greater than or equal to 1"),
    ],
)
def test_a_wrong_call_has_status_2_and_at_most_two_lines(arguments, message, capsys):
    assert main(arguments) == 2
    printed = capsys.readouterr().err
    assert message in printed
    assert len(printed.splitlines()) <= 2


def test_the_demo_touches_nothing_real_and_marks_its_data_as_generated(tmp_path, home, portal, capsys):
    """One study shows this. CI runs `make demo`, with all of them."""
    real = dict.fromkeys(
        ("OPENAI_BASE_URL", "PREFECT_API_URL", "CIVICFLOW_DATABASE_URL"), f"{portal.url}/real"
    )
    with (
        patch.dict(os.environ, real, OPENAI_API_KEY="unused", CIVICFLOW_MODEL="unused"),
        patch("civicflow.flows.demo.built_in_studies", lambda: ["practice-gifts"]),
    ):
        assert main(["demo", "--out", str(tmp_path / "demo")]) == 0
    assert (portal.log, home.exists()) == ([], False)
    (report,) = map(Path, re.findall(r"\S+report\.html", capsys.readouterr().out))
    assert "Generated data." in report.read_text()
    assert json.loads(report.with_name("results.json").read_text())["extractions"]


def test_the_run_that_the_portal_suggests_takes_every_source_from_the_portal(monkeypatch, capsys):
    monkeypatch.setattr("civicflow.cli.practice.time", Mock(sleep=Mock(side_effect=KeyboardInterrupt)))
    assert main(["portal", "--port", "0"]) == 0
    printed = capsys.readouterr().out
    study = read_study(re.search(r"civicflow run (\S+)", printed)[1])
    assert re.findall(r"--input (\w+)=http://127.0.0.1:", printed) == list(study.sources)
