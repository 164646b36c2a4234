"""The version for publication: only what each section has declared to hold aggregates."""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from civicflow.report.blocks import Section
from civicflow.report.contents import Entry, Report

LEAST_GROUP = 10
"""No published figure describes the values of fewer rows than this."""
FEW_ROWS = 3
"""No published total or mean owes more than half to so few rows."""
DIGITS = 2
"""Of a published amount. A median is some row's own value, and a total may be nearly so."""

WITHHELD = Section(["Left out of this version, since it describes individual rows."], [])
TOO_FEW = Section([f"Left out of this version, since it rests on under {LEAST_GROUP} rows."], [])


def for_publication(report: Report) -> Report:
    """Reduce a report to its public sections. A failure may quote a record, so only its step is named."""
    return replace(
        report,
        entries=[_public(entry) for entry in report.entries],
        command=report.public_command or report.command,
        failed=dict.fromkeys(report.failed, ""),
        skipped=dict.fromkeys(report.skipped, ""),
        public=True,
    )


def blurred(amount: float) -> float:
    """Round an amount to the digits that may be published."""
    return float(f"{amount:.{DIGITS}g}")


def rests_on_few(amounts: ArrayLike) -> bool:
    """Whether a total or a mean of these amounts would say much about the largest of them."""
    sizes = np.sort(np.abs(np.nan_to_num(np.asarray(amounts, float))))
    return bool(sizes[-FEW_ROWS:].sum() > sizes.sum() / 2)


def _public(entry: Entry) -> Entry:
    changes = entry.section.changes and entry.section.changes.public
    return Entry(entry.group, entry.name, replace(entry.section.public or WITHHELD, changes=changes))
