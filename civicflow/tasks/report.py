"""The last step. It is never cached, since it describes this run."""

import shlex
from pathlib import Path

import pandas as pd
from prefect import task

from civicflow.analysis.cluster.options import MapOptions
from civicflow.analysis.cluster.section.map import map_section
from civicflow.errors import InputError
from civicflow.progress import log
from civicflow.report import entries
from civicflow.report.contents import Entry, Report
from civicflow.report.page import plotly
from civicflow.report.write import write_report
from civicflow.storage import blobs, changes, deployments, runs
from civicflow.storage.loads import Load
from civicflow.studies.load import BUILT_IN
from civicflow.studies.model import ClusterAnalysis
from civicflow.tasks.artifacts import publish
from civicflow.tasks.citations import with_pages
from civicflow.tasks.steps import OWN_CACHE
from civicflow.tasks.workspace import Done, Workspace, workspace


@task(name="report", task_run_name="report", **OWN_CACHE)
def report(run: int, done: dict[str, Done], failed: dict[str, str]) -> dict[str, list[str]]:
    """Write what finished, and return the findings of each analysis."""
    space = workspace(run)
    sources = [space.result(name, done[name].result) for name in space.study.sources if name in done]
    sources = [source for source in sources if source]
    skipped = {name: step.digest for name, step in done.items() if step.result is None}
    finished = [name for name in space.study.steps if name in done and done[name].result]
    contents = Report(
        title=space.study.title or space.study.name,
        description=space.study.description,
        entries=[_entry(space, name, done, skipped) for name in finished],
        command=_command(space),
        generated=any(source.generated for source in sources),
        failed=failed,
        skipped=skipped,
    )
    assert space.options.out
    page = write_report(space.options.out, contents)
    kept = [
        "report.html",
        "public.html",
        "results.json",
        *(f"tables/{entry.name}.csv" for entry in contents.group("analyses")),
    ]
    with space.db.begin() as connection:
        outputs = {
            name: [blobs.put(connection, part) for part in _parts(page.parent / name)] for name in kept
        }
    runs.update(space.db, run, outputs=outputs)
    served = deployments.get(space.db, space.study.name)
    publish(contents, f"{served.reports_url}/runs/{run}/report.html" if served else None)
    return {entry.name: entry.section.sentences for entry in contents.group("analyses")}


def _parts(file: Path) -> list[bytes]:
    """The chart library is a part by itself, and so is stored once, not twice for each run."""
    content, library = file.read_bytes(), plotly().encode()
    start = content.find(library[:1000])
    if start < 0 or not content.startswith(library, start):
        return [content]
    return [content[:start], library, content[start + len(library) :]]


def _entry(space: Workspace, name: str, done: dict[str, Done], skipped: dict[str, str]) -> Entry:
    """A map that cannot be drawn joins `skipped`."""
    result = space.result(name, done[name].result)
    if name in space.study.sources:
        rows, credit = space.table(name, done), space.study.sources[name].credit
        return entries.source_entry(name, result, rows, credit, _changes(space, name, result.load))
    if name in space.study.translations:
        return entries.translation_entry(name, result)
    if name in space.study.tables:
        return entries.table_entry(name, result, space.study.tables[name].source)
    analysis = space.study.analyses[name]
    if isinstance(analysis, ClusterAnalysis):
        rows, map = space.table(analysis.source, done), None
        try:
            if analysis.map:
                map = map_section(result, rows, analysis.map, _boundaries(space, analysis.map, done))
        except InputError as error:
            skipped[f"the map of {name}"] = str(error)
            log.warning("%s: no map. %s", name, error)
        return entries.analysis_entry(name, result, rows=rows, map=map)
    if analysis.kind == "leads":
        result = with_pages(space, name, result, done)
    return entries.analysis_entry(name, result)


def _changes(space: Workspace, source: str, load: Load) -> changes.Changes | None:
    if not load.changes:
        return None
    (found,) = changes.of_study(
        space.db, space.study.name, source=source, until=space.run, most=entries.MOST_CHANGES
    )
    return found


def _boundaries(space: Workspace, map: MapOptions, done: dict[str, Done]) -> pd.DataFrame | None:
    name = map.boundaries
    return space.table(name, done) if name and name in done and done[name].result else None


def _command(space: Workspace) -> str:
    """Files are named without their folders, which say nothing to a reader and much about the author."""
    snapshot = space.snapshot
    words = [
        "civicflow",
        "run",
        snapshot.path.stem if snapshot.path.parent == BUILT_IN else snapshot.path.name,
    ]
    for name, value in snapshot.parameters.items():
        words += ["--set", f"{name}={value}"]
    for name, given in snapshot.inputs.items():
        words += ["--input", f"{name}={given.name or given.origin}"]
    return shlex.join(words + ["--offline"] * space.options.offline)
