"""A watch as a step. Its table is the rows that meet the condition; the new and changed ones are sent."""

import re
from dataclasses import dataclass
from decimal import Decimal
from hashlib import blake2b, sha256
from io import BytesIO
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
import sqlalchemy as sa

from civicflow.progress import log, printable
from civicflow.report.blocks import Listing, Section
from civicflow.report.wording import amount, label, unit
from civicflow.steps import Step, Table
from civicflow.storage import deployments, messages
from civicflow.storage.database import open_database
from civicflow.storage.records import STALE
from civicflow.tables.columns import find_columns, fold
from civicflow.tables.keys import as_text, row_keys, to_column
from civicflow.tables.sql import query
from civicflow.watches.options import Watch
from civicflow.words import counted, shortened

PLACE = "civicflow_place"
ROWS_IN_A_MESSAGE, MOST_MESSAGES = 8, 25
LONGEST_VALUE = 120


@dataclass(frozen=True)
class Watched:
    """What a watch found, and what the next run needs to tell which rows are new."""

    table: Table
    """The rows that meet the condition, indexed by their places in the watched table."""
    seen: Table
    """For every watched row, a digest of its values and one of what identifies it."""


class WatchStep(Step[Watch, Watched]):
    """Selects the rows that meet the condition, and queues messages about the new and changed ones."""

    result_type = Watched

    def run(self) -> Watched:
        rows = self.context.rows().reset_index(drop=True)
        shown, met = find_columns(rows.columns, self.options.show), rows
        if where := self.options.where:
            sql = f"select {PLACE} from watched where (\n{where.text}\n) order by 1"
            places = query(sql, {"watched": rows.assign(**{PLACE: rows.index})}, where.parameters)
            met = rows.iloc[places[PLACE].to_numpy("int64")]
        ignored = {STALE, *map(fold, rows.attrs.get("ignore", []))}
        columns = sorted((name for name in rows if fold(name) not in ignored), key=fold)
        seen = pd.DataFrame({"row": _digests(rows[columns]), "id": _digests(rows[_key(rows) or shown])})
        seen.attrs["columns"] = list(map(fold, columns))
        return Watched(met, seen)

    def record(self, result: Watched) -> None:
        """Compare with the last run of the series. Its first run sends nothing."""
        if (context := self.context).series is None:
            log.info("%s: this run is a trial, so the watch sends nothing.", self.name)
            return
        origins = sha256(f"{sorted(context.origins().items())}{context.series}".encode()).hexdigest()
        db, which = open_database(), (context.study, self.name, origins)
        link = deployments.reports_url(db, context.study)
        with db.begin() as connection:
            last = messages.last_look(connection, *which)
            if last and last.run > context.run:
                return
            messages.note_look(connection, *which, context.run, result.seen.to_parquet())
            if last:
                alerts = self._alerts(result, pd.read_parquet(BytesIO(last.seen)))
                self._queue(connection, messages.add_alerts(connection, alerts), link)

    def _alerts(self, result: Watched, before: pd.DataFrame) -> list[dict[str, Any]]:
        # A column that comes or goes changes every row, so only new rows count in that run.
        digest = "row" if before.attrs == result.seen.attrs else "id"
        met = result.seen.iloc[result.table.index]
        fresh = result.table[~met[digest].isin(before[digest]).to_numpy()]
        shown, key = find_columns(fresh.columns, self.options.show), _key(fresh)
        source = next(iter(self.context.origins()))
        texts = {name: as_text(to_column(fresh[name])).to_pylist() for name in [*shown, *key]}
        return [
            {
                "study": self.context.study,
                "watch": self.name,
                "run": self.context.run,
                "row": f"{row:016x}",
                "shown": ", ".join(
                    _labelled(name, fresh[name].iloc[n], texts[name][n]) for name in shown if texts[name][n]
                )
                or "(blank)",
                "source": source,
                "key": [f"{name}={texts[name][n] or ''}" for name in key],
            }
            for n, row in enumerate(met.loc[fresh.index, "row"])
        ]

    def _queue(self, connection: sa.Connection, alerts: list[sa.Row[Any]], site: str | None) -> None:
        study, run = self.context.study, self.context.run
        subject = f"civicflow: {counted(len(alerts), 'row')} for the watch {self.name} in {study}"
        whole = f"{site}/runs/{run}" if site else f"civicflow status {run}"
        sent, rest = (
            alerts[: ROWS_IN_A_MESSAGE * MOST_MESSAGES],
            len(alerts) - ROWS_IN_A_MESSAGE * MOST_MESSAGES,
        )
        for start in range(0, len(sent), ROWS_IN_A_MESSAGE):
            part = sent[start : start + ROWS_IN_A_MESSAGE]
            lines = [alert.shown + f"\n{site}/alerts/{alert.id}" * bool(site) for alert in part]
            more = f"And {rest:,} more. " * (rest > 0 and part[-1] is sent[-1])
            body = "\n\n".join([*lines, f"{more}Run {run}: {whole}"])
            messages.put(connection, f"alert {part[0].id}", study, "watch", subject, body)

    def section(self, result: Watched) -> Section:
        sent = messages.find_alerts(open_database(), watch=self.name, run=self.context.run)
        of = f"{counted(len(result.seen), 'row')} of {self.options.source}"
        said = f"{len(result.table):,} of the {of} meet it."
        news = [f"The watch {self.name} found {counted(len(sent), 'new or changed row')}."]
        listing = Listing(
            f"New for {self.name}", pd.DataFrame({"Row": [alert.shown for alert in sent[::-1]]})
        )
        shown = result.table[find_columns(result.table.columns, self.options.show)]
        return Section(
            [said],
            [Listing(f"The rows that meet {self.name}", shown)] if len(shown) else [],
            figures={"source": self.options.source, "rows": len(result.table), "new": len(sent)},
            changes=Section(news, [listing], public=Section(news, [])) if sent else None,
            public=Section([said], []),
        )


def _labelled(column: str, value: object, text: str) -> str:
    """Write a cell for a message: `Acme Ltd`, `260 jobs`, `amount 12,000` or `filed 2026-03-01`."""
    if isinstance(value, str):
        return shortened(" ".join(printable(value).split()), LONGEST_VALUE)
    name = label(column)
    if isinstance(value, bool | np.bool_) or not isinstance(value, Real):
        return f"{name} {text}"
    figure = f"{Decimal(text):,}" if abs(float(value)) >= 10_000 else text
    counts = re.search("[^su]s$", name) and not unit(column)
    return f"{figure} {name}" if counts else f"{name} {amount(column, figure)}"


def _key(rows: pd.DataFrame) -> list[str]:
    """The source's key, if the table still has all of it."""
    key = {fold(name) for name in rows.attrs.get("key", [])}
    present = [name for name in rows if fold(name) in key]
    return present if len(present) == len(key) else []


def _digests(rows: pd.DataFrame) -> Any:
    """Hash each row by its cells' text, so that a column whose type changes changes no row."""
    texts = row_keys([to_column(column) for _, column in rows.items()]).to_pylist() if len(rows) else []
    digests = b"".join(blake2b(text.encode(), digest_size=8).digest() for text in texts)
    return np.frombuffer(digests, "<u8")
