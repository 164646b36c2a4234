"""Where a run writes, and what it hands back."""

from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

import orjson

from civicflow.errors import InputError, suggest
from civicflow.report.folder import claim
from civicflow.settings import Settings
from civicflow.studies.options import RunOptions
from civicflow.studies.snapshot import Snapshot

if TYPE_CHECKING:
    import sqlalchemy as sa


@dataclass(frozen=True)
class Outcome:
    """What a finished run hands back to its caller."""

    report: Path
    """report.html. Beside it are results.json and tables/."""
    findings: dict[str, list[str]]
    """Sentences, for each analysis."""
    results: dict[str, Any]
    """What results.json holds."""

    def _repr_html_(self) -> str:
        from civicflow.report.page import framed

        return framed(self.report.read_text(encoding="utf-8"), chain(*self.findings.values()))


def outcome_of(db: "sa.Engine", run: int, findings: dict[str, list[str]]) -> Outcome:
    from civicflow.storage import runs

    out = Path(runs.get(db, run).options["out"])
    return Outcome(out / "report.html", findings, orjson.loads((out / "results.json").read_bytes()))


def checked_request(snapshot: Snapshot, options: RunOptions) -> tuple[Snapshot, RunOptions]:
    """Settle a run's output folder, and check that writing there will harm nothing."""
    study = snapshot.study
    for name in options.refresh:
        if name not in [*study.steps, "report"]:
            raise InputError(f"--refresh: {study.name} has no step {name!r}. {suggest(name, study.steps)}")
    out = (options.out or Settings().out / study.name).expanduser().resolve()
    claim(out, study.steps, snapshot.paths())
    return snapshot, options.model_copy(update={"out": out})
