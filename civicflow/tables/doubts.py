"""Reads again the columns that were left as text, and tells which columns a note on reading is about."""

import re
from collections.abc import Mapping
from typing import Any

import pandas as pd

from civicflow.tables.cells import typed
from civicflow.tables.columns import column_type
from civicflow.tables.options import CellOptions

_QUOTED = r"'[^']*'|\"[^\"]*\""
_CITED = re.compile(rf"(?:^|, )column (?P<name>{_QUOTED})|^In (?P<counted>.*), [\d,]+ cells? did not fit")


def with_reading(frame: pd.DataFrame, options: CellOptions) -> pd.DataFrame:
    """Note in `attrs["reading"]` the options with which each doubted column can be read again."""
    kept = options.model_dump(include=CellOptions.model_fields.keys() - {"types"})
    frame.attrs["reading"] = dict.fromkeys(frame.attrs.get("doubts", {}), kept)
    return frame


def read_again(text: pd.Series, reading: Mapping[str, Any]) -> pd.DataFrame | None:
    """Return a column of text in another type, if it now leaves no doubt. The `attrs` have any notes."""
    read = typed(text.to_frame(), CellOptions(**reading), infer=True, needed=[])
    return None if column_type(read.iloc[:, 0]) == "text" or read.attrs.get("doubts") else read


def left_as_text(frame: pd.DataFrame) -> list[str]:
    """Return the columns that could not be read for sure, and so are text."""
    doubts = frame.attrs.get("doubts", {})
    return [name for name in doubts if name in frame and column_type(frame[name]) == "text"]


def columns_noted(note: str) -> list[str]:
    """Return the columns that a note is about. A note on whole rows, or on very many columns, gives none."""
    if not (cited := _CITED.search(note)) or re.search(r" and [\d,]+ more\.$", note):
        return []
    others = re.findall(_QUOTED, note.partition(" The same goes for ")[2])
    return [cited["counted"]] if cited["counted"] else [name[1:-1] for name in [cited["name"], *others]]
