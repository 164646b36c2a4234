"""Whether a finished crawl looks like its site, or like a site that has changed under us."""

from collections.abc import Iterator
from dataclasses import dataclass

import pandas as pd
import sqlalchemy as sa

from civicflow.errors import CivicflowError, InputError
from civicflow.scrapers.job import Job
from civicflow.scrapers.options import BaseSource
from civicflow.scrapers.scrape import ScrapeResult
from civicflow.storage import archive
from civicflow.storage.archive import Crawl
from civicflow.storage.dataset import Part
from civicflow.tables.columns import fold

ENOUGH_VALUES = 5
"""A column with fewer values than this may lose them all by chance."""


@dataclass(frozen=True)
class Figures:
    rows: int
    filled: dict[str, int]
    """The number of values in each column, by its folded name."""
    parts: dict[str, int]
    """The rows for each value, where a source covers the values of a column that it sees."""
    short: int
    """How many of the results that the site states were not there."""


class Drift(CivicflowError):
    """A crawl is unlike the last good one, in a way that a person may accept."""

    def __init__(self, message: str, summary: str = "", figures: Figures | None = None) -> None:
        super().__init__(message)
        self.summary, self.figures = summary, figures or Figures(0, {}, {}, 0)


def judge(job: Job, result: ScrapeResult, rows: pd.DataFrame, history: list[Crawl]) -> Figures:
    """The crawl's figures, if they are fit to be stored."""
    source, log, address, local = job.source, result.log, result.address, result.way == "file"
    if log.claimed is not None and len(rows) + len(log.stale) < log.claimed:
        log.shortfalls.append((address, log.claimed, len(rows)))
    figures = measure(rows, source, sum(stated - shown for _, stated, shown in log.shortfalls))
    broken = [*log.mismatches, *_miscounted(figures, source), *underfilled(figures, source)]
    if result.file and job.input:
        log.notes += [f"In {address}, {sentence}." for sentence in broken]
    elif broken:
        remedy = "No record was changed. If that is right, change the study file."
        raise CivicflowError(f"{address}: {'; '.join(broken[:3])}.\n{remedy}")

    good = [Figures(**c.figures) for c in history if c.figures and c.state in ("loaded", "accepted")]
    found = [
        *_shrunken(figures, good, source, local=local),
        *([] if local else _thinned(figures, good, source)),
    ]
    if log.shortfalls:
        where, stated, shown = log.shortfalls[0]
        sentence = f"the site states {stated:,} results, and {shown:,} were found"
        if figures.short > (good[0].short if good else 0):
            address, found = where, [sentence, *found]
        else:
            log.notes.append(f"At {where}, {sentence}. A shortfall of this size has been accepted.")
    if summary := "; ".join(found[:3]):
        remedy = f'If the change is real, run: civicflow accept {job.study} {job.name} --reason "WHY"'
        raise Drift(f"{address}: {summary}.\nNo record was changed. {remedy}", summary, figures)
    return figures


def measure(rows: pd.DataFrame, source: BaseSource, short: int = 0) -> Figures:
    covers, names, parts = source.covers, {fold(name): name for name in rows.columns}, {}
    if isinstance(covers, Part) and not (covers.values or covers.is_window) and fold(covers.column) in names:
        parts = {str(value): int(n) for value, n in rows[names[fold(covers.column)]].value_counts().items()}
    return Figures(
        len(rows), {folded: int(rows[name].count()) for folded, name in names.items()}, parts, short
    )


def underfilled(figures: Figures, source: BaseSource) -> Iterator[str]:
    for name, share in source.expect.filled.items():
        if figures.rows and (count := figures.filled.get(fold(name), 0)) / figures.rows < share:
            yield f"{name!r} is filled in {count:,} of {figures.rows:,} rows, and expect.filled is {share:g}"


def _miscounted(figures: Figures, source: BaseSource) -> Iterator[str]:
    expect, rows = source.expect, figures.rows
    if expect.min_rows and rows < expect.min_rows:
        yield f"{rows:,} rows were found, and expect.min_rows is {expect.min_rows:,}"
    if expect.max_rows and rows > expect.max_rows:
        yield f"{rows:,} rows were found, and expect.max_rows is {expect.max_rows:,}"


def _shrunken(figures: Figures, good: list[Figures], source: BaseSource, *, local: bool) -> Iterator[str]:
    if not figures.rows and source.expect.min_rows != 0 and not (good and not good[0].rows):
        yield "no rows were found"
        return
    if not good or source.covers == "additions":
        return
    # Whoever edits a file of their own means it, unless most of a sizeable table is gone.
    share, few = (0.5, 20) if local else (0.2, 2)
    if source.expect.max_shrink is not None:
        share, few = source.expect.max_shrink, 0
    known = {part: count for earlier in reversed(good) for part, count in earlier.parts.items()}
    by_part = [(f" for {part}", count, known.get(part, 0)) for part, count in figures.parts.items()]
    for part, now, before in by_part or [("", figures.rows, good[0].rows)]:
        if share < 1 and before - now > few and (before - now) / before >= share:
            yield f"{now:,} rows were found{part}, against {before:,} in the last good run"


def _thinned(figures: Figures, good: list[Figures], source: BaseSource) -> Iterator[str]:
    """Columns that have lost half of their values, as they do when a selector stops matching."""
    alike = (f for f in good if f.rows and (not figures.parts or figures.parts.keys() & f.parts.keys()))
    if not (figures.rows and (baseline := next(alike, None))):
        return
    all_declared = getattr(source, "fields", None) and not getattr(source, "table", None)
    stated = {fold(name) for name in source.expect.filled}
    for name, count in baseline.filled.items():
        if name in stated or (all_declared and name not in figures.filled):
            continue
        now, before = figures.filled.get(name, 0) / figures.rows, count / baseline.rows
        if min(count, before * figures.rows) >= ENOUGH_VALUES and now < before / 2:
            yield f"{name!r} is filled in {now:.0%} of rows, against {before:.0%} in the last good run"


def accept(db: sa.Engine, study: str, source: str, reason: str) -> Crawl:
    """Make the source's last drift its new baseline. The next run stores that crawl's rows."""
    if not reason.strip():
        raise InputError('Say why the change is real, with --reason "...". It is recorded with the crawl.')
    settled = set()
    for crawl in archive.crawls_of(db, study, source):
        if crawl.state == "drifted" and (crawl.origin, crawl.scope) not in settled:
            archive.update_crawl(db, crawl, "accepted", reason=reason.strip(), accepted_at=archive.now())
            return crawl
        if crawl.state in ("loaded", "accepted"):
            settled.add((crawl.origin, crawl.scope))
    raise InputError(f"{source} has no drift to accept. What `expect` declares is changed in the study file.")
