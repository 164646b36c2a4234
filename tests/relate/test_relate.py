import numpy as np
import pandas as pd
import pytest
from pydantic import TypeAdapter
from scipy import stats

from civicflow import InputError, relate
from civicflow.analysis.imputation import impute
from civicflow.analysis.methods import threads
from civicflow.analysis.relate.result import RelateResult
from civicflow.analysis.relate.section import section


def findings(result):
    return " ".join(section(result).sentences)


def test_planted_traits_come_back_as_groups_on_the_map_and_in_the_tree(survey):
    table = survey(traits=4, gaps=0.03)
    result = relate(table)
    traits = [[name for name in table if name.startswith(f"q{trait}")] for trait in range(4)]
    assert sorted(result.groups.kmeans) == sorted(result.groups.hierarchical) == traits
    assert [(one.agreement, one.moved) for one in result.imputations] == [(1, [])] * 5
    assert result.table["column"].tolist() == list(table)
    assert np.count_nonzero(np.diff([int(name[1]) for name in result.correlations])) == 3
    assert "groups of columns shrink to points" in str(section(result).blocks)


def test_unrelated_columns_are_not_given_groups_to_report(survey):
    words = findings(relate(survey(traits=15, each=1)))
    assert "no more related than shuffled ones" in words
    assert "Group 1" not in words


def test_the_groups_of_one_trait_are_called_a_convenient_split(survey):
    assert "not as distinct themes" in findings(relate(survey(traits=1, each=12)))


@pytest.mark.parametrize("correlation", ["spearman", "pearson"])
@pytest.mark.parametrize("missing", ["pmm", "drop", "mean", "median", "row-median"])
def test_correlations_are_those_of_the_filled_tables(survey, missing, correlation):
    table = survey(120, 2, 3, gaps=0.08)
    filled = {
        "pmm": impute(table, 5, by_rank=correlation == "spearman"),
        "drop": [table.dropna()],
        "mean": [table.fillna(table.mean())],
        "median": [table.fillna(table.median())],
        "row-median": [table.T.fillna(table.median(axis=1)).T],
    }[missing]
    result = relate(table, missing=missing, correlation=correlation, starts=1)
    expected = sum(one.corr(correlation) for one in filled) / len(filled)
    pd.testing.assert_frame_equal(result.correlations, expected, check_like=True)
    assert result.rows == len(filled[0])
    assert result.missing.cells == table.isna().sum().sum()


def test_an_interval_is_fishers_without_gaps_and_wider_with_them(survey):
    table = survey(traits=1, each=2)
    whole = relate(table, correlation="pearson").pairs[0]
    assert whole.interval == pytest.approx(
        stats.pearsonr(*table.T.to_numpy()).confidence_interval(), abs=1e-6
    )
    table.iloc[:140, 0] = np.nan
    half = relate(table, correlation="pearson", imputations=20).pairs[0]
    assert half.rows == 160
    assert np.ptp(np.arctanh(half.interval)) > 1.1 * np.ptp(np.arctanh(whole.interval))


def test_answers_by_group_count_given_values_and_are_tested_as_scipy_does(survey):
    table = survey(traits=2, each=2, gaps=0.1).dropna(how="all")
    table["side"] = np.where(table["q0_0"] > 3, "left", "right")
    table.loc[:9, "side"] = None
    breakdown = relate(table, by="side", starts=1).by["side"]
    assert (breakdown.blank, breakdown.sizes) == (10, table["side"].value_counts().to_dict())
    assert list(breakdown.columns)[:2] == ["q0_0", "q0_1"]
    sides = [cells.dropna() for _, cells in table.groupby("side")["q0_1"]]
    contrast = breakdown.columns["q0_1"]
    assert contrast.p == pytest.approx(
        3 * stats.kruskal(*sides).pvalue, rel=1e-6, abs=0
    )  # Holm's second of 4.
    assert contrast.groups["left"].counts == [(sides[0] == answer).sum() for answer in range(1, 6)]


def test_answers_in_words_and_yes_or_no_count_in_their_order(survey):
    table, levels = (
        survey(traits=2, each=3, gaps=0.03),
        ["Never", "Rarely", "Yes, at times", "Often", "Always"],
    )
    words = table.map(lambda answer: levels[int(answer) - 1].lower(), na_action="ignore")
    voted = table["q0_0"] > 3
    result = relate(words.assign(voted=np.where(voted, "yes", "no"), town=list("abc") * 100), levels=levels)
    pd.testing.assert_frame_equal(result.correlations, relate(table.assign(voted=voted * 1)).correlations)
    assert (result.answers["q0_0"].labels, result.answers["voted"].labels) == (levels, ["no", "yes"])
    assert result.left_out == {"town": "answers in no known order; see the option levels"}


def test_every_bin_of_whole_numbers_holds_equally_many_of_them(survey):
    counts = relate(survey(320).assign(age=np.arange(320) % 32 + 18), starts=1).answers["age"].counts
    assert counts == [20] * 16


def test_columns_that_cannot_be_related_are_left_out_and_named(survey):
    table = survey(traits=2).assign(id=range(300), same=3, remark=list("ab") * 150, rare=pd.Series([1, 2, 5]))
    result = relate(table, starts=1)
    assert list(result.left_out) == ["id", "same", "remark", "rare"]
    assert "same (the same in every row)" in findings(result)
    named = relate(table, columns="q0_0,q0_1,same,rare")
    assert named.left_out == {"same": "the same in every row", "rare": "nearly all gaps"}


def test_questions_that_nobody_was_asked_together_are_no_evidence(survey):
    table = survey(traits=1, each=4)
    table.iloc[:150, 0] = table.iloc[150:, 1] = np.nan
    result = relate(table, starts=1)
    apart = next(pair for pair in result.pairs if (pair.first, pair.second) == ("q0_0", "q0_1"))
    assert (apart.rows, apart.beyond_chance) == (0, False)
    assert "For 1 pair of columns" in findings(result)


def test_the_version_for_publication_has_no_amounts_and_no_small_groups(survey):
    table = survey().assign(pay=np.geomspace(10, 1e6, 300), side=["left", "right"] * 150)
    both = section(relate(table.assign(job=["mayor"] + ["clerk"] * 299), by=["side", "job"], starts=1))
    whole, public = str(both.blocks), str(both.public.blocks)
    assert all(word in whole for word in ("mayor", "median of", "right (150)"))
    assert [word in public for word in ("mayor", "median of", "right (150)")] == [False, False, True]


SHAPES = {
    "no gaps": lambda make: make(),
    "two columns": lambda make: make(traits=1, each=2, gaps=0.05),
    "three columns": lambda make: make(traits=1, each=3, gaps=0.05),
    "more columns than rows": lambda make: make(12, 5, 8, gaps=0.05),
    "five rows": lambda make: make(5),
    "a gap in every row": lambda make: make(gaps=0.4),
    "a repeated column": lambda make: make(gaps=0.02).assign(again=lambda table: table["q0_0"]),
    "opposites": lambda make: make(traits=1, each=1).assign(b=lambda t: 6 - t["q0_0"], c=lambda t: t["q0_0"]),
    "amounts": lambda make: np.exp(5 * make(gaps=0.02)),
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("shape", SHAPES)
def test_an_odd_table_gives_a_result_that_survives_the_cache(survey, shape):
    result, cache = relate(SHAPES[shape](survey), starts=2), TypeAdapter(RelateResult)
    again = cache.validate_json(cache.dump_json(result))
    figures = again.figures()
    assert figures == result.figures()
    assert 0 <= figures["stress"]["3"] <= figures["stress"]["2"] + 1e-9 < 1
    assert {"statistic", "df", "p"} <= set(figures["missing"]["little"])
    assert section(again).findings == section(result).findings
    pd.testing.assert_frame_equal(again.table, result.table)


def test_threads_change_nothing(survey, monkeypatch):
    table = survey(gaps=0.05, loading=0.4)
    monkeypatch.setattr(threads, "THREADS", 1)
    alone = relate(table, starts=3).figures()
    monkeypatch.setattr(threads, "WORTH_THREADS", 0)
    monkeypatch.setattr(threads, "THREADS", 3)
    assert relate(table, starts=3).figures() == alone


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda t: t.head(4), {}, "at least 5 rows"),
        (lambda t: t[["q0_0"]], {}, "only 'q0_0'"),
        (lambda t: t.map(lambda answer: "agree" * int(answer)), {}, "option levels"),
        (lambda t: t.assign(word="agree"), {"columns": "q0_0,word"}, "'word' holds words such as 'agree'"),
        (
            lambda t: t.assign(word=["low", "high"] * 149 + ["low", "middling"]),
            {"levels": "low,high"},
            "'middling'",
        ),
        (lambda t: t, {"levels": "low,Low"}, "each once"),
        (lambda t: t, {"columns": "q0_0,q0_11"}, "Did you mean 'q0_1'"),
        (lambda t: t.mask(np.eye(15, dtype=bool)[t.index % 15]), {"missing": "drop"}, "only 0 have no gap"),
        (lambda t: t[["q0_0"]].assign(twice=2 * t["q0_0"]), {}, "exactly together"),
        (lambda t: t.assign(name=t.index.astype(str) + "th"), {"by": "name"}, "2 to 20 different values"),
        (lambda t: t, {"k": 16}, "15 columns cannot be split into 16"),
        (lambda t: t, {"factors": 11}, "at most 10"),
        (lambda t: t, {"mising": "drop"}, "Did you mean 'missing'"),
        (lambda t: t.to_numpy(), {}, "pandas DataFrame"),
    ],
)
def test_a_mistake_gets_its_cause_and_remedy(survey, change, options, message):
    with pytest.raises(InputError, match=message):
        relate(change(survey()), starts=1, **options)


def test_a_far_off_value_is_pointed_out_but_not_published():
    table = pd.DataFrame(np.random.default_rng(0).normal(50_000, 900, (120, 3)), columns=["income", "a", "b"])
    table.loc[7, "income"] = 4_812_345.67
    public = section(relate(table)).public
    assert 'The highest value of "income" lies so far out' in " ".join(public.trust)
    assert "4,812" not in repr(public) and "4812345" not in repr(public)
