"""The `civicflow` command. A verb's module imports heavy libraries only once the verb is called."""

import gc
import os
import sys
from importlib import import_module
from io import TextIOWrapper
from keyword import iskeyword
from typing import Any

from cyclopts import App, CycloptsError, Group, Parameter
from pydantic import ValidationError

from civicflow.errors import CivicflowError
from civicflow.options import explain
from civicflow.processes import spare_imports_from_gc
from civicflow.progress import say, show_log
from civicflow.studies.kinds import AT_ONCE

GROUPS = {
    "Begin": ["practice.demo", "practice.portal", "tables", "new", "new.schema"],
    "Run a study": [
        "study.check",
        "study.run",
        "study.status",
        "study.retry",
        "database.accept",
        "study.serve",
        "study.worker",
        "study.notify",
    ],
    "Analyse one table": list(AT_ONCE),
    "Look at what is stored": [
        "history.changes",
        "history.trace",
        "query",
        "history.export",
        "history.archive",
    ],
    "Look after what is stored": ["database.import", "database.forget", "database.prune", "database.backup"],
    "Review and correct": ["review.translations", "review.extractions", "review.labels", "review.matches"],
}
"""Each verb, after its module where that has another name."""
VERBS = [verb.rpartition(".")[2] for verbs in GROUPS.values() for verb in verbs]


def application(only: str | None = None) -> App:
    """Build the command with its verbs. With `only`, the other verbs are not even imported."""
    app = App(
        name="civicflow",
        help="From public records to findings that can be defended.",
        default_parameter=Parameter(negative=()),
    )
    for title, verbs in GROUPS.items():
        group = Group.create_ordered(title)
        for place, (module, _, verb) in enumerate(verb.rpartition(".") for verb in verbs):
            if only in (None, verb):
                app.command(_verb(module or verb, verb))
                app[verb].group, app[verb].sort_key = group, place
    return app


def _verb(module: str, name: str) -> Any:
    if name in AT_ONCE:
        return import_module("civicflow.cli.analyse").verb_for(AT_ONCE[name])
    return getattr(import_module(f"civicflow.cli.{module}"), name + "_" * iskeyword(name))


def command() -> None:
    """Run the command as a process of its own, and exit with its status."""
    spare_imports_from_gc()
    for stream in (sys.stdout, sys.stderr):  # Windows would write a redirected one in its old code page.
        if isinstance(stream, TextIOWrapper) and not stream.isatty():
            stream.reconfigure(encoding="utf-8")
    try:
        status = main()
        sys.stdout.flush()
    except BrokenPipeError:  # The reader, such as `head`, has had enough.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        status = 0
    gc.freeze()  # Or the interpreter would sift them all once more on its way out.
    raise SystemExit(status)


def main(arguments: list[str] | None = None) -> int:
    """Run a verb, and return the exit status."""
    show_log()
    arguments = sys.argv[1:] if arguments is None else arguments
    app = application(arguments[0] if arguments and arguments[0] in VERBS else None)
    try:
        app(arguments, print_error=False, exit_on_error=False, result_action="return_none")
    except CycloptsError as error:
        say(f"{_complaint(error)}\nSee: civicflow {' '.join([*(error.command_chain or ()), '--help'])}")
        return 2
    except CivicflowError as error:
        say(str(error))
        return error.exit_status
    return 0


def _complaint(error: CycloptsError) -> str:
    if not isinstance(error.__cause__, ValidationError):
        return str(error)
    mistake = error.__cause__.errors()[0]
    given = {mistake["loc"][0]: mistake["input"]} if mistake["loc"] and mistake["type"] != "missing" else {}
    option, remedy = explain(error.__cause__, given)
    return f"--{option.replace('_', '-')}: {remedy}" if option else remedy
