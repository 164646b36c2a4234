import json

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import adjusted_rand_score

from benchmarks.generated_tables import answers, classes
from benchmarks.verdict import tree_of
from tests.methods.tables import REFERENCE


@pytest.fixture
def votes(rng):
    """Generated: two parties of 60 and 40, whose members vote with their own nine times in ten."""
    party = np.arange(100) < 60
    line = party[:, None] ^ (np.arange(12) % 2 == 0)
    return pd.DataFrame(line ^ (rng.random(line.shape) < 0.08)).add_prefix("vote"), party


def test_every_way_of_writing_yes_and_no_gives_the_same_answer(cluster, votes):
    table, party = votes
    first, *others = (
        cluster(table.map({True: yes, False: no}.get))
        for yes, no in [(True, False), ("y", "n"), (1, 0), ("Yes ", "NO")]
    )
    assert (first.verdict, first.k) == ("clear", 2)
    assert adjusted_rand_score(party, first.table["cluster"]) == 1
    assert all(other.figures() == first.figures() for other in others)


def test_hidden_classes_are_found_among_categories(cluster):
    table, groups = classes(5001)
    result = cluster(table.head(300))
    assert (result.verdict, result.k) == ("clear", groups.max() + 1)
    assert adjusted_rand_score(groups[:300], result.table["cluster"]) > 0.9
    assert "more often “" in result.clusters[0].description


@pytest.mark.parametrize("sort", ["unrelated", "related", "mixed"])
def test_answers_along_one_range_are_not_groups(sort):
    assert "clear" not in [tree_of(answers(seed, sort).head(200)).grade for seed in range(5000, 5003)]


def test_one_category_beside_numbers_makes_no_groups_even_if_it_is_named(cluster, rng):
    table = pd.DataFrame(rng.normal(size=(200, 3)), columns=list("xyz"))
    table = table.assign(flag=table["x"] > 0.5, area=rng.choice(["north", "south", "east"], 200))
    assert cluster(table).left_out.keys() == {"area"}
    assert [cluster(table).verdict, cluster(table, columns=list(table)).verdict] == ["none", "none"]


@pytest.mark.parametrize(("method", "first_column"), [("MCA", 2), ("FAMD", 0)])
def test_the_components_of_categories_are_factominers(cluster, method, first_column):
    theirs = json.loads((REFERENCE / "reference.json").read_text())[method]
    result = cluster(pd.read_csv(REFERENCE / "mixed.csv").iloc[:, first_column:])
    assert result.pca.explained_variance_ratio == pytest.approx(theirs["shares"])
    assert abs(np.corrcoef(result.table["pc1"], theirs["first"])[0, 1]) == pytest.approx(1)
