"""The page that each listed lead came from. The analysis knows rows, and the database knows their pages."""

from dataclasses import replace
from pathlib import PurePath

import pandas as pd

from civicflow.analysis.leads.result import LeadsResult
from civicflow.storage.trace import first_pages
from civicflow.tasks.workspace import Done, Workspace


def with_pages(space: Workspace, name: str, result: LeadsResult, done: dict[str, Done]) -> LeadsResult:
    table = space.study.analyses[name].source
    source = space.study.root(table)
    records, load = space.table(source, done), space.result(source, done[source].result).load
    rows = pd.Index(result.listed_rows, "int64") - 1
    if table == source:
        places = pd.Series(rows, rows)
    else:
        places = _places(
            space.table(table, done).iloc[rows].set_axis(rows), records, space.study.sources[source].key
        )

    pages = {row + 1: f"row {row + 1} of the table {table}" for row in rows}
    for (row, place), page in zip(
        places.items(), first_pages(space.db, load.id, places.tolist()), strict=True
    ):
        if page and page.way == "file":
            # Rows that repeated others were left out, and the later ones moved up.
            pages[row + 1] = PurePath(page.url).name + f", row {place + 1}" * (not load.repeats)
        elif page:
            pages[row + 1] = f"{page.url} (fetched {page.fetched_at:%Y-%m-%d})"
    return replace(result, pages=pages)


def _places(prepared: pd.DataFrame, records: pd.DataFrame, key: list[str]) -> pd.Series:
    """Each prepared row's record, by the key or else by all shared columns. A row may match none."""
    shared = [
        column for column in prepared if column in records and prepared[column].dtype == records[column].dtype
    ]
    on = key if key and set(key) <= set(shared) else shared
    if not on:
        return pd.Series([], dtype="int64")
    known = pd.Series(range(len(records)), pd.MultiIndex.from_frame(records[on]))
    known = known[~known.index.duplicated(keep=False)]
    found = known.reindex(pd.MultiIndex.from_frame(prepared[on])).set_axis(prepared.index)
    return found.dropna().astype("int64")
