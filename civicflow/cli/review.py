"""The verbs `translations`, `extractions`, `labels` and `matches`: costs, trials and review sheets."""

import shlex
from collections.abc import Iterator
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any
from uuid import uuid4

from cyclopts import App, Parameter, validators

from civicflow.cli.output import show
from civicflow.cli.study import Inputs, Parameters, load
from civicflow.errors import InputError, MissingColumn, suggest
from civicflow.progress import say
from civicflow.storage.dataset import DECLARED
from civicflow.studies.kinds import kind_of
from civicflow.words import counted, listed

if TYPE_CHECKING:
    import pandas as pd

    from civicflow.review import ReviewSheet
    from civicflow.studies.snapshot import Snapshot
    from civicflow.translation.job import ModelJob

StepName = Annotated[str | None, Parameter(help="The name of one step.")]
SheetFile = Annotated[Path | None, Parameter(help="An .xlsx or .csv file. Default: NAME-review.xlsx.")]
TrialSize = Annotated[int, Parameter(validator=validators.Number(gte=1), help="How many values or passages.")]


@dataclass(frozen=True)
class ReviewCommands:
    """The commands of one of the verbs."""

    verb: str

    def estimate(
        self, study: str, /, *, name: StepName = None, inputs: Inputs = (), parameters: Parameters = ()
    ) -> None:
        """Say what a run would send to the model, and what that would cost. Nothing is sent."""
        from civicflow.translation.settings import HOW_TO_SET_A_MODEL

        snapshot = load(study, inputs, parameters)
        for job in _jobs(snapshot, self._steps(snapshot, name), name):
            values, rows = counted(job.cells.nunique(), "distinct value"), counted(len(job.cells), "row")
            sentences = [
                f"{job.options.column} has {values} in {rows}.",
                f"A run would send to {job.settings.name} {job.asker.estimate(job.to_send())}.",
                f"The cap is {job.asker.budget.cap} a run.",
            ]
            if not job.settings.configured:
                sentences.append(f"No model is configured yet. {HOW_TO_SET_A_MODEL}")
            show({job.run.step: sentences})

    def trial(
        self,
        study: str,
        /,
        *,
        name: StepName = None,
        size: TrialSize = 12,
        inputs: Inputs = (),
        parameters: Parameters = (),
    ) -> None:
        """Have the model answer a dozen texts, and print the answers. A run does not pay for them again."""
        snapshot = load(study, inputs, parameters)
        for job in _jobs(snapshot, self._steps(snapshot, name), name):
            answers = job.trial(size)
            used = f"The answers are {job.by_whom()}. The trial used {job.asker.spending()}."
            rest = f"The rest is {job.asker.estimate(job.to_send())}."
            show({job.run.step: [*answers, used, rest, *job.warnings]})

    def review(
        self,
        study: str,
        /,
        *,
        name: StepName = None,
        to: SheetFile = None,
        inputs: Inputs = (),
        parameters: Parameters = (),
    ) -> None:
        """Write a sheet in which to check and correct the answers, those that matter most first."""
        from civicflow.storage.database import open_database

        snapshot = load(study, inputs, parameters)
        steps = self._steps(snapshot, name, only_one=bool(to))
        if from_last_run := FROM_LAST_RUN.get(self.verb):
            sheets = [from_last_run(snapshot, step) for step in steps]
        else:
            sheets = [_answers(job) for job in _jobs(snapshot, steps, name)]
        for sheet, rows, advice in sheets:
            path = to or Path(f"{sheet.step}-review.xlsx")
            sheet.export(open_database(), rows, path)
            command = ["civicflow", self.verb, "correct", study, str(path), "--name", sheet.step]
            command += [part for setting in parameters for part in ("--set", setting)]
            show({sheet.step: [f"{path} has {advice}, then:", shlex.join(command)]})

    def correct(
        self, study: str, sheet: Path, /, *, name: StepName = None, parameters: Parameters = ()
    ) -> None:
        """Import the changed cells of a review sheet. They win over any other answer in every later run."""
        from civicflow.storage.database import open_database

        snapshot = load(study, (), parameters)
        [step] = self._steps(snapshot, name, only_one=True)
        if from_last_run := FROM_LAST_RUN.get(self.verb):
            reviewed, _, _ = from_last_run(snapshot, step)
        else:
            reviewed = _job_type(snapshot, step).sheet_of(
                snapshot.study.name, step, snapshot.study.steps[step]
            )
        show({step: reviewed.store(open_database(), sheet)})

    def _steps(self, snapshot: "Snapshot", name: str | None, *, only_one: bool = False) -> list[str]:
        """Return the steps to work on. `translations` also takes an extraction."""
        study, kind = snapshot.study, self.verb.removesuffix("s")
        if self.verb == "labels":
            kind, known = "classify analysis", [s for s, a in study.analyses.items() if a.kind == "classify"]
        elif self.verb == "matches":
            kind, known = "join on similar names", [s for s, t in study.tables.items() if t.links_names()]
        elif self.verb == "translations" and study.translations and name not in study.extractions:
            known = list(study.translations)
        else:
            known = list(study.extractions)
        if not known:
            raise InputError(f"{study.name} has no {kind}. Add one to it.")
        if name and name not in known:
            raise InputError(f"{study.name} has no {kind} {name!r}. {suggest(name, known)}")
        if only_one and not name and len(known) > 1:
            raise InputError(f"The study has {listed(known)}. Choose one with --name.")
        return [name] if name else known


def _verb(name: str, about: str, commands: list[str]) -> App:
    verb = App(name=name, help=about)
    for place, command in enumerate(commands):
        verb.command(getattr(ReviewCommands(name), command), sort_key=place)
    return verb


ALL_COMMANDS = ["estimate", "trial", "review", "correct"]
translations = _verb(
    "translations", "Estimate, try, review and correct a study's translations.", ALL_COMMANDS
)
extractions = _verb("extractions", "Estimate, try, review and correct a study's extractions.", ALL_COMMANDS)
labels = _verb("labels", "Review and correct the labels that classify is unsure of.", ["review", "correct"])
matches = _verb(
    "matches", "Review and decide the links between similar names in a join.", ["review", "correct"]
)


def _answers(job: "ModelJob") -> tuple["ReviewSheet", "pd.DataFrame", str]:
    """Return a step's sheet, the rows to write into it, and advice on what to do with them."""
    rows = job.review_rows()
    about = f"{counted(len(rows), job.sheet_noun)}, {(rows['doubts'] != '').sum():,} of them flagged"
    return job.sheet, rows, f"{about}. Change the cells that are wrong"


def _labels(snapshot: "Snapshot", step: str) -> tuple["ReviewSheet", "pd.DataFrame", str]:
    import pandas as pd

    from civicflow.analysis.classify.answers import answers_in, review_list
    from civicflow.storage import runs
    from civicflow.storage.database import open_database
    from civicflow.translation.labels import label_rows, label_sheet, stored_labels

    db, study, options = open_database(), snapshot.study.name, snapshot.study.analyses[step]
    if not (table := runs.last_table(db, study, step)):
        raise InputError(f"{step} has no result yet. Run the study first.")
    answers = answers_in(pd.read_parquet(BytesIO(table)), options)
    given = answers["basis"] == "given"
    corrected = stored_labels(db, study, step, answers.loc[~given, "name"].dropna().unique())
    rows = label_rows(review_list(answers, options), corrected)
    about = f"{counted(len(rows) - len(corrected), 'name')} to review, and {len(corrected):,} corrected"
    sheet = label_sheet(study, step, sorted(answers.loc[given, "label"].unique()))
    return sheet, rows, f"{about}. Write labels in the column category"


def _matches(snapshot: "Snapshot", step: str) -> tuple["ReviewSheet", "pd.DataFrame", str]:
    from civicflow.preparation.links import NO_MATCH, match_sheet
    from civicflow.storage.database import open_database
    from civicflow.studies.query import last_results

    db = open_database()
    [prepared] = last_results(db, snapshot.study, [step])[1]
    sheet, rows = match_sheet(snapshot.study.name, step, prepared.choices), prepared.links
    decided = {item: fields["match"] for item, fields in sheet.decisions(db, rows["original"]).items()}
    rows["match"] = [decided.get(item, match) for item, match in rows[["original", "match"]].to_numpy()]
    waiting = int((rows["match"] == "").sum())
    about = f"{counted(waiting, 'name')} to decide, and {len(rows) - waiting:,} to check"
    return sheet, rows, f"{about}. In the column match, write the other table's name, or {NO_MATCH}"


FROM_LAST_RUN = {"labels": _labels, "matches": _matches}
"""The verbs whose sheets are made from a step's last result."""


def _job_type(snapshot: "Snapshot", step: str) -> "type[ModelJob]":
    from civicflow.translation.step import ModelStep

    kind = kind_of(snapshot.study.steps[step]).step
    assert issubclass(kind, ModelStep)
    return kind.job


def _jobs(snapshot: "Snapshot", steps: list[str], name: str | None) -> Iterator["ModelJob"]:
    """Yield each step's job, all under one cap. An optional step is skipped unless it is named."""
    from civicflow.storage.database import open_database
    from civicflow.translation.answers import ModelRun

    study, trial, tables = snapshot.study, f"trial {uuid4()}", dict[str, Any]()
    for step in steps:
        options = (study.translations | study.extractions)[step]
        if options.source not in tables:
            tables[options.source] = _rows(snapshot, options.source)
        rows = tables[options.source]
        # The column may be one that another step adds to that table.
        for part in study.parts(options.source)[1:] if options.column not in rows else []:
            if options.column.startswith(part) and part != step:
                rows = _rows(snapshot, part)
        try:
            run = ModelRun(open_database(), study.name, step, trial)
            yield _job_type(snapshot, step)(run, options, rows, snapshot.files)
        except MissingColumn as absent:
            if name or not options.optional:
                raise
            say(f"{step}: skipped. {options.source} has no column {absent.column!r}.")


def _rows(snapshot: "Snapshot", step: str) -> "pd.DataFrame":
    """Return a file's rows as they are now, a site's as last collected, or another step's last table."""
    from civicflow.scrapers.scrape import local_file
    from civicflow.storage.database import open_database
    from civicflow.storage.history import records
    from civicflow.studies.query import last_table

    if step not in snapshot.study.sources:
        return last_table(open_database(), snapshot.study, step)[1]
    job = snapshot.job(step)
    if result := local_file(job):
        return result.table(job)
    try:
        rows = records(job.study, step, origin=None if job.origin == DECLARED else job.origin)
    except InputError:
        raise InputError(
            f"{step} has not been collected, or only with another --input. Give the --input that the run "
            "had, or collect it with `civicflow run --dry-run`, which sends nothing to the model."
        ) from None
    if rows.attrs["origin"] != DECLARED:
        say(f"{step}: these are the rows collected from {rows.attrs['origin']}.")
    return rows
