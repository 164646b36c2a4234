"""Storing a collection's rows as versions of records, and reading them back."""

import json
from collections.abc import Collection, Sequence
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from hashlib import sha256

import numpy as np
import pandas as pd
import pyarrow as pa
import sqlalchemy as sa

from civicflow.errors import CivicflowError
from civicflow.storage import cells, matching
from civicflow.storage.database import transaction, writing
from civicflow.storage.dataset import Coverage, Dataset, Part
from civicflow.storage.loads import Load, StoredColumn, datasets, latest, loads, named
from civicflow.storage.matching import Positions, others, pair
from civicflow.storage.versions import (
    FINGERPRINT,
    PAGES,
    VALID_FROM,
    Ids,
    Versions,
    current_ids,
    free_view_name,
    show_in_view,
    store_order,
)
from civicflow.tables.columns import find_column, find_columns, fold
from civicflow.tables.keys import TEXT


@dataclass(frozen=True)
class _Stored:
    """The current rows before a load."""

    versions: Versions
    columns: list[StoredColumn]
    ids: Ids
    fingerprints: pa.ChunkedArray


@dataclass(frozen=True)
class _Plan:
    """What a load does, by position among the stored rows and among the incoming ones."""

    stored_as: Positions
    """For each incoming row, the stored row that stands for it, or -1 if it is a new version."""
    replaced: Positions
    removed: Positions


def load(
    db: sa.Engine,
    dataset: Dataset,
    rows: pd.DataFrame,
    *,
    key: Sequence[str] | None,
    covers: Coverage = "everything",
    run: int,
    pages: Sequence[int | None] | None = None,
    list_pages: Sequence[int | None] | None = None,
    keep: Collection[Sequence[object]] | None = None,
    reading: bool = False,
) -> Load:
    """Make `rows` the current records of the part of the dataset that they cover, wholly or not at all.

    `pages` holds each row's page in the archive, and `list_pages` the list that gave its other fields. A
    stored record whose key is in `keep`, or starts with an entry of it, is left as it is. `reading` says that
    the rows come from archived pages parsed again.
    """
    incoming, key = cells.to_arrow(rows), list(key or [])
    fingerprints = cells.fingerprints(incoming)
    evidence = [_page_ids(ids, len(incoming)) for ids in (list_pages, pages)]
    if len(incoming) and isinstance(covers, Part):
        find_column(incoming.column_names, covers.column)
    if len(incoming) and key:
        key = find_columns(incoming.column_names, key)

    dataset_id, view = _register(db, dataset)
    with writing(db, f"dataset {dataset_id}") as connection:
        versions, before = Versions(connection, dataset_id), latest(connection, loads.c.dataset == dataset_id)
        ids = current_ids(connection, before)
        stored = _Stored(versions, before.columns if before else [], ids, versions.get(ids, [FINGERPRINT])[0])
        plan = _plan(stored, incoming, fingerprints, key, covers, keep or [])
        closed = np.concatenate([plan.replaced, plan.removed])
        incoming, columns = _settle_columns(stored, incoming, np.delete(ids, closed))

        is_new = plan.stored_as < 0
        new_ids = np.where(is_new, versions.count() + np.cumsum(is_new), 0)
        order = _order(plan, len(ids))
        summary = {
            "rows": len(order),
            "added": int(is_new.sum()) - len(plan.replaced),
            "changed": len(plan.replaced),
            "removed": len(plan.removed),
            "digest": _digest(columns, [stored.fingerprints, fingerprints], order),
        }
        now = datetime.now(UTC)
        entry = loads.insert().values(
            dataset=dataset_id,
            run=run,
            # Machines' clocks differ, and a dataset's history must run forward.
            loaded_at=max(now, before.loaded_at) if before else now,
            reading=reading,
            key=key,
            layout=columns,
            row_order=store_order(connection, np.concatenate([ids, new_ids])[order]),
            **summary,
        )
        load_id = connection.execute(entry.returning(loads.c.id)).scalar_one()

        versions.close(ids[closed], load_id)
        values = [fingerprints, np.full(len(incoming), load_id), *evidence, *incoming.columns]
        versions.add(new_ids, [FINGERPRINT, VALID_FROM, *PAGES, *columns], values)
        if columns != stored.columns:
            show_in_view(versions, view, columns, stored.columns)
    return Load(id=load_id, **summary)  # type: ignore[arg-type]


def read(db: sa.Engine, load_id: int) -> pd.DataFrame:
    """The dataset's rows just after a load, in their order and with the columns and types of that time."""
    with transaction(db) as connection:
        state = latest(connection, loads.c.id == load_id)
        if state is None:
            raise CivicflowError(f"This database has no load {load_id}. Run the study again.")
        rows = Versions(connection, state.dataset).get(current_ids(connection, state), state.columns)
    return cells.to_frame(rows)


def _register(db: sa.Engine, dataset: Dataset) -> tuple[int, str]:
    """The dataset's id and the name of its view. It counts as existing only once it has a load."""
    with writing(db, "datasets") as connection:
        known = sa.select(datasets.c.id, datasets.c.view_name).filter_by(**asdict(dataset))
        if row := connection.execute(known).first():
            return row.id, row.view_name
        view = free_view_name(connection, dataset)
        entry = datasets.insert().values(**asdict(dataset), view_name=view, fields=[])
        dataset_id = connection.execute(entry.returning(datasets.c.id)).scalar_one()
        Versions(connection, dataset_id).create()
        return dataset_id, view


def _plan(
    stored: _Stored,
    incoming: pa.Table,
    fingerprints: pa.ChunkedArray,
    key: Sequence[str],
    covers: Coverage,
    keep: Collection[Sequence[object]],
) -> _Plan:
    """Rows are matched by content first and by key second, so a study may change its key at any time."""
    stored_as = np.full(len(incoming), -1)
    unchanged, same = pair(fingerprints, stored.fingerprints)
    stored_as[unchanged] = same

    rest = others(len(stored.ids), same)
    needed = [*key, covers.column] if isinstance(covers, Part) else key
    unmatched = stored.versions.get(stored.ids[rest], named(stored.columns, needed))
    covered = matching.covered(unmatched, covers, incoming)
    stale, replaced = matching.starting_with(unmatched, key, keep), np.zeros(len(rest), bool)
    if key and len(rest):
        differing = np.flatnonzero(stored_as < 0)
        new, old = pair(cells.keys(incoming, key).take(differing), cells.keys(unmatched, key))
        stored_as[differing[new[stale[old]]]] = rest[old[stale[old]]]
        replaced[old] = ~stale[old]
        if isinstance(covers, Part) and not covers.is_window:
            outside = replaced[old] & ~covered[old]
            replacing = incoming.take(differing[new[outside]])
            matching.refuse_overwriting(unmatched.take(old[outside]), replacing, key, covers)
    return _Plan(stored_as, rest[replaced], rest[covered & ~replaced & ~stale])


def _settle_columns(stored: _Stored, incoming: pa.Table, staying: Ids) -> tuple[pa.Table, list[StoredColumn]]:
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


def _order(plan: _Plan, stored: int) -> Positions:
    """The rows after a load, numbered with the stored ones first and then the incoming ones.

    The incoming rows take, in their own order, the places of those that they repeat, replace or retire. The
    others stay put, so collecting one year again does not shuffle the table.
    """
    is_new = plan.stored_as < 0
    incoming = np.where(is_new, stored + np.arange(len(is_new)), plan.stored_as)
    places = np.sort(np.concatenate([plan.stored_as[~is_new], plan.replaced, plan.removed]))
    taken = min(len(places), len(incoming))
    order = np.arange(stored)
    order[places[:taken]] = incoming[:taken]
    after = places[-1] + 1 if len(places) else stored
    return np.delete(np.insert(order, after, incoming[taken:]), places[taken:])


def _digest(
    columns: Sequence[StoredColumn], fingerprints: Sequence[pa.ChunkedArray], order: Positions
) -> str:
    digest = sha256(json.dumps([(column.name, column.kind) for column in columns]).encode())
    every = pa.chunked_array([chunk for part in fingerprints for chunk in part.chunks], TEXT)
    digest.update("".join(every.take(order).to_pylist()).encode())
    return digest.hexdigest()


def _page_ids(ids: Sequence[int | None] | None, rows: int) -> pa.Array:
    return pa.nulls(rows, pa.int64()) if ids is None else pa.array(ids, pa.int64(), from_pandas=True)
