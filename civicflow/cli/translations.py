"""`civicflow translations`: what a study's translations would cost, a trial, and their review."""

import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated
from uuid import uuid4

from cyclopts import App, Parameter, validators

from civicflow.cli.output import show
from civicflow.cli.study import Inputs, Parameters, load
from civicflow.errors import InputError, MissingColumn, suggest
from civicflow.progress import say
from civicflow.storage.dataset import DECLARED
from civicflow.words import counted, listed

if TYPE_CHECKING:
    import pandas as pd

    from civicflow.studies.snapshot import Snapshot
    from civicflow.translation.translator import Translator

Name = Annotated[str | None, Parameter(help="One of the study's translations.")]

translations = App(name="translations", help="Estimate, try, review and correct a study's translations.")


@translations.command(sort_key=0)
def estimate(study: str, /, *, name: Name = None, inputs: Inputs = (), parameters: Parameters = ()) -> None:
    """Say what a run would send to the model, and what that would cost. Nothing is sent."""
    from civicflow.translation.columns import HOW_TO_SET_A_MODEL

    for translator in _translators(load(study, inputs, parameters), name):
        model, values = translator.settings.name, counted(len(translator.values), "distinct value")
        sentences = [
            f"{translator.job.options.column} has {values} in {counted(len(translator.cells), 'row')}.",
            f"A run would send to {model} {translator.estimate(translator.to_send())}.",
            f"The cap is {translator.budget.cap} a run.",
        ]
        if not translator.settings.configured:
            sentences.append(f"No model is configured yet. {HOW_TO_SET_A_MODEL}")
        show({translator.job.name: sentences})


@translations.command(sort_key=1)
def trial(
    study: str,
    /,
    *,
    name: Name = None,
    size: Annotated[int, Parameter(validator=validators.Number(gte=1), help="How many values.")] = 12,
    inputs: Inputs = (),
    parameters: Parameters = (),
) -> None:
    """Have the model answer a dozen values, and print the answers. A run does not pay for them again."""
    from civicflow.translation import review
    from civicflow.translation.columns import spending

    for translator in _translators(load(study, inputs, parameters), name):
        fields, lines = translator.job.options.fields, []
        for row in review.trial(translator, size).to_dict("records"):
            answer = " | ".join(filter(None, (row[field] for field in fields)))
            lines += [f"{row['original']} ({counted(row['rows'], 'row')})", f"    {answer or '-'}"]
            lines += [f"    ? {row['doubts']}"] if row["doubts"] else []
        rest = f"The rest is {translator.estimate(translator.to_send())}."
        show(
            {
                translator.job.name: [
                    *lines,
                    f"The trial used {spending(translator)}.",
                    rest,
                    *translator.notes,
                ]
            }
        )


@translations.command(sort_key=2)
def review(
    study: str,
    /,
    *,
    name: Name = None,
    to: Annotated[Path | None, Parameter(help="An .xlsx or .csv file. Default: NAME-review.xlsx.")] = None,
    inputs: Inputs = (),
    parameters: Parameters = (),
) -> None:
    """Write each distinct value and its answer to a sheet, most frequent first, doubtful ones flagged."""
    from civicflow.translation.review import write_sheet

    snapshot = load(study, inputs, parameters)
    for translator in _translators(snapshot, _only(snapshot, name) if to else name):
        step = translator.job.name
        path = to or Path(f"{step}-review.xlsx")
        sheet = write_sheet(translator, path)
        command = ["civicflow", "translations", "correct", study, str(path), "--name", step]
        command += [word for setting in parameters for word in ("--set", setting)]
        sentences = [
            f"{path} has {counted(len(sheet), 'value')}, {(sheet['doubts'] != '').sum():,} of them flagged.",
            f"Change the cells that are wrong, then: {shlex.join(command)}",
        ]
        show({step: sentences})


@translations.command(sort_key=3)
def correct(study: str, sheet: Path, /, *, name: Name = None, parameters: Parameters = ()) -> None:
    """Import the changed cells of a review sheet. They win over the model in every later run."""
    from civicflow.storage.database import open_database
    from civicflow.translation.review import import_sheet
    from civicflow.translation.translator import corrections_of

    snapshot = load(study, (), parameters)
    step = _only(snapshot, name)
    corrections = corrections_of(
        open_database(), snapshot.study.name, step, snapshot.study.translations[step]
    )
    show({step: import_sheet(corrections, sheet)})


def _names(snapshot: "Snapshot", name: str | None) -> list[str]:
    study = snapshot.study
    if not study.translations:
        raise InputError(f"{study.name} has no translations. Add a [translations.NAME] table to it.")
    if name and name not in study.translations:
        raise InputError(f"{study.name} has no translation {name!r}. {suggest(name, study.translations)}")
    return [name] if name else list(study.translations)


def _only(snapshot: "Snapshot", name: str | None) -> str:
    first, *others = _names(snapshot, name)
    if others:
        raise InputError(f"The study has {listed([first, *others])}. Choose one with --name.")
    return first


def _translators(snapshot: "Snapshot", name: str | None) -> Iterator["Translator"]:
    from civicflow.storage.database import open_database
    from civicflow.translation.translator import Job, Translator

    names, study, db = _names(snapshot, name), snapshot.study, open_database()
    sources = dict.fromkeys(study.translations[step].source for step in names)
    rows, purse = {source: _rows(snapshot, source) for source in sources}, f"trial {uuid4()}"
    for step in names:
        options = study.translations[step]
        try:
            yield Translator(db, Job(study.name, step, options, purse, rows[options.source], snapshot.files))
        except MissingColumn as absent:
            if name or not options.optional:
                raise
            say(f"{step}: skipped. {options.source} has no column {absent.column!r}.")


def _rows(snapshot: "Snapshot", source: str) -> "pd.DataFrame":
    """A file as it is now; a site's rows as they were last collected."""
    from civicflow.scrapers.harvest import local_file
    from civicflow.storage.history import records

    job = snapshot.job(source)
    if harvest := local_file(job):
        return harvest.table(job)
    try:
        rows = records(job.study, source, origin=None if job.origin == DECLARED else job.origin)
    except InputError:
        raise InputError(
            f"{source} has not been collected, or only with another --input. Give the --input that the run "
            "had, or collect it with `civicflow run --dry-run`, which sends nothing to the model."
        ) from None
    if rows.attrs["origin"] != DECLARED:
        say(f"{source}: these are the rows collected from {rows.attrs['origin']}.")
    return rows
