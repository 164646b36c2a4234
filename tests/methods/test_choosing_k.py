"""The gap statistic and the indices, against R's `cluster` and NbClust 3.0.1.

Where NbClust departs from an index's definition, two things are checked: that our value is the definition's,
worked out the slow way, and that the departure described in docs/methods.md accounts for NbClust's value.
"""

import json
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.cluster import hierarchy
from scipy.spatial.distance import pdist, squareform
from sklearn.metrics import silhouette_samples

from civicflow.analysis.methods import choosing as voting
from civicflow.analysis.methods.choosing import GRAPHS, VOTERS, gap_statistic, vote
from civicflow.analysis.methods.hierarchy import cut, linkage
from civicflow.analysis.methods.kmeans import kmeans_sweep
from tests.methods.tables import planted

# fmt: off
R_NAMES = dict(zip([*VOTERS, *GRAPHS], [
    "kl", "ch", "hartigan", "ccc", "scott", "marriot", "trcovw", "tracew", "friedman", "rubin", "cindex",
    "db", "silhouette", "duda", "pseudot2", "beale", "ratkowsky", "ball", "ptbiserial", "frey", "mcclain",
    "dunn", "sdindex", "sdbw", "hubert", "dindex",
], strict=True))
# fmt: on


def scatter(rows):
    return (rows - rows.mean(axis=0)).T @ (rows - rows.mean(axis=0))


def slowly(table, labels, finer):
    """The ingredients of the indices, for one cut of a tree and the next."""
    n, p = table.shape
    clusters = [table[labels == cluster] for cluster in np.unique(labels)]
    divided = next(labels == c for c in np.unique(labels) if len(set(finer[labels == c])) == 2)
    before = scatter(table[divided]).trace()
    after = sum(scatter(table[finer == half]).trace() for half in set(finer[divided]))
    distances, apart = pdist(table), pdist(labels[:, None]) > 0
    centres = np.array([rows.mean(axis=0) for rows in clusters])[labels]
    return SimpleNamespace(
        n=n,
        p=p,
        k=len(clusters),
        table=table,
        labels=labels,
        T=scatter(table),
        W=sum(map(scatter, clusters)),
        m=divided.sum(),
        lone_half=np.unique_counts(finer[divided]).counts.min() == 1,
        twin_half=len(set(np.bincount(labels)) & set(np.unique_counts(finer[divided]).counts)) > 0,
        before=before,
        after=after,
        d=distances,
        apart=apart,
        inside=distances[~apart],
        between_centres=pdist(centres),
    )


def c_index(s, least, most):
    return (s.inside.sum() - least) / (most - least)


def widths(s, alone):
    return np.where(np.bincount(s.labels)[s.labels] == 1, alone, silhouette_samples(s.table, s.labels)).mean()


def beale(s, divisor):
    return (s.before - s.after) / s.after / divisor((s.m - 1) / (s.m - 2), 2 ** (2 / s.p))


def cubic(s, divided):
    sides = np.sqrt(np.linalg.eigvalsh(s.T)[::-1])

    def cubes(dimensions):
        return sides / (sides[:dimensions].prod() / s.k) ** (1 / dimensions)

    q = divided(cubes)
    u = cubes(q)
    ratio = (sum(1 / (s.n + u[:q])) + sum(u[q:] ** 2 / (s.n + u[q:]))) / sum(u**2)
    expected = 1 - ratio * (s.n - s.k) ** 2 / s.n * (1 + 4 / s.n)
    gain = np.log((1 - expected) * s.T.trace() / s.W.trace())
    return gain * np.sqrt(s.n * q / 2) / (0.001 + expected) ** 1.2


def hubert_with_variances(s):
    first, second = squareform(s.d), squareform(s.between_centres)
    product = np.mean((s.d - first.mean()) * (s.between_centres - second.mean()))
    return product / np.linalg.norm(first.var(axis=0)) / np.linalg.norm(second.var(axis=0))


DEPARTURES = {  # The definition, and what NbClust computes.
    "Hartigan": (
        lambda s: (s.before - s.after) / (s.W.trace() - s.before + s.after) * (s.n - s.k - 1),
        lambda s: (s.before - s.after) / (s.W.trace() - s.before + s.after) * (s.n - s.k),
    ),
    "Cubic clustering criterion": (
        lambda s: cubic(s, lambda u: max(q for q in range(1, min(s.k - 1, s.p) + 1) if u(q)[q - 1] >= 1)),
        lambda s: cubic(s, lambda u: min(sum(u(s.p) >= 1), s.k - 1)),
    ),
    "Marriott": (
        lambda s: s.k**2 * np.linalg.det(s.W) / np.linalg.det(s.T),
        lambda s: s.k**2 * np.linalg.det(s.W),
    ),
    "Friedman": (
        lambda s: (np.linalg.inv(s.W) @ (s.T - s.W)).trace(),
        lambda s: (np.linalg.inv(s.W) * (s.T - s.W)).trace(),
    ),
    "Rubin": (lambda s: np.linalg.det(s.T) / np.linalg.det(s.W), lambda s: s.T.trace() / s.W.trace()),
    "C index": (
        lambda s: c_index(s, np.sort(s.d)[: len(s.inside)].sum(), np.sort(s.d)[-len(s.inside) :].sum()),
        lambda s: c_index(
            s,
            len(s.inside) * min(s.inside.min(), 1 if np.bincount(s.labels).min() == 1 else np.inf),
            len(s.inside) * s.inside.max(),
        ),
    ),
    "Silhouette": (lambda s: widths(s, alone=0), lambda s: widths(s, alone=1)),
    "Duda-Hart": (lambda s: s.after / s.before,) * 2,
    "Pseudo t2": (lambda s: (s.before - s.after) / (s.after / (s.m - 2)),) * 2,
    "Beale": (lambda s: beale(s, lambda a, b: a * b - 1), lambda s: beale(s, lambda a, b: a * (b - 1))),
    "Point-biserial": (
        lambda s: stats.pointbiserialr(s.apart, s.d).statistic,
        lambda s: stats.pointbiserialr(s.apart, s.d).statistic * s.d.std() / s.d.std(ddof=1),
    ),
    "McClain-Rao": (
        lambda s: s.inside.mean() / s.d[s.apart].mean(),
        lambda s: s.inside.mean() / s.d[s.apart].mean() * s.apart.sum() / len(s.inside),
    ),
    "Hubert": (lambda s: stats.pearsonr(s.d, s.between_centres).statistic, hubert_with_variances),
}
SPLIT_TESTS = ("Duda-Hart", "Pseudo t2", "Beale")


@pytest.fixture(scope="module", params=["generated", "europe", "hobbies"])
def case(request):
    if request.param != "hobbies":
        table, r_says = request.getfixturevalue(request.param)
        method, reference = "complete", r_says["NbClust"]["complete"]
    else:
        real_data = request.getfixturevalue("real_data")
        table = pd.read_csv(real_data / "hobbies/hobbies_imputed_mds3.csv", index_col=0).to_numpy()
        hobbies = json.loads((real_data / "hobbies/reference.json").read_text())
        method, reference = "ward", hobbies["imputed"]["NbClust_mds3"]
    ks = reference["k"]
    cuts = {k: hierarchy.cut_tree(hierarchy.linkage(table, method), k).ravel() for k in [*ks, ks[-1] + 1]}
    found = vote(table, cuts)
    return SimpleNamespace(
        ks=ks,
        ours={ballot.index: ballot.values for ballot in found.ballots} | found.graphs,
        choices={ballot.index: ballot.k for ballot in found.ballots},
        theirs={
            name.lower(): dict(zip(ks, row, strict=True)) for name, row in reference["All.index"].items()
        },
        their_choices={name.lower(): k for name, k in reference["Best.nc"].items()},
        slow={k: slowly(table, cuts[k], cuts[k + 1]) for k in ks},
    )


@pytest.mark.parametrize("index", [index for index in R_NAMES if index not in DEPARTURES])
def test_an_index_that_nbclust_computes_as_published_has_its_values(case, index):
    assert case.ours[index] == pytest.approx(case.theirs[R_NAMES[index]], abs=6e-5)


@pytest.mark.parametrize("index", DEPARTURES)
def test_an_index_follows_its_definition_and_the_noted_departure_explains_nbclusts(case, index):
    definition, departure = DEPARTURES[index]
    theirs = case.theirs[R_NAMES[index]]
    for k, slow in case.slow.items():
        if index in SPLIT_TESTS and slow.m == 2:
            continue
        assert case.ours[index][k] == pytest.approx(definition(slow))
        # NbClust measures a half that is one row across its columns, as if they were rows.
        # It also looks for the halves by their sizes, and may take another cluster of the same size.
        if not (index in SPLIT_TESTS and (slow.lone_half or slow.twin_half)):
            assert theirs[k] == pytest.approx(departure(slow), abs=6e-5, rel=1e-7), k


@pytest.mark.parametrize("index", [i for i in VOTERS if i not in SPLIT_TESTS])
def test_given_nbclusts_values_each_rule_makes_its_choice(case, index):
    values, rule = case.theirs[R_NAMES[index]], VOTERS[index][1]
    choice = case.their_choices[R_NAMES[index]]
    if choice == 1:
        with pytest.raises(voting.Undefined):
            rule(values.get, None, case.ks)
    else:
        assert rule(lambda k: values.get(k, np.nan), None, case.ks) == choice


@pytest.mark.parametrize("index", SPLIT_TESTS)
def test_the_tests_of_a_split_stop_where_nbclusts_do(case, index):
    assert case.choices[index] == case.their_choices[R_NAMES[index]]


def sweep(table, most=8):
    return {k: fit.labels for k, fit in kmeans_sweep(table, range(2, most + 1), starts=10).items()}


@pytest.mark.parametrize("k", [2, 3, 5])
def test_the_vote_and_the_tests_of_a_split_find_planted_groups(k):
    table, _ = planted(300, k=k)
    found = vote(table, sweep(table))
    assert (found.k, list(found.tally)) == (k, [2, 3, 4, 5, 6, 7]) and found.tally[k] >= 14
    assert {ballot.k for ballot in found.ballots if ballot.index in ("Duda-Hart", "Pseudo t2")} == {k}
    assert list(found.graphs) == ["Hubert", "D index"] and len(found.ballots) == 24


@pytest.mark.parametrize(("name", "part"), [("generated", np.s_[:10, :3]), ("europe", np.s_[:])])
def test_the_vote_goes_on_where_a_split_divides_a_cluster_of_two(request, name, part):
    table, r_says = request.getfixturevalue(name)
    table = table[part]
    tree = linkage(table, "ward")
    ballots = {ballot.index: ballot for ballot in vote(table, {k: cut(tree, k) for k in range(2, 9)}).ballots}
    theirs = r_says["NbClust"]["ward.D2"]["one_index_at_a_time_k2_to_7"]
    assert None in ballots["Beale"].values.values() and ballots["Beale"].k
    for index in ballots.keys() - DEPARTURES:
        assert list(ballots[index].values.values()) == pytest.approx(
            theirs[R_NAMES[index]]["values"], abs=6e-5
        )


def test_indices_that_need_an_inverse_abstain_when_columns_depend_on_each_other():
    table, _ = planted(100)
    table = np.column_stack([table, table.sum(axis=1)])
    found = vote(table, sweep(table))
    abstaining = {ballot.index for ballot in found.ballots if "depend on each other" in ballot.abstains}
    assert abstaining == {"Scott-Symons", "Marriott", "Friedman", "Rubin"} and found.k == 3
    assert sum(found.tally.values()) == sum(not ballot.abstains for ballot in found.ballots)


def test_a_sample_for_the_vote_misses_no_cluster():
    table, groups = planted(20_000, k=2)
    table[7] += 500
    found = vote(table, {2: groups, 3: np.where(np.arange(len(table)) == 7, 2, groups)}, candidates=[2, 3])
    assert found.rows == 2001 and found.ballots[1].values[3] > found.ballots[1].values[2]


def test_the_gap_statistic_is_rs(checked_by_r):
    table, r_says = checked_by_r
    theirs = r_says["clusGap"]["d.power2"]
    found = gap_statistic(table, range(2, 11), references=500)
    # R halves every sum of squares, which cancels in the gap.
    np.testing.assert_allclose(found.log_w[:7], np.log(2) + np.array(theirs["logW"][:7]))
    np.testing.assert_allclose(found.gap, theirs["gap"], atol=0.02)
    np.testing.assert_allclose(found.error, theirs["SE.sim"], atol=0.01)
    assert found.k == theirs["best"]["Tibs2001SEmax"]


def test_the_gap_statistic_finds_planted_groups_on_a_sample():
    found = gap_statistic(planted(5000)[0], range(2, 7))
    assert (found.k, found.rows) == (3, 2000)
