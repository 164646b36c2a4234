"""Every version of a record, with the evidence for it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import sqlalchemy as sa

from civicflow.errors import InputError
from civicflow.storage import cells
from civicflow.storage.archive import pages
from civicflow.storage.blobs import in_parts
from civicflow.storage.database import transaction
from civicflow.storage.dataset import Dataset
from civicflow.storage.history import stored
from civicflow.storage.loads import State, datasets, latest, loads, named, states
from civicflow.storage.matching import among
from civicflow.storage.runs import applied_corrections
from civicflow.storage.versions import FINGERPRINT, PAGES, VALID_FROM, VALID_TO, Ids, Versions, current_ids
from civicflow.tables.columns import fold
from civicflow.tables.keys import as_text, key_of
from civicflow.words import listed


@dataclass(frozen=True)
class Version:
    """One state of a record, from the load that first had it until the one that ended it."""

    id: int
    values: dict[str, str]
    """Its filled fields, as text."""
    first: State
    ended: State | None
    """The load that replaced or removed it."""
    pages: list[int]
    """The archived pages on which it was first seen: a list, a page of details, or both."""
    corrections: list[dict[str, Any]]
    """What preparation changed in it, each with the last run that did. The version itself is as collected."""
    stale: dict[str, State]
    """For each spell in which its details could not be fetched, the first day and the last load."""


@dataclass(frozen=True)
class RecordHistory:
    """All the versions of one record in one origin."""

    dataset: Dataset
    label: str
    versions: list[Version]
    is_stale: bool
    """Whether its details could not be fetched in the last run."""


def trace(
    db: sa.Engine, study: str | Path, source: str, key: Sequence[str], origin: str | None = None
) -> list[RecordHistory]:
    """Find the records with this key, in each origin that has any.

    `key` holds the key's values, or the first of them, or conditions of the form COLUMN=VALUE.
    """
    found, remedy = [], "It has no key, so write COLUMN=VALUE."
    with transaction(db) as connection:
        for number, dataset in stored(connection, study, source, origin).items():
            history = History(connection, number)
            if history.key:
                remedy = f"Give the {listed(history.key)} as stored, or write COLUMN=VALUE."
            found += [
                RecordHistory(
                    dataset, label, versions, any(history.last in v.stale.values() for v in versions)
                )
                for label, versions in history.find(key)
            ]
    if not found:
        raise InputError(f"{source} has never had a record {' '.join(key)!r}. {remedy}")
    return found


def conditions(
    given: Sequence[str], key: Sequence[str], columns: Sequence[str]
) -> tuple[list[str], list[str]] | None:
    """Return the columns and values that a user means: each written as COLUMN=VALUE, or the key's first."""
    parts, known = [part.partition("=") for part in given], {fold(name): name for name in columns}
    if all(sign and fold(name) in known for name, sign, _ in parts):
        return [known[fold(name)] for name, _, _ in parts], [value for _, _, value in parts]
    return (list(key[: len(given)]), list(given)) if len(given) <= len(key) else None


class History:
    """A dataset's versions over all its loads, with every column that it has ever had."""

    def __init__(self, connection: sa.Connection, dataset: int) -> None:
        self.versions = Versions(connection, dataset)
        self.states = {state.load: state for state in states(connection, loads.c.dataset == dataset)}
        self.last = next(iter(self.states.values()))
        self.key = self.last.key
        self.columns = list(dict.fromkeys(c for state in self.states.values() for c in state.columns))
        of_runs = sa.select(applied_corrections, loads.c.id).join(
            loads, loads.c.run == applied_corrections.c.run
        )
        source = sa.select(datasets.c.source).where(datasets.c.id == dataset).scalar_subquery()
        query = of_runs.where(loads.c.dataset == dataset, applied_corrections.c.source == source)
        self.corrected = connection.execute(query.order_by(loads.c.id)).all()

    def matching(self, names: Sequence[str], values: Sequence[str]) -> Ids:
        """Return the versions that have these values in these columns."""
        ids, wanted = self.versions.all_ids(), named(self.columns, names)
        # A value may have been stored under several types, and each spells it in its own way.
        spellings = [wanted, wanted[::-1]] if len(wanted) > len(names) else [wanted]
        keys = [
            cells.keys(_texts(self.versions.get(ids, columns)), names) for columns in spellings if columns
        ]
        return (
            ids[np.logical_or.reduce([among(spelt, [key_of(values)]) for spelt in keys])] if keys else ids[:0]
        )

    def texts(self, ids: Ids) -> pa.Table:
        return _texts(self.versions.get(ids, self.columns))

    def find(self, key: Sequence[str]) -> list[tuple[str, list[Version]]]:
        names, values = conditions(key, self.key, [column.name for column in self.columns]) or ([], [])
        ids = self.matching(names, values)
        if not len(ids):
            return []

        evidence = self.versions.get(ids, [FINGERPRINT, VALID_FROM, VALID_TO, *PAGES]).append_column(
            "id", [ids]
        )
        # A load gives its new versions consecutive ids.
        starts = groupby(zip(evidence["valid_from"].to_pylist(), ids, strict=True), itemgetter(0))
        as_first_seen = [
            self.versions.as_of(self.states[load], np.array([id for _, id in group]), self.columns)
            for load, group in starts
        ]
        texts = _texts(pa.concat_tables(as_first_seen))
        label = ", ".join(f"{name}={value}" for name, value in zip(names, values, strict=True))
        labels = cells.labels(texts, self.key) if self.key else [label] * len(ids)
        records: dict[tuple[str, str], list[Version]] = {}
        rows = cells.to_frame(texts).to_dict("records")
        for label, row, facts in zip(labels, rows, evidence.to_pylist(), strict=True):
            filled = {name: value for name, value in row.items() if isinstance(value, str)}
            first, ended = self.states[facts["valid_from"]], self.states.get(facts["valid_to"])
            pages = list(dict.fromkeys(facts[page.name] for page in PAGES if facts[page.name]))
            marks = [(state, (state.stale or {}).get(str(facts["id"]))) for state in self.states.values()]
            stale = {since: state for state, since in reversed(marks) if since}
            version = Version(
                facts["id"], filled, first, ended, pages, self._corrections(filled, first, ended), stale
            )
            # With no key, a record is nothing but its content.
            records.setdefault((label, "" if self.key else facts["fingerprint"]), []).append(version)
        return [(label, versions) for (label, _), versions in records.items()]

    def _corrections(
        self, values: Mapping[str, str], first: State, ended: State | None
    ) -> list[dict[str, Any]]:
        folded = {fold(name): key_of([value]) for name, value in values.items()} if self.corrected else {}
        found = {
            repr(correction): {**correction, "run": row.run, "table": row.step}
            for row in self.corrected
            if first.position <= (at := self.states[row.id].position)
            and (ended is None or at < ended.position)
            for correction in row.corrections
            if all(folded.get(fold(name), "") == key_of([v]) for name, v in correction["key"].items())
        }
        return list(found.values())


def _texts(table: pa.Table) -> pa.Table:
    """Join the fields of each column into one of text, under its first name. The first filled field wins."""
    fields: dict[str, list[pa.ChunkedArray]] = {}
    names: dict[str, str] = {}
    for name, values in zip(table.column_names, table.columns, strict=True):
        fields.setdefault(names.setdefault(fold(name), name), []).append(as_text(values))
    return pa.table({name: pc.coalesce(*texts) for name, texts in fields.items()}) if fields else table


class Citation(NamedTuple):
    """Where and when a row was published."""

    url: str
    way: str
    fetched_at: datetime
    pdf_page: int | None


def first_pages(db: sa.Engine, load: int, places: Sequence[int]) -> list[Citation | None]:
    """Return the page that first showed the present values of each of these rows of a load."""
    with transaction(db) as connection:
        state = latest(connection, loads.c.id == load)
        assert state
        ids, own = np.unique(current_ids(connection, state)[list(places)], return_inverse=True)
        versions = Versions(connection, state.dataset).get(ids, PAGES).to_pylist()
        numbers = [version["page"] or version["list_page"] for version in versions]
        query = sa.select(pages.c.id, *pages.c[Citation._fields]).where(pages.c.id.in_(set(numbers) - {None}))
        found = {row[0]: Citation(*row[1:]) for row in connection.execute(query)}
    return [found.get(numbers[n]) for n in own]


def files_of(db: sa.Engine, load: int) -> list[int]:
    """Return the archived pages that first showed a load's rows: one for each address and content."""
    with transaction(db) as connection:
        state = latest(connection, loads.c.id == load)
        assert state
        ids = np.unique(current_ids(connection, state))
        numbers = pc.unique(Versions(connection, state.dataset).get(ids, PAGES)["page"]).drop_null()
        query = sa.select(*pages.c["id", "url", "digest"]).order_by(pages.c.id)
        rows = (
            connection.execute(query.where(pages.c.id.in_(some))) for some in in_parts(numbers.to_pylist())
        )
        return list({(url, digest): id for some in rows for id, url, digest in some}.values())
