"""Trying a source with a few requests, and storing nothing."""

from dataclasses import dataclass, field

import pandas as pd
import sqlalchemy as sa

from civicflow.errors import CivicflowError
from civicflow.scrapers import drift
from civicflow.scrapers.crawl_log import Incomplete
from civicflow.scrapers.fetching.fetcher import Fetcher
from civicflow.scrapers.job import Job
from civicflow.scrapers.scrape import (
    addresses_of,
    crawl,
    local_file,
)
from civicflow.scrapers.staging import StagedRows

FEW_ROWS = 10
"""Fewer rows than this say nothing of how well a column is filled."""


@dataclass
class Sample:
    """The first rows of a source, with what was wrong with them."""

    rows: pd.DataFrame = field(default_factory=pd.DataFrame)
    requests: int = 0
    problems: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def sample(db: sa.Engine, job: Job) -> Sample:
    """Try a source. The database is there only to share each host's rate with running crawls."""
    source = job.source.model_copy(update={"retries": min(job.source.retries, 1)})
    found, fetcher = Sample(), None
    try:
        if not (result := local_file(job)):
            fetcher = Fetcher(db, source, addresses_of(job), files=job.files)
            result = crawl(job, fetcher, sampling=True)
        log = result.log
        found.notes = log.notes
        found.problems += [f"{failure.url}: {failure.cause}." for failure in log.missing + log.stale]
        found.problems += [f"In the sample, {sentence}." for sentence in log.mismatches]
        staged = StagedRows.of(job, result)
        staged.check_keys()
        found.rows, figures = staged.rows, drift.measure(staged.rows, source, 0, staged.unidentified)
        found.problems += [f"In the sample, {sentence}." for sentence in drift.misread(figures, None, source)]
        if len(found.rows) >= FEW_ROWS:
            thin = drift.underfilled(figures, source)
            found.problems += [f"In the sample, {sentence}." for sentence in thin]
        if found.rows.empty and not found.problems:
            if log.cut_short or getattr(source, "each", None) or source.expect.min_rows == 0:
                found.notes.append("The sampled pages gave no rows.")
            else:
                found.problems.append(f"{result.address}: no rows were found.")
    except CivicflowError as error:
        found.problems.append(str(error).splitlines()[0] if isinstance(error, Incomplete) else str(error))
    found.requests = fetcher.conduct.requests if fetcher else 0
    return found
