"""Gives a source's columns their types, as its options say."""

from collections.abc import Collection

import pandas as pd

from civicflow.scrapers.options import BaseSource, HtmlSource, JsonSource, PortalSource
from civicflow.scrapers.rows import Rows
from civicflow.tables.cells import typed
from civicflow.tables.columns import column_type, fold
from civicflow.tables.options import CellOptions, ReadOptions


def read_options(source: BaseSource) -> ReadOptions:
    """Return the source's ways of reading cells, with the types and date formats of its fields."""
    fields = source.readings()
    types = {n: kind for n, f in fields.items() if (kind := f.type or (f.format and "date"))} | source.types
    given = {name: getattr(source, name) for name in ReadOptions.model_fields}
    if isinstance(source, HtmlSource):
        del given["table"]  # There it is a selector.
    return ReadOptions(**given | {"types": types})


def cell_options(source: BaseSource) -> CellOptions:
    """Return the source's ways of reading a single cell."""
    return CellOptions(**read_options(source).model_dump(include=set(CellOptions.model_fields)))


def settled(stored: pd.DataFrame, cells: CellOptions, as_text: Collection[str] = ()) -> pd.DataFrame:
    """Return stored rows with a type for each column of text, unless it is declared or stays `as_text`."""
    table, known = stored.copy(deep=False), set(map(fold, [*cells.types, *as_text]))
    if text := [name for name in table if column_type(table[name]) == "text" and fold(name) not in known]:
        found = typed(table[text], cells, infer=True, needed=[])
        told, found.attrs = found.attrs, {}
        table[list(found)] = found
        table.attrs = told
    return table


def converted(rows: pd.DataFrame | Rows, source: BaseSource) -> pd.DataFrame:
    """Give the declared columns their types. A cell that does not fit is kept as written."""
    options = read_options(source)
    if isinstance(source, JsonSource | PortalSource):
        options = options.model_copy(update={"decimal": source.decimal or "."})
    new = {fold(old): name for old, name in source.rename.items()}

    def renamed() -> pd.DataFrame:
        """Nothing here holds on to the frame, so `typed` can free a large crawl's columns one by one."""
        frame = rows.frame() if isinstance(rows, Rows) else rows
        return frame.rename(columns=lambda name: new.get(fold(name), name)) if new else frame

    return typed(renamed(), options, infer=False, needed=[], formats=date_formats(source))


def date_formats(source: BaseSource) -> dict[str, list[str]]:
    """Return the date format of each field that declares one."""
    return {name: [field.format] for name, field in source.readings().items() if field.format}


def with_constants(frame: pd.DataFrame, source: BaseSource) -> pd.DataFrame:
    """Add a column for each of the source's constants that the rows lack."""
    present = {fold(name) for name in frame.columns}
    lacking = {name: value for name, value in source.constants.items() if fold(name) not in present}
    if not lacking:
        return frame
    constants = typed(pd.DataFrame([lacking], dtype=object), read_options(source), infer=False)
    return frame.assign(**{name: values.array.repeat(len(frame)) for name, values in constants.items()})
