"""Change, trend, and periods that are absent or unfinished. All rows here are generated."""

import numpy as np
import pandas as pd
import pytest

from civicflow.errors import InputError

BY_YEAR = {"by": "town", "value": "cases", "period": "year"}


def panel(**towns):
    rows = [(town, 2018 + n, cases) for town, own in towns.items() for n, cases in enumerate(own)]
    return pd.DataFrame(rows, columns=["town", "year", "cases"]).dropna()


def log(start, end, step="D"):
    days = pd.date_range(start, end, freq=step)
    return pd.DataFrame({"day": days.repeat(3), "town": ["Ash", "Ash", "Birch"] * len(days)})


def test_each_group_and_period_has_a_rank_and_a_change(compared):
    table, told = compared(panel(Ash=[100, 150], Birch=[120, 90]), **BY_YEAR)
    assert table[["town", "year", "rank"]].to_numpy().tolist() == [
        ["Ash", 2018, 2],
        ["Ash", 2019, 1],
        ["Birch", 2018, 1],
        ["Birch", 2019, 2],
    ]
    np.testing.assert_array_equal(table["change"], [np.nan, 50, np.nan, -30])
    np.testing.assert_array_equal(table["change_percent"], [np.nan, 50, np.nan, -25])
    assert "rose from 220 in 2018 to 240 in 2019, a change small enough to be chance" in told
    assert (
        "Ash had the largest rise: its number of cases rose by 50%, from 100 in 2018 to 150 in 2019." in told
    )


def test_a_steady_rise_is_a_trend_and_a_wobble_is_none(compared):
    assert "upward, by about 10% a year" in compared(panel(Ash=[1000, 1100, 1210, 1331, 1464]), **BY_YEAR)[1]
    assert "no clear overall trend" in compared(panel(Ash=[1000, 1400, 900, 1300, 1100]), **BY_YEAR)[1]


def test_a_place_that_is_missing_from_a_period_is_no_fall(compared):
    table, told = compared(panel(Ash=[900, 910, None], Birch=[100, 100, 150], Cedar=[50, 50, 50]), **BY_YEAR)
    assert table.iloc[-1][["town", "year", "status"]].tolist() == ["Ash", 2020, "no row"]
    assert table.iloc[-1][["value", "rate", "change"]].isna().all()
    assert "Across the 2 towns with a figure for both years, the number of cases rose by 33%" in told
    assert "Not ranked in 2020: 1 town (Ash) with no row" in told
    zeroed = compared(panel(Ash=[9, 9, None], Birch=[100, 100, 150]), **BY_YEAR, absent="zero")[0]
    assert zeroed.iloc[-1][["value", "change"]].tolist() == [0, -9]


def test_among_events_no_row_is_zero_unless_the_place_always_has_many(compared):
    counts = panel(Ash=[40, 0, 45], Birch=[2, 0, 1], Cedar=[30, 30, 30])
    events = counts.loc[counts.index.repeat(counts["cases"])].assign(people=5000)
    table = compared(events, by="town", period="year", per="people")[0].set_index(["town", "year"])
    assert table.loc[("Birch", 2019), ["value", "per", "rate"]].tolist() == [0, 5000, 0]
    assert table.loc[("Ash", 2019), "status"] == "no row" and np.isnan(table.loc[("Ash", 2020), "change"])


def test_a_month_with_no_record_at_all_is_missing(compared):
    rows = log("2021-01-01", "2021-06-30")
    table = compared(rows[rows["day"].dt.month != 3], period="day")[0]
    assert table["value"].tolist() == [93, 84, pd.NA, 90, 93, 90] and table["day"][2] == "2021-03"


def test_dates_that_stop_early_leave_the_last_period_out_of_the_findings(compared):
    table, told = compared(log("2018-01-01", "2021-10-15"), by="town", period="day")
    assert table["value"][:4].tolist() == [730, 730, 732, 576]
    assert table["status"][3] == "unfinished period" and np.isnan(table["change"][3])
    assert (
        "Ash had the most rows in 2020" in told and "stop on 15 October 2021, so 2021 is unfinished" in told
    )
    assert (
        "most rows in 2021"
        in compared(log("2018-01-01", "2021-10-15"), by="town", period="day", last="finished")[1]
    )


def test_a_year_column_is_checked_against_the_dates_beside_it(compared):
    rows = log("2018-07-01", "2021-11-15").assign(year=lambda own: own["day"].dt.year)
    table, told = compared(rows, period="year")
    assert "stop on 15 November 2021" in told and "begin on 1 July 2018" in told
    assert table["change"].notna().tolist() == [False, False, True, False]


def test_a_weekend_at_the_end_does_not_make_a_month_unfinished(compared):
    assert "unfinished" not in compared(log("2021-03-01", "2021-10-31", "B"), period="day")[1]


def test_a_sudden_fall_in_the_last_period_is_suspected_and_a_long_one_is_not(compared):
    rows = panel(Ash=[500, 520, 510, 530, 380], Birch=[200, 190, 210, 200, 140])
    assert "2022 looks unfinished" in compared(rows, **BY_YEAR)[1]
    assert "fell by 29%" in compared(rows, **BY_YEAR, last="finished")[1]
    assert "looks unfinished" not in compared(panel(Ash=[1000, 750, 560, 420, 310]), **BY_YEAR)[1]


def test_a_small_fall_in_a_steady_series_is_kept_with_an_if(compared):
    jobs = [round(100_000 * 1.005**n) for n in range(8)]
    rows = {"year": range(2012, 2021), "jobs": [*jobs, round(0.94 * jobs[-1])]}
    told = compared(rows, value="jobs", period="year")[1]
    assert "fell by 6%" in told and "if the figures for 2020 are complete" in told and "rose" not in told


def test_a_fall_that_may_come_from_missing_records_is_stated_with_an_if(compared):
    rows = panel(Ash=[5000, 3000, 6000, 5000, 4300])
    assert "to 4,300 in 2022, if the figures for 2022 are complete." in compared(rows, **BY_YEAR)[1]
    assert "complete" not in compared(rows, **BY_YEAR, last="finished")[1]


def test_a_column_of_months_shows_that_a_year_of_events_is_unfinished(compared):
    days = log("2019-01-01", "2021-11-30")["day"].dt
    rows = pd.DataFrame({"year": days.year, "month": days.month_name()})
    assert "2021 looks unfinished" in compared(rows, period="year")[1]


def test_a_year_with_fewer_monthly_rows_is_unfinished(compared):
    months = pd.period_range("2019-01", "2021-11", freq="M")
    rows = pd.DataFrame({"year": months.year, "month": months.month, "cases": 100 + np.arange(35)})
    assert "2021 looks unfinished" in compared(rows, value="cases", period="year")[1]
    assert "stop on 30 November 2021" in compared(rows, value="cases", period="month,year", every="year")[1]


def test_a_month_is_held_against_the_same_month_a_year_before(compared):
    months = pd.date_range("2020-01-01", periods=15, freq="MS")
    rows = {"month": months, "cases": [300, 400, 500] * 4 + [300, 400, 600]}
    assert "from 500 in March 2020 to 600 in March 2021" in compared(rows, value="cases", period="month")[1]


def test_stray_dates_are_no_periods(compared):
    strays = pd.DataFrame({"day": pd.to_datetime(["1900-01-01", "2201-05-05", None]), "town": "Ash"})
    table, told = compared(pd.concat([log("2019-01-01", "2021-12-31"), strays]), period="day")
    assert table["day"].tolist() == [2019, 2020, 2021] and "3 with no usable day" in told


def test_a_few_rows_dated_ahead_do_not_hide_an_unfinished_year(compared):
    ahead = pd.DataFrame({"day": pd.to_datetime(["2023-02-01"]), "town": "Ash"})
    rows = pd.concat([log("2017-01-01", "2021-04-30"), ahead])
    assert "Ash had the most rows in 2020" in compared(rows, by="town", period="day")[1]


def test_a_daily_figure_for_each_place_is_not_added_up(compared):
    rows = log("2021-01-01", "2021-04-30").drop_duplicates().assign(patients=50)
    assert compared(rows, by="town", value="patients", period="day")[0]["value"].tolist() == [50] * 240


@pytest.mark.parametrize(
    "periods",
    [
        ["FY2019", "FY2020", "FY2021"],
        ["FY99-00", "FY00-01", "FY01-02"],
        ["2010-11", "2011-12", "2012-13"],
        ["2019/2020", "2020/2021", "2021/2022"],
        ["Q4 2019", "Q1 2020", "Q2 2020"],
        ["2019Q4", "2020Q1", "2020Q2"],
        ["2019 H2", "2020 H1", "2020-H2"],
        ["H2 2019", "H1 2020", "H2 2020"],
        ["2019S2", "2020S1", "2020S2"],
        ["FY2019 Q4", "FY2020 Q1", "FY2020 Q2"],
        ["FY2019 M9", "FY2019 M10", "FY2020 M1"],
        ["2019 P09", "2019 P13", "2020 P01"],
        ["2019-51", "2019-52", "2020-01"],
        ["2019 to 2020", "2020 to 2021", "2021 to 2022"],
        ["FY2019-FY2020", "FY2020-FY2021", "FY2021-FY2022"],
        ["Nov 2019", "Dec 2019", "Jan 2020"],
        ["2019M11", "2019M12", "2020M01"],
        [201911, 201912, 202001],
        ["April", "May", "June"],
        ["Week 9", "Week 10", "Week 11"],
        ["2020-W52", "2020-W53", "2021-W01"],
        ["2019", "2020", "2021 (provisional)"],
        [9, 10, 11],
    ],
    ids=str,
)
def test_periods_are_put_in_the_order_of_time(compared, periods):
    rows = {"when": [periods[n] for n in (2, 0, 1)], "cases": [33, 11, 20]}
    table = compared(rows, value="cases", period="when")[0]
    assert table["when"].tolist() == periods and table["change"].tolist()[1:] == [9, 13]


def test_too_many_figures_are_refused_at_once(compared):
    days = pd.date_range("2010-01-01", periods=3000)
    with pytest.raises(InputError, match="set every to a longer period"):
        compared({"who": np.arange(3000), "day": days}, by="who", period="day", every="day")


def test_running_totals_are_not_added_up_over_dates(compared):
    rows = log("2021-01-01", "2021-04-30").drop_duplicates().assign(cases=5 * np.arange(240))
    for options in ({}, {"period": "day", "every": "month"}):
        with pytest.raises(InputError, match="running total"):
            compared(rows, by="town", value="cases", **options)
    assert (
        "Birch had the most cases on 30 April 2021"
        in compared(rows, by="town", value="cases", period="day")[1]
    )


def test_weeks_are_named_by_their_monday(compared):
    table, told = compared(log("2021-03-01", "2021-03-17"), period="day", every="week")
    assert table["day"].tolist() == ["2021-03-01", "2021-03-08", "2021-03-15"]
    assert "the week of 15 March 2021 is unfinished" in told


def test_margins_hold_where_each_row_is_a_crash_with_several_victims(compared):
    random, towns, crashes, victims = np.random.default_rng(0), 200, 40, 4
    town = np.repeat(np.arange(towns), random.poisson(2 * crashes, towns))
    rows = {
        "town": [f"Town {n}" for n in town],
        "day": pd.Timestamp("2021-01-01") + pd.to_timedelta(random.integers(730, size=len(town)), "D"),
        "deaths": random.geometric(1 / victims, len(town)),
    }
    table, told = compared(rows, by="town", value="deaths", period="day")
    covered = (table["low"] <= crashes * victims) & (crashes * victims <= table["high"])
    assert len(table) == 2 * towns and 0.93 < covered.mean() < 0.99
    assert "cannot be told apart" in told and "largest rise" not in told
