import numpy as np
import pandas as pd
import pytest
from sklearn.cluster import KMeans
from sklearn.decomposition import PCA
from sklearn.metrics import adjusted_rand_score
from sklearn.preprocessing import scale

from civicflow.practice import officials


@pytest.fixture(scope="module")
def generated():
    groups, amounts = officials.generate_wealth(6000, range(2021, 2023), np.random.default_rng(1))
    return groups, *(pd.DataFrame(amounts[:, year], columns=list(officials.SHAPES)) for year in (0, 1))


def test_the_margins_are_the_samples(generated, real_data):
    sample = pd.read_csv(real_data / "declarations" / "summary_stats.csv", index_col=0)
    filings = generated[1]
    assert ((filings == 0).mean() - sample["zero_share"]).abs().max() < 0.025
    common = sample.index[sample["zero_share"] < 0.7]
    assert (np.log(filings[common].where(filings > 0)).mean() - sample["nonzero_ln_mean"]).abs().max() < 0.1


def test_the_rank_correlations_are_near_the_samples(generated, real_data):
    sample = pd.read_csv(real_data / "declarations" / "spearman.csv", index_col=0)
    errors = (generated[1].corr("spearman") - sample).stack().dropna()
    # In 501 rows a correlation has a standard error of 0.045 itself.
    assert np.sqrt((errors**2).mean()) < 0.09


def test_k_means_on_logarithms_finds_the_planted_groups(generated):
    groups, filings, _ = generated
    points = PCA(2).fit_transform(scale(np.log1p(filings)))
    assert adjusted_rand_score(groups, KMeans(3, n_init=3, random_state=0).fit_predict(points)) > 0.5


def test_nobodys_amounts_jump_from_one_year_to_the_next(generated):
    _, before, after = generated
    growth = (after / before).where(before > 1).stack().dropna()
    assert growth.between(0.75, 1.5).all()
