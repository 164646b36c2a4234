"""Reads a Parquet file, once it is known to fit in memory."""

from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow.parquet import ParquetFile

from civicflow.tables.grid import check_bytes, check_shape
from civicflow.tables.raw import Column, from_arrow


def read_parquet(content: bytes) -> list[Column]:
    metadata = ParquetFile(pa.BufferReader(content)).metadata
    check_shape(metadata.num_rows, metadata.num_columns)
    _check_size(content, metadata)
    table = ParquetFile(pa.BufferReader(content)).read(use_threads=False)
    return [
        from_arrow(name.strip(), values, lambda at: f"row {at + 1}")
        for name, values in zip(table.column_names, table.columns, strict=True)
        if not (name.startswith("__index_level_") and pa.types.is_integer(values.type))
    ]


def _check_size(content: bytes, metadata: Any) -> None:
    """Measure a Parquet file as it will be in memory. The file itself stores a repeated value only once."""
    size = 0
    texts: dict[str, set[str]] = {}
    for group in map(metadata.row_group, range(metadata.num_row_groups)):
        for at in range(group.num_columns):
            chunk = group.column(at)
            size += chunk.total_uncompressed_size + chunk.num_values * max(
                8, metadata.schema.column(at).length
            )
            if chunk.physical_type == "BYTE_ARRAY":
                texts.setdefault(chunk.path_in_schema, set()).update(chunk.encodings)
    check_bytes(size, len(content))
    coded = [path for path, codes in texts.items() if not any(code.startswith("DELTA") for code in codes)]
    file = ParquetFile(pa.BufferReader(content), read_dictionary=coded)
    for path, codes in texts.items():
        if codes & {"RLE_DICTIONARY", "PLAIN_DICTIONARY", "DELTA_BYTE_ARRAY"}:
            for batch in file.iter_batches(
                1 << 20 if path in coded else 64, columns=[path], use_threads=False
            ):
                size += sum(map(_decoded_size, batch.columns))
                check_bytes(size, len(content))


def _decoded_size(values: pa.Array) -> int:
    if pa.types.is_dictionary(values.type):
        return int(pc.sum(pc.binary_length(values.dictionary).take(values.indices)).as_py() or 0)
    if pa.types.is_struct(values.type):
        return sum(map(_decoded_size, values.flatten()))
    return _decoded_size(values.values) if pa.types.is_nested(values.type) else int(values.nbytes)
