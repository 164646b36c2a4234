import json

import numpy as np
import pandas as pd
import pytest

from tests.methods.tables import REFERENCE


@pytest.fixture(scope="session")
def europe(real_data):
    return with_r(real_data / "europe", "european_jobs.csv")


@pytest.fixture(scope="session")
def generated():
    return with_r(REFERENCE, "numbers.csv")


@pytest.fixture(scope="session", params=["generated", "europe"])
def checked_by_r(request):
    """A standardised table, and R's results on it."""
    return request.getfixturevalue(request.param)


def with_r(folder, name):
    table = pd.read_csv(folder / name).select_dtypes("number")
    return ((table - table.mean()) / table.std()).to_numpy(), json.loads(
        (folder / "reference.json").read_text()
    )


@pytest.fixture(scope="session")
def schools(real_data):
    """The 640 Chicago schools as published: five survey scores, and income as a share of the highest."""
    table = pd.read_csv(real_data / "schools/schools_2018.csv", na_values=[-1])
    table = table[table.iloc[:, 2:].isna().sum(axis=1) <= 2]
    scores = table.iloc[:, 2:].apply(lambda school: school.fillna(school.median()), axis=1)
    incomes = pd.read_csv(real_data / "schools/incomes.csv", index_col="zip")["median_income"]
    zips = table["address"].str[-5:].astype(int).replace(60627, 60827)
    income = zips.map(incomes.where(incomes > 0, incomes.median()))
    return np.column_stack([scores, 100 * income / income.max()])
