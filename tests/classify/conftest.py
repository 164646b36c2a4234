import pytest

from benchmarks.generated_ledger import hide, ledger
from civicflow import classify


@pytest.fixture(scope="session")
def usual():
    """A table with the true labels, the same with a third of its names blank, and its result."""
    truth = ledger(300, 1_500, noise=0.3, years=4)
    table = hide(truth, 1 / 3)
    return truth, table, classify(table, text="account", label="kind", amount="spent", precision=0.8)
