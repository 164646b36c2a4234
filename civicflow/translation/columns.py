"""The step that adds a translation's columns to a source's rows."""

from collections import Counter
from dataclasses import asdict, dataclass
from typing import Any

import pandas as pd
import sqlalchemy as sa

from civicflow.analysis.result import Table
from civicflow.errors import InputError
from civicflow.tables.columns import fold
from civicflow.translation.budget import money
from civicflow.translation.doubts import doubts
from civicflow.translation.settings import OPENAI_URL
from civicflow.translation.translator import MOST_PAID_TRIES, Job, Translator
from civicflow.words import counted, listed

__all__ = ["Job", "Translated", "translate"]

HOW_TO_SET_A_MODEL = (
    "Set OPENAI_API_KEY to use OpenAI, or OPENAI_BASE_URL and CIVICFLOW_MODEL for a compatible server."
)
FAILURES_NAMED = 3


@dataclass(frozen=True)
class Translated:
    columns: Table
    """The new columns, with the index of the job's rows."""
    figures: dict[str, Any]
    notes: list[str]


def translate(db: sa.Engine, job: Job) -> Translated:
    translator = Translator(db, job)
    present = {fold(str(column)) for column in job.rows.columns}
    for names in job.options.columns(job.name).values():
        if taken := [name for name in names if fold(name) in present]:
            raise InputError(
                f"translations.{job.name}: {job.options.source} already has a column {taken[0]!r}, and it "
                "would be overwritten. Give the translation another name."
            )
    settings = translator.settings
    if settings.configured and not job.dry_run and (values := translator.to_send()):
        translator.send(values, ask_for_shutdown=settings.url == OPENAI_URL)
    figures = _figures(translator)
    return Translated(_columns(translator), figures, _notes(translator, figures) + translator.notes)


def spending(translator: Translator) -> str:
    spent = translator.budget.spent()
    price = f", or {money(spent.dollars)} at list price" if translator.budget.priced else ""
    at_most = "at most " if spent.unmetered_requests else ""
    return f"{counted(spent.requests, 'request')} and {at_most}{spent.tokens:,} tokens{price}"


def _columns(translator: Translator) -> pd.DataFrame:
    job, values = translator.job, translator.values
    distinct = {}
    for field, (name, origin) in job.options.columns(job.name).items():
        distinct[name] = [value.answer.get(field) for value in values]
        distinct[origin] = [value.origins.get(field) for value in values]
    table = pd.DataFrame(distinct, index=[value.original for value in values], dtype="str")
    return table.reindex(translator.cells).set_axis(translator.cells.index)


def _figures(translator: Translator) -> dict[str, Any]:
    job, values, unfinished = translator.job, translator.values, translator.unfinished()
    spent, found = translator.budget.spent(), doubts(translator)
    categories: Counter[str] = Counter()
    for value in values:
        if category := value.answer.get("category"):
            categories[category] += value.rows
    return {
        "source": job.options.source,
        "column": job.options.column,
        "rows": len(translator.cells),
        "blank_rows": int(translator.cells.isna().sum()),
        "values": len(values),
        "remaining": len(unfinished),
        "remaining_rows": sum(value.rows for value in unfinished),
        "origins": {
            field: dict(Counter(value.origins[field] for value in values if field in value.origins))
            for field in job.options.fields
        },
        "models": dict(Counter(value.model for value in values if "model" in value.origins.values())),
        "categories": dict(categories.most_common()),
        "doubtful": len(found),
        "doubts": dict(Counter(kind for kinds in found.values() for kind in kinds)),
        "failed": [
            {"value": v.original, "rows": v.rows, "reason": v.failure} for v in unfinished if v.failure
        ],
        **asdict(spent),
        "dollars": None if spent.requests and not translator.budget.priced else round(spent.dollars, 8),
    }


def _notes(translator: Translator, figures: dict[str, Any]) -> list[str]:
    job, settings = translator.job, translator.settings
    verb = "translated" if job.options.to else "categorised"
    origins = Counter(figures["origins"][job.options.fields[0]])
    models = f" by {listed(figures['models'])}" if figures["models"] else ""
    notes = [
        f"{origins.total():,} of {counted(figures['values'], 'distinct value')} of {job.options.column} "
        f"{verb}: {origins['model']:,} model-labelled{models}, {origins['glossary']:,} from the glossary and "
        f"{origins['correction']:,} from corrections."
    ]
    if figures["requests"]:
        notes.append(f"This run used {spending(translator)}.")
    if (waiting := translator.to_send()) and (job.dry_run or not settings.configured):
        untouched = sum(not value.answer for value in waiting)
        left = f"{counted(untouched, 'value')} {'remains' if untouched == 1 else 'remain'} un{verb}"
        if partly := len(waiting) - untouched:
            left += f" and {partly:,} half done"
        why = "Nothing was sent" if settings.configured else "No model is configured"
        notes.append(f"{why}, so {left} ({counted(sum(value.rows for value in waiting), 'row')}).")
        if not settings.configured:
            notes[-1] += f" {HOW_TO_SET_A_MODEL}"
        if job.dry_run:
            notes.append(f"A run would send to {settings.name} {translator.estimate(waiting)}.")
    if failed := figures["failed"]:
        named = "; ".join(f"{f['value'][:60]!r} ({f['reason']})" for f in failed[:FAILURES_NAMED])
        rest = ", and others that results.json lists" if len(failed) > FAILURES_NAMED else ""
        notes.append(f"Left empty, {counted(len(failed), 'value')} that could not be done: {named}{rest}.")
        if any(value.paid_tries >= MOST_PAID_TRIES for value in translator.unfinished()):
            notes[-1] += (
                f" After {MOST_PAID_TRIES} paid tries a value is sent only with --refresh {job.name}."
            )
    if not settings.model and (others := [m for m in figures["models"] if not m.startswith(settings.name)]):
        notes.append(
            f"The server calls its model {others[0]!r}. Set CIVICFLOW_MODEL to that, or its answers are "
            f"stored and priced as {settings.name}'s."
        )
    if figures["models"]:
        notes.append(
            f"A model's answers can be wrong, and {figures['doubtful']:,} of these are flagged as doubtful. "
            "`civicflow translations review` writes a sheet in which to correct them."
        )
    return notes
