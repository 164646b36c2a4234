"""The last task of a run. It is never cached, since it describes this run."""

import re
import shlex
from pathlib import Path

import pandas as pd
from prefect import task

from civicflow.report.contents import Entry, Report
from civicflow.report.folder import written
from civicflow.report.packing import PACKED
from civicflow.report.wording import worded
from civicflow.report.write import write_report
from civicflow.storage import blobs, deployments, runs
from civicflow.tasks.artifacts import publish
from civicflow.tasks.context import Run, RunContext
from civicflow.tasks.output import Output


@task(name="report", task_run_name="report", persist_result=False)
def report(run: int, done: dict[str, Output], failed: dict[str, str]) -> dict[str, list[str]]:
    """Write what finished, and return the findings of each analysis."""
    current = Run.open(run)
    study, db = current.snapshot.study, current.db
    skipped = {name: output.skipped for name, output in done.items() if output.skipped}
    finished = [name for name in study.steps if name in done and name not in skipped]
    entries = {name: _entry(RunContext(current, name, done, left_out=skipped)) for name in finished}
    for name in study.analyses.keys() & entries.keys():
        earlier = [step for step in study.preceding(name) if step in entries]
        steps = [study.steps[step] for step in [*earlier, name] if step not in study.sources]
        # A translation's columns are named after it, so one that no step names bears on nothing.
        used = [n for n in earlier if n not in study.translations or any(step.may_use(n) for step in steps)]
        entries[name] = entries[name].resting_on([entries[step] for step in used], steps)
    contents = Report(
        title=study.title or study.name,
        description=study.description,
        entries=list(entries.values()),
        command=_command(current),
        public_command=_command(current, public=True),
        generated=any(entry.section.figures.get("generated") for entry in entries.values()),
        failed=failed,
        skipped=skipped,
    )
    assert current.options.out
    page = write_report(current.options.out, contents)
    files = sorted(file.relative_to(page.parent).as_posix() for file in written(page.parent))
    as_collected = [f"tables/{name}.csv" for name in study.sources if study.parts(name) == [name]]
    with db.begin() as connection:  # The site makes a source's table from its history.
        outputs = {
            name: []
            if name in as_collected
            else [blobs.put(connection, p) for p in _parts(page.parent / name)]
            for name in files
            if ".as-of-" not in name
        }
    runs.update(db, run, outputs=outputs)
    site = deployments.reports_url(db, study.name)
    publish(contents, site and f"{site}/runs/{run}/report.html")
    return {entry.name: entry.section.sentences for entry in contents.group("analyses")}


def _entry(context: RunContext) -> Entry:
    """Make a step's entry in the report. A step that adds columns has them in its source's file."""
    step, result = context.step(), context.outputs[context.name].result
    table: pd.DataFrame | None = None
    if not step.options.adds_columns and len(step.written(result).columns):
        table = context.table(context.name, as_written=True)
    study = context.snapshot.study
    with worded(study.columns, study.rows_are(context.name)):
        return Entry(study.groups[context.name], context.name, step.section(result), table)


def _parts(file: Path) -> list[bytes]:
    """Split a page at the chart library and each packed table, so that each is stored once for all runs."""
    content = file.read_bytes()
    return PACKED.split(content) if file.suffix == ".html" else [content]


def _command(run: Run, *, public: bool = False) -> str:
    """Write the command that repeats the run. Folders are left out, since they may name the author.

    The public version has no input or parameter that is an address or a path: it may open the raw rows.
    """
    snapshot = run.snapshot
    words = ["civicflow", "run", snapshot.called]
    for name, value in snapshot.parameters.items():
        is_withheld = public and re.search(r"[/\\]", str(value))
        words += ["--set", f"{name}={'ADDRESS' if is_withheld else value}"]
    for name, given in snapshot.inputs.items():
        words += ["--input", f"{name}={'FILE_OR_URL' if public else given.name or given.origin}"]
    return shlex.join(words + ["--offline"] * run.options.offline)
