"""`civicflow translations`: what a study's translations would cost, a trial, and their review."""

import shlex
from collections.abc import Iterator
from io import BytesIO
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

    from civicflow.review import ReviewSheet
    from civicflow.studies.snapshot import Snapshot
    from civicflow.translation.translator import Translator

Name = Annotated[str | None, Parameter(help="The name of one step.")]
AFTER_EVERY_RUN = 2**31 - 1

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


def _reviewed(snapshot: "Snapshot", step: str) -> tuple["ReviewSheet", "pd.DataFrame", str]:
    """A step's sheet, the rows to write into it, and a sentence on what to do with them."""
    from civicflow.translation.review import listing

    if step not in snapshot.study.translations:
        return _labels(snapshot, step)
    [translator] = _translators(snapshot, step)
    rows = listing(translator, translator.values)
    about = f"{counted(len(rows), 'value')}, {(rows['doubts'] != '').sum():,} of them flagged"
    return translator.sheet, rows, f"{about}. Change the cells that are wrong"


def _labels(snapshot: "Snapshot", step: str) -> tuple["ReviewSheet", "pd.DataFrame", str]:
    import pandas as pd

    from civicflow.analysis.classify.answers import answers_in, review_list
    from civicflow.analysis.classify.options import ClassifyOptions
    from civicflow.storage import runs
    from civicflow.storage.database import open_database
    from civicflow.translation.label_sheet import label_rows, label_sheet

    db, study, options = open_database(), snapshot.study.name, snapshot.study.analyses[step]
    assert isinstance(options, ClassifyOptions)
    if not (table := runs.last_table(db, study, step, AFTER_EVERY_RUN)):
        raise InputError(f"{step} has no result yet. Run the study first.")
    answers = answers_in(pd.read_parquet(BytesIO(table)), options)
    given = answers["basis"] == "given"
    sheet = label_sheet(study, step, sorted(answers.loc[given, "label"].unique()))
    decisions = sheet.decisions(db, answers.loc[~given, "name"].dropna().unique())
    rows = label_rows(review_list(answers, options), {name: d["category"] for name, d in decisions.items()})
    about = f"{counted(len(rows) - len(decisions), 'name')} to review, and {len(decisions):,} corrected"
    return sheet, rows, f"{about}. Write labels in the column category"


def add_review_commands(verb: App) -> None:
    """Give a verb the commands `review` and `correct`, for the steps that it is named after."""
    [word] = verb.name

    @verb.command(sort_key=2)
    def review(
        study: str,
        /,
        *,
        name: Name = None,
        to: Annotated[
            Path | None, Parameter(help="An .xlsx or .csv file. Default: NAME-review.xlsx.")
        ] = None,
        inputs: Inputs = (),
        parameters: Parameters = (),
    ) -> None:
        """Write a sheet in which to check and correct the answers, those that matter most first."""
        from civicflow.storage.database import open_database

        snapshot = load(study, inputs, parameters)
        for step in _names(snapshot, word, name, only_one=bool(to)):
            try:
                sheet, rows, advice = _reviewed(snapshot, step)
            except MissingColumn as absent:
                _skip(snapshot, step, name, absent)
                continue
            path = to or Path(f"{step}-review.xlsx")
            sheet.export(open_database(), rows, path)
            command = ["civicflow", word, "correct", study, str(path), "--name", step]
            command += [part for setting in parameters for part in ("--set", setting)]
            show({step: [f"{path} has {advice}, then:", shlex.join(command)]})

    @verb.command(sort_key=3)
    def correct(study: str, sheet: Path, /, *, name: Name = None, parameters: Parameters = ()) -> None:
        """Import the changed cells of a review sheet. They win over any other answer in every later run."""
        from civicflow.storage.database import open_database
        from civicflow.translation.translator import translation_sheet

        snapshot = load(study, (), parameters)
        [step] = _names(snapshot, word, name, only_one=True)
        if options := snapshot.study.translations.get(step):
            reviewed = translation_sheet(snapshot.study.name, step, options)
        else:
            reviewed, _, _ = _labels(snapshot, step)
        show({step: reviewed.store(open_database(), sheet)})


add_review_commands(translations)


def _names(snapshot: "Snapshot", verb: str, name: str | None, *, only_one: bool = False) -> list[str]:
    """The steps that a verb is to work on."""
    study = snapshot.study
    if verb == "labels":
        kind, known = "classify analysis", [s for s, a in study.analyses.items() if a.kind == "classify"]
    else:
        kind, known = "translation", list(study.translations)
    if not known:
        raise InputError(f"{study.name} has no {kind}. Add one to it.")
    if name and name not in known:
        raise InputError(f"{study.name} has no {kind} {name!r}. {suggest(name, known)}")
    if only_one and not name and len(known) > 1:
        raise InputError(f"The study has {listed(known)}. Choose one with --name.")
    return [name] if name else known


def _skip(snapshot: "Snapshot", step: str, name: str | None, absent: MissingColumn) -> None:
    options = snapshot.study.translations.get(step)
    if name or not (options and options.optional):
        raise absent
    say(f"{step}: skipped. {options.source} has no column {absent.column!r}.")


def _translators(snapshot: "Snapshot", name: str | None) -> Iterator["Translator"]:
    from civicflow.storage.database import open_database
    from civicflow.translation.translator import Job, Translator

    names, study, db = _names(snapshot, "translations", name), snapshot.study, open_database()
    sources = dict.fromkeys(study.translations[step].source for step in names)
    rows, purse = {source: _rows(snapshot, source) for source in sources}, f"trial {uuid4()}"
    for step in names:
        options = study.translations[step]
        try:
            yield Translator(db, Job(study.name, step, options, purse, rows[options.source], snapshot.files))
        except MissingColumn as absent:
            _skip(snapshot, step, name, absent)


def _rows(snapshot: "Snapshot", source: str) -> "pd.DataFrame":
    """A file as it is now; a site's rows as they were last collected."""
    from civicflow.scrapers.scrape import local_file
    from civicflow.storage.history import records

    job = snapshot.job(source)
    if result := local_file(job):
        return result.table(job)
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
