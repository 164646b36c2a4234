"""Tables from PDFs, beside Camelot and pdfplumber, on the ICDAR 2013 documents; and long generated lists."""

import json
import re
import sys
import time
import unicodedata
import warnings
from collections import Counter
from itertools import pairwise
from pathlib import Path
from statistics import harmonic_mean, mean
from tempfile import TemporaryDirectory
from zipfile import ZipFile

from benchmarks.targets import at_least, at_most
from benchmarks.timing import measure
from civicflow.tables.pdf.find import find_tables
from tests.pdfs import listing, notices

ICDAR = Path(__file__).parents[2] / "shared" / "data" / "pdf" / "icdar2013.zip"
READ = """import sys, time
from civicflow.tables.pdf import read
from civicflow.tables.read import read_file
started = time.process_time()
print(len(read_file(sys.argv[1])), time.process_time() - started)"""

Tables = list[list[list[str]]]


def neighbours(tables: Tables) -> Counter[tuple[int, str, str]]:
    """Each pair of different neighbouring cells, across and down, by their lower-case letters and digits."""
    pairs: Counter[tuple[int, str, str]] = Counter()
    for table in tables:
        rows = [
            [re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", c or "").lower()) for c in r] for r in table
        ]
        for direction, lines in enumerate([rows, zip(*rows, strict=False)]):
            pairs.update(
                (direction, a, b) for line in lines for a, b in pairwise(filter(None, line)) if a != b
            )
    return pairs


def f1(found: list[Tables], labelled: list[Tables]) -> float:
    both = [(neighbours(ours), neighbours(theirs)) for ours, theirs in zip(found, labelled, strict=True)]
    precision = mean((ours & theirs).total() / max(ours.total(), 1) for ours, theirs in both)
    return harmonic_mean([precision, mean((ours & theirs).total() / theirs.total() for ours, theirs in both)])


def icdar(folder: Path) -> tuple[list[Path], list[Tables]]:
    ZipFile(ICDAR).extractall(folder)
    paths = sorted(folder.glob("*.pdf"))
    return paths, [[t["cells"] for t in json.loads(path.with_suffix(".json").read_bytes())] for path in paths]


def with_civicflow(path: Path) -> Tables:
    return [table.rows for table in find_tables(path.read_bytes()).tables]


def with_camelot(path: Path) -> Tables:
    import camelot

    return [table.data for table in camelot.read_pdf(str(path), pages="all", flavor="hybrid")]


def with_pdfplumber(path: Path) -> Tables:
    import pdfplumber

    with pdfplumber.open(path) as pdf:
        return [table for page in pdf.pages for table in page.extract_tables()]


def compare(folder: Path) -> None:
    paths, labelled = icdar(folder)
    results = []
    for read in (with_civicflow, with_camelot, with_pdfplumber):
        read(paths[0])  # Imports are not timed.
        clock, processor = time.perf_counter(), time.process_time()
        found = [read(path) for path in paths]
        results.append((time.perf_counter() - clock, time.process_time() - processor, f1(found, labelled)))
    ours, hybrid, plumber = results
    detail = f"{ours[2]:.3f}; Camelot hybrid {hybrid[2]:.3f}, pdfplumber {plumber[2]:.3f}"
    at_least(f"F1 on {len(paths)} ICDAR 2013 documents", ours[2], 0.9, detail, "")
    for name, peer, target in (("Camelot's hybrid mode", hybrid, 3), ("pdfplumber", plumber, 2)):
        for at, how in enumerate(["by the clock", "in processor time"]):
            detail = f"{ours[at]:.1f} s against {peer[at]:.1f} s"
            at_least(f"speed over {name}, {how}", peer[at] / ours[at], target, detail)


def scale(folder: Path, style: str) -> None:
    seconds = {}
    for pages in (100, 1000):
        (path := folder / "list.pdf").write_bytes(listing(notices(30 * pages), style=style))
        *_, peak, printed = measure(sys.executable, "-c", READ, path)
        rows, seconds[pages] = map(float, printed.split())
        assert rows == 30 * pages
    detail = f"{seconds[1000]:.1f} s against {seconds[100]:.2f} s"
    at_most(f"1,000 pages over 100, {style}", seconds[1000] / seconds[100], 12, detail)
    at_most(f"memory for 1,000 pages, {style}", peak, 1, unit=" GB")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    with TemporaryDirectory() as name:
        for style in ("grid", "plain"):  # First, or a child's peak would count the peers' memory.
            scale(Path(name), style)
        compare(Path(name) / "icdar")
