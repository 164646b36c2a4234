"""Real lists, printed to PDF by Chromium in six styles, and read back. A row counts only if it is exact.

With --full, Camelot and pdfplumber read them too.
"""

import csv
import html
import io
import random
import re
import subprocess
import sys
import warnings
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from statistics import mean
from tempfile import TemporaryDirectory
from zipfile import ZipFile

from benchmarks.pdf import ICDAR, Tables, with_camelot, with_civicflow, with_pdfplumber
from civicflow.scrapers.browser.chrome import find_chrome

LISTS, ROWS, COLUMNS, FIRST_SEED = 60, 110, 7, 1000
STYLES = {
    "grid": "td, th {border: 1px solid}",
    "rows": "td, th {border-bottom: 1px solid #999}",
    "stripes": "tr:nth-child(even) td {background: #e6eef5}",
    "plain": "",
    "header": "th {border-block: 1px solid}",
    "columns": "td, th {border-inline: 1px solid} th {border: 1px solid}",
}


def real_lists() -> Iterator[list[list[str]]]:
    """The header and the last rows of each CSV file, in the columns whose words fit on a page."""
    for name, part in (("layoff-notices", ""), ("open-data", "clean/")):
        package = ZipFile(ICDAR.parents[1] / "files" / f"{name}.zip")
        for member in (m for m in package.namelist() if m.endswith(".csv") and part in m):
            text = package.read(member).decode(errors="replace").replace("\xad", "")
            rows = [
                [" ".join(c.split())[:160] for c in row] for row in csv.reader(io.StringIO(text, newline=""))
            ]
            rows = [rows[0], *[row for row in rows[1:] if len(row) == len(rows[0])][-ROWS:]]
            columns = [
                c
                for c in zip(*rows, strict=True)
                if c[0] and any(c[1:]) and not re.search(r"\S{26}", " ".join(c))
            ]
            rows = [list(row) for row in zip(*columns[:COLUMNS], strict=True) if any(row)]
            if len(rows) > 30 and len(columns) > 2:
                yield rows


def printed(rows: list[list[str]], style: str, dice: random.Random, path: Path) -> Path:
    is_number = [
        all(re.fullmatch(r"[\d,.]*", cell) for cell in cells[1:]) for cells in zip(*rows, strict=True)
    ]
    choices = {
        "@page {size: %s; margin: 0.6in}": ["landscape", "portrait"],
        "body {font-size: %spt; print-color-adjust: exact}": [8, 9, 10],
        "body {font-family: %s}": ["serif", "sans-serif"],
        "td, th {padding: %spx 6px}": [1, 2, 4],
        "td, th {vertical-align: %s}": ["top", "middle", "bottom"],
        "th {text-align: %s}": ["left", "center"],
        "tr {break-inside: %s}": ["avoid", "auto"],
    }
    css = "".join(rule % dice.choice(values) for rule, values in choices.items())
    css += "table {border-collapse: collapse; width: 100%} .True {text-align: right}"
    head = "<tr>" + "".join(f"<th>{html.escape(name)}" for name in rows[0])
    head = dice.choice([head, f"<thead>{head}<tbody>"])
    cells = (
        "".join(f"<td class={n}>{html.escape(c)}" for c, n in zip(row, is_number, strict=True))
        for row in rows[1:]
    )
    page = path.with_suffix(".html")
    page.write_text(
        f"<meta charset=utf-8><title>Public report</title><style>{css} {STYLES[style]}</style>"
        f"<h2>List of records</h2><table>{head}<tr>{'<tr>'.join(cells)}</table>",
        encoding="utf-8",
    )
    flags = ["--headless", "--no-sandbox", "--host-resolver-rules=MAP * ~NOTFOUND", f"--print-to-pdf={path}"]
    subprocess.run([find_chrome().chrome, *flags, page], check=True, capture_output=True)
    return path


def exact_share(found: Tables, rows: list[list[str]]) -> float:
    """The share of exact rows, spaces aside. All tables are pooled, and headers are dropped."""
    ours, real = (
        Counter(tuple(re.sub(r"\s", "", cell or "") for cell in row) for row in side)
        for side in ([row for table in found for row in table if any(row)], rows)
    )
    header = next(iter(real))
    del ours[header], real[header]
    return (ours & real).total() / max(ours.total(), real.total())


def main(folder: Path) -> None:
    lists, cases = list(real_lists()), []
    for number in range(LISTS):
        rows, style = lists[number % len(lists)], list(STYLES)[number % len(STYLES)]
        path = printed(rows, style, random.Random(FIRST_SEED + number), folder / f"{number:02}-{style}.pdf")
        cases.append((path, rows))
    for read in [with_civicflow, *[with_camelot, with_pdfplumber] * ("--full" in sys.argv)]:
        shares = [exact_share(read(path), rows) for path, rows in cases]
        print(
            f"{read.__name__}: {mean(shares):.1%} of rows; {shares.count(1)} of {LISTS} lists without a fault"
        )


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    with TemporaryDirectory() as name:
        main(Path(name))
