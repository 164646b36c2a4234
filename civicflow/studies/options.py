"""How a study is to be run, or served."""

from pathlib import Path

from pydantic import Field, PositiveInt

from civicflow.options import OneOrMore, Options


class RunOptions(Options):
    refresh: OneOrMore[str] = []
    """Steps to redo, with all that depends on them, whatever is cached."""
    offline: bool = False
    """Parse the archived pages again, and send no request."""
    dry_run: bool = False
    """Send nothing to the language model, and say what that would have cost."""
    out: Path | None = None
    """The folder for report.html, results.json and tables/. Default: civicflow-out/NAME."""
    moved: bool = False
    """This file takes over the records of the study of its name, which was last run from another place."""


class Keep(Options):
    """How much is kept of old runs. Records, and the pages that are their evidence, always stay."""

    runs: PositiveInt = 3
    """The number of recent good runs whose step results, reports and pages are all kept."""
    days: PositiveInt | None = None
    """The age at which an older run loses its report and other pages, even if it found a change."""


class ServeOptions(Options):
    host: str = "127.0.0.1"
    """The address to listen on. Any other than this lets other machines in, over plain HTTP."""
    port: int = Field(4200, ge=1, le=65534)
    """The port of Prefect's UI and API."""
    reports_port: int | None = Field(None, ge=1, le=65535)
    """The port of the reports. Default: the next after --port."""
    reports_url: str | None = None
    """Where readers find the reports, if that is behind a proxy."""
    no_worker: bool = False
    """Leave the runs to `civicflow worker` processes."""
