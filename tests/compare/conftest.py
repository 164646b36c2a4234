import pandas as pd
import pytest

import civicflow
from civicflow.analysis.compare.section import section
from civicflow.report.wording import worded


@pytest.fixture
def compared():
    """Gives the table, and all that the section says, as one text."""

    def call(rows, /, **options):
        result = civicflow.compare(pd.DataFrame(rows), **options)
        with worded({}, options.get("rows_are", "")):
            return result.table, " ".join(section(result).sentences)

    return call
