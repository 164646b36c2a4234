"""Packs scraped records into columns as they arrive. As dicts, a large crawl would take gigabytes."""

from array import array
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import pandas as pd
import pyarrow as pa

from civicflow.errors import CivicflowError
from civicflow.tables.arrays import release_memory

_ARROW_TYPES = {str: pa.string(), int: pa.int64(), float: pa.float64()}


class Rows:
    """The records of one crawl, with the pages that they came from."""

    def __init__(self, chunk: int = 2000) -> None:
        self._chunk, self._gaps = chunk, pa.nulls(chunk, pa.large_string())
        self.pages, self.list_pages, self.pdf_pages = array("q"), array("q"), array("q")
        """Each row's page in the archive, that of its list, and its page of a PDF. 0 is none."""
        self._loose: list[Mapping[str, Any]] = []
        self._chunks: list[tuple[int, dict[str, pa.Array | list[Any]]]] = []
        self._names: dict[str, None] = {}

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
        """Return the records as an untyped table. The packed columns are handed over, so call this once."""
        self._pack()
        release_memory(len(self.pages), len(self._names))
        columns = {name: self._column(name) for name in self._names}
        return pd.DataFrame(columns, index=pd.RangeIndex(len(self.pages)), copy=False)

    def _pack(self) -> None:
        records, self._loose = self._loose, []
        names = dict.fromkeys(name for record in records for name in record)
        self._names |= names  # Typing joins names such as Town and town, unless a row has both.
        columns = {name: _packed([record.get(name) for record in records]) for name in names}
        self._chunks.append((len(records), columns))

    def _column(self, name: str) -> pd.Series:
        parts: list[Any] = [chunk.pop(name, pa.nulls(length)) for length, chunk in self._chunks]
        kinds = {getattr(part, "type", None) for part in parts} - {pa.null()}
        if not kinds:  # All empty columns share one chunk of gaps.
            gaps = [self._gaps[: len(part)] for part in parts]
            return pd.Series(pd.arrays.ArrowExtensionArray(pa.chunked_array(gaps)))
        if len(kinds) == 1 and (kind := kinds.pop()):
            chunks = [pa.nulls(len(part), kind) if part.type != kind else part for part in parts]
            return pd.Series(pd.arrays.ArrowExtensionArray(pa.chunked_array(chunks, kind)))
        values = [value for part in parts for value in (part if isinstance(part, list) else part.to_pylist())]
        return pd.Series(values, dtype=object)


def _packed(values: list[Any]) -> pa.Array | list[Any]:
    """Return values of one plain type as an array that holds each only once, and others as they are."""
    kinds = set(map(type, values)) - {type(None)}
    if not kinds:
        return pa.nulls(len(values))
    if kinds == {int, float} and all(abs(value) < 2**53 for value in values if type(value) is int):
        kinds = {float}
    if len(kinds) == 1 and (kind := _ARROW_TYPES.get(kinds.pop())):
        with suppress(OverflowError, UnicodeError, pa.ArrowInvalid):
            return pa.array(values, kind).dictionary_encode().cast(pa.dictionary(pa.int16(), kind))
    return values
