import itertools

import pandas as pd
import pytest

from civicflow.storage import records
from civicflow.storage.batch import Batch
from civicflow.storage.dataset import Dataset


@pytest.fixture
def store(db):
    """Load rows into city/places, keyed by id, as the next run. `at` dates the load."""
    runs = itertools.count(1)

    def load(rows, *, origin="declared", source="places", evidence=None, **terms):
        batch = Batch.of(pd.DataFrame(rows), evidence, **{"key": ["id"], "run": next(runs), **terms})
        return records.load(db, Dataset("city", source, origin), batch)

    return load


@pytest.fixture
def sql(db):
    def query(statement):
        with db.begin() as connection:
            result = connection.exec_driver_sql(statement, execution_options={"no_parameters": True})
            return [tuple(row) for row in result] if result.returns_rows else None

    return query
