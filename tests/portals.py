"""Fixtures for the practice portal and for Chromium."""

import pytest

from civicflow.errors import CivicflowError
from civicflow.practice.portal import Portal
from civicflow.scrapers.browser import chrome


@pytest.fixture
def portal():
    with Portal() as portal:
        yield portal


@pytest.fixture(scope="session")
def chromium():
    """The paths of a whole Chromium and of its driver."""
    try:
        return chrome.find_chrome(chrome.PLACES)
    except CivicflowError as error:
        pytest.skip(str(error))


@pytest.fixture
def scrape(portal):
    """Collect a source from the portal into this test's home, and give its rows and the step's outcome."""
    from pydantic import TypeAdapter

    from civicflow.scrapers.collect import collect
    from civicflow.scrapers.job import Job
    from civicflow.scrapers.options import Source
    from civicflow.storage import records
    from civicflow.storage.database import open_database

    def scrape(path="", *, at=portal, offline=False, **source):
        source = TypeAdapter(Source).validate_python({"url": at.url + path, "rate": float("inf")} | source)
        db = open_database()
        collected = collect(db, Job("study", "source", source, offline=offline))
        return records.read(db, collected.load.id), collected

    return scrape
