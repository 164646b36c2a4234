"""SQL over what a study has stored: its records, their history, and the tables of its last runs."""

from contextlib import suppress
from pathlib import Path
from typing import Any

import pandas as pd
import sqlalchemy as sa
from pydantic import TypeAdapter, ValidationError

from civicflow.errors import InputError, suggest
from civicflow.options import Query
from civicflow.preparation.query import answer
from civicflow.preparation.unmatched import query_join_in_words
from civicflow.scrapers.column_types import cell_options, settled
from civicflow.storage import blobs, history, runs
from civicflow.storage.database import open_database
from civicflow.studies import stored
from civicflow.studies.kinds import kind_of
from civicflow.studies.model import Study
from civicflow.tables.options import CellOptions
from civicflow.tables.problems import misfit_sentences
from civicflow.tables.sql import tables_read

HISTORY = "_history"


def query(study: str | Path, sql: str, origin: str | Path | None = None) -> pd.DataFrame:
    """Answer one SELECT over a study's sources, `SOURCE_history`, and the last table of any other step.

    `study` is a name or a study file. The answer's `attrs["notes"]` say what bears on it.
    """
    db = open_database()
    with db.connect() as connection:
        datasets = list(history.stored(connection, study).values())
        name, last = datasets[0].study, runs.latest(db, datasets[0].study)
        snapshot = stored.restore(connection, last.snapshot) if last else None
    model, sources = snapshot.study if snapshot else None, {dataset.source for dataset in datasets}
    known = [
        *(source + HISTORY for source in sorted(sources)),
        *sorted(sources),
        *(model.steps if model else []),
    ]
    spelled, tables, notes = {table.casefold(): table for table in known}, {}, []
    for written in tables_read(sql):
        if (table := spelled.get(written.casefold())) is None:
            raise InputError(f"{name} has no table {written!r}. {suggest(written, dict.fromkeys(known))}")
        if table in sources:
            tables[written] = _settled(history.records(name, table, origin=origin), model, table)
        elif model and table in model.steps:
            run, tables[written] = last_table(db, model, table)
            notes.append(f"{table} is as run {run} made it.")
        else:
            source = table.removesuffix(HISTORY)
            tables[written] = _settled(history.versions(name, source, origin), model, source)
    change = answer(Query(text=sql, parameters=model.parameters if model else {}), tables)
    notes += [said for join in change.figures["joins"] for said in query_join_in_words(join, public=False)]
    change.table.attrs = {"notes": [*notes, *misfit_sentences(change.figures["misfits"])]}
    return change.table


def last_results(db: sa.Engine, study: Study, steps: list[str]) -> tuple[int, list[Any]]:
    """Return the last run that finished these steps, and their results. Regular runs come before trials."""
    for run in sorted(runs.find(db, runs.runs.c.study == study.name), key=lambda run: run.trial is not None):
        made = {row.name: row.result for row in runs.steps_of(db, run.id) if row.result}
        if made.keys() >= set(steps):
            with (
                db.connect() as connection,
                suppress(ValidationError),
            ):  # An earlier version may have stored them.
                readers = {s: TypeAdapter[Any](kind_of(study.steps[s]).step.result_type) for s in steps}
                return run.id, [readers[s].validate_json(blobs.get(connection, made[s])) for s in steps]
            break
    raise InputError(
        f"{steps[-1]} has no table yet. Make it with `civicflow run --dry-run`, "
        "which sends nothing to the model."
    )


def last_table(db: sa.Engine, study: Study, step: str) -> tuple[int, pd.DataFrame]:
    """Return a step's last run and table. A step that adds columns comes with the table that gets them."""
    steps = [step]
    while (options := study.steps[steps[0]]).adds_columns:
        steps.insert(0, options.needs()[0])
    run, results = last_results(db, study, steps)
    parts = [kind_of(study.steps[s]).step.table(result) for s, result in zip(steps, results, strict=True)]
    table = pd.concat([part.reset_index(drop=True) for part in parts], axis=1)
    table.attrs = parts[0].attrs
    return run, table


def _settled(rows: pd.DataFrame, study: Study | None, source: str) -> pd.DataFrame:
    """Settle the types of stored text, as they are settled for the study's steps."""
    options = study and study.sources.get(source)
    return settled(rows, cell_options(options) if options else CellOptions())
