"""The verbs that run a study, and the arguments that they share."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from civicflow.cli.output import sample_lines, show
from civicflow.errors import CivicflowError, InputError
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


def status(run: str | None = None, /) -> None:
    """Show each study's last run, what failed and what mends it, its next run, and messages not yet sent.

    Parameters
    ----------
    run
        A run's number, or a study's name for its last run. Show it alone, with its steps and alerts.
    """
    from civicflow.flows.status import status, status_of_run
    from civicflow.storage.database import open_database

    print(printable(status(open_database()) if run is None else status_of_run(open_database(), run)))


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
    from civicflow.studies.served import StudyFiles

    serve(StudyFiles(studies, _pairs(inputs, INPUT), _pairs(parameters, SET)), options or ServeOptions())


def notify(*, test: bool = False) -> None:
    """Send the messages that are waiting, to the addresses in CIVICFLOW_NOTIFY.

    Parameters
    ----------
    test
        Send a test message to each address instead, and say how that went.
    """
    from civicflow.flows import notifications
    from civicflow.storage.database import open_database

    print("\n".join(notifications.try_addresses() if test else notifications.send_waiting(open_database())))


def worker() -> None:
    """Work for a `civicflow serve` on another machine, which shares this one's Postgres.

    Set PREFECT_API_URL, CIVICFLOW_PASSWORD and CIVICFLOW_DATABASE_URL.
    """
    from civicflow.flows.serve import worker

    worker()


def load(study: str, inputs: Sequence[str], parameters: Sequence[str]) -> "Snapshot":
    from civicflow.studies.load import load_study

    return load_study(study, _pairs(inputs, INPUT), _pairs(parameters, SET))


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
