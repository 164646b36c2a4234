"""Reads the real tables in the shared data. Pass the `real_data` fixture."""

from zipfile import ZipFile

import pandas as pd


def real_table(real_data, name):
    with ZipFile(real_data / "tables" / "tables.zip") as archive, archive.open(f"{name}.csv") as file:
        # One of its columns mixes numbers with words, and no test needs it.
        return pd.read_csv(file).drop(columns="ReturningCandidate", errors="ignore")
