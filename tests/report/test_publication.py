"""Marked names and amounts are planted in single rows. Only report.html may have them."""

import json
import re
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread

import numpy as np
import pandas as pd

from civicflow.report.blocks import Listing, Section
from civicflow.report.contents import Entry, Report
from civicflow.report.write import write_report

STUDY = """
name = "people"
sources.people = { kind = "file", path = "people.csv", key = "name" }
analyses.leads = { kind = "leads", source = "mended", id = "name" }
analyses.broken = { kind = "cluster", source = "mended", columns = ["name", "pay"] }
[analyses.groups]
kind = "cluster"
source = "mended"
id = "name"
by = "office"
k = 3
max_k = 3
scale = "standard"
methods = "kmeans,ward,dbscan"
tsne = "2d"
[[tables.mended.steps]]
do = "correct"
where = { name = "Zq person 3" }
set = { pay = 31313 }
reason = "Zq person 3 told us so."
[tables.mended]
source = "people"
"""


def numbers_and_text(name):
    """The page without its own scripts, styles and checksums."""
    page = Path("out", name).read_text()
    text = re.sub(r"<script>.*?</script>|<style>.*?</style>|SHA-256: \w+", "", page, flags=re.S)
    found = re.findall(r"\d+(?:\.\d+)?", text) + re.findall(r"\d{1,3}(?:,\d{3})+", text)
    return {round(float(number.replace(",", ""))) for number in found}, text


def check(amounts):
    (numbers, text), (public_numbers, public_text) = map(numbers_and_text, ["report.html", "public.html"])
    assert "Zq" in text and numbers & set(amounts)
    assert "zq" not in public_text.lower()
    assert public_numbers & set(amounts) == set()
    return public_text


def marks(rng, middle, rows):
    """Amounts that no rounding gives."""
    return rng.normal(middle, middle / 20, rows).astype(int) // 10 * 10 + 7


def test_a_study_publishes_no_member_lead_correction_change_or_cause(civicflow):
    rng = np.random.default_rng(0)
    people = pd.DataFrame(
        {
            "name": [f"Zq person {n}" for n in range(65)],
            "office": ["Tax"] * 31 + ["Court"] * 31 + ["Zq office"] * 3,
            "pay": np.concatenate([marks(rng, 30_000, 31), marks(rng, 600_000, 31), marks(rng, 900_000, 3)]),
            "land": np.concatenate([marks(rng, 50_000, 62), marks(rng, 7_000_000, 3)]),
        }
    )
    Path("study.toml").write_text(STUDY)
    for rows in (people.assign(land=people["land"].mask(people.index == 5, 51_234)), people):
        rows.to_csv("people.csv", index=False)
        assert civicflow("run", "study.toml", "--out", "out").status != 0
    public = check([*people["pay"], *people["land"], 31_313, 51_234])
    assert "(3 rows, 5%): too small to describe here" in public
    assert "0 records added, 1 changed and 0 removed" in public
    assert "31 (100%)" in public and "This run is incomplete" in public
    changed = json.loads(Path("out/results.json").read_text())["sources"]["people"]["changes"]["fields"]
    assert (changed["column"], changed["old"], changed["new"]) == (
        ["land"],
        ["51234"],
        [str(people["land"][5])],
    )


def test_relate_publishes_no_range_of_amounts_small_group_or_stray_cell(verb):
    rng = np.random.default_rng(1)
    table = pd.DataFrame(rng.integers(1, 6, (80, 3)), columns=["a", "b", "c"])
    table = table.assign(pay=marks(rng, 40_000, 80), team=["Zq"] + ["red", "blue"] * 39 + ["red"])
    table["age"] = ["Zq would not say"] * 20 + list(range(20, 80))
    assert "Zq" in verb("relate", table, "--by", "team", "--types.age", "text")["left_out"]["age"]
    assert "highest average answer" in check([*table["pay"]])


def test_classify_publishes_no_name_and_no_total_of_a_few_rows(verb):
    rng = np.random.default_rng(2)
    kinds = ["road"] * 40 + ["school"] * 40 + ["Zq label"]
    table = pd.DataFrame({"text": [f"Zq{n} {kind}" for n, kind in enumerate(kinds)], "label": kinds})
    table = table.assign(cost=marks(rng, 70_000, 81), year=[2020, 2021] * 40 + [2021])
    table.loc[[0, 1, 41], "label"] = None
    verb("classify", table, "--text", "text", "--label", "label", "--amount", "cost", "--time", "year")
    assert "has the largest total" in check([*table["cost"]])


def test_a_section_that_declares_nothing_public_is_left_out(tmp_path):
    section = Section(["Zq said."], [Listing("Zq", pd.DataFrame({"Zq": [1]}))], trust=["Zq"])
    report = Report("Title", [Entry("analyses", "new", section)], "call", skipped={"step": "Zq"})
    write_report(tmp_path, report)
    assert "Zq" not in (page := (tmp_path / "public.html").read_text())
    assert "Left out of this version" in page


def test_an_address_is_published_only_where_the_study_says_that_it_is_public(civicflow, tmp_path):
    (folder := tmp_path / "Zq folder").mkdir()
    for name in ("open", "Zq-share", "Zq-given"):
        (folder / f"{name}.csv").write_text("year,n\n2020,1\n2021,2\n2021,3\n")
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder)) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        site = f"http://127.0.0.1:{server.server_port}"
        Path("study.toml").write_text(f"""
            name = "links"
            parameters = {{ link = "{site}" }}
            sources.open = {{ kind = "file", url = "{site}/open.csv", rate = 500, public = true }}
            sources.shared = {{ kind = "file", url = "${{link}}", rate = 500, credit = "The council" }}
            sources.given = {{ kind = "file", url = "{site}/open.csv", rate = 500, public = true }}
            sources.local = {{ kind = "file", path = "Zq folder/open.csv", public = true }}
            tables.last.source = "open"
            tables.last.steps = [{{ do = "filter", column = "year", equals = "latest" }}]
        """)
        given = ["--set", f"link={site}/Zq-share.csv", "--input", f"given={site}/Zq-given.csv"]
        called = civicflow("run", "study.toml", "--out", "out", *given)
        server.shutdown()
    assert called.status == 0, called.err
    public = numbers_and_text("public.html")[1]
    assert "Zq" not in public
    assert f"From: {site}/open.csv" in public and "Credit: The council" in public
    assert "Kept 2 of 3 rows, chosen by year." in public
