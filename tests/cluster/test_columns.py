import numpy as np
import pandas as pd
import pytest

from civicflow import InputError
from civicflow.analysis.cluster.columns import choose_columns
from civicflow.analysis.cluster.options import ClusterOptions
from civicflow.analysis.names import listed_columns


def test_identifiers_codes_years_and_constants_are_left_out_and_named(cluster, towns, rng):
    extras = {
        "TownID": rng.integers(1, 10**6, 120),
        "n": rng.permutation(120) + 500,
        "zip": rng.integers(60600, 60660, 120),
        "postal": "00601",
        "founded": rng.integers(1950, 2020, 120),
        "state": 1.5,
        "rare": [1.0, 2.0] + [np.nan] * 118,
    }
    result = cluster(towns.assign(**extras))
    assert (result.id, result.columns) == ("town", ["income", "area", "rain"])
    assert set(result.left_out) == {"kind", *extras}
    assert [result.left_out[name] for name in ("n", "zip", "founded")] == [
        "an identifier",
        "a code",
        "a year",
    ]
    assert "founded (a year)" in result.notes[0]


@pytest.mark.parametrize("name", ["number_of_schools", "schools per district", "years_in_office", "paid"])
def test_a_count_is_kept_though_its_name_resembles_a_label(cluster, towns, rng, name):
    assert name in cluster(towns.assign(**{name: rng.integers(1, 40, 120)})).columns


def test_a_population_that_the_table_is_sorted_by_is_no_identifier(cluster, towns, rng):
    people = np.sort(rng.choice(np.arange(100_000, 999_999), 120, replace=False))
    assert "people" in cluster(towns.assign(people=people)).columns


def test_a_named_column_is_used_whatever_it_looks_like(cluster, towns):
    assert cluster(towns.assign(year=np.arange(1900, 2020)), columns="year,Income").columns == [
        "year",
        "income",
    ]


def test_names_may_hold_commas():
    columns = ["Cars", "Countryside", "Countryside, outdoors", "a,b,c"]
    assert listed_columns(columns, ["Cars,Countryside, outdoors,a,b,c", "Countryside"]) == [
        "Cars",
        "Countryside, outdoors",
        "a,b,c",
        "Countryside",
    ]


def test_a_frame_of_strings_gives_the_result_of_its_numbers(cluster, towns):
    assert cluster(towns.round(2).astype(str)).figures() == cluster(towns.round(2)).figures()


def test_an_index_names_the_rows_and_the_result_lines_up_with_it(cluster, towns):
    indexed = towns.set_index("town").iloc[::-1]
    result = cluster(indexed)
    assert result.table["town"].tolist() == indexed.index.tolist()
    assert indexed.assign(found=result.table["cluster"]).groupby("kind")["found"].nunique().eq(1).all()


def test_an_id_that_is_called_cluster_is_not_overwritten(cluster, towns):
    table = cluster(towns.rename(columns={"town": "cluster"})).table
    assert (table["cluster_id"][0], table["cluster"][0]) == ("Town 0", 1)


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda t: t, {"columns": "incom"}, "Did you mean 'income'"),
        (lambda t: t, {"columns": "town"}, "'town' has 120 different values"),
        (lambda t: t, {"colums": "area"}, "Did you mean 'columns'"),
        (lambda t: t, {"components": 2.5}, "a share such as 0.8"),
        (lambda t: t, {"cutoffs": 3, "cutoffs_on": "kind"}, "Cut-offs need numbers"),
        (lambda t: t[["town"]], {}, "No column holds numbers"),
        (lambda t: t.head(0), {}, "The table is empty"),
        (lambda t: t.head(2), {}, "at least 3 rows"),
        (lambda t: t.head(4), {"k": 4}, "at most 3 clusters"),
        (lambda t: pd.concat([t.head(3)] * 20), {"k": 5}, "at most 3 clusters"),
        (lambda t: t.assign(area=t["area"] / (t.index > 0)), {}, "'area' holds inf"),
        (lambda t: t.assign(area=t["area"] * 1e-200), {}, "smaller units"),
        (lambda t: t.assign(area=-t["area"]), {"log": "area"}, "has no logarithm"),
        (lambda t: t.to_numpy(), {}, "Give a pandas DataFrame"),
    ],
)
def test_bad_input_gets_a_plain_message(cluster, towns, change, options, message):
    with pytest.raises(InputError, match=message) as refusal:
        cluster(change(towns), **options)
    assert len(str(refusal.value).splitlines()) <= 2


CODES = {
    "counter": lambda rng: np.r_[np.arange(60) + 561, np.arange(60) + 2981],
    "county": lambda rng: rng.choice([6, 17, 48], 120) * 1000 + 2 * rng.integers(100, size=120) + 1,
    "tract": lambda rng: 100 * rng.integers(1, 9000, 120) + rng.integers(4, size=120),
    "month": lambda rng: np.arange(120) % 12 + 1,
    "date": lambda rng: 20240000 + 100 * rng.integers(1, 13, 120) + rng.integers(1, 29, 120),
    "kind's number": lambda rng: np.repeat([10, 50, 90], [60, 40, 20]),
}


@pytest.mark.parametrize("code", CODES)
def test_a_code_is_known_by_its_values(towns, rng, code):
    assert "v" in choose_columns(towns.assign(v=CODES[code](rng)), ClusterOptions()).left_out


def test_coordinates_are_known_by_their_values(towns, rng):
    places = towns.assign(a=rng.normal(41.8, 0.1, 120).round(6), b=rng.normal(-87.7, 0.1, 120).round(6))
    assert choose_columns(places, ClusterOptions()).used == ["income", "area", "rain"]


def test_a_column_that_only_bends_another_is_left_out(cluster, rng):
    age = rng.uniform(0, 1, 400)
    result = cluster(pd.DataFrame({"age": age, "squared": age**2, "root": age**0.3, "double": 2 * age}))
    assert (result.verdict, result.columns) == ("none", ["age", "double"])
    assert result.left_out["squared"] == "it follows from age"
