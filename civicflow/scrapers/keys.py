"""The columns that identify a record."""

from collections.abc import Callable

import pandas as pd

from civicflow.errors import CivicflowError
from civicflow.scrapers.harvest import Harvest
from civicflow.scrapers.job import Job
from civicflow.scrapers.options import BaseSource
from civicflow.scrapers.rows import converted
from civicflow.scrapers.tally import Tally
from civicflow.storage.dataset import Coverage
from civicflow.tables.columns import find_columns, fold


def fitted(job: Job, rows: pd.DataFrame, harvest: Harvest) -> tuple[list[str], Coverage]:
    """The source's key and coverage. A file from --input is a whole origin, and may lack the key."""
    key, covers = job.source.key, job.source.covers
    if job.input and harvest.file:
        present = {fold(name) for name in rows.columns}
        if lacking := ", ".join(name for name in key if fold(name) not in present):
            harvest.tally.notes.append(f"{harvest.address} lacks {lacking}, so it is stored without a key.")
            key = []
        covers = "everything"
    return find_columns(rows.columns, key) if len(rows) else key, covers


def without_repeats(rows: pd.DataFrame, key: list[str], url_of: Callable[[int], str]) -> pd.DataFrame:
    """A list may show a row twice. Two different rows with one key are reported, with their pages."""
    if not (key and len(rows)) or not (repeated := rows.duplicated(key, keep=False)).any():
        return rows
    versions = rows[repeated].drop_duplicates()
    clashes = versions[versions.duplicated(key, keep=False)].sort_values(key, kind="stable")
    if clashes.empty:
        return rows.drop_duplicates(key)
    pair = clashes.head(2)
    column = next(name for name in rows.columns if pair[name].nunique(dropna=False) > 1)
    named = ", ".join(f"{name} = {pair[name].iloc[0]}" for name in key)
    one, other = (f"{str(value)!r:.40} at {url_of(row)}" for row, value in pair[column].items())
    count = len(clashes.drop_duplicates(key))
    raise CivicflowError(
        f"The duplicate key {named} has different values of {column!r}: {one}, and {other}."
        f"{f' In all, {count:,} keys clash.' if count > 1 else ''}\n"
        "No record was changed. Add a column to `key` that tells them apart, and run with --offline."
    )


def of_stale(tally: Tally, source: BaseSource) -> list[tuple[object, ...]]:
    """The keys, or their leading parts, that the failed pages stand for, typed as the rows are."""
    keys = [failure.key for failure in tally.stale if failure.key]
    if not keys:
        return []
    typed = converted(pd.DataFrame(keys, dtype=object), source)[source.key[: max(map(len, keys))]]
    return [row[: len(key)] for row, key in zip(typed.itertuples(index=False, name=None), keys, strict=True)]
