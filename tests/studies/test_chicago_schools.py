"""The published analysis of 2018: 640 schools, in groups of 335 and 305, with a silhouette of 0.3004."""

import pandas as pd
import pytest

import civicflow
from civicflow.practice.portal import Portal


@pytest.fixture
def files(real_data):
    names = {
        "schools": "schools_2018.csv",
        "incomes": "incomes.csv",
        "boundaries": "chicago_zcta2020.geojson",
    }
    return {source: real_data / "schools" / name for source, name in names.items()}


def table(outcome, name):
    return pd.read_csv(outcome.report.parent / f"tables/{name}.csv", dtype={"zip": str})


def check_published(outcome, real_data):
    groups = outcome.results["analyses"]["groups"]
    assert (groups["rows"], groups["k"]) == (640, 2)
    assert groups["kmeans"]["2"]["silhouette"] == pytest.approx(0.3004, abs=5e-5)
    assert table(outcome, "groups")["cluster"].value_counts().tolist() == [335, 305]
    published, scores = pd.read_csv(real_data / "schools/published_silhouettes.csv"), table(outcome, "scores")
    published = published.rename(columns=str.lower).set_index("school_name").loc[scores["name"]]
    assert scores["median_income"].tolist() == published["income"].tolist()
    given = published["involved_families"].dropna()  # That file has the scores before their gaps are filled.
    assert scores.set_index("name")["involved_families"][given.index].tolist() == given.tolist()
    steps = outcome.results["tables"]["scores"]["steps"]
    (correction,) = [found for step in steps for found in step["figures"].get("corrections", [])]
    assert (correction["old"], correction["new"]) == ("60627", "60827")


def test_the_real_files_give_the_published_figures(prefect_server, files, real_data, tmp_path):
    check_published(civicflow.run("chicago-schools", inputs=files, out=tmp_path), real_data)
    for page in ("report.html", "public.html"):
        first_screen = (tmp_path / page).read_text().partition("<nav")[0]
        for words in (
            "form one continuous range",
            "income",
            "15 schools were dropped",
            "94 missing scores were filled in",
        ):
            assert words in first_screen


def test_the_same_rows_scraped_from_pages_give_the_same_figures(prefect_server, files, real_data, tmp_path):
    rows = {name: pd.read_csv(files[name]).to_dict("records") for name in ("schools", "incomes")}
    with Portal(**rows) as portal:
        inputs = dict.fromkeys(files, portal.url)
        outcome = civicflow.run("chicago-schools", inputs=inputs, parameters={"rate": 2000}, out=tmp_path)
    assert outcome.results["sources"]["schools"]["requests"] > 655
    check_published(outcome, real_data)


def test_another_year_takes_its_figures_from_its_own_data(prefect_server, files, tmp_path):
    incomes = pd.read_csv(files["incomes"])
    incomes.assign(median_income=incomes["median_income"] * 2).to_csv(tmp_path / "doubled.csv", index=False)
    inputs = files | {"incomes": tmp_path / "doubled.csv"}
    outcome = civicflow.run("chicago-schools", inputs=inputs, parameters={"year": 2019}, out=tmp_path / "out")
    assert table(outcome, "zip_incomes").set_index("zip")["median_income"]["60642"] == 2 * 54_344
    assert table(outcome, "scores")["median_income_index"].max() == 100
    assert outcome.results["analyses"]["groups"]["rows"] == 639  # The correction names 2018.
