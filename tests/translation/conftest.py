import itertools

import pandas as pd
import pytest

from civicflow.storage.database import open_database
from civicflow.translation import sender
from civicflow.translation.columns import Job, translate
from civicflow.translation.options import Translation
from tests.translation.server import KEY, ModelServer


@pytest.fixture
def server(monkeypatch):
    with ModelServer() as running:
        monkeypatch.setenv("OPENAI_BASE_URL", running.url)
        monkeypatch.setenv("OPENAI_API_KEY", KEY)
        monkeypatch.setattr(sender, "FIRST_WAIT", 0.001)
        yield running


@pytest.fixture
def settings(monkeypatch):
    def change(**values):
        for name, value in values.items():
            monkeypatch.setenv(f"CIVICFLOW_{name.upper()}", str(value))

    return change


@pytest.fixture
def job():
    """Makes the job of a new run, unless it is given a run."""
    runs = itertools.count(1)

    def make(titles, *, name="en", run=None, glossary=None, dry_run=False, refresh=False, **options):
        rows = pd.DataFrame({"title": pd.Series(titles), "secret": "never sent"})
        given = {"source": "people", "column": "title", "from": "mn", "to": "en", **options}
        files = {"glossary.csv": glossary.encode()} if glossary else {}
        options = Translation.checked(given | {"glossary": "glossary.csv" if glossary else None})
        return Job("study", name, options, run or next(runs), rows, files, dry_run, refresh)

    return make


@pytest.fixture
def run(job):
    return lambda titles, **options: translate(open_database(), job(titles, **options))
