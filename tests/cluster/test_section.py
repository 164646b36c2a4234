import numpy as np
import pandas as pd
import pytest
from scipy.cluster import hierarchy

from civicflow.analysis.cluster.section import section
from civicflow.options import ColumnWords
from civicflow.report.blocks import Chart
from civicflow.report.wording import worded


def block(blocks, words):
    return next(one for one in blocks if words in getattr(one, "title", ""))


def test_the_findings_name_what_matters_and_what_does_not_in_the_users_words(cluster, towns):
    result = cluster(towns[towns["kind"] != "large"].drop(columns="area").rename(columns={"rain": "rain_mm"}))
    with worded({"income": ColumnWords(label="household income", unit="$")}, "towns"):
        told = section(result)
    assert told.answer == 3 and "higher household income (typically $" in told.findings[4]
    assert told.findings[:2] == [
        "The 100 towns form at least 2 distinct groups.",
        "The groups differ most in household income.",
    ]
    assert told.findings[2].startswith("They hardly differ in rain mm: typically")
    charts = [one for one in told.blocks if isinstance(one, Chart)]
    assert not [
        one.title for one in charts if "rain_mm" in f"{one.title} {one.traces} {one.layout} {one.data}"
    ]


def test_amounts_that_are_half_as_large_again_are_not_said_to_hardly_differ(cluster, towns):
    two = towns[towns["kind"] != "large"]
    sizes = np.r_[np.geomspace(1, 1e6, 60), 1.5 * np.geomspace(1, 1e6, 40)]
    assert not [said for said in section(cluster(two.assign(debt=sizes))).findings if "debt" in said]


def test_no_mean_is_published_that_a_few_rows_make_up(cluster, towns):
    gifts = np.zeros(120)
    gifts[:15], gifts[60:80] = [1500, *[100] * 14], 100
    result = cluster(towns.assign(gifts=gifts / 1000), scale="none", columns="income,area,gifts", k=3)
    published = block(section(result).public.blocks, "Profiles").table.set_index("Column").loc["Gifts"]
    assert pd.isna(published["Cluster 1"]) and published["Cluster 2"] == 0.05


def test_gaps_that_an_earlier_step_filled_are_counted_while_the_rows_are_the_same(cluster, towns):
    result = cluster(towns)
    towns.attrs["filled"] = {"income": {"cells": 7, "rows": 120}, "area": {"cells": 3, "rows": 500}}
    table = block(section(result, towns).blocks, "How each column").table
    assert table["Gaps filled"].tolist() == ["7", "some, in an earlier step", "0 by this analysis"]
    assert "Gaps filled by this analysis" in block(section(result).blocks, "How each column").table


def test_each_method_that_saw_a_sample_says_so_in_both_versions(cluster, rng):
    result = cluster(
        pd.DataFrame(rng.normal(size=(5100, 1)), columns=["x"]), methods="single,centroid", max_k=2
    )
    assert "Used a sample of 5,000 rows for Single linkage and Centroid linkage." in result.notes
    told = section(result)
    for blocks in (told.blocks, told.public.blocks):
        assert block(blocks, "Each method's").table["Settings"].str.endswith("sample of 5,000").all()
        assert "sample of 2,000 rows" in block(blocks, "gap statistic picks").caption
    assert "sample of 5,000 rows" in block(told.blocks, "Single linkage's tree").caption


def test_a_charts_data_is_what_it_shows(cluster, towns):
    few = towns.iloc[::10]
    result = cluster(few, methods="kmeans,ward,single", scale="none", columns="income,area")
    blocks = section(result).blocks
    joins = block(blocks, "Ward linkage's tree").data
    heights = hierarchy.linkage(few[["income", "area"]], "ward")[:, 2]
    assert sorted(joins["Distance at which they join"]) == pytest.approx(heights)
    assert set(few["town"]) < {*joins["Joins"], *joins["With"]}
    charts = [one for one in blocks if isinstance(one, Chart)]
    assert all(one.data is not None or (one.x_label and one.y_label) for one in charts)


def test_a_word_unit_is_said_once_and_a_count_of_one_or_none_reads_plainly(cluster, towns):
    two = towns[towns["kind"] != "large"]
    result = cluster(two.assign(cars=(two["kind"] == "rich").astype(int)))
    with worded({"income": ColumnWords(unit="points")}):
        rich = section(result).findings[-1]
    assert rich.count("points") == 1 and "cars more common (100% against 0%" in rich
