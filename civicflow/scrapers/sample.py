"""Trying a source with a few requests, and storing nothing."""

from dataclasses import dataclass, field

import pandas as pd
import sqlalchemy as sa

from civicflow.errors import CivicflowError
from civicflow.scrapers import drift, keys
from civicflow.scrapers.fetching.fetcher import Fetcher
from civicflow.scrapers.harvest import addresses_of, crawl, local_file
from civicflow.scrapers.job import Job
from civicflow.scrapers.tally import Incomplete

FEW_ROWS = 10
"""Fewer rows than this say nothing of how well a column is filled."""


@dataclass
class Sample:
    rows: pd.DataFrame = field(default_factory=pd.DataFrame)
    requests: int = 0
    problems: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def sample(db: sa.Engine, job: Job) -> Sample:
    """The database is there only to share each host's rate with crawls that are running."""
    source = job.source.model_copy(update={"retries": min(job.source.retries, 1)})
    found, fetcher = Sample(), None
    try:
        if not (harvest := local_file(job)):
            fetcher = Fetcher(db, source, addresses_of(job))
            harvest = crawl(job, fetcher, sampling=True)
        tally = harvest.tally
        found.notes = tally.notes
        found.problems += [f"{failure.url}: {failure.cause}." for failure in tally.missing + tally.stale]
        found.problems += [f"In the sample, {sentence}." for sentence in tally.mismatches]
        found.rows = harvest.table(job)
        keys.distinct_rows(found.rows, keys.fitted(job, found.rows, harvest)[0], lambda n: f"row {n + 1}")
        if len(found.rows) >= FEW_ROWS:
            thin = drift.underfilled(drift.measure(found.rows, source), source)
            found.problems += [f"In the sample, {sentence}." for sentence in thin]
        if found.rows.empty and not found.problems:
            if tally.cut_short or getattr(source, "each", None) or source.expect.min_rows == 0:
                found.notes.append("The sampled pages gave no rows.")
            else:
                found.problems.append(f"{harvest.address}: no rows were found.")
    except CivicflowError as error:
        found.problems.append(str(error).splitlines()[0] if isinstance(error, Incomplete) else str(error))
    found.requests = fetcher.conduct.requests if fetcher else 0
    return found
