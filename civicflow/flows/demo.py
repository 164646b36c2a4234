"""The demo: every built-in study, run against the practice portal."""

import os
import sys
from pathlib import Path
from subprocess import Popen

from civicflow.flows.outcome import Outcome
from civicflow.flows.run import run_all
from civicflow.practice.portal import Portal
from civicflow.progress import log
from civicflow.scrapers.browser import chrome
from civicflow.settings import Settings
from civicflow.studies.load import built_in_studies, load_study, read_study
from civicflow.studies.model import Parameter
from civicflow.studies.options import RunOptions
from civicflow.studies.snapshot import Snapshot
from civicflow.translation.settings import ModelSettings

# Without these, the demo cannot write to a real database or server, or spend money.
REAL_THINGS = ("CIVICFLOW_DATABASE_URL", "CIVICFLOW_MODEL", "OPENAI_", "PREFECT_", "CENSUS_")
# A cap or a pace that suits a real model would stop or slow the stand-in.
MODEL_LIMITS = tuple(
    f"CIVICFLOW_{name.upper()}" for name in ModelSettings.model_fields.keys() - Settings.model_fields
)


def run_demo(out: Path) -> dict[str, Outcome]:
    """Run each built-in study in a home under `out`, and return the outcomes by the studies' names."""
    for name in [name for name in os.environ if name.startswith(REAL_THINGS + MODEL_LIMITS)]:
        del os.environ[name]
    os.environ["CIVICFLOW_HOME"] = str(out / "home")
    browser = chrome.available()
    log.info(
        "Pages are rendered in headless Chrome." if browser else "No Chrome was found: using plain HTTP."
    )
    names = list(built_in_studies())
    # Another core compiles the clustering kernels while the server starts and the sources are collected.
    with Popen([sys.executable, "-m", "civicflow.analysis.methods"]), Portal(people=300) as portal:
        log.info("The practice portal is at %s. Its records are generated.", portal.url)
        os.environ.update(portal.model_settings)
        settings: dict[str, Parameter] = {"rate": 200.0, "browser": browser}  # The portal is ours to hurry.
        requests = [(_aimed(name, portal.url, settings), RunOptions(out=out / name)) for name in names]
        return dict(zip(names, run_all(requests, temporary=True), strict=True))


def _aimed(name: str, url: str, settings: dict[str, Parameter]) -> Snapshot:
    study = read_study(name)
    parameters = {key: value for key, value in settings.items() if key in study.parameters}
    return load_study(name, dict.fromkeys(study.sources, url), parameters)
