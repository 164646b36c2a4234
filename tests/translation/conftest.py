import itertools

import pandas as pd
import pytest

from civicflow.storage.database import open_database
from civicflow.translation import batches
from civicflow.translation.answers import ModelRun
from civicflow.translation.options import Translation
from civicflow.translation.translator import Translator
from tests.translation.server import KEY, ModelServer


@pytest.fixture
def server(monkeypatch):
    with ModelServer() as running:
        monkeypatch.setenv("OPENAI_BASE_URL", running.url)
        monkeypatch.setenv("OPENAI_API_KEY", KEY)
        monkeypatch.setattr(batches, "FIRST_WAIT", 0.001)
        yield running


@pytest.fixture
def settings(monkeypatch):
    def change(**values):
        for name, value in values.items():
            monkeypatch.setenv(f"CIVICFLOW_{name.upper()}", str(value))

    return change


@pytest.fixture
def job():
    """Makes the translator of a new run, unless it is given a run."""
    runs = itertools.count(1)

    def make(titles, *, name="en", run=None, glossary=None, dry_run=False, refresh=False, **options):
        rows = pd.DataFrame({"title": pd.Series(titles), "secret": "never sent"})
        given = {"source": "people", "column": "title", "from": "mn", "to": "en", **options}
        files = {"glossary.csv": glossary.encode()} if glossary else {}
        options = Translation.checked(given | {"glossary": "glossary.csv" if glossary else None})
        this = ModelRun(open_database(), "study", name, run or next(runs), dry_run, refresh)
        return Translator(this, options, rows, files)

    return make


@pytest.fixture
def run(job):
    return lambda titles, **options: job(titles, **options).complete()
