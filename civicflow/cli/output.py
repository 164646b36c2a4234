"""What a verb prints when it is done."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from civicflow.progress import printable
from civicflow.words import shortened

if TYPE_CHECKING:
    from civicflow.scrapers.sample import Sample

SHOWN_ROWS, SHOWN_CHARACTERS = 3, 28


def show(findings: Mapping[str, Sequence[str]], report: Path | None = None) -> None:
    """Print the findings under each name, and where the report is."""
    for name, sentences in findings.items():
        print(f"\n{name}")
        for sentence in sentences:
            print(f"  {printable(sentence)}")
    if report:
        print(f"\nReport: {report}")


def sample_lines(found: "Sample") -> list[str]:
    """Show a sample's first rows with a line for each column, so that a wide table fits a terminal."""
    from civicflow.tables.columns import column_type

    width = max(map(len, found.rows.columns), default=0)
    lines = []
    for name, cells in found.rows.head(SHOWN_ROWS).items():
        values = (" ".join(str(v).split()) for v in cells.astype(object).where(cells.notna(), ""))
        shown = " | ".join(shortened(value, SHOWN_CHARACTERS) for value in values)
        lines.append(f"{name:<{width}}  {column_type(cells):<8}  {shown}")
    return lines + [line for text in found.notes + found.problems for line in text.splitlines()]
