"""Rows that depend on each other: time series, and several periods of the same places."""

import numpy as np
import pandas as pd
import pytest

from benchmarks.generated_tables import named, panel, series
from benchmarks.verdict import tree_of
from civicflow.analysis.cluster.section import section


@pytest.fixture
def countries(rng):
    """Generated: 30 years of six countries, each of which stays near its own level."""
    country, year = np.divmod(np.arange(180), 30)
    table = named(rng.normal(size=(6, 4))[country] + rng.normal(0, 0.1, (180, 4)))
    return table.assign(where=[f"Place {number}" for number in country], year=1990 + year)


@pytest.mark.parametrize("seed", range(5000, 5004))
def test_neither_a_series_nor_a_panel_without_kinds_is_clear(seed):
    assert tree_of(series(seed).iloc[::4]).grade == "none"
    assert tree_of(panel(seed)[0]).grade != "clear"


@pytest.mark.parametrize(
    "form", ["shuffled", "periods as text", "some years blank", "numbered places", "two columns"]
)
def test_the_years_of_one_place_are_not_a_group(cluster, countries, form):
    place = np.arange(180) // 30
    table, entity = {
        "shuffled": (countries.sample(frac=0.8, random_state=0), ["where"]),
        "periods as text": (countries.assign(year="FY" + countries["year"].astype("str")), ["where"]),
        "some years blank": (
            countries.assign(year=countries["year"].mask(np.arange(180) % 10 == 0)),
            ["where"],
        ),
        "numbered places": (countries.drop(columns="where").assign(firm_id=place), ["firm_id"]),
        "two columns": (
            countries.assign(where=np.array([*"abc"])[place // 2], sex=np.array([*"fm"])[place % 2]),
            ["where", "sex"],
        ),
    }[form]
    result = cluster(table)
    assert (result.verdict, result.entity, result.period) == ("none", entity, ["year"])
    assert any("several rows for each" in sentence for sentence in section(result).trust)


def test_the_user_may_name_the_entity_or_say_that_there_is_none(cluster, countries):
    assert cluster(countries, entity="none").verdict == "clear"
    assert (
        cluster(countries.drop(columns="year").sample(frac=1, random_state=0), entity="where").verdict
        == "none"
    )
    assert cluster(countries.drop(columns="year").rename(columns={"where": "country"})).entity == ["country"]
    assert cluster(countries.set_index(["where", "year"])).entity == ["where"]
    assert cluster(countries, k=3).verdict == "none"


def test_kinds_of_place_are_still_found_in_a_panel(cluster):
    table, kinds = panel(5001, kinds=2)
    result = cluster(table)
    assert (result.verdict, result.k, result.entity) == ("clear", 2, ["where"])
    assert pd.crosstab(kinds, result.table["cluster"]).max().sum() > 0.98 * len(table)


def test_a_step_in_time_is_no_group_but_weekends_are(cluster, rng):
    days, noise = pd.date_range("2023-01-01", periods=280), rng.normal(size=(280, 3))
    step = named(noise + 8 * (days.month > 4)[:, None]).assign(date=days).sample(frac=1, random_state=0)
    assert (
        section(cluster(step)).findings[0] == "The 280 rows differ by date, and do not form distinct kinds."
    )
    assert cluster(step.set_index("date").rename_axis(None)).verdict == "none"
    assert cluster(step, period="none").verdict == "clear"
    assert cluster(named(noise + 8 * (days.day_of_week > 4)[:, None]).assign(date=days)).verdict == "clear"


def test_rows_with_names_of_their_own_are_no_series_whatever_their_dates(cluster, towns):
    assert cluster(towns.assign(date=pd.date_range("2023-01-01", periods=120))).verdict == "clear"


def test_rows_sorted_by_kind_or_by_a_column_are_no_series(cluster, towns):
    unnamed = towns.drop(columns="town")
    assert [cluster(table).verdict for table in (unnamed, unnamed.sort_values("area"))] == ["clear"] * 2
