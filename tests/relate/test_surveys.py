"""Surveys as they really come: answers in words, codes for no answer, weights and skipped questions."""

import re

import numpy as np
import pandas as pd
import pytest

from civicflow import InputError, relate
from civicflow.analysis.relate.no_answers import find_no_answers, is_no_answer
from civicflow.analysis.relate.scales import read_scale
from civicflow.analysis.relate.section import section
from civicflow.report.blocks import Chart
from tests.real_tables import real_table

QUICK = {"starts": 1, "max_dimensions": 3, "rounds": 2}


@pytest.mark.parametrize(
    "scale",
    [
        "Strongly disagree|Disagree|Somewhat disagree|Neither agree nor disagree|Agree|Strongly agree",
        "Disagree a lot|Disagree a little|Neither|Agree a little|Agree a lot",
        "Very dissatisfied|Dissatisfied|Neutral|Satisfied|Very satisfied",
        "Very unfavorably|Somewhat unfavorably|Neither favorably nor unfavorably (neutral)|Very favorably",
        "Strongly oppose|Somewhat oppose|Somewhat favor|Strongly favor",
        "Not at all important|Not too important|Somewhat important|Very important|Extremely important",
        "No, not rude at all|Yes, somewhat rude|Yes, very rude",
        "Much less than I do|A little less than I do|About the same as I do|Much more than I do",
        "Declined|Remained about the same|Improved",
        "Not a priority|Low priority|High priority|Top priority",
        "Never|Rarely|Sometimes|Often|Always",
        "Never -- I do not use it|Sometimes -- when asked|Frequently -- at work",
        "Poor|Fair|Good|Very good|Excellent",
        "No|Maybe|Yes",
        "Never|Less than once a month|Monthly|2-3 times a month|Once a week|Multiple times per week|Daily",
        "Between once a week and once a month|Between once a day and once a week|More than once a day",
        "Under 18|18-29|30 to 44 years old|65+",
        "Less than $25k|$25,000 - $49,999|$100,000 or more",
        "Less than 6 months|6 months to a year|1 - 4 years|20 years or more",
        "None|Once|Twice|Three times|More than five times",
        "1 - Not at all|2|3|10 - Completely",
        "5. Very poor|3. Fair|1. Very good",
        "High school diploma or GED|Some college|Bachelor's degree|Master's degree|Doctoral degree",
    ],
)
def test_the_usual_scales_are_put_in_order(scale):
    answers = scale.split("|")
    assert not any(map(is_no_answer, answers))
    grades = read_scale(sorted(answers)).grades
    assert sorted(answers, key=grades.get) == answers and len(set(grades.values())) == len(answers)


@pytest.mark.parametrize(
    "answers",
    [
        "Female|Male",
        "1. North|2. South|3. East",
        "Agree|Disagree|Depends on the party",
        "Yes, at home|Yes, at work|No",
        "Very happy|Very tired|Somewhat happy",
        "10-30|20-40",
        "5-10 miles|20-30 km",
        "Route 66|Route 9",
        "2020-21|2021-22",
    ],
)
def test_answers_with_no_sure_order_get_none(answers):
    assert read_scale(answers.split("|")) is None


def test_each_question_has_its_own_scale_and_dont_know_is_a_gap(survey):
    table = survey(traits=1, each=4)
    table.iloc[:7, 0] = np.nan
    scales = [
        ["Strongly disagree", "Disagree", "Neutral", "Agree", "Strongly agree"],
        ["Never", "Rarely", "Sometimes", "Often", "Always"],
        ["nie", "selten", "mal, mal", "oft", "immer"],
        ["e", "d", "c", "b", "a"],
    ]
    words = table.apply(lambda cells: cells.map(dict(enumerate(scales[int(cells.name[-1])], 1))))
    result = relate(words.fillna("Don't know"), levels=["|".join(scales[2]), "e,d,c,b,a"], **QUICK)
    pd.testing.assert_frame_equal(result.correlations, relate(table, **QUICK).correlations)
    assert [answers.labels for answers in result.answers.values()] == scales
    assert "Read as no answer, in 1 column: Don't know (7)." in result.notes


def test_a_question_with_two_answers_is_not_drawn_on_the_others_five(survey):
    result = relate(survey().assign(voted=[1, 2] * 150, rare=[1] * 200 + [2] * 80 + [3] * 20), **QUICK)
    assert [len(result.answers[name].labels) for name in ("voted", "rare")] == [2, 5]


@pytest.mark.parametrize(
    ("answers", "odd", "are_codes"),
    [
        (range(1, 5), [-1], True),
        (range(1, 6), [-9, -8], True),
        (range(11), [-1], True),
        (range(11), [77, 88, 99], True),
        (range(1, 5), [8, 9], True),
        (range(2), [9], True),
        (range(18, 90), [-1], True),
        (range(18, 90), [999], True),
        (range(18, 90), [99], False),
        (range(3), [-2, -1], False),
        (range(2), [-1], False),
        ([1, 2, 3], [-3, -2, -1], False),
        (range(1, 8), [8, 9], False),
        (range(30), [-3, -2, -1], False),
    ],
)
def test_only_a_number_outside_the_scale_is_a_code(answers, odd, are_codes):
    column = pd.DataFrame({"q": [*answers] * 20 + odd * 6}, dtype=float)
    assert sorted(find_no_answers(column).get("q", [])) == (odd if are_codes else [])


def test_a_lone_nine_is_an_answer_unless_other_questions_use_it_as_a_code():
    children = pd.DataFrame({"children": [0.0, 1, 2, 3, 4] * 20 + [9]})
    assert find_no_answers(children) == {}
    rated = [1.0, 2, 3] * 30 + [9] * 11
    assert find_no_answers(children.assign(a=rated, b=rated))["children"] == [9]


def test_codes_are_gaps_unless_the_option_says_otherwise(survey):
    table = survey(gaps=0.03)
    pd.testing.assert_frame_equal(
        relate(table.fillna(-1), **QUICK).correlations, relate(table, **QUICK).correlations
    )
    assert relate(table.fillna(-1), find_codes=False, **QUICK).missing.cells == 0


def test_a_weight_counts_as_that_many_copies_of_its_row_but_gives_no_more_certainty(survey):
    table = survey(traits=2, each=3).assign(side=["left", "right"] * 150)
    times = (table["q0_0"] ** 2).astype(int)
    weighted = relate(table.assign(w=times), weight="w", by="side", **QUICK)
    copied = relate(table.loc[table.index.repeat(times)], by="side", **QUICK)
    pd.testing.assert_frame_equal(weighted.correlations, copied.correlations, check_like=True)
    for name, answers in weighted.answers.items():
        expected = copied.answers[name]
        assert (answers.median, *answers.shares) == pytest.approx((expected.median, *expected.shares))
        assert weighted.by["side"].columns[name].effect == pytest.approx(
            copied.by["side"].columns[name].effect
        )
    assert weighted.effective_rows == pytest.approx(times.sum() ** 2 / (times**2).sum())
    assert np.ptp(np.arctanh(weighted.pairs[0].interval)) > 2 * 1.96 / np.sqrt(weighted.effective_rows)


@pytest.mark.parametrize(
    ("heading", "mean", "is_weight"),
    [("weight", 1, True), ("WEIGHT_W12", 1, True), ("final_wt", 40, True), ("Weight", 70, False)],
)
def test_a_survey_weight_is_told_from_a_bodys(survey, heading, mean, is_weight):
    table = survey().assign(**{heading: mean * np.random.default_rng(0).lognormal(0, 0.2, 300)})
    result = relate(table, **QUICK)
    assert (result.weight == heading, heading not in result.columns) == (is_weight, is_weight)


def test_weights_that_cannot_be_used_are_named(survey):
    table = survey().assign(weight_a=np.linspace(0, 2, 300), weight_b=np.linspace(1.5, 0.5, 300))
    assert "choose one with the option weight" in relate(table, **QUICK).notes[0]
    assert "Left out 1 row whose weight is blank or zero." in relate(table, weight="weight_a", **QUICK).notes
    with pytest.raises(InputError, match="none below zero"):
        relate(table.assign(weight_a=table["weight_a"] - 1), weight="weight_a")


def test_the_real_nonvoters_have_their_weight_and_their_codes_recognised(real_data):
    table = real_table(real_data, "nonvoters")
    result = relate(table, **QUICK)
    assert (result.weight, result.columns) == ("weight", [f"Q2_{n}" for n in range(1, 11)])
    assert "-1 (344)" in " ".join(result.notes)
    given = table[table["Q2_4"] > 0]
    assert result.answers["Q2_4"].mean == pytest.approx(np.average(given["Q2_4"], weights=given["weight"]))


def test_the_real_flyers_are_related_on_their_worded_questions_and_those_who_never_fly_are_not(real_data):
    table = real_table(real_data, "flying")
    result, flights = relate(table, **QUICK), "How often do you travel by plane?"
    assert len(result.columns) == 19 and {name for name in table if "rude" in name} < set(result.columns)
    never = (table[flights] == "Never").sum()
    assert (result.rows, result.answers[flights].counts[0]) == (len(table) - never, never)


def test_the_findings_need_no_statistics_and_each_charts_data_has_its_labels(survey):
    table = survey(gaps=0.03).assign(side=["left", "right"] * 150, age=np.arange(300) % 60 + 18)
    part = section(result := relate(table, by="side", **QUICK))
    jargon = r"(?i)correlat|stress|factor|variance|imput|indices|Little|dimension|\d\.\d"
    assert not re.search(jargon, " ".join(part.sentences))
    charts = [block for block in part.blocks if isinstance(block, Chart)]
    assert all(chart.data is not None or (chart.x_label and chart.y_label) for chart in charts)
    [tree] = [chart.data for chart in charts if "branches" in chart.title]
    assert set(f"{tree.iloc[-1, 0]}; {tree.iloc[-1, 1]}".split("; ")) == set(result.columns)
    bars = next(chart.data for chart in charts if "highest average" in chart.title)
    assert bars.loc[bars["Column"] == "q0_0", "Rows"].tolist() == [*table["q0_0"].value_counts().sort_index()]


def test_a_question_is_not_linked_to_those_that_it_decides_who_is_asked(survey):
    table = survey(1_000, 1, 6, loading=0.9)
    table["employed"] = table["q0_0"] > 2
    table["boss"] = table["q0_0"].add(table["q0_1"]).where(table["employed"])
    result = relate(table[["employed", "boss", "q0_0", "q0_1"]], **QUICK)
    [pair] = [pair for pair in result.pairs if (pair.first, pair.second) == ("employed", "boss")]
    assert pair.correlation > 0.3 and not pair.beyond_chance
    assert 'such as "employed" and "boss"' in " ".join(result.notes)


def test_one_absurd_value_is_named_and_does_not_flatten_the_histogram(survey):
    ages = np.random.default_rng(0).integers(18, 66, 300)
    result = relate(survey().assign(age=[99_999_999_999, -1726, *ages[2:]]), **QUICK)
    counts = result.answers["age"].counts
    assert sum(counts) == 300 and max(counts) < 40
    assert 'The highest value of "age"' in " ".join(result.notes)


def test_a_tick_box_is_not_said_to_be_the_same_in_every_row(survey):
    result = relate(survey().assign(radio=["Radio", None, None] * 100), **QUICK)
    assert "blank" in result.left_out["radio"]


def test_coordinates_are_related_only_if_they_are_named(survey):
    table = survey(each=2).assign(latitude=np.random.default_rng(0).uniform(41, 42, 300))
    assert relate(table, **QUICK).left_out == {"latitude": "a coordinate"}
    assert "latitude" in relate(table, columns=list(table), **QUICK).columns
