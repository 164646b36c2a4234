"""Draft a study from each of 67 real pages, run it, and compare its rows with the page's own scraper's.

A third of the pages, chosen by a hash of the name, are set aside and were not built against.
`--built-against` leaves them out. Names given as arguments choose pages, and show their drafts.
"""

import argparse
import contextlib
import html
import json
import os
import re
import time
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import unquote
from zipfile import ZipFile

from benchmarks.targets import at_least, at_most
from civicflow.drafting.lists import ListChoice
from civicflow.drafting.new import new_study
from civicflow.errors import CivicflowError
from civicflow.scrapers.collect import collect
from civicflow.storage import records
from civicflow.storage.database import open_database
from civicflow.studies.load import load_study
from tests.scrapers.scripted import Answer, Scripted

PAGES = Path(__file__).parents[2] / "shared" / "data" / "pages"
TYPES = {".html": "text/html", ".json": "application/json", ".xml": "application/xml"}
ON_THE_PAGE = {
    "court-ca4.json": 16,
    "court-ca8.html": 76,
    "court-connappct.html": 210,
    "court-haw.html": 50,
    "court-tex.html": 21,
    "court-hawapp.html": 50,
    "court-michctapp.json": 100,
    "court-miss.html": 11,
    "court-mont.json": 225,
    "court-moctapp-southern.html": 180,
}
"""The records on a page whose scraper keeps only some. These counts are model-labelled."""
EXAMPLES = {
    "meetings-chi-boardofethics.html": "May 10",
    "meetings-chi-fire-benefit-fund.html": "April 22, 2019",
    "meetings-chi-ssa-26.html": "May 22",
    "meetings-chi-standards-tests.html": "July 17",
}
"""A value on each page for which the expected file has none."""


@dataclass
class Outcome:
    fault: str
    """Why the draft is wrong. It is empty for a right one."""
    unsure: bool
    """The draft has a CHECK about its rows, or was refused."""
    seconds: float


def is_set_aside(name: str) -> bool:
    return int(sha256(name.encode()).hexdigest(), 16) % 3 == 0


def letters(text: str) -> str:
    return re.sub(r"[\W_]+", "", unquote(html.unescape(text))).casefold()


def fault_of(rows: list[str], expected: dict, page: bytes) -> str:
    """A draft is right if it has as many rows as the page has records, each with its own texts and link."""
    count = ON_THE_PAGE.get(expected["file"], expected["records"])
    if abs(len(rows) - count) > max(1, 0.03 * count):
        return f"{len(rows)} rows for {count}"
    # A scraper rewrites some values, and those cannot be asked for.
    source = letters(page.decode(errors="replace"))
    groups = {tuple(t for t in map(letters, group) if t in source) for group in expected.get("together", [])}
    lost = [group for group in groups if not any(all(text in row for text in group) for row in rows)]
    return f"{len(lost)} of {len(groups)} records are not whole in a row, such as {lost[0]}" if lost else ""


def tried(expected: dict, page: bytes, example: str | None, shown: bool) -> Outcome:
    with Scripted() as server, TemporaryDirectory() as folder, contextlib.chdir(folder):
        os.environ["CIVICFLOW_HOME"] = folder
        kind = TYPES[Path(expected["file"]).suffix]
        server.pages["/records/list"] = Answer(page, headers={"Content-Type": kind})
        db, start = open_database(), time.process_time()
        try:
            keys = {"rate": float("inf")}
            written = new_study("page", f"{server.url}/records/list", keys, ListChoice(example=example))
        except CivicflowError as error:
            return Outcome(f"refused: {error}", True, time.process_time() - start)
        seconds = time.process_time() - start
        try:
            frame = records.read(db, collect(db, load_study("page.toml").job("page")).load.id)
        except CivicflowError as error:
            return Outcome(f"the run failed: {error}", True, seconds)
        if shown:
            print(written.study.read_text(), frame.iloc[len(frame) // 2].to_dict(), sep="\n")
        rows = [letters(" ".join(map(str, row))) for row in frame.to_numpy().tolist()]
        return Outcome(fault_of(rows, expected, page), written.unsure, seconds)


def example_for(expected: dict) -> str | None:
    together = expected.get("together")
    return together[len(together) // 2][0] if together else EXAMPLES.get(expected["file"])


def report(part: str, plain: list[Outcome], helped: list[Outcome]) -> None:
    right = [outcome for outcome in plain if not outcome.fault]
    silent = sum(bool(outcome.fault) and not outcome.unsure for outcome in plain)
    warned, with_example = sum(o.unsure for o in right), sum(not o.fault for o in helped)
    at_least(f"{part}: right", 100 * len(right) / len(plain), 90, f"{len(right)} of {len(plain)}", "%")
    at_most(f"{part}: wrong without a CHECK", silent, 0, unit="")
    at_least(f"{part}: right with --example", 100 * with_example / len(plain), 97, f"{with_example}", "%")
    at_most(f"{part}: right, but with a CHECK", 100 * warned / max(len(right), 1), 25, f"{warned}", "%")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*")
    parser.add_argument("--built-against", action="store_true")
    arguments = parser.parse_args()
    os.environ["CIVICFLOW_CHROME"] = "none"  # The pages were saved without their scripts.
    outcomes: dict[bool, tuple[list[Outcome], list[Outcome]]] = {}
    with ZipFile(PAGES / "pages.zip") as saved:
        members = {Path(member).name: member for member in saved.namelist()}
        for expected in map(json.loads, (PAGES / "expected.jsonl").read_text().splitlines()):
            name, aside = expected["file"], is_set_aside(expected["file"])
            if (aside and arguments.built_against) or not any(n in name for n in arguments.names or [""]):
                continue
            page = saved.read(members[name])
            plain = tried(expected, page, None, bool(arguments.names))
            helped = tried(expected, page, example_for(expected), False)
            for results, outcome in zip(outcomes.setdefault(aside, ([], [])), (plain, helped), strict=True):
                results.append(outcome)
            if plain.fault or plain.unsure or helped.fault:
                verdict = f"{plain.fault or 'right'}{', CHECK' * plain.unsure}"
                print(f"{name}: {verdict:.200}; with --example: {helped.fault or 'right':.200}", flush=True)
    for aside, (plain_ones, helped_ones) in sorted(outcomes.items()):
        report("set aside" if aside else "built against", plain_ones, helped_ones)
    times = sorted(outcome.seconds for plain_ones, _ in outcomes.values() for outcome in plain_ones)
    print(f"Time for a draft: {times[len(times) // 2]:.2f} s at the median, {times[-1]:.2f} s at most.")
