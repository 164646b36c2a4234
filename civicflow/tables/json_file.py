"""Reads a JSON or JSON Lines file into columns."""

import json
import re
from collections.abc import Iterable
from itertools import chain, repeat
from typing import Any

import pandas as pd

from civicflow.errors import InputError, suggest
from civicflow.tables.cells import merge_alike
from civicflow.tables.columns import BROKEN_LINE, fold
from civicflow.tables.grid import check_shape
from civicflow.tables.options import ReadOptions
from civicflow.tables.raw import Column, Conversion, from_objects, spell
from civicflow.tables.records import find_rows, has_other_lists, members

_LINE_BEFORE_RECORD = re.compile(r"(.*+)\s*+(?=\{)")
_MOST_BROKEN_LINES = 100


def read_json(content: bytes, options: ReadOptions, by_line: bool, conversion: Conversion) -> list[Column]:
    """Return the columns of a JSON or JSON Lines file."""
    document = _parse(content, by_line, _MOST_BROKEN_LINES if conversion.keep_all else 0)
    table = find_rows(document, options.records or None, options.header_row)
    if table is None:
        raise _no_rows(document, options.records or "")
    if table.path and not options.records and has_other_lists(document):
        conversion.notes.append(
            f"the rows are taken from {table.path!r}. The option records chooses another list."
        )
    records = [record for item, record in zip(table.items, table.records, strict=True) if item is not None]
    for number, record in enumerate(records, 1):
        cause = f"record {number} is not an object like the others"
        if not isinstance(record, dict):
            raise InputError(f"{cause}. Correct it.")
        if record.keys() == {BROKEN_LINE}:
            conversion.carry_on(cause, "any such is kept as written, with gaps for cells", "Correct it.")
            break
    names = sorted(dict.fromkeys(chain(table.names, *records)), key=lambda name: name == BROKEN_LINE)
    if not names:
        raise InputError("it holds no records. Export or download it again.")
    check_shape(len(records), len(names))
    cells = {name: list(map(dict.get, records, repeat(name))) for name in names}
    return [from_objects(name, values, _place) for name, values in _under_tidy_names(cells)]


def _under_tidy_names(cells: dict[str, list[Any]]) -> Iterable[tuple[str, list[Any]]]:
    names = spell(list(cells))[0].fill_null("").to_pylist()
    if len(set(map(fold, names))) == len(names):
        return zip(names, cells.values(), strict=True)
    frame = merge_alike(pd.DataFrame(cells, dtype=object).set_axis(names, axis=1))
    return [(str(name), values.tolist()) for name, values in frame.items()]


def _place(position: int) -> str:
    return f"record {position + 1}"


def _parse(content: bytes, by_line: bool, most_broken: int) -> Any:
    """Parse one document, or several that follow each other. The standard parser keeps long ids exact."""
    text, documents, at, broken = content.decode("utf-8-sig"), list[Any](), 0, 0
    decoder = json.JSONDecoder(strict=False)
    try:
        while (at := json.decoder.WHITESPACE.match(text, at).end()) < len(text):  # type: ignore[attr-defined]
            try:
                document, at = decoder.raw_decode(text, at)
            except json.JSONDecodeError:
                # In JSON Lines the next line starts anew. A broken last line is a file that was cut short.
                line, broken = _LINE_BEFORE_RECORD.match(text, at), broken + 1
                if not (line and (by_line or documents)) or broken > most_broken:
                    raise
                document, at = line[1].rstrip(), line.end()
            documents.append(document)
    except json.JSONDecodeError as error:
        raise InputError(
            f"line {error.lineno}, character {error.colno}: not valid JSON ({error.msg}).\n"
            "Correct it. If the file was cut short, get it again."
        ) from None
    except ValueError:
        raise InputError("it holds a number with thousands of digits. Put it in quotation marks.") from None
    is_one = len(documents) == 1 and not (by_line and isinstance(documents[0], dict))
    return documents[0] if is_one else documents


def _no_rows(document: Any, path: str) -> InputError:
    for key in path.split(".") if path else ():
        inner = dict(members(document))
        if key not in inner:
            return InputError(f"the option records names {key!r}, which is not there. {suggest(key, inner)}")
        document = inner[key]
    return InputError(
        f"it holds no list of records, only {json.dumps(document, ensure_ascii=False):.80}.\n"
        "If that is a site's error message, download the file again."
    )
