"""The verbs that run a study, and the arguments that they share."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from civicflow.cli.output import sample_lines, show
from civicflow.errors import CivicflowError, InputError, suggest
from civicflow.progress import printable
from civicflow.studies.options import RunOptions, ServeOptions

if TYPE_CHECKING:
    import pandas as pd

    from civicflow.studies.snapshot import Snapshot

INPUT, SET = "--input SOURCE=FILE_OR_URL", "--set NAME=VALUE"
Inputs = Annotated[
    tuple[str, ...],
    Parameter(
        name="--input",
        show_default=False,
        help="SOURCE=FILE_OR_URL. Take its rows from a file, or from the same site at another address.",
    ),
]
Parameters = Annotated[
    tuple[str, ...],
    Parameter(name="--set", show_default=False, help="NAME=VALUE. Set one of the study's parameters."),
]


def check(study: str, /, *, inputs: Inputs = (), parameters: Parameters = ()) -> None:
    """Try each source with a few requests: show sample rows, and what no longer matches. Nothing is stored.

    Parameters
    ----------
    study
        A study file, or the name of a built-in study.
    """
    snapshot = load(study, inputs, parameters)

    from civicflow.scrapers.sample import sample
    from civicflow.storage.database import open_database

    db, sources = open_database(), snapshot.study.sources
    rows: dict[str, pd.DataFrame] = {}
    failed = []
    for name in (name for name in snapshot.study.in_order() if name in sources):
        if lacking := [need for need in sources[name].needs() if need not in rows or rows[need].empty]:
            show({f"{name}: not tried": [f"It needs rows of {lacking[0]}."]})
            continue
        found = sample(db, snapshot.job(name, upstream=rows))
        rows[name] = found.rows
        verdict = "FAILED" if found.problems else "ok"
        title = f"{name}: {verdict} (rows: {len(found.rows):,}, requests: {found.requests})"
        show({title: sample_lines(found)})
        if found.problems and not sources[name].optional:
            failed.append(f"{name}: {found.problems[0].splitlines()[0]}")
    if failed:
        raise CivicflowError("\n".join(failed))


def run(
    study: str,
    /,
    *,
    inputs: Inputs = (),
    parameters: Parameters = (),
    options: Annotated[RunOptions | None, Parameter(name="*")] = None,
) -> None:
    """Run a study's steps, and write its report.

    Parameters
    ----------
    study
        A study file, or the name of a built-in study.
    """
    from civicflow.flows.run import run_all

    (outcome,) = run_all([(load(study, inputs, parameters), options or RunOptions())])
    show(outcome.findings, outcome.report)


def status() -> None:
    """Show each study's last run, what failed and what mends it, and its next run."""
    from civicflow.flows.status import status
    from civicflow.storage.database import open_database

    print(printable(status(open_database())))


def retry(run: str | None = None, /) -> None:
    """Redo the steps of a run that failed, and what depends on them, with the study as it is now.

    Parameters
    ----------
    run
        A run's number, or a study's name for its last run. Default: the last run that did not finish.
    """
    from civicflow.flows.run import retry

    outcome = retry(run)
    show(outcome.findings, outcome.report)


def serve(
    *studies: str,
    inputs: Inputs = (),
    parameters: Parameters = (),
    options: Annotated[ServeOptions | None, Parameter(name="*")] = None,
) -> None:
    """Start Prefect's UI, run the studies on their schedules, and serve the reports.

    Parameters
    ----------
    studies
        Study files or built-in studies. Default: those in this folder, or else the built-in ones.
    """
    from civicflow.flows.serve import serve
    from civicflow.studies.load import built_in_studies

    here = [
        path.name
        for path in sorted(Path().glob("*.toml"))
        if re.search(rb"(?m)^\[?sources\b", path.read_bytes())
    ]
    serve(
        load_each(studies or here or list(built_in_studies()), inputs, parameters), options or ServeOptions()
    )


def worker() -> None:
    """Work for a `civicflow serve` on another machine, which shares this one's Postgres.

    Set PREFECT_API_URL, CIVICFLOW_PASSWORD and CIVICFLOW_DATABASE_URL.
    """
    from civicflow.flows.serve import worker

    worker()


def load(study: str, inputs: Sequence[str], parameters: Sequence[str]) -> "Snapshot":
    from civicflow.studies.load import load_study

    return load_study(study, _pairs(inputs, INPUT), _pairs(parameters, SET))


def load_each(studies: Sequence[str], inputs: Sequence[str], parameters: Sequence[str]) -> list["Snapshot"]:
    """Several studies, each with those inputs and parameters that it has a use for."""
    from civicflow.studies.load import load_study, read_study

    given, values = _pairs(inputs, INPUT), _pairs(parameters, SET)
    models = {study: read_study(study) for study in studies}
    for pairs, option, kind in ((given, "--input", "sources"), (values, "--set", "parameters")):
        known = [name for model in models.values() for name in getattr(model, kind)]
        for name in pairs.keys() - known:
            raise InputError(f"{option}: no study has {name!r} among its {kind}. {suggest(name, known)}")
    return [
        load_study(
            study,
            {name: place for name, place in given.items() if name in model.sources},
            {name: value for name, value in values.items() if name in model.parameters},
        )
        for study, model in models.items()
    ]


def _pairs(arguments: Sequence[str], form: str) -> dict[str, str]:
    pairs: dict[str, str] = {}
    for argument in arguments:
        name, _, value = argument.partition("=")
        if not name or not value:
            raise InputError(f"Write {form}, not {argument!r}.")
        if name in pairs:
            raise InputError(f"{form.split()[0]} names {name!r} twice. Give it once.")
        pairs[name] = value
    return pairs
