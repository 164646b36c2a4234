"""Makes a crawl's rows ready to store: their types, keys, evidence and stale marks."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import sqlalchemy as sa

from civicflow.scrapers.column_types import cell_options, converted
from civicflow.scrapers.crawl_log import FailedPage
from civicflow.scrapers.job import Job
from civicflow.scrapers.options import BaseSource
from civicflow.scrapers.scrape import ScrapeResult
from civicflow.storage import cells, forgotten_keys, records
from civicflow.storage.archive import Crawl, cite_pdf_pages
from civicflow.storage.batch import Batch
from civicflow.storage.dataset import Dataset
from civicflow.tables.columns import find_columns, fold, written_name
from civicflow.tables.keys import find_duplicates, join_keys
from civicflow.words import counted

WITHOUT_A_KEY = "so it is stored without a key."
"""The end of a note that concerns the history, and no finding."""


@dataclass
class StagedRows:
    """A source's typed rows beside their evidence, while they are made ready to store."""

    source: BaseSource
    rows: pd.DataFrame
    evidence: pd.DataFrame
    key: list[str]
    notes: list[str]
    doubts: dict[str, str]
    """For each column that stayed text because it could not be read for certain, the reason."""
    repeats: int = 0
    forgotten: int = 0
    unidentified: int = 0
    """The number of rows whose key is blank, or is also that of a different row."""

    @classmethod
    def of(cls, job: Job, result: ScrapeResult) -> "StagedRows":
        """Type the rows, and find their key. A file from --input may lack it."""
        rows, key, notes = result.table(job).reset_index(drop=True), job.source.key, result.log.notes
        present = {fold(name) for name in rows.columns}
        if job.input and result.file and (lacking := [name for name in key if fold(name) not in present]):
            notes.append(f"{result.address} lacks {', '.join(lacking)}, {WITHOUT_A_KEY}")
            key = []
        if len(rows):
            key = find_columns(rows.columns, key)
            if absent := [name for name in job.source.ignore if fold(name) not in present]:
                notes.append(f"`ignore` names {', '.join(absent)}, and there is no such column.")
        evidence = result.evidence(len(rows))
        spelt = {fold(name): name for name in rows.columns}
        doubts = {spelt.get(fold(name), name): why for name, why in rows.attrs.pop("doubts", {}).items()}
        return cls(job.source, rows, evidence.assign(stale=False), key, notes, doubts)

    def keep(self, is_kept: Any) -> None:
        """Drop the other rows, with their evidence."""
        self.rows, self.evidence = (x[is_kept].reset_index(drop=True) for x in (self.rows, self.evidence))

    def leave_out_forgotten(self, db: sa.Engine, dataset: Dataset) -> tuple[set[int], set[int]]:
        """Drop the rows of forgotten records. Return their pages: those shared with others, and their own."""
        if not (is_forgotten := forgotten_keys.find(db, dataset.study, dataset.source, self.rows)).any():
            return set(), set()
        pages, lists = (set(self.evidence[name][is_forgotten].dropna()) for name in ("page", "list_page"))
        self.keep(~is_forgotten)
        self.forgotten = int(is_forgotten.sum())
        self.notes.append(f"Left out {counted(self.forgotten, 'row')} that `civicflow forget` erased.")
        own = pages - set(self.evidence["page"].dropna().unique())
        return (pages | lists) - own, own

    def check_keys(self, address_of: Callable[[int], str] | None = None) -> None:
        """Count exact repeats once, and note the other rows whose key is blank or repeated."""
        if not (self.key and len(self.rows)):
            return
        found = find_duplicates(self.rows, self.key)

        def place(row: int) -> str:
            page = self.evidence["page"][row]
            return address_of(int(page)) if address_of and pd.notna(page) else f"row {row + 1}"

        named = ", ".join(self.key)
        self.unidentified = len(found.blank) + sum(map(len, found.clashes))
        if found.clashes:
            two = self.rows.iloc[found.clashes[0][:2]]
            column = next(name for name in two if two[name].nunique(dropna=False) > 1)
            one, other = (f"{str(value)!r:.40} at {place(row)}" for row, value in two[column].items())
            value = ", ".join(two[self.key].astype("str").fillna("").iloc[0])
            self.notes.append(
                f"Different rows share {counted(len(found.clashes), 'key')}, and all are kept. For example, "
                f"{named} = {value:.80} has {column!r} {one}, and {other}."
            )
        if len(found.blank):
            self.notes.append(
                f"The key ({named}) is blank in {counted(len(found.blank), 'row')}, first at "
                f"{place(found.blank[0])}. They are kept, but an edit of one is a removal and an addition."
            )
        if repeats := len(found.repeats):
            self.repeats = repeats
            self.notes.append(f"Repeats of a row with the same values count once: {repeats:,}.")
            self.keep(~self.rows.index.isin(found.repeats))

    def carry_over(self, db: sa.Engine, dataset: Dataset, failures: Sequence[FailedPage]) -> None:
        """Give the records of failed detail pages their stored details, beside what the list says now."""
        if not (
            failures := [failure for failure in failures if failure.key and self.key and not failure.stood_in]
        ):
            return
        old, old_evidence = _stored_rows(db, dataset)
        parts, places = [(self.rows, self.evidence)], [np.arange(len(self.rows))]
        is_replaced = np.zeros(len(self.rows), bool)
        for length in {len(failure.key) for failure in failures}:
            key, these = self.key[:length], [failure for failure in failures if len(failure.key) == length]
            fresh = converted(pd.DataFrame([{**f.listed, **f.key} for f in these], dtype=object), self.source)
            fresh = fresh.set_axis(_starts(fresh, key)).loc[lambda table: ~table.index.duplicated()]
            listed, stored = _starts(self.rows, key), _starts(old, key)
            self.evidence.loc[listed.isin(fresh.index), "stale"] = True
            stored = stored[stored.isin(fresh.index)]
            is_replaced |= listed.isin(stored).to_numpy()
            own = pd.Series(listed.index, listed).loc[lambda rows: ~rows.index.duplicated()].reindex(stored)
            rows = _refreshed(old.loc[stored.index], fresh.loc[stored].set_axis(stored.index), self.rows)
            evidence = old_evidence.loc[stored.index].assign(stale=True)
            if len(self.rows):  # A record that the list showed again has that page as its list.
                seen = self.evidence["page"].reindex(own).set_axis(stored.index)
                evidence["list_page"] = seen.fillna(evidence["list_page"])
            parts.append((rows, evidence))
            places.append(own.fillna(len(self.rows)).to_numpy())
        order = np.argsort(np.concatenate(places), kind="stable")
        order = order[~np.isin(order, np.flatnonzero(is_replaced))]
        self.rows, self.evidence = (
            pd.concat([part for part in side if len(part)] or side, ignore_index=True)
            .iloc[order]
            .reset_index(drop=True)
            for side in zip(*parts, strict=True)
        )

    def cite_pdf_pages(self, db: sa.Engine, crawl: Crawl) -> None:
        """Have each row of a PDF point to its own page, not to the whole file."""
        if self.evidence["pdf_page"].count():
            places = self.evidence[["page", "pdf_page"]].dropna()
            pairs = list(zip(*places.to_numpy(np.int64).T.tolist(), strict=True))
            ids = cite_pdf_pages(db, crawl, dict.fromkeys(pairs))
            self.evidence.loc[places.index, "page"] = [ids[pair] for pair in pairs]

    def batch(self, **terms: Any) -> Batch:
        options = cell_options(self.source)
        return Batch.of(
            self.rows, self.evidence, key=self.key, ignore=self.source.ignore, cells=options, **terms
        )


def _stored_rows(db: sa.Engine, dataset: Dataset) -> tuple[pd.DataFrame, pd.DataFrame]:
    if not (stored := records.last_batch(db, dataset)):
        return pd.DataFrame(), pd.DataFrame(columns=["list_page", "page"], dtype="Int64")
    return cells.to_frame(stored.rows), cells.to_frame(stored.evidence)


def _starts(rows: pd.DataFrame, key: Sequence[str]) -> pd.Series:
    """Return each row's values of the first columns of the key, as one string."""
    names = {fold(name): name for name in rows.columns}
    if not all(fold(name) in names for name in key):
        return pd.Series(None, rows.index, dtype="str")
    return join_keys(rows[[names[fold(name)] for name in key]])


def _refreshed(stored: pd.DataFrame, fresh: pd.DataFrame, incoming: pd.DataFrame) -> pd.DataFrame:
    """Put the list's values into stored rows, and spell the columns as the incoming rows do."""
    replaced = {fold(spelling) for name in fresh for spelling in (name, written_name(name))}
    rows = pd.concat([stored[[name for name in stored if fold(name) not in replaced]], fresh], axis=1)
    names = {fold(name): name for name in incoming.columns}
    wanted = [name for name in rows if fold(name) in names or rows[name].notna().any()]
    return rows[wanted].rename(columns=lambda name: names.get(fold(name), name))
