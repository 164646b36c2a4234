"""Storing a collection's rows as versions of records, and reading them back."""

import json
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import asdict, replace
from datetime import UTC, datetime
from hashlib import sha256
from heapq import merge
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import pyarrow as pa
import sqlalchemy as sa
import zstandard

from civicflow.errors import CivicflowError
from civicflow.storage import cells, matching
from civicflow.storage.batch import EVIDENCE, Batch, Terms
from civicflow.storage.database import transaction, writing
from civicflow.storage.dataset import Coverage, Dataset, Part
from civicflow.storage.fingerprint_cache import HashedRows
from civicflow.storage.loads import (
    Load,
    State,
    StoredColumn,
    datasets,
    last_load,
    latest,
    loads,
    named,
    states,
)
from civicflow.storage.matching import Current, Plan, Positions
from civicflow.storage.versions import (
    FINGERPRINT,
    PAGES,
    Ids,
    Rereader,
    Versions,
    current_ids,
    store_order,
)
from civicflow.storage.views import free_view_name, show_in_view
from civicflow.tables.arrays import release_memory
from civicflow.tables.columns import distinct_names, fold
from civicflow.tables.keys import ARROW_TYPES, TEXT

STALE = "stale"
"""The column that marks records whose details could not be fetched, for as long as there are any."""

Check = Callable[[State | None, list[bytes]], None]
"""Is given the last load and the fingerprints of the rows about to be retired, and may refuse by raising."""


def load(
    db: sa.Engine,
    dataset: Dataset,
    batch: Batch,
    *,
    check: Check | None = None,
    confirmed: Collection[bytes] | None = None,
) -> Load:
    """Make a batch's rows the current records of the part of the dataset that it covers.

    It is stored wholly or not at all. With `confirmed`, only rows with those fingerprints may be retired.
    """
    release_memory(*batch.rows.shape)
    number, view = register(db, dataset)
    with transaction(db) as connection:
        last = HashedRows.last(connection, number)
    # Fingerprints take a while, so they are computed before other writers must wait.
    hashed, known, known_digest = last.following(batch.rows), last.fingerprints, last.load_digest
    del last
    with writing(db, f"dataset {number}") as connection:
        stored = Current(Versions(connection, number), latest(connection, loads.c.dataset == number))
        if not (stored.state and stored.state.digest == known_digest):
            known = stored.fingerprints()
        done, state = _store(stored, known, batch, hashed.fingerprints, check=check, confirmed=confirmed)
        hashed.save(connection, number, done.digest if done.rows == len(batch.rows) else None)
        if state.columns != stored.columns:
            show_in_view(stored.versions, view, state.columns, stored.columns)
    return done


def insert(connection: sa.Connection, dataset: int, batches: Iterable[Batch]) -> list[Load]:
    """Store earlier collections under their own times, oldest first, inside a `writing` transaction.

    Loads that came later are taken back and stored again, so each still shows what it showed before.
    """
    batches, versions, mine = iter(batches), Versions(connection, dataset), loads.c.dataset == dataset
    if (first := next(batches, None)) is None:
        return []
    newest, later = latest(connection, mine), states(connection, mine, loads.c.loaded_at > first.terms.at)
    state, done = latest(connection, mine, loads.c.loaded_at <= first.terms.at), []
    with TemporaryDirectory() as folder:
        again = _taken_back(versions, state, later[::-1], first.terms.covers, Path(folder))
        new = ((batch, None) for part in ([first], batches) for batch in part)
        last = HashedRows()
        for batch, load_id in merge(again, new, key=lambda entry: entry[0].terms.at or datetime.now(UTC)):
            before, hashed = Current(versions, state), last.following(batch.rows)
            known = last.fingerprints if state and state.digest == last.load_digest else before.fingerprints()
            stored, state = _store(before, known, batch, hashed.fingerprints, load_id=load_id)
            last = replace(hashed, load_digest=stored.digest if stored.rows == len(batch.rows) else None)
            done += [stored] if load_id is None else []
    if state and not (newest and newest.columns == state.columns):
        view = connection.execute(sa.select(datasets.c.view_name).filter_by(id=dataset)).scalar_one()
        show_in_view(versions, view, state.columns, newest.columns if newest else [])
    return done


def read(db: sa.Engine, load_id: int, batch_rows: pa.Table | None = None) -> pd.DataFrame:
    """Return a dataset's rows just after a load, with the order, columns and types of that time.

    `batch_rows` are the rows that the load stored. If no others are current, nothing needs fetching.
    """
    with transaction(db) as connection:
        state = latest(connection, loads.c.id == load_id)
        if state is None:
            raise CivicflowError(f"This database has no load {load_id}. Run the study again.")
        stored = Current(Versions(connection, state.dataset), state)
        release_memory(len(stored.ids), len(state.columns))
        layout = [(column.name, ARROW_TYPES[column.kind]) for column in state.columns]
        is_all = batch_rows is not None and (len(batch_rows), batch_rows.schema) == (
            len(stored.ids),
            pa.schema(layout),
        )
        rows = cells.to_frame(batch_rows if is_all else stored.rows())
    release_memory(*rows.shape)
    if state.stale:
        marks = {int(version): f"since {day}" for version, day in state.stale.items()}
        rows[distinct_names([*rows.columns, STALE])[-1]] = pd.Series(stored.ids).map(marks).astype("str")
    return rows


def _as_batch(stored: Current, covers: Coverage = "everything") -> Batch:
    """Return the rows after a load as a batch that would store them again."""
    state = stored.state
    assert state
    is_stale = np.isin(stored.ids, [int(version) for version in state.stale or {}])
    evidence = pa.table([*stored.versions.get(stored.ids, PAGES).columns, is_stale], schema=EVIDENCE)
    marks = {name: getattr(state, name) for name in ("run", "key", "ignore", "reading", "held", "imported")}
    return Batch(stored.rows(), evidence, Terms(covers=covers, at=state.loaded_at, **marks))


def last_batch(db: sa.Engine, dataset: Dataset) -> Batch | None:
    """Return a dataset's current rows as a batch, or None if it has had no load."""
    with transaction(db) as connection:
        state = last_load(connection, dataset)
        return _as_batch(Current(Versions(connection, state.dataset), state)) if state else None


def register(db: sa.Engine, dataset: Dataset) -> tuple[int, str]:
    """Return a dataset's id and the name of its view. It counts as existing only once it has a load."""
    with writing(db, "datasets") as connection:
        known = sa.select(datasets.c.id, datasets.c.view_name).filter_by(**asdict(dataset))
        if row := connection.execute(known).first():
            return row.id, row.view_name
        view = free_view_name(connection, dataset)
        entry = datasets.insert().values(**asdict(dataset), view_name=view, fields=[])
        dataset_id = connection.execute(entry.returning(datasets.c.id)).scalar_one()
        Versions(connection, dataset_id).create()
        return dataset_id, view


def _store(
    stored: Current,
    known: pa.Array,
    batch: Batch,
    fingerprints: pa.Array,
    *,
    load_id: int | None = None,
    check: Check | None = None,
    confirmed: Collection[bytes] | None = None,
) -> tuple[Load, State]:
    """Store a batch after the load of `stored`: as a new load, or anew under `load_id`.

    `known` holds the fingerprints of the stored rows, and `fingerprints` those of the batch.
    """
    versions, before, terms = stored.versions, stored.state, batch.terms
    release_memory(*batch.rows.shape)
    plan = matching.plan(stored, known, batch, fingerprints)
    if confirmed is not None:
        plan = replace(plan, removed=plan.removed[matching.among(known.take(plan.removed), list(confirmed))])
    if check:
        check(before, known.take(plan.removed).to_pylist())

    release_memory(*batch.rows.shape)
    closed = np.concatenate([plan.partner[plan.is_changed], plan.removed])
    touched = np.concatenate([closed, plan.partner[plan.is_rewritten]])
    incoming, columns = _settle_columns(stored, batch.rows, np.delete(stored.ids, touched))
    is_new = (plan.partner < 0) | plan.is_changed
    ids = stored.ids[plan.partner] if len(stored.ids) else np.empty_like(plan.partner)
    ids[is_new] = np.arange(np.count_nonzero(is_new), dtype=np.int32) + (versions.last_id() + 1)
    order = _order(plan, len(stored.ids))
    # Machines' clocks differ, and a dataset's history must run forward.
    at = max([terms.at or datetime.now(UTC), *([before.loaded_at] if before else [])])
    stale = _stale_marks(stored, batch, plan, ids, at)
    summary = {
        "rows": len(ids if order is None else order),
        "added": int((plan.partner < 0).sum()),
        "changed": int(plan.is_changed.sum()),
        "removed": len(plan.removed),
        "digest": _digest(columns, known, fingerprints, order, stale),
    }
    entry = summary | terms.model_dump(include={"run", "key", "ignore", "reading", "held", "imported"})
    entry |= {
        "dataset": versions.dataset,
        "loaded_at": at,
        "layout": columns,
        "row_order": store_order(
            versions.connection, ids if order is None else np.append(stored.ids, ids)[order]
        ),
        "stale": stale or None,
        "overwritten": _rewrite(stored, fingerprints, plan, incoming, columns) or None,
    }
    write = loads.insert() if load_id is None else loads.update().where(loads.c.id == load_id)
    state = State.of(versions.connection.execute(write.values(entry).returning(loads)).one())

    versions.close(stored.ids[closed], state.load)
    pages = [batch.evidence[page.name] for page in PAGES]
    values = [fingerprints, *pages, *incoming.columns]
    versions.add(ids * is_new, state.load, [FINGERPRINT, *PAGES, *columns], values)
    return Load(id=state.load, **summary), state  # type: ignore[arg-type]


def _settle_columns(stored: Current, incoming: pa.Table, staying: Ids) -> tuple[pa.Table, list[StoredColumn]]:
    """Give the incoming rows and the versions that stay current one set of columns, which holds them all."""
    names = {fold(name): name for name in incoming.column_names}
    arriving = {(fold(column.name), cells.KIND_OF[column.type]) for column in incoming.schema}
    leaving = [column for column in stored.columns if (fold(column.name), column.kind) not in arriving]
    settled = dict(zip(incoming.column_names, incoming.columns, strict=True))
    retyped = {}
    for column, old in zip(leaving, stored.versions.get(staying, leaving).columns, strict=True):
        if old.null_count == len(old) and names:
            continue
        name = names.get(fold(column.name), column.name)
        new = cells.pick(incoming, name)
        for kind in [new.type] * (new.null_count < len(new)) + [old.type, TEXT]:
            settled[name], kept = cells.converted(new, kind), cells.converted(old, kind)
            if settled[name] is not None and kept is not None:
                break
        if kind != old.type:
            retyped[name] = kept
    incoming = pa.table(settled)
    columns = stored.versions.columns_for(incoming.schema)
    if refilled := [column for column in columns if column.name in retyped]:
        stored.versions.fill(staying, refilled, [retyped[column.name] for column in refilled])
    return incoming, columns


def _rewrite(
    stored: Current, fingerprints: pa.Array, plan: Plan, incoming: pa.Table, columns: Sequence[StoredColumn]
) -> dict[str, str]:
    """Update the loose cells of unchanged records in place, and return where the old ones are kept."""
    if not len(rows := np.flatnonzero(plan.is_rewritten)):
        return {}
    fields, loose = {column.field for column in stored.columns}, named(columns, plan.loose)
    overwritten = {c.field: stored.versions.set_aside(stored.ids, c) for c in loose if c.field in fields}
    filled = [column for column in columns if column in loose or column.field not in fields]
    values = [fingerprints.take(rows), *cells.take(incoming.select([c.name for c in filled]), rows).columns]
    stored.versions.fill(stored.ids[plan.partner[rows]], [FINGERPRINT, *filled], values)
    return overwritten


def _stale_marks(stored: Current, batch: Batch, plan: Plan, ids: Ids, at: datetime) -> dict[str, str]:
    """Return the day since which each stale version's details have been missing, by the version's id."""
    marks = dict(stored.state.stale or {}) if stored.state else {}
    since = dict(marks)
    if marks:
        for version in stored.ids[np.concatenate([plan.partner[plan.partner >= 0], plan.removed])].tolist():
            marks.pop(str(version), None)
    for row in np.flatnonzero(batch.evidence["stale"].fill_null(False)):
        earlier = str(stored.ids[plan.partner[row]]) if plan.partner[row] >= 0 else ""
        marks[str(ids[row])] = since.get(earlier, f"{at.astimezone():%Y-%m-%d}")
    return marks


def _order(plan: Plan, stored: int) -> Positions | None:
    """Return the rows after a load, numbered with the stored ones first and then the incoming ones.

    The incoming rows take, in their own order, the places of those that they repeat, replace or retire. The
    others stay put, so collecting one year again does not shuffle the table. None means that no others stay.
    """
    if np.count_nonzero(plan.partner >= 0) + len(plan.removed) == stored:
        return None
    incoming = stored + np.arange(len(plan.partner))
    places = np.sort(np.concatenate([plan.partner[plan.partner >= 0], plan.removed]))
    taken = min(len(places), len(incoming))
    order = np.arange(stored)
    order[places[:taken]] = incoming[:taken]
    after = places[-1] + 1 if len(places) else stored
    return np.delete(np.insert(order, after, incoming[taken:]), places[taken:])


def _digest(
    columns: Sequence[StoredColumn],
    known: pa.Array,
    incoming: pa.Array,
    order: Positions | None,
    stale: dict[str, str],
) -> str:
    """Hash the rows that are current after a load, with their order, columns and stale marks."""
    layout = [(column.name, column.kind) for column in columns]
    digest = sha256(json.dumps(layout + sorted(stale.items())).encode())
    in_order = incoming if order is None else pa.concat_arrays([known, incoming]).take(order)
    digest.update(cells.hash_bytes(in_order).view(np.uint8).data)
    return digest.hexdigest()


def _taken_back(
    versions: Versions, kept: State | None, later: Sequence[State], covers: Coverage, folder: Path
) -> Iterator[tuple[Batch, int | None]]:
    """Undo the loads after `kept`, and return each as a batch with its id. The batches wait in a folder."""
    if not later:
        return iter([])
    # Which values each of those loads covered is not recorded, so it is taken to cover those that it has.
    covers = Part(column=covers.column) if isinstance(covers, Part) and not covers.is_window else covers
    reader = Rereader(versions.connection, versions.dataset)
    dropped, before = {}, Current(reader, kept)
    for state in later:
        stored = Current(reader, state)
        (folder / str(state.load)).write_bytes(zstandard.compress(_as_batch(stored, covers).to_bytes(), 1))
        gone = np.flatnonzero(~np.isin(before.ids, stored.ids))
        names = (
            cells.keys(before.rows(gone, state.key), state.key) if state.key else before.fingerprints(gone)
        )
        dropped[state.load], before = names.to_pylist(), stored

    # Later loads may have rewritten cells in place.
    rows = Current(versions, kept).rows()
    versions.take_back([state.load for state in later])
    if kept:
        values = [cells.fingerprints(rows), *rows.columns]
        versions.fill(current_ids(versions.connection, kept), [FINGERPRINT, *kept.columns], values)

    def batch(load_id: int) -> Batch:
        content = zstandard.decompress((folder / str(load_id)).read_bytes())
        return replace(Batch.from_bytes(content), dropped=dropped[load_id])

    return ((batch(state.load), state.load) for state in later)
