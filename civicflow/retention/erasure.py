"""Finding all that a source's history holds of one record, and deleting it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from hashlib import sha256
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import sqlalchemy as sa

from civicflow.errors import InputError
from civicflow.storage import blobs, cells, fingerprint_cache
from civicflow.storage.archive import crawls
from civicflow.storage.batch import Batch
from civicflow.storage.database import transaction
from civicflow.storage.history import name_of
from civicflow.storage.loads import State, datasets, loads
from civicflow.storage.matching import Mask, among
from civicflow.storage.trace import History, conditions
from civicflow.storage.versions import PAGES, VALID_FROM, VALID_TO, Ids, Versions, current_ids, store_order
from civicflow.tables.keys import SEPARATOR, as_text, key_of

LONGEST_PART = 200
"""A longer value is not looked for inside other records' values."""


@dataclass
class RecordToErase:
    """One record, or the several that a key fits, in every origin and held crawl of a source."""

    study: str
    source: str
    count: int = 0
    """The number of different records."""
    labels: list[str] = field(default_factory=list)
    keys: set[tuple[tuple[str, ...], str]] = field(default_factory=set)
    """The columns that identify it, with their values as one string."""
    values: set[str] = field(default_factory=set)
    own: set[str] = field(default_factory=set)
    """The values that no other record has in the same column."""
    pages: set[int] = field(default_factory=set)
    other_pages: set[int] = field(default_factory=set)
    """The pages that are evidence for other records."""
    runs: set[int] = field(default_factory=set)
    """The runs that stored it, or reported its removal."""
    timelines: dict[str, list[tuple[datetime, bool]]] = field(default_factory=dict)
    """For each origin, the time of each load and whether the record was current after it."""
    ids: dict[int, Ids] = field(default_factory=dict)
    """Its versions, by dataset."""
    held: dict[int, Batch] = field(default_factory=dict)
    """For each held crawl that has it, the rows without it."""

    @property
    def versions(self) -> int:
        return sum(map(len, self.ids.values()))

    def erase(self, connection: sa.Connection) -> None:
        """Delete its versions, and take it out of the held crawls."""
        for dataset, ids in self.ids.items():
            _erase_versions(Versions(connection, dataset), ids)
        for crawl, batch in self.held.items():
            rows = blobs.put(connection, batch.to_bytes())
            connection.execute(crawls.update().filter_by(id=crawl, state="drifted").values(rows=rows))

    def _note_rows(self, rows: pa.Table, key: Sequence[str], asked: tuple[list[str], list[str]]) -> None:
        """Take the record's keys from its rows. Where it has none, what was asked for identifies it."""
        values = cells.keys(rows, key).to_pylist() if key else [""]
        for value in values:
            is_named = bool(value.strip(SEPARATOR))
            self.keys.add((tuple(key), value) if is_named else (tuple(asked[0]), key_of(asked[1])))
        self.labels = sorted(
            ", ".join(f"{name}={part}" for name, part in zip(names, value.split(SEPARATOR), strict=True))
            for names, value in self.keys
        )
        self.count = max(self.count, len(set(values)))

    def _note_column(self, column: pa.ChunkedArray, is_its: Mask) -> None:
        """Take the record's values from a column, and tell which of them no other row has."""
        if column.type == pa.bool_():
            return
        text = as_text(column)
        others = pc.unique(text.filter(~is_its))
        for value in pc.unique(text.filter(is_its)).drop_null().to_pylist():
            self.values.add(value)
            if not _is_among(value, others):
                self.own.add(value)

    def _note_pages(self, evidence: pa.Table, is_its: Mask) -> None:
        for page in PAGES:
            self.pages |= set(pc.unique(evidence[page.name].filter(is_its)).drop_null().to_pylist())
            self.other_pages |= set(pc.unique(evidence[page.name].filter(~is_its)).drop_null().to_pylist())


def find_record(db: sa.Engine, study: str | Path, source: str, key: Sequence[str]) -> RecordToErase:
    """Find a record as `trace` does: by the values of its key, or by conditions such as COLUMN=VALUE."""
    record = RecordToErase(name_of(study), source)
    with transaction(db) as connection:
        loaded = sa.select(datasets).where(datasets.c.id.in_(sa.select(loads.c.dataset)))
        for dataset in connection.execute(loaded.filter_by(study=record.study, source=source)).all():
            _find_stored(record, History(connection, dataset.id), dataset.origin, key)
        held = sa.select(crawls).filter_by(study=record.study, source=source, state="drifted")
        for crawl in connection.execute(held.where(crawls.c.rows.is_not(None))).all():
            _find_held(record, crawl.id, Batch.from_bytes(blobs.get(connection, crawl.rows)), key)
    if not record.keys:
        raise InputError(
            f"{source} has no record {' '.join(key)!r}, now or in its history. Give its key as stored, or "
            "write COLUMN=VALUE."
        )
    return record


def _find_stored(record: RecordToErase, history: History, origin: str, key: Sequence[str]) -> None:
    """Add to the record all that one origin's history holds of it."""
    versions, asked = history.versions, conditions(key, history.key, [c.name for c in history.columns])
    if not (asked and len(ids := history.matching(*asked))):
        return
    record._note_rows(history.texts(ids), history.key, asked)
    if history.key and asked[0] != history.key:  # Other versions of it need not meet the condition.
        keys = [value.split(SEPARATOR) for names, value in record.keys if list(names) == history.key]
        ids = np.unique(np.concatenate([ids, *(history.matching(history.key, value) for value in keys)]))
    record.ids[versions.dataset] = ids
    every = versions.all_ids()
    is_its = np.isin(every, ids)
    for column in history.columns:
        record._note_column(versions.get(every, [column])[0], is_its)
    record._note_pages(versions.get(every, PAGES), is_its)
    timeline, was_there = record.timelines.setdefault(origin, []), False
    for state in reversed(history.states.values()):
        there = int(np.isin(ids, current_ids(versions.connection, state), kind="table").sum())
        record.count = max(record.count, there)
        timeline.append((state.loaded_at, bool(there)))
        if state.run and (there or was_there):
            record.runs.add(state.run)
        was_there = bool(there) or (was_there and bool(state.held or state.imported))


def _find_held(record: RecordToErase, crawl: int, batch: Batch, key: Sequence[str]) -> None:
    """Add to the record all that one held crawl holds of it."""
    rows, own_key = batch.rows, batch.terms.key
    is_its = np.zeros(len(rows), bool)
    if asked := conditions(key, own_key, rows.column_names):
        is_its = among(cells.keys(rows, asked[0]), [key_of(asked[1])])
        if is_its.any():
            record._note_rows(rows.filter(is_its), own_key, asked)
    for names, value in record.keys:
        is_its |= among(cells.keys(rows, names), [value])
    if is_its.any():
        for column in rows.columns:
            record._note_column(column, is_its)
        record._note_pages(batch.evidence, is_its)
        record.held[crawl] = Batch(rows.filter(~is_its), batch.evidence.filter(~is_its), batch.terms)


def _is_among(value: str, texts: pa.Array) -> bool:
    """Tell whether a value is one of these texts, or whole words of one."""
    if len(value) > LONGEST_PART or "\\E" in value:
        return bool(pc.any(pc.equal(texts, value)).as_py())
    pattern = rf"(^|[^\pL\pN])\Q{value}\E($|[^\pL\pN])"
    return bool(pc.any(pc.match_substring_regex(texts, pattern, ignore_case=True)).as_py())


def _erase_versions(versions: Versions, ids: Ids) -> None:
    """Delete versions, and make each load read as if it had never had them."""
    connection, spans = versions.connection, versions.get(ids, [VALID_FROM, VALID_TO])
    begun, ended = (column.to_pylist() for column in spans.columns)
    for row in connection.execute(loads.select().filter_by(dataset=versions.dataset)).all():
        order = current_ids(connection, State.of(row))
        kept = order[~np.isin(order, ids)]
        changed = min(begun.count(row.id), ended.count(row.id), row.changed)
        values: dict[str, Any] = {
            "changed": row.changed - changed,
            "added": max(0, row.added - begun.count(row.id) + changed),
            "removed": max(0, row.removed - ended.count(row.id) + changed),
        }
        if len(kept) < len(order):
            values |= {"rows": len(kept), "row_order": store_order(connection, kept)}
            values["digest"] = sha256(f"{row.digest} {values['row_order']}".encode()).hexdigest()
            values["stale"] = {id: day for id, day in (row.stale or {}).items() if int(id) not in ids} or None
        if row.overwritten:
            values["overwritten"] = {
                name: _without(connection, digest, ids) for name, digest in row.overwritten.items()
            }
        connection.execute(loads.update().filter_by(id=row.id).values(values))
    versions.delete(ids)
    fingerprint_cache.clear(connection, versions.dataset)


def _without(connection: sa.Connection, digest: str, ids: Ids) -> str:
    """Store values that were set aside anew, without those of these versions."""
    values = cells.from_bytes(blobs.get(connection, digest))
    return blobs.put(connection, cells.to_bytes(values.filter(~np.isin(values["id"], ids))))
