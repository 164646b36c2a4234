import re

import numpy as np
import pandas as pd
from selenium.webdriver.common.by import By

from civicflow.report.blocks import Chart, Section
from civicflow.report.contents import Entry, Report
from civicflow.report.write import write_report
from tests.servers import eventually

NOTHING = Section([], [])
BARS = Section(["Found."], [Chart("Bars", [{"type": "bar", "x": ["a"], "y": [1]}], "x", "y")] * 3)


def write(out, table):
    entries = [Entry("sources", "paid", NOTHING, table), Entry("analyses", "a", BARS)]
    return write_report(out, Report("Title", entries, "call"))


def test_a_whole_table_is_sorted_filtered_by_column_and_saved(tmp_path, opened, downloaded):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "id": range(5000),
            "town": rng.choice(["Doña Ana", "Ames", "Ames Heights", None], 5000),
            "amount": rng.normal(0, 1000, 5000).round(2),
            "day": (pd.Timestamp("2019-01-01") + pd.to_timedelta(rng.integers(900, size=5000), "D")).date,
        }
    )
    figure = opened(write(tmp_path / "out", table)).find_element(By.CSS_SELECTOR, ".whole")
    filters = dict(zip(table, figure.find_elements(By.CSS_SELECTOR, ".filters input"), strict=True))

    def shows(rows):
        return eventually(
            lambda: f" of {len(rows):,} matching" in figure.find_element(By.TAG_NAME, "output").text, 20
        )

    town, amount, day = table["town"], table["amount"], table["day"].astype(str)
    for column, text, wanted in [
        ("town", "dona", town == "Doña Ana"),
        ("town", "=ames", town == "Ames"),
        ("town", "=", town.isna()),
        ("day", "<=2019-06", day < "2019-07"),
        ("day", ">2019", day >= "2020"),
        ("id", "12", table["id"] == 12),
        ("amount", "-1,500..20", amount.between(-1500, 20)),
    ]:
        for box in filters.values():
            box.clear()
        filters[column].send_keys(text)
        assert shows(table[wanted])
    for _ in range(2):
        figure.find_elements(By.CSS_SELECTOR, "th button")[2].click()
    saved = pd.read_csv(downloaded(figure, "found"))
    assert saved["amount"].tolist() == sorted(amount[wanted], reverse=True)
    assert figure.find_element(By.CSS_SELECTOR, "tbody td").text == str(saved["id"][0])
    pd.testing.assert_frame_equal(pd.read_csv(downloaded(figure, "data")), table.assign(day=day))


def test_a_report_with_a_few_charts_is_under_two_megabytes(tmp_path):
    assert write(tmp_path, pd.DataFrame({"n": range(100)})).stat().st_size < 2_000_000


def test_a_huge_table_does_not_swamp_the_page_and_is_not_published(tmp_path):
    page = write(tmp_path, pd.DataFrame({"n": np.arange(1_000_000) + 10**9}))
    assert page.stat().st_size < 4_000_000
    assert re.search(r"Only the first [\d,]+ of 1,000,000 rows", page.read_text())
    assert "The table paid" not in (tmp_path / "public.html").read_text()
