"""The version for publication: only what each section has declared to hold aggregates."""

from dataclasses import replace

from civicflow.report.blocks import Section
from civicflow.report.contents import Entry, Report

LEAST_GROUP = 10
"""No published figure describes the values of fewer rows than this."""
DIGITS = 2
"""Of a published amount. A median is some row's own value, and a total may be nearly so."""

WITHHELD = Section(["Left out of this version, since it describes individual rows."], [])
TOO_FEW = Section([f"Left out of this version, since it rests on under {LEAST_GROUP} rows."], [])


def for_publication(report: Report) -> Report:
    """The cause of a failure may quote a record, so only the step is named."""
    return replace(
        report,
        entries=[_public(entry) for entry in report.entries],
        failed=dict.fromkeys(report.failed, ""),
        skipped=dict.fromkeys(report.skipped, ""),
        public=True,
    )


def blurred(amount: float) -> float:
    return float(f"{amount:.{DIGITS}g}")


def _public(entry: Entry) -> Entry:
    changes = entry.section.changes and entry.section.changes.public
    return Entry(entry.group, entry.name, replace(entry.section.public or WITHHELD, changes=changes))
