"""A step's surroundings in a run: the study's snapshot, the database, and the outputs of other steps."""

import shlex
import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from io import BytesIO
from pathlib import Path
from typing import Any, ClassVar, Self
from weakref import WeakValueDictionary

import pandas as pd
import sqlalchemy as sa

from civicflow.errors import InputError
from civicflow.progress import log
from civicflow.steps import Context, Step
from civicflow.storage import runs
from civicflow.storage.database import open_database
from civicflow.studies import stored
from civicflow.studies.kinds import kind_of
from civicflow.studies.options import RunOptions
from civicflow.studies.snapshot import Snapshot
from civicflow.tables.columns import column_type
from civicflow.tasks.output import Output
from civicflow.tasks.shares import hand_out, is_served


@dataclass
class Run:
    """A registered run, with its study restored from the database."""

    db: sa.Engine
    id: int
    snapshot: Snapshot
    options: RunOptions
    trial: list[str] | None = None
    """For a trial, the sources that it does not collect as a regular run does."""
    series: str | None = None

    _open: ClassVar[WeakValueDictionary[tuple[sa.Engine, int], Any]] = WeakValueDictionary()
    _opening: ClassVar[threading.Lock] = threading.Lock()

    @classmethod
    def open(cls, id: int, *, afresh: bool = False) -> Self:
        """Load a run by its number. Its tasks share one copy for as long as its flow holds it."""
        db = open_database()
        with cls._opening:
            run: Self | None = cls._open.get((db, id))
            if afresh or run is None:
                row = runs.get(db, id)
                with db.connect() as connection:
                    snapshot = stored.restore(connection, row.snapshot)
                options, series = RunOptions(**row.options), stored.series(db, row)
                run = cls._open[db, id] = cls(db, id, snapshot, options, row.trial, series)
        return run


@dataclass
class RunContext(Context):
    """Answers what one step of a run asks of its surroundings."""

    current: Run
    name: str
    outputs: Mapping[str, Output]
    """Those of the steps that this one may read."""
    refresh: bool = False
    left_out: dict[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.db, self.snapshot, options = self.current.db, self.current.snapshot, self.current.options
        self.study, self.run, self.files = self.snapshot.study.name, self.current.id, self.snapshot.files
        self.offline, self.dry_run = options.offline, options.dry_run or options.offline
        self.input, self.options = self.snapshot.inputs.get(self.name), self.snapshot.study.steps[self.name]
        self.series, self.has_workers = self.current.series, is_served()

    def step(self) -> Step[Any, Any]:
        return kind_of(self.options).step(self.name, self.options, self)

    def rows(self) -> pd.DataFrame:
        return self.table(self.options.starts_from() or "")

    def table(self, name: str, *, as_written: bool = False) -> pd.DataFrame | None:
        output = self.outputs.get(name)
        if output is None or output.skipped:
            return None
        added = [other for other in self.outputs.values() if other.adds_to(output) and not other.skipped]
        return output.beside(added, as_written=as_written)

    def function(self, name: str) -> Callable[..., Any]:
        return self.snapshot.function(name)

    def earlier_table(self) -> pd.DataFrame | None:
        table = self.snapshot.text and stored.earlier_table(self.db, self.run, self.name)
        return pd.read_parquet(BytesIO(table)) if table else None

    def origins(self) -> dict[str, str]:
        study = self.snapshot.study
        names = [study.root(self.name), *study.preceding(self.name)]
        return {name: self.snapshot.job(name).origin for name in names if name in study.sources}

    def cite(self, rows: Sequence[int]) -> dict[int, str]:
        table, root = self.options.starts_from() or "", self.snapshot.study.root(self.name)
        places = self._in_root(rows)
        source = RunContext(self.current, root, self.outputs).step()
        cited = source.cite(self.outputs[root].result, places.tolist())
        return {row: cited.get(places.get(row), f"row {row + 1} of the table {table}") for row in rows}

    def trace_commands(self, rows: Sequence[int]) -> dict[int, str]:
        study, root = self.snapshot.study, self.snapshot.study.root(self.name)
        records = self.table(root, as_written=True)
        if root not in study.sources or not self.snapshot.text or records is None:
            return {}
        # A record without a key is found by its first few short texts and whole numbers.
        key = records.attrs.get("key")
        columns = key or [name for name in records if column_type(records[name]) in ("text", "integer")]
        commands, start = {}, ["civicflow", "trace", self.snapshot.called, root]
        for row, place in self._in_root(rows).items():
            cells = records[columns].iloc[[place]].astype("str").iloc[0].dropna()
            found = [f"{name}={text}" for name, text in cells.items() if key or len(text) < 60]
            if found:
                commands[row] = shlex.join([*start, *(found if key else found[:4]), "--pages", "pages"])
        return commands

    def _in_root(self, rows: Sequence[int]) -> pd.Series:
        """Find each row's place in the table that it first came from, where that can be told."""
        root, places = self.snapshot.study.root(self.name), pd.Series(rows, rows, dtype="int64")
        if self.options.starts_from() == root:
            return places
        return _places(self.rows().iloc[list(rows)].set_axis(places.index), self.table(root))

    def record_corrections(self, corrections: list[dict[str, Any]]) -> None:
        runs.record_corrections(
            self.db, self.run, self.name, self.snapshot.study.root(self.name), corrections
        )

    def corrected_labels(self, names: Iterable[str], sheet: Path | None) -> dict[str, str]:
        from civicflow.translation.labels import stored_labels

        if sheet:
            raise InputError(
                "A study keeps its corrections. Import the sheet with `civicflow labels correct`."
            )
        return stored_labels(self.db, self.study, self.name, names)

    def model_labels(
        self, names: pd.Series, labels: list[str], instructions: str
    ) -> tuple[dict[str, str], list[str]]:
        from civicflow.translation.answers import ModelRun
        from civicflow.translation.labels import ask_for_labels

        run = ModelRun(self.db, self.study, self.name, self.run, self.dry_run, self.refresh)
        return ask_for_labels(run, names, labels, instructions)

    def offer_review(self, review: pd.DataFrame, corrected: Mapping[str, str]) -> list[str]:
        offer = f"To review them in a sheet, run: civicflow labels review {self.snapshot.called}"
        return [offer] if len(review) and self.snapshot.text else []

    def share_out(self, shares: int) -> int:
        needs = {name: output.as_json() for name, output in self.outputs.items()}
        return hand_out(self.db, self.run, self.name, shares, needs)

    def leave_out(self, part: str, cause: InputError) -> None:
        self.left_out[part] = str(cause)
        log.warning("Left out %s. %s", part, cause)


def _places(prepared: pd.DataFrame, records: pd.DataFrame) -> pd.Series:
    """Find each prepared row's record, by the key or else by all shared columns. A row may match none."""
    shared = [
        column for column in prepared if column in records and prepared[column].dtype == records[column].dtype
    ]
    key = records.attrs.get("key")
    on = key if key and set(key) <= set(shared) else shared
    if not on:
        return pd.Series([], dtype="int64")
    known = pd.Series(range(len(records)), pd.MultiIndex.from_frame(records[on]))
    known = known[~known.index.duplicated(keep=False)]
    found = known.reindex(pd.MultiIndex.from_frame(prepared[on])).set_axis(prepared.index)
    return found.dropna().astype("int64")
