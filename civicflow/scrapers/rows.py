"""Gathers scraped records into columns, and converts them with the source's options."""

from array import array
from collections.abc import Collection, Mapping
from contextlib import suppress
from typing import Any

import pandas as pd
import pyarrow as pa

from civicflow.errors import CivicflowError
from civicflow.scrapers.options import BaseSource, HtmlSource, JsonSource, PortalSource
from civicflow.tables.cells import typed
from civicflow.tables.columns import column_type, fold
from civicflow.tables.options import CellOptions, ReadOptions

CODED = pa.dictionary(pa.int16(), pa.string())
"""Most columns repeat a few values, so a chunk keeps each text once."""
PACKED = {str: CODED, int: pa.int64(), float: pa.float64()}
DTYPES = {CODED: pd.ArrowDtype(CODED), pa.int64(): pd.Int64Dtype()}


class Rows:
    """This packs records into columns as they come. As dicts, those of a large crawl would take gigabytes."""

    def __init__(self, chunk: int = 2000) -> None:
        self._chunk = chunk
        self.pages, self.list_pages, self.pdf_pages = array("q"), array("q"), array("q")
        """Each row's page in the archive, that of its list, and its page of a PDF. 0 is none."""
        self._loose: list[Mapping[str, Any]] = []
        self._chunks: list[tuple[int, dict[str, pa.Array | list[Any]]]] = []
        self._names: dict[str, str] = {}

    def add(self, record: Mapping[str, Any], page: int) -> None:
        if not isinstance(record, Mapping):
            raise CivicflowError(f"A scraper yields records or dicts, not {record!r:.60}.")
        self._loose.append(dict(record))
        self.pages.append(getattr(record, "page", page))
        self.list_pages.append(getattr(record, "list_page", 0))
        self.pdf_pages.append(getattr(record, "pdf_page", 0))
        if len(self._loose) >= self._chunk:
            self._pack()

    def frame(self) -> pd.DataFrame:
        self._pack()
        columns = {name: self._column(name) for name in self._names.values()}
        return pd.DataFrame(columns, index=pd.RangeIndex(len(self.pages)), copy=False)

    def _pack(self) -> None:
        records, self._loose = self._loose, []
        columns: dict[str, list[Any]] = {}
        for written in dict.fromkeys(name for record in records for name in record):
            # A header that changes its case between pages is one column.
            name = self._names.setdefault(fold(str(written)), str(written).strip())
            values = [record.get(written) for record in records]
            if name in columns:
                pairs = list(zip(columns[name], values, strict=True))
                if any(a is not None and b is not None and a != b for a, b in pairs):
                    raise CivicflowError(
                        f"A row has both {name!r} and {written!r}. Name them apart in `fields`."
                    )
                values = [b if a is None else a for a, b in pairs]
            columns[name] = values
        self._chunks.append((len(records), {name: _packed(values) for name, values in columns.items()}))

    def _column(self, name: str) -> pd.Series:
        parts: list[Any] = [chunk.pop(name, pa.nulls(length)) for length, chunk in self._chunks]
        kinds = {getattr(part, "type", None) for part in parts} - {pa.null()}
        if len(kinds) <= 1 and (kind := kinds.pop() if kinds else PACKED[str]):
            chunks = [pa.nulls(len(part), kind) if part.type != kind else part for part in parts]
            return pa.chunked_array(chunks, kind).to_pandas(types_mapper=DTYPES.get)
        values = [value for part in parts for value in (part if isinstance(part, list) else part.to_pylist())]
        return pd.Series(values, dtype=object)


def _packed(values: list[Any]) -> pa.Array | list[Any]:
    kinds = set(map(type, values)) - {type(None)}
    if not kinds:
        return pa.nulls(len(values))
    if kinds == {int, float} and all(abs(value) < 2**53 for value in values if type(value) is int):
        kinds = {float}
    if len(kinds) == 1 and (kind := PACKED.get(kinds.pop())):
        with suppress(OverflowError, UnicodeError, pa.ArrowInvalid):
            return (
                pa.array(values, kind.value_type).dictionary_encode().cast(kind)
                if kind == CODED
                else pa.array(values, kind)
            )
    return values


def read_options(source: BaseSource) -> ReadOptions:
    """Return the source's ways of reading cells, with the types and date formats of its fields."""
    fields = source.readings()
    types = {n: kind for n, f in fields.items() if (kind := f.type or (f.format and "date"))} | source.types
    given = {name: getattr(source, name) for name in ReadOptions.model_fields}
    if isinstance(source, HtmlSource):
        del given["table"]  # There it is a selector.
    return ReadOptions(**given | {"types": types})


def cell_options(source: BaseSource) -> CellOptions:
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
    return {name: [field.format] for name, field in source.readings().items() if field.format}


def with_constants(frame: pd.DataFrame, source: BaseSource) -> pd.DataFrame:
    present = {fold(name) for name in frame.columns}
    lacking = {name: value for name, value in source.constants.items() if fold(name) not in present}
    if not lacking:
        return frame
    constants = typed(pd.DataFrame([lacking], dtype=object), read_options(source), infer=False)
    return frame.assign(**{name: values.array.repeat(len(frame)) for name, values in constants.items()})
