"""The plain view of each dataset's current rows, for SQL tools to read."""

import re
from collections.abc import Callable, Sequence
from itertools import count

import sqlalchemy as sa

from civicflow.storage.dataset import DECLARED, Dataset
from civicflow.storage.loads import StoredColumn, datasets
from civicflow.storage.versions import Versions

POSTGRES_NAME_BYTES = 63


def free_view_name(connection: sa.Connection, dataset: Dataset) -> str:
    """Name a dataset's view `study__source`. An edition adds its name, and any other origin `input`."""
    other = "input" if re.search(r"[/\\]", dataset.origin) else dataset.origin
    parts = [dataset.study, dataset.source] + [other] * (dataset.origin != DECLARED)
    name = "__".join(re.sub(r"\W", "_", part.lower()) for part in parts)
    name = re.sub("^(?=sqlite_)", "_", name)  # SQLite keeps these names for itself.
    inspector = sa.inspect(connection)
    taken = {*connection.scalars(sa.select(datasets.c.view_name))}
    taken |= {known.lower() for known in inspector.get_table_names() + inspector.get_view_names()}
    return _fitted(name, taken.__contains__)


def show_in_view(
    versions: Versions, view: str, columns: Sequence[StoredColumn], before: Sequence[StoredColumn]
) -> None:
    """Make the plain view of the current rows, which SQL tools read, show these columns."""
    connection = versions.connection
    names = [column.name for column in columns]
    verb = "CREATE"
    if connection.dialect.name == "postgresql":
        names = _postgres_names(names)
        verb = "CREATE OR REPLACE"  # Where it can be done, this keeps the view's grants and dependants.
    if verb == "CREATE" or columns[: len(before)] != before:
        connection.exec_driver_sql(f"DROP VIEW IF EXISTS {_quoted(view)}")
    listed = ", ".join(f"{c.field} AS {_quoted(name)}" for c, name in zip(columns, names, strict=True))
    connection.exec_driver_sql(
        f"{verb} VIEW {_quoted(view)} AS SELECT {listed} FROM {versions.table} "
        f"WHERE {versions.table}.valid_to IS NULL",
        execution_options={"no_parameters": True},
    )


def _postgres_names(names: Sequence[str]) -> list[str]:
    """Shorten and number long names. Postgres would cut them, and so merge those that begin alike."""
    taken = set(names)
    fitted = []
    for name in names:
        fitted.append(_fitted(name, taken.__contains__) if len(name.encode()) > POSTGRES_NAME_BYTES else name)
        taken.add(fitted[-1])
    return fitted


def _fitted(name: str, is_taken: Callable[[str], bool]) -> str:
    """Cut a name to Postgres's length, and number it if the result is taken."""
    endings = (f"_{number}" if number > 1 else "" for number in count(1))
    names = (name.encode()[: POSTGRES_NAME_BYTES - len(end)].decode(errors="ignore") + end for end in endings)
    return next(name for name in names if not is_taken(name))


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'
