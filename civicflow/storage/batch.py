"""One collection's rows on their way into the history, with all that is needed to store them later."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Self

import pandas as pd
import pyarrow as pa
from pydantic import BaseModel, Field

from civicflow.storage import cells
from civicflow.storage.dataset import Coverage, Part
from civicflow.tables.columns import find_column, find_columns
from civicflow.tables.options import CellOptions

EVIDENCE = pa.schema([("list_page", pa.int64()), ("page", pa.int64()), ("stale", pa.bool_())])


class Terms(BaseModel, frozen=True, extra="forbid", defer_build=True):
    """How a batch is to be stored."""

    run: int
    """The run that collected it, or 0 for an import."""
    key: list[str] = Field(default_factory=list)
    covers: Coverage = "everything"
    ignore: list[str] = Field(default_factory=list)
    """The columns in which a difference makes no new version."""
    cells: CellOptions = Field(default_factory=CellOptions)
    at: datetime | None = None
    """When it was collected, if that is not now."""
    reading: bool = False
    """Whether the rows come from archived pages that were parsed again."""
    held: bool = False
    """Whether it waited for a person to accept it, so that its own run reported none of its changes."""
    imported: str | None = None
    """The file or commit that `civicflow import` took it from."""


@dataclass(frozen=True)
class Batch:
    """The rows of one collection, with their evidence and the terms on which they are stored."""

    rows: pa.Table
    evidence: pa.Table
    """For each row, its page, the list page that gave its other fields, and whether its details are old."""
    terms: Terms
    dropped: Sequence[str | bytes] = ()
    """The keys, or without a key the fingerprints, of records to retire although they are not covered."""

    @classmethod
    def of(cls, rows: pd.DataFrame, evidence: pd.DataFrame | None = None, **terms: Any) -> Self:
        """Make a batch of typed rows. `evidence` may have any of the columns of `EVIDENCE`."""
        table, key, given = cells.to_arrow(rows), terms.pop("key") or [], {} if evidence is None else evidence
        if len(table):
            key = find_columns(table.column_names, key)
            if isinstance(covers := terms.get("covers"), Part):
                find_column(table.column_names, covers.column)
        columns = [
            pa.array(given[name], kind, from_pandas=True) if name in given else pa.nulls(len(table), kind)
            for name, kind in zip(EVIDENCE.names, EVIDENCE.types, strict=True)
        ]
        return cls(table, pa.table(columns, schema=EVIDENCE), Terms(key=key, **terms))

    def to_bytes(self) -> bytes:
        """Write the batch as one Arrow table, whose first columns are the evidence."""
        names = [*EVIDENCE.names, *self.rows.column_names]
        about = {"terms": self.terms.model_dump_json(by_alias=True, exclude_defaults=True)}
        return cells.to_bytes(pa.table([*self.evidence.columns, *self.rows.columns], names, metadata=about))

    @classmethod
    def from_bytes(cls, content: bytes) -> Self:
        table = cells.from_bytes(content)
        evidence, rows = (
            table.select(range(len(EVIDENCE))),
            table.select(range(len(EVIDENCE), table.shape[1])),
        )
        return cls(rows, evidence, Terms.model_validate_json(table.schema.metadata[b"terms"]))
