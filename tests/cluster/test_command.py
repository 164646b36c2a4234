import json
import re
from pathlib import Path

import pandas as pd
import pytest
from selenium.webdriver.common.by import By

from civicflow.analysis.cluster.options import ClusterOptions
from civicflow.analysis.cluster.section import section
from civicflow.cli import main

QUICK = ["--methods", "kmeans,ward,dbscan", "--tsne", "none", "--max-k", "5", "--starts", "5"]


@pytest.fixture
def command(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(table, *options):
        table.to_csv("towns.csv", index=False)
        assert main(["cluster", "towns.csv", "--out", "out", *QUICK, *options]) == 0
        return json.loads(Path("out/results.json").read_text())["analyses"]["cluster"]

    return run


def test_the_command_writes_the_fixed_keys_and_table_and_needs_no_home(command, towns, home, capsys):
    towns = towns.rename(columns={"area": "area, km2"})
    options = ["--id", "town", "--k", "3", "--scale", "standard", "--components", "2", "--missing", "mean"]
    figures = command(towns, "--columns", "income,area, km2", *options)
    assert (figures["rows"], figures["k"], figures["verdict"]) == (120, 3, "clear")
    assert figures["columns"] == ["income", "area, km2"]
    assert sum(figures["pca"]["explained_variance_ratio"]) == pytest.approx(1)
    assert {"inertia", "silhouette"} <= set(figures["kmeans"]["2"])
    table = pd.read_csv("out/tables/cluster.csv")
    assert table["town"].equals(towns["town"])
    assert table["cluster"].tolist() == [1] * 60 + [2] * 40 + [3] * 20
    assert "The 120 rows form at least 3 distinct groups" in capsys.readouterr().out
    assert not home.exists()


def test_the_file_and_its_dataframe_give_the_same_figures(command, cluster, towns):
    expected = cluster(towns.round(3), methods="kmeans,ward,dbscan").figures()
    figures = command(towns.round(3))
    assert {key: figures[key] for key in expected} == expected


def test_a_stray_word_stops_nothing_in_a_column_that_is_not_used(command, cluster, towns):
    towns["rain"] = towns["rain"].astype(str).mask(towns.index == 5, "withheld")
    assert command(towns, "--columns", "income,area")["rows"] == 120
    assert cluster(towns, columns="income,area").rows == 120
    assert command(towns, "--gaps", "withheld")["gaps_filled"] == {"rain": 1}


def test_a_column_declared_as_text_stays_out(command, towns):
    assert command(towns, "--types.rain", "text")["columns"] == ["income", "area"]


def test_a_split_is_never_called_groups_or_clusters_in_the_findings(cluster, towns):
    findings = section(cluster(towns, columns="rain")).findings
    assert "one continuous range" in findings[0]
    assert findings[1].startswith("Part 1")
    assert not any("Cluster" in sentence for sentence in findings)


def test_reaching_the_largest_k_tried_is_pointed_out(cluster, towns):
    assert any("there may be more" in sentence for sentence in section(cluster(towns, max_k=2)).sentences)


def test_the_report_draws_every_chart_and_shows_markup_as_text(command, towns, reader):
    markup = "<img src=x onerror=alert(1)>"
    command(towns.iloc[::4].assign(town=markup + towns["town"]).rename(columns={"income": markup}))
    reader.get(Path("out/report.html").resolve().as_uri())
    reader.find_element(By.CSS_SELECTOR, "body[data-drawn=all]")
    charts, drawn, images = reader.execute_script(
        "return ['.chart', '.chart.js-plotly-plot', 'img'].map(css => document.querySelectorAll(css).length)"
    )
    assert drawn == charts >= 10
    assert images == 0
    assert f"{markup}Town 0" in reader.find_element(By.CSS_SELECTOR, ".chart").text
    assert reader.get_log("browser") == []


def test_every_option_is_in_the_manual():
    docs = Path(__file__).parents[2] / "docs"
    rows = re.findall(
        r"^\| `(\w+)` \|", (docs / "cluster.md").read_text() + (docs / "methods.md").read_text(), re.M
    )
    assert set(ClusterOptions.model_fields) <= set(rows)
