"""The columns that identify a record."""

from collections.abc import Callable

import pandas as pd

from civicflow.errors import CivicflowError, InputError
from civicflow.scrapers.harvest import Harvest
from civicflow.scrapers.job import Job
from civicflow.scrapers.options import BaseSource
from civicflow.scrapers.rows import converted
from civicflow.scrapers.tally import Tally
from civicflow.storage.dataset import Coverage
from civicflow.tables.columns import find_columns, fold
from civicflow.tables.keys import find_duplicates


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


def distinct_rows(rows: pd.DataFrame, key: list[str], place_of: Callable[[int], str]) -> pd.Index:
    """Return the positions of the rows that repeat no other. A blank or ambiguous key is refused."""
    if not (key and len(rows)):
        return pd.RangeIndex(len(rows))
    found = find_duplicates(rows, key)
    if len(found.blank):
        raise InputError(
            f"The key ({', '.join(key)}) is blank in {len(found.blank):,} of {len(rows):,} rows, first at "
            f"{place_of(found.blank[0])}. Choose a key that every row has, or remove `key`."
        )
    if found.clashes:
        pair = rows.iloc[found.clashes[0][:2]]
        column = next(name for name in rows.columns if pair[name].nunique(dropna=False) > 1)
        named = ", ".join(f"{name} = {pair[name].iloc[0]}" for name in key)
        one, other = (f"{str(value)!r:.40} at {place_of(row)}" for row, value in pair[column].items())
        count = len(found.clashes)
        raise CivicflowError(
            f"The duplicate key {named} has different values of {column!r}: {one}, and {other}."
            f"{f' In all, {count:,} keys clash.' if count > 1 else ''}\n"
            "No record was changed. Add a column to `key` that tells them apart, and run with --offline."
        )
    return pd.RangeIndex(len(rows)).delete(found.repeats)


def of_stale(tally: Tally, source: BaseSource) -> list[tuple[object, ...]]:
    """The keys, or their leading parts, that the failed pages stand for, typed as the rows are."""
    keys = [failure.key for failure in tally.stale if failure.key]
    if not keys:
        return []
    typed = converted(pd.DataFrame(keys, dtype=object), source)[source.key[: max(map(len, keys))]]
    return [row[: len(key)] for row, key in zip(typed.itertuples(index=False, name=None), keys, strict=True)]
