"""A source as a step: collecting it, settling its types, and its section of the report."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from hashlib import sha256
from pathlib import PurePath

import pandas as pd

from civicflow.errors import CivicflowError
from civicflow.progress import interrupted
from civicflow.report.blocks import Listing, Section
from civicflow.scrapers.collect import Collected, collect, fetch_share
from civicflow.scrapers.column_types import cell_options, settled
from civicflow.scrapers.job import Job
from civicflow.scrapers.options import AnySource
from civicflow.scrapers.staging import WITHOUT_A_KEY
from civicflow.steps import Reuse, Skip, Step, Summary
from civicflow.storage import changes, records
from civicflow.storage.changes import are_long, differences
from civicflow.storage.database import open_database
from civicflow.storage.loads import latest, loads, previous, states
from civicflow.storage.trace import first_pages
from civicflow.tables.doubts import left_as_text, with_reading
from civicflow.tables.options import CellOptions
from civicflow.tables.problems import list_problems
from civicflow.words import counted

MOST_CHANGES = 100
"""The records of each kind of change that the report lists."""
LONGEST_VALUE = 200


@dataclass(frozen=True)
class SourceResult:
    """A collected source. Its rows stay in the database, and are read when they are asked for."""

    collected: Collected
    cells: CellOptions
    """How the source's cells are read."""
    key: list[str]
    ignore: list[str]

    @cached_property
    def stored(self) -> pd.DataFrame:
        """The rows as they are stored, where scraped text is text unless it has a declared type."""
        return records.read(open_database(), self.collected.load.id)

    @cached_property
    def table(self) -> pd.DataFrame:
        """The rows with their types settled. A file's were settled when it was read."""
        table = self.stored.copy(deep=False)
        doubts = {name: why for name, why in self.collected.doubts.items() if name in table}
        table.attrs = {}
        if not self.collected.checksum:
            table = settled(table, self.cells, doubts)
        table.attrs["doubts"] = doubts | table.attrs.get("doubts", {})
        table.attrs |= {"key": self.key, "ignore": self.ignore}
        return with_reading(table, self.cells)

    @property
    def notes(self) -> list[str]:
        """What was left out or assumed, in collecting and in settling the types."""
        return list(dict.fromkeys([*self.collected.notes, *self.table.attrs.get("notes", [])]))

    @cached_property
    def problems(self) -> pd.DataFrame:
        return list_problems(self.table, self.table.attrs["doubts"], self.cells, self.key)


class SourceStep(Step[AnySource, SourceResult]):
    """The step that collects a source."""

    result_type = SourceResult

    @property
    def reuse(self) -> Reuse:
        return "in a retry"

    def job(self) -> Job:
        context = self.context
        return Job(
            context.study,
            self.name,
            self.options,
            run=context.run,
            input=context.input,
            offline=context.offline,
            refresh=context.refresh,
            files=context.files,
            function=context.function,
            upstream={name: context.table(name, as_written=True) for name in self.options.needs()},
        )

    def run(self) -> SourceResult:
        try:
            collected = self._collect(self.job())
        except CivicflowError as error:
            if not self.options.optional or interrupted.is_set():
                raise
            raise Skip(f"This optional source could not be had. {error}") from None
        cells = cell_options(self.options)
        result = SourceResult(replace(collected, batch_rows=None), cells, collected.key, self.options.ignore)
        vars(result)["stored"] = records.read(open_database(), collected.load.id, collected.batch_rows)
        return result

    def _collect(self, job: Job) -> Collected:
        """Collect the source, after any workers have fetched their shares of its pages into the archive."""
        db, shares = open_database(), getattr(job.source, "shares", 1)
        if shares == 1 or not self.context.has_workers or job.offline or (job.input and not job.input.url):
            return collect(db, job)
        requests = fetch_share(db, job, None) + self.context.share_out(shares)
        collected = collect(db, replace(job, refresh=False))
        return replace(collected, requests=collected.requests + requests)

    def run_share(self, share: int) -> int:
        return fetch_share(open_database(), self.job(), share)

    @classmethod
    def written(cls, result: SourceResult) -> pd.DataFrame:
        return result.stored

    @classmethod
    def digest(cls, result: SourceResult) -> str:
        parts = [result.collected.load.digest, result.cells.model_dump_json(), result.key, result.ignore]
        return sha256(repr(parts).encode()).hexdigest()

    def summary(self, result: SourceResult) -> Summary:
        collected, load = result.collected, result.collected.load
        requests = f", in {counted(collected.requests, 'request')}" if collected.requests else ""
        text = f"{counted(load.rows, 'row')} ({load.summary}){requests}"
        with open_database().connect() as connection:
            (state,) = states(connection, loads.c.id == load.id)
            earlier = latest(connection, loads.c.dataset == state.dataset, loads.c.run != state.run)
        return Summary(text, collected.notes, 0 if self.context.offline or not earlier else load.changes)

    def cite(self, result: SourceResult, rows: Sequence[int]) -> dict[int, str]:
        load, cited = result.collected.load, {}
        for row, page in zip(rows, first_pages(open_database(), load.id, rows), strict=True):
            if page and page.pdf_page:
                fetched = f" (fetched {page.fetched_at:%Y-%m-%d})" * (page.way != "file")
                cited[row] = (
                    f"{page.url if fetched else PurePath(page.url).name}, page {page.pdf_page}{fetched}"
                )
            elif page and page.way == "file":
                # Rows that repeated others were left out, and the later ones moved up.
                cited[row] = PurePath(page.url).name + f", row {row + 1}" * (not load.repeats)
            elif page:
                cited[row] = f"{page.url} (fetched {page.fetched_at:%Y-%m-%d})"
        return cited

    def section(self, result: SourceResult) -> Section:
        collected, credit = result.collected, self.options.credit
        figures = asdict(collected)
        load, _ = figures.pop("load"), figures.pop("batch_rows")
        counts = {what: load[what] for what in ("rows", "added", "changed", "removed")}
        facts = {
            "Credit": credit,
            "From": collected.address,
            "Retrieved": f"{collected.retrieved:%Y-%m-%d %H:%M} UTC",
            "SHA-256": collected.checksum,
        }
        since, problems = self._changes(collected), result.problems
        listed = f"tables/{self.name}-problems.csv lists {counted(len(problems), 'problem')}."
        notes = [*result.notes, *[listed] * bool(len(problems))]
        is_public = (
            self.options.public and not self.context.input and re.match("https?://", collected.address)
        )
        return replace(
            Section.of_source(
                f"{self.summary(result).text}.",
                facts,
                notes,
                private=[] if is_public else ["From"],
                counts=list(self._counts(result)),
            ),
            cautions=_cautions(result, listed),
            problems=problems,
            figures=counts
            | figures
            | {"credit": credit, "notes": notes, "problems": len(problems)}
            | (since.figures if since else {}),
            changes=since,
        )

    def _counts(self, result: SourceResult) -> Iterator[str]:
        """Say what bears on the findings, in words that quote no record."""
        collected = result.collected
        if stale := len(collected.stale):
            yield f"In {self.name}, {counted(stale, 'record')} could not be fetched, and may be stale."
        if repeats := collected.load.repeats:
            yield f"Left out {counted(repeats, 'row')} of {self.name}, as repeated or erased on request."

    def _changes(self, collected: Collected) -> Section | None:
        """Return what differs from the source's last load, or None for its first."""
        if not collected.load.changes:
            return Section(same := [f"{self.name}: no record changed."], [], public=Section(same, []))
        db = open_database()
        with db.connect() as connection:
            (after,) = states(connection, loads.c.id == collected.load.id)
            if (before := previous(connection, after)) is None:
                return None
        found = changes.between(db, before, after, MOST_CHANGES)
        counts = {what: getattr(found, what) for what in ("added", "changed", "removed")}
        said = (
            f"{self.name}: {counted(found.added, 'record')} added, {found.changed:,} changed and "
            f"{found.removed:,} removed since {before.loaded_at:%Y-%m-%d %H:%M} UTC."
        ) + " Archived pages were read again, so the site itself may not have changed." * found.reread
        fields = found.fields.copy()
        for row, old, new in found.fields[["old", "new"]].itertuples():
            if are_long(old, new) and (parts := differences(old, new)):
                was, now = [s for p in parts for s in p.old], [s for p in parts for s in p.new]
                fields.loc[row, ["old", "new"]] = " ... ".join(was), " ... ".join(now)
        fields = fields.assign(**{side: fields[side].str[:LONGEST_VALUE] for side in ("old", "new")})
        fields = fields.sort_values("change", key=lambda change: change != "changed", kind="stable")
        rest = (
            f"These are the first {MOST_CHANGES} records of each kind. The command civicflow changes has all."
        )
        listing = Listing(
            f"What differs in {self.name}",
            fields.set_axis(["Change", "Record", "Column", "Was", "Is now"], axis="columns"),
            rest * (max(counts.values()) > MOST_CHANGES),
        )
        figures = {"since": before.loaded_at, **counts, "fields": fields.fillna("").to_dict("list")}
        blocks = [listing] if len(fields) else []
        return Section([said], [*blocks], figures={"changes": figures}, public=Section([said], []))


def _cautions(result: SourceResult, listed: str) -> list[str]:
    """Return the notes that bear on findings. `listed` is the one that points to the list of problems."""
    notes = [note for note in result.notes if not note.endswith(WITHOUT_A_KEY)]
    return notes + [listed] * bool((~result.problems["column"].isin(left_as_text(result.table))).any())
