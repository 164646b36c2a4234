"""The verb, and the analysis in a study."""

import json
import shlex
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from bs4 import BeautifulSoup

from civicflow.practice.portal import Portal
from tests.leads.register import planted_in
from tests.leads.test_jumps import table

RUN = ["run", "mongolia-declarations", "--out", "out"]
STUDY = """
name = "filings"
[sources.filings]
kind = "file"
path = "filings.csv"
[tables.recent]
source = "filings"
steps = [{ %s }]
[analyses.leads]
kind = "leads"
source = "recent"
entity = "id"
period = "year"
assets = ["house", "savings"]
income = "pay"
"""


@pytest.fixture
def filings(civicflow):
    table(id="<b>X1</b>", house=[1e5, 1e5, 4.8e5, 4.8e5]).to_csv("filings.csv", index=False)


def figures():
    return json.loads(Path("out/results.json").read_text("utf-8"))["analyses"]["leads"]


def page(name="report"):
    return Path(f"out/{name}.html").read_text("utf-8")


def test_the_verb_lists_a_lead_as_unverified_with_its_rows_and_publishes_no_name(civicflow, filings):
    roles = "--entity id --period year --assets house,savings --debts loan --income pay,spouse"
    called = civicflow("leads", "filings.csv", "--out", "out", *roles.split())
    assert called.status == 0
    assert "Of 244 rows, 1 shows net worth growing by far more than income. It is an unverified" in called.out
    assert figures()["counts"] == {"jumps": 1, "unusual": 0, "unit_errors": 0}
    entry = BeautifulSoup(page(), "lxml").select_one("details")
    assert ["House", "100000", "480000"] in [list(row.stripped_strings) for row in entry.select("tr")]
    assert "row 2; row 3" in entry.text and "<b>X1" not in page()
    assert "480,000" in page() and "480,000" not in page("public")
    assert len(pd.read_csv("out/tables/leads.csv")) == 244


def test_stray_words_stop_the_search_only_in_a_column_that_is_named(civicflow):
    jobs = [*(f"1.{100 + 7 * n}" for n in range(40)), "Up to 300", "900.000"]
    Path("jobs.csv").write_text("firm;jobs\n" + "".join(f"F{n};{size}\n" for n, size in enumerate(jobs)))
    called = civicflow("leads", "jobs.csv", "--decimal", ",", "--out", "out")
    assert called.status == 0 and "1 cell with no plain number" in called.out and "Up to 300" in called.out
    assert "Jobs is 900,000" in page() and "Up to 300" not in page("public")
    assert civicflow("leads", "jobs.csv", "--columns", "jobs").status == 2


def saved_pages(civicflow):
    """Run the command that the first lead gives, and return what it printed and saved."""
    words = BeautifulSoup(page(), "lxml").select_one("details").find(string=lambda text: "run: " in text)
    called = civicflow(*shlex.split(words.partition("run: civicflow")[2]))
    assert called.status == 0, called.err
    return called.out, [file.read_bytes() for file in Path("pages").iterdir()]


def test_a_lead_in_a_prepared_table_names_its_row_in_the_file(civicflow, filings):
    Path("study.toml").write_text(STUDY % 'do = "filter", column = "year", min = 2021')
    assert civicflow("run", "study.toml", "--out", "out").status == 0
    assert figures()["pages"] == {"1": "filings.csv, row 2", "2": "filings.csv, row 3"}
    assert saved_pages(civicflow)[1] == [Path("filings.csv").read_bytes()]


def test_a_study_may_not_fill_the_gaps_that_a_jump_would_rest_on(civicflow, filings):
    Path("study.toml").write_text(STUDY % 'do = "fill", columns = "house", value = 0')
    called = civicflow("run", "study.toml")
    assert called.status == 2 and "fills gaps in 'house'" in called.err


def test_the_built_in_study_finds_the_planted_jumps_and_names_their_pages(civicflow):
    with Portal(people=300) as portal:
        assert civicflow(*RUN, "--input", f"declarations={portal.url}", "--set", "rate=1000").status == 0
    planted, found = planted_in(portal.register), pd.read_csv("out/tables/leads.csv")
    for kind, rank in (("jump", "jump_rank"), ("unit error", "unit_error_rank")):
        listed = found[found[rank].notna()].merge(planted, on=["aid_user_num", "year"], how="left")
        assert (listed["kind"] == kind).sum() == (planted["kind"] == kind).sum() > 0
    assert found["jump_rank"].count() == (planted["kind"] == "jump").sum()
    assert not found.duplicated(["aid_user_num", "year"]).any()
    for lead in found[found["jump_rank"].notna()].itertuples():
        address = f"{portal.url}/api/public/xacxom/{lead.aid_user_num}"
        assert figures()["pages"][str(lead.row)].startswith(f"{address} (fetched ") and address in page()
    printed, saved = saved_pages(civicflow)
    assert saved and f"/api/public/xacxom/{found.loc[0, 'aid_user_num']}" in printed


def test_on_the_real_sample_the_study_skips_jumps_and_says_why(civicflow, real_data):
    sample = real_data / "declarations" / "declarations_2021_sample.csv"
    assert (called := civicflow(*RUN, "--input", f"declarations={sample}")).status == 0
    assert "from year to year and the table has only one year" in page()
    assert (
        "register number" in page() and "aid_user_num" not in page("public") and "has no column for" in page()
    )
    assert "may be typed in the wrong unit" in page("public")
    assert "R261" not in page("public") and "translated" not in called.out.partition("\nleads\n")[2]
    first = figures()["unit_errors"][0]
    assert (first["name"], figures()["pages"][str(first["row"])]) == ("R261, 2021", f"{sample.name}, row 261")


def test_a_stored_result_is_shown_without_numerical_libraries():
    code = (
        "import sys, civicflow.analysis.leads.section; "
        "sys.exit(bool({'scipy', 'sklearn', 'numba'} & {*sys.modules}))"
    )
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


@pytest.mark.parametrize("options", [[], ["--columns", "amount"]])
def test_the_readers_warning_on_a_column_of_dates_stands_beside_the_findings(civicflow, options):
    lines = [f"Firm {chr(65 + n)},{n + 1}/3/19,{100 + 7 * n}" for n in range(25)]
    Path("paid.csv").write_text("\n".join(["supplier,payment date,amount", *lines]))
    assert "column 'payment date'" in " ".join(civicflow("leads", "paid.csv", *options).out.split())
