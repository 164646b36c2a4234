"""Real tables whose groups are known, and real tables that have none."""

from functools import cache
from zipfile import ZipFile

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import adjusted_rand_score

from benchmarks.real_tables import CONTINUA, KNOWN_GROUPS


@pytest.fixture(scope="module")
def read(real_data):
    """A table less its known groups, and those groups."""

    def table(name):
        with ZipFile(real_data / "tables/tables.zip") as archive:
            rows = pd.read_csv(archive.open(f"{name}.csv"))
        return rows, rows.pop(KNOWN_GROUPS[name]) if name in KNOWN_GROUPS else None

    return table


@pytest.fixture(scope="module")
def found(cluster, read):
    return cache(lambda name: cluster(read(name)[0], max_k=10, starts=1))


def test_the_known_groups_are_found_with_a_mean_agreement_of_seven_tenths(read, found):
    scores = [adjusted_rand_score(read(n)[1], found(n).table["cluster"].fillna(0)) for n in KNOWN_GROUPS]
    assert np.mean(scores) >= 0.7
    assert "none" not in [found(name).verdict for name in KNOWN_GROUPS]


@pytest.mark.parametrize("name", CONTINUA)
def test_a_continuum_is_not_clear(found, name):
    assert found(name).verdict != "clear"


@pytest.mark.parametrize(
    ("name", "codes"), [("midwest", ["PID"]), ("police_tracts", ["state_fp", "tract_ce"])]
)
def test_identifiers_make_no_groups(found, name, codes):
    assert found(name).verdict == "none"
    assert not set(codes) & set(found(name).columns)


@pytest.mark.parametrize("name", ["penguins", "seeds"])
def test_a_third_kind_is_found_within_one_of_two_groups(found, name):
    assert (found(name).verdict, found(name).k) == ("clear", 3)
    assert [branch.path for branch in found(name).tree] == ["", "1", "1.1", "1.2", "2"]


def test_neither_the_seed_nor_the_order_of_the_rows_changes_the_groups(cluster, read, found):
    again = cluster(read("olive")[0].sample(frac=1, random_state=1), max_k=10, starts=1, seed=3)
    assert (again.verdict, again.at_least) == (found("olive").verdict, found("olive").at_least)
    assert adjusted_rand_score(again.table["cluster"].sort_index(), found("olive").table["cluster"]) == 1


def test_the_zoo_is_clustered_on_all_of_its_traits(read, found):
    assert {"hair", "feathers", "milk", "legs"} <= set(found("zoo").columns)
