"""What differs between two loads of a dataset, record by record and field by field."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from difflib import SequenceMatcher
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import sqlalchemy as sa
from rapidfuzz.distance import Postfix, Prefix

from civicflow.errors import InputError
from civicflow.storage import cells
from civicflow.storage.database import transaction
from civicflow.storage.dataset import Dataset
from civicflow.storage.history import When, run_or_moment, state_as_of, stored
from civicflow.storage.loads import POSITION, Load, State, datasets, latest, loads, previous, states
from civicflow.storage.matching import Current, Positions, others, pair, pair_by_key
from civicflow.storage.versions import Versions
from civicflow.tables.columns import fold
from civicflow.tables.keys import TEXT, as_text

MOST_FIELDS = 10_000_000
LONG = 200
"""A value of more characters, or of several lines, is shown by its differences."""
_AROUND = 60
_FIELDS = pa.schema(
    [("row", pa.int64()), *((name, TEXT) for name in ["change", "record", "column", "old", "new"])]
)


@dataclass(frozen=True)
class Changes:
    """What differs between two loads of one dataset."""

    dataset: Dataset
    before: State | None
    """The earlier load, or None if nothing was stored yet."""
    after: State
    added: int
    changed: int
    removed: int
    reread: bool
    """Whether archived pages were parsed again in between, so that the site need not have changed."""
    fields: pd.DataFrame
    """A row for each field that differs, as text: change, record, column, old and new."""


def of_study(
    db: sa.Engine,
    study: str | Path,
    *,
    source: str | None = None,
    origin: str | None = None,
    since: When | None = None,
    until: When | None = None,
    most: int | None = None,
) -> list[Changes]:
    """Return each source's changes, by default those of its last run, within the origin that it read."""
    spans: dict[str, tuple[State | None, State]] = {}
    with db.connect() as connection:
        known = stored(connection, study, source, origin)
        for name in sorted({dataset.source for dataset in known.values()}):
            after = _last(connection, [n for n, dataset in known.items() if dataset.source == name], until)
            if after and since is None:
                spans[name] = previous(connection, after), after
            elif after:
                spans[name] = state_as_of(connection, after.dataset, since), after
    return [between(db, before, after, most) for before, after in spans.values()]


def with_accepted(db: sa.Engine, load: Load) -> Load:
    """Add the changes of the crawls accepted just before a load, since no run has reported them."""
    with db.connect() as connection:
        (after,) = states(connection, loads.c.id == load.id)
        before = previous(connection, after)
    found = between(db, before, after, most=0)
    return replace(load, added=found.added, changed=found.changed, removed=found.removed)


def between(db: sa.Engine, before: State | None, after: State, most: int | None = None) -> Changes:
    """Compare two loads. `fields` describes at most `most` records of each kind of change."""
    if before and before.position > after.position:
        raise InputError("--since is later than --until. Swap them.")
    with transaction(db) as connection:
        versions = Versions(connection, after.dataset)
        old, new = (Current(versions, state) for state in (before, after))
        gone, come = (
            np.flatnonzero(~np.isin(a.ids, b.ids, kind="table")) for a, b in ((old, new), (new, old))
        )
        # A record that changed and changed back has two versions with one fingerprint.
        if len(gone):
            was, is_again = pair(old.fingerprints(gone), new.fingerprints(come))
            gone, come = np.delete(gone, was), np.delete(come, is_again)
        now: Positions = np.empty(0, np.int64)
        was = now
        if after.key and len(gone):
            now, was = pair_by_key(new.rows(come, after.key), old.rows(gone, after.key), after.key)
        added, removed = come[others(len(come), now)], gone[others(len(gone), was)]

        if len(added[:most]) * len(new.columns) + len(removed[:most]) * len(old.columns) > MOST_FIELDS:
            raise InputError(
                f"The added and removed records have over {MOST_FIELDS:,} fields, too many to list. Compare "
                "closer runs, or write each run's rows with `civicflow export --as-of`."
            )
        nothing = pa.table({})
        parts = [
            _fields("added", nothing, new.rows(added[:most]), added, after.key),
            _fields("changed", old.rows(gone[was][:most]), new.rows(come[now][:most]), come[now], after.key),
            _fields("removed", old.rows(removed[:most]), nothing, removed, after.key),
        ]
        dataset = sa.select(*datasets.c["study", "source", "origin"]).where(datasets.c.id == after.dataset)
        within = [after.position >= POSITION, *([before.position < POSITION] if before else [])]
        return Changes(
            dataset=Dataset(*connection.execute(dataset).one()),
            before=before,
            after=after,
            added=len(added),
            changed=len(now),
            removed=len(removed),
            reread=bool(latest(connection, loads.c.dataset == after.dataset, *within, loads.c.reading)),
            fields=cells.to_frame(pa.concat_tables(parts)),
        )


def _last(connection: sa.Connection, origins: Sequence[int], until: When | None) -> State | None:
    """Return the last load of a source by then, from whichever of these origins."""
    bounds: list[sa.ColumnElement[bool]] = [loads.c.dataset.in_(origins)]
    if until is not None:
        point = run_or_moment(until)
        bounds.append(loads.c.run <= point if isinstance(point, int) else loads.c.loaded_at <= point)
    last = connection.scalar(sa.select(loads.c.dataset).where(*bounds).order_by(loads.c.run.desc()).limit(1))
    return None if last is None else state_as_of(connection, last, until)


def _fields(change: str, old: pa.Table, new: pa.Table, positions: Positions, key: Sequence[str]) -> pa.Table:
    """List the cells that differ between rows that stand side by side. A side may have no rows at all."""
    count = max(len(old), len(new))
    names = {fold(name): name for name in [*new.column_names, *old.column_names, *new.column_names]}
    if key:
        labels = cells.labels(new if len(new) else old, key)
    else:
        labels = [f"row {position + 1}" for position in positions[:count]]
    records, blank = pa.array(labels, TEXT), pa.nulls(count, TEXT)
    parts = [_FIELDS.empty_table()]
    for name in names.values():
        was, now = (as_text(cells.pick(side, name)) if len(side) else blank for side in (old, new))
        differs = pc.not_equal(pc.fill_null(was, "\0"), pc.fill_null(now, "\0"))
        values = [np.arange(count), pa.repeat(change, count), records, pa.repeat(name, count), was, now]
        parts.append(pa.table(values, schema=_FIELDS).filter(differs))
    return pa.concat_tables(parts).sort_by("row").drop_columns("row")


class Difference(NamedTuple):
    """Lines in which two long texts differ, such as two copies of a document."""

    page: int | None
    """Its page in the new text, if that has several."""
    old: list[str]
    new: list[str]


def are_long(old: object, new: object) -> bool:
    """Tell whether two values are texts that are best shown by their differences alone."""
    if not (isinstance(old, str) and isinstance(new, str)):
        return False
    return max(len(old), len(new)) > LONG or ("\n" in old and "\n" in new)


def differences(old: str, new: str) -> list[Difference]:
    """Return each run of lines in which two texts differ."""
    (_, before), (pages, after) = _lines(old), _lines(new)
    found = []
    for kind, start, end, new_start, new_end in SequenceMatcher(None, before, after).get_opcodes():
        if kind != "equal":
            page = pages[min(new_start, len(pages) - 1)] if "\f" in new and pages else None
            found.append(Difference(page, *_shortened(before[start:end], after[new_start:new_end])))
    return found


def _lines(text: str) -> tuple[list[int], list[str]]:
    """Return the lines that hold something, and the page of each."""
    pages = enumerate(text.split("\f"), 1)
    lines = [(number, line) for number, page in pages for line in page.split("\n") if line.strip()]
    return [number for number, _ in lines], [line for _, line in lines]


def _shortened(old: list[str], new: list[str]) -> tuple[list[str], list[str]]:
    """Of one long line, such as a paragraph, keep what differs and some words around it."""
    if not (len(old) == len(new) == 1 and len(old[0]) > LONG):
        return old, new
    same = Prefix.similarity(old[0], new[0])
    start = max(0, same - _AROUND)
    end = max(0, Postfix.similarity(old[0][same:], new[0][same:]) - _AROUND)
    was, now = ("..." * bool(start) + line[start : len(line) - end] + "..." * bool(end) for line in old + new)
    return [was], [now]
