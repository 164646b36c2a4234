"""What the steps of one run share, found from the run's id alone."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Any

import pandas as pd
import sqlalchemy as sa
from pydantic import TypeAdapter

from civicflow.analysis.kinds import result_type
from civicflow.preparation.prepare import Prepared
from civicflow.scrapers.collect import Collected
from civicflow.scrapers.job import Job
from civicflow.storage import blobs, records, runs
from civicflow.storage.database import open_database
from civicflow.studies import saved
from civicflow.studies.request import RunOptions
from civicflow.translation.columns import Translated

adapter: Callable[[Any], TypeAdapter[Any]] = cache(TypeAdapter)


@dataclass(frozen=True)
class Done:
    """What a task hands on. The rows themselves stay in the database."""

    result: str | None
    """The digest of the stored result; None if the step was skipped."""
    digest: str
    """Changes only when the step's rows do. Later steps are cached by it."""


class Workspace:
    def __init__(self, db: sa.Engine, run: int) -> None:
        row = runs.get(db, run)
        self.db, self.run, self.options = db, run, RunOptions(**row.options)
        with db.connect() as connection:
            self.snapshot = saved.restore(connection, row.snapshot)
        self.study = self.snapshot.study
        self._results: dict[str, Any] = {}
        self._rows: dict[int, pd.DataFrame] = {}

    def store(self, result: Any) -> str:
        content = adapter(type(result)).dump_json(result)
        with self.db.begin() as connection:
            digest = blobs.put(connection, content)
        self._results[digest] = result
        return digest

    def result(self, name: str, digest: str | None) -> Any:
        if digest is None:
            return None
        if digest not in self._results:
            with self.db.connect() as connection:
                self._results[digest] = adapter(self._type(name)).validate_json(blobs.get(connection, digest))
        return self._results[digest]

    def table(self, name: str, done: dict[str, Done]) -> pd.DataFrame:
        """A prepared table, or a source's rows beside the columns of its finished translations."""
        result = self.result(name, done[name].result)
        if name in self.study.tables:
            return result.table
        if result.load.id not in self._rows:
            self._rows[result.load.id] = records.read(self.db, result.load.id)
        table = self._rows[result.load.id]
        for part in self.study.parts(name)[1:]:
            if part in done and (translated := self.result(part, done[part].result)):
                table = pd.concat([table, translated.columns.set_axis(table.index)], axis=1)
        return table

    def job(self, source: str, needs: dict[str, Done], *, refresh: bool = False) -> Job:
        upstream = {need: self.table(need, needs) for need in needs}
        return self.snapshot.job(
            source, run=self.run, offline=self.options.offline, refresh=refresh, upstream=upstream
        )

    def _type(self, name: str) -> type:
        if name in self.study.sources:
            return Collected
        if name in self.study.translations:
            return Translated
        return Prepared if name in self.study.tables else result_type(self.study.analyses[name].kind)


def workspace(run: int) -> Workspace:
    return _workspace(open_database(), run)


def forget_workspace() -> None:
    """A retry may bring a repaired study, and a finished run's tables should not stay in memory."""
    _workspace.cache_clear()


_workspace = lru_cache(maxsize=1)(Workspace)
