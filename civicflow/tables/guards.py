"""Keeps a spreadsheet from running the text of a CSV file as a formula, and undoes that on reading."""

import pyarrow as pa
import pyarrow.compute as pc

from civicflow.tables.arrays import cells_with, characters, matches, may_start_with

# Where the list separator is a semicolon, a spreadsheet starts a new cell after one, quoted or not.
# Apostrophes already there get one more, so that taking one away gives back any text.
_CELL_START = r"(^|;)"
_FORMULA = r"('*\s*[=@＝＠＋－]|'*[+-]|'*[\t\r])"
_FORMULA_STARTS = "' \t\n\f\r=@＝+-"
_GUARDED = f"""^="|{_CELL_START}'{_FORMULA}"""
_HARMLESS = r"^-(\d+([.,]\d+)?)?$"


def guard(text: pa.Array) -> pa.Array:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    if not _may_hold(text, _FORMULA_STARTS, _CELL_START + _FORMULA):
        return text
    guarded = pc.replace_substring_regex(text, _CELL_START + _FORMULA, r"\1'\2")
    return pc.if_else(pc.match_substring_regex(text, _HARMLESS), text, guarded)


def unguard(text: pa.Array) -> pa.Array:
    """Undo `guard`, and also ="00601", with which other programs keep a spreadsheet from dropping zeros."""
    data = characters(text)[0].tobytes()
    if not ((b"'" in data or b"=" in data) and _may_hold(text, "'=", _GUARDED)):
        return text
    text = pc.replace_substring_regex(text, r'^="(\d[^"]*)"$', r"\1")
    return pc.replace_substring_regex(text, _CELL_START + "'" + _FORMULA, r"\1\2")


def _may_hold(text: pa.Array, starts: str, pattern: str) -> bool:
    """Say whether a cell matches the pattern. Only one that starts so, or has a semicolon, is tried."""
    data, bounds = characters(text)
    suspects = may_start_with(text, starts) | cells_with(data == ord(";"), bounds)
    return bool(suspects.any() and matches(text.filter(suspects), pattern).any())
