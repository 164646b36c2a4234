"""The verb `query`."""

import sys
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING

from civicflow.cli.history import Origin, StudyName
from civicflow.progress import printable, say
from civicflow.words import counted, shortened

if TYPE_CHECKING:
    import pandas as pd

SHOWN_ROWS, SHOWN_CHARACTERS = 50, 60


def query(study: StudyName, sql: str, /, *, to: Path | None = None, origin: Origin = None) -> None:
    """Ask a question in SQL of a study's stored records, their history, or its last run's tables.

    Parameters
    ----------
    sql
        One SELECT. The tables are the study's steps, and SOURCE_history for every version of a source's rows.
    to
        A file for the answer: .csv, .xlsx, .parquet or .jsonl. Into a pipe, the answer is CSV.
    """
    from civicflow.studies import query as asking
    from civicflow.tables.write import write_table

    answer = asking.query(study, sql, origin)
    for note in answer.attrs.pop("notes"):
        say(note)
    if to:
        write_table(answer, to.expanduser())
        print(f"{to}: {counted(len(answer), 'row')}")
    elif sys.stdout.isatty():
        print(*_aligned(answer.head(SHOWN_ROWS)), sep="\n")
        rest = f", of which these are the first {SHOWN_ROWS}. --to FILE saves all" * (
            len(answer) > SHOWN_ROWS
        )
        print(f"{counted(len(answer), 'row')}{rest}.")
    else:
        with tempfile.TemporaryDirectory() as folder:
            write_table(answer, file := Path(folder, "answer.csv"))
            with file.open(encoding="utf-8-sig") as lines:
                sys.stdout.writelines(lines)


def _aligned(table: "pd.DataFrame") -> list[str]:
    columns = []
    for name, cells in table.items():
        values = [name, *cells.astype(object).where(cells.notna(), "")]
        texts = [shortened(printable(" ".join(str(value).split())), SHOWN_CHARACTERS) for value in values]
        pad, width = str.rjust if cells.dtype.kind in "iuf" else str.ljust, max(map(len, texts))
        columns.append([pad(text, width) for text in texts])
    return ["  ".join(row).rstrip() for row in zip(*columns, strict=True)]
