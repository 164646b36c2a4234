"""Finds rows that add up the others. Read as records, they would double every sum."""

import re
from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from civicflow.tables.arrays import characters, chunks_of, mask, matches, may_start_with
from civicflow.tables.grid import Grid, Row
from civicflow.tables.header import is_figure, is_value
from civicflow.tables.options import ReadOptions
from civicflow.tables.raw import USUAL_GAPS

_PLAIN_WORDS = "totals|totaal|summe|gesamt|insgesamt|razem|итого|всего|нийт|бүгд|合计|总计|合計"
TOTAL_WORDS = f"total|totale|sum|{_PLAIN_WORDS}"
_TOTAL = rf"(?i)^(?:grand |sub-? ?)?(?:{TOTAL_WORDS}) ?:?$"
_NEVER_A_NAME = re.compile(
    rf"(?i)(?:(?:grand |sub-? ?)(?:{TOTAL_WORDS})|{_PLAIN_WORDS}) ?:?|(?:{TOTAL_WORDS}) ?:"
)
_TOTAL_WORD = re.compile(rf"(?i)\b({TOTAL_WORDS})\b")
_MAYBE_TOTAL = re.compile(rf"(?i)\b({TOTAL_WORDS}|all|overall)\b(?! (other|remaining|else))")
_TOTAL_OR_SUBTOTAL = re.compile(rf"{_TOTAL}|^sub-? ?total\b")
WHOLE = re.compile(
    r"(?i:all(?: \w+){0,3}|overall|\w+[- ]?wide|national|united states|total[ ,:-].{1,30}|.{1,30} totals?)"
)
_WHOLE_CELL = re.compile(f"^(?:{WHOLE.pattern})$")
_AVERAGE = re.compile(r"(?i)(average|avg\.?|mean|median):?")
_MOST_ROWS_SEARCHED = 20_000
_SUM_FORMULA = re.compile(r"(?i)=(SUM|SUBTOTAL)\(\$?([A-Z]+)\$?\d+:\$?\2\$?\d+\)|=SUBTOTAL\(")
_SAMPLE = 20


def without_totals(body: Grid, options: ReadOptions, footer: int | None, notes: list[str]) -> Grid:
    """Leave out a last or first row that is a total. Any other row that may be one is kept with a note.

    `footer` is the number of the first row that the source itself marks as standing under the data.
    """
    told = False
    for at, option in ((-1, "last_row"), (0, "first_row")):
        if getattr(options, option):
            continue
        for _ in range(3 if at else 1):  # A grand total may follow a subtotal.
            if len(body) < 2 or not _is_total(body, at % len(body), footer):
                break
            notes.append(f"{body.quote(at)} is left out as a total. The option {option} keeps it.")
            body, told = body[:-1] if at else body[1:], True
    if options.first_row or options.last_row:
        return body
    for cells in body.cells[:2]:
        if (found := _labelled_total(cells)) is not None:
            notes.append(
                f"{body.quote(found)} may be a total, but is kept with any like it. "
                "Leave such rows out before you add up or compare."
            )
            return body
    if len(body) > 3 and _AVERAGE.fullmatch(body.row(-1)[0]) and any(map(is_figure, body.row(-1))):
        notes.append(
            f"{body.quote(-1)} may sum up the other rows, but is kept. The option last_row leaves it out."
        )
    if not told and len(body) > 2 and (found := _unlabelled_total(body)) is not None:
        row, option = body.row(found), {0: "first_row", len(body) - 1: "last_row"}.get(found, "")
        label = next(filter(WHOLE.fullmatch, row), None) or row[_words(row)[0]]
        rows, means = ("the other", f"the option {option}") if option else ("other", "a filter")
        notes.append(
            f"{body.place(found)} is the sum of {rows} rows ({label[:40]!r}), but is kept. If it is a total, "
            f"leave it out with {means}."
        )
    return body


def _unlabelled_total(body: Grid) -> int | None:
    """Find a row such as Citywide that adds up the whole table, or the rows above or below it."""
    for at in (len(body) - 1, 0):
        row = body.row(at)
        if _words(row) and _adds_up(body, at, labelled=any(map(WHOLE.fullmatch, row))):
            return at
    if len(body) > _MOST_ROWS_SEARCHED:
        return None
    for cells in body.cells[:4]:
        if len(alike := matches(cells, _WHOLE_CELL).nonzero()[0].tolist()) > 1:
            first, second = alike[:2]
            if first > 1 and _adds_up(body[: first + 1], first, labelled=True):
                return int(first)
            if second - first > 2 and _adds_up(body[first:second], 0, labelled=True):
                return int(first)
    # In a list sorted by name, the whole stands anywhere. It has the largest number.
    for cells in [cells for cells in body.cells[:12] if is_figure(cells[1].as_py() or "")][-2:]:
        mark = likely_mark(cells[:_SAMPLE].drop_null().to_pylist())
        amounts = np.nan_to_num(np.abs(_amounts(cells, mark)), posinf=0)
        if 2.5 * amounts[at := int(amounts.argmax())] < amounts.sum():
            continue
        is_proof = len(body) > 5 or any(map(WHOLE.fullmatch, body.row(at)))
        if is_proof and 0 < len(_words(body.row(at))) <= 3 and _adds_up(body, at):
            return at
    return None


def _labelled_total(cells: pa.Array) -> int | None:
    suspects = may_start_with(cells, ["grand", *TOTAL_WORDS.split("|")])
    found = matches(cells.filter(suspects), _TOTAL_OR_SUBTOTAL) if suspects.any() else suspects
    return int(suspects.nonzero()[0][found.argmax()]) if found.any() else None


def _words(row: Row) -> list[int]:
    """Return the columns in which a row has words."""
    return [
        column
        for column, cell in enumerate(row)
        if cell and not (is_figure(cell) or cell[0] == "=" or cell.lower() in USUAL_GAPS)
    ]


def _is_total(body: Grid, at: int, footer: int | None) -> bool:
    row = body.row(at)
    words = _words(row)
    if at and any(map(_SUM_FORMULA.match, row)):
        return True
    if not any(map(is_figure, row)):
        return False
    if not words:
        return bool(at) and not row[0] and body.cells[0].null_count == 1 and _adds_up(body, at)
    label, labels = row[words[0]], body.cells[words[0]]
    if at > 1 and _AVERAGE.fullmatch(label):  # Without a total above it, it may be a grade.
        above = labels[at - 1].as_py() or ""
        return bool(re.match(_TOTAL, above) or _AVERAGE.fullmatch(above))
    if not _MAYBE_TOTAL.search(label) or mask(pc.equal(labels, label)).sum() > 1:
        return False
    if footer is not None and body.lines[at] >= footer:
        return True
    # A total of rates does not add up. Neither does a firm named Total, so the label must settle which it is.
    if at and re.match(_TOTAL, label) and {row[column] for column in words} == {label}:
        above = labels[max(0, at - _SAMPLE) : at].drop_null().to_pylist()
        among_values = above and all(is_value(cell) for cell in above)
        if among_values or len(words) > 1 or _NEVER_A_NAME.fullmatch(label):
            return True
    # A row with words of its own, such as a firm's seat, must add up exactly. Two rows do by chance.
    is_labelled = all(_MAYBE_TOTAL.search(row[column]) for column in words)
    return len(body) > (2 if _TOTAL_WORD.search(label) else 3) and _adds_up(body, at, is_labelled)


def _adds_up(body: Grid, at: int, labelled: bool = False) -> bool:
    """Say whether a row holds some columns' sums. Most of its other numbers must pass for averages."""
    sums = others = 0
    row = body.row(at)
    figures = [(cell, cells) for cell, cells in zip(row, body.cells, strict=True) if is_figure(cell)]
    if at > 1 and row[0] == str(at + 1) and body.row(at - 1)[0] == str(at):
        del figures[0]  # It numbers the rows, and 3 is not the sum of 1 and 2.
    start = max(0, at - _SAMPLE)
    is_suspect = labelled or not _words(row) or any(map(_MAYBE_TOTAL.search, row))
    for cell, cells in figures[:: len(figures) // 16 + 1]:
        near = cells[start : at or _SAMPLE][not at :].drop_null().to_pylist()
        mark = likely_mark([cell, *near])
        stated, sample = amount_of(cell, mark), [amount_of(other, mark) for other in near if is_figure(other)]
        if not (stated and sample):
            continue
        # In a row like any other, only a number that outweighs those near it is worth adding up a column for.
        low, high = min(sample), max(sample)
        may_be_sum = (
            stated >= 0.98 * sum(sample) if low >= 0 else len(body) < 200 or abs(stated) > max(high, -low)
        )
        if (is_suspect or may_be_sum) and _is_sum(stated, cells, mark, labelled):
            sums += 1
        elif not low <= stated <= high:
            others += 1
    return sums >= max(others, 1) and (labelled or sums > 1 or len(body) > 3)


def _is_sum(stated: float, column: pa.Array, mark: str, labelled: bool) -> bool:
    """Say whether a cell is the sum of the rest of its column, allowing for rounded and withheld cells."""
    amounts = _amounts(column, mark)
    amounts = amounts[np.isfinite(amounts)]
    rest = float(amounts.sum()) - stated
    if np.count_nonzero(amounts) < 3:
        return labelled and rest == stated
    rounding = min(len(amounts) / 2, 0.01 * abs(stated)) if labelled else 0
    withheld = labelled and len(amounts) < len(column) - column.null_count and 0 < rest <= stated <= 2 * rest
    return withheld or abs(rest - stated) <= max(0.002 * abs(stated), rounding)


def _amounts(cells: pa.Array, mark: str) -> NDArray[np.float64]:
    """Return the value of each cell that is a figure, and NaN for any other."""
    if mark == "." or not any(b"." in characters(chunk)[0].tobytes() for chunk in chunks_of(cells)):
        with suppress(pa.ArrowInvalid):
            return np.asarray(cells.cast(pa.float64()))
    distinct = pc.unique(cells).drop_null()
    values = [amount_of(cell, mark) if is_figure(cell) else None for cell in distinct.to_pylist()]
    return np.asarray(pa.array(values, pa.float64()).take(pc.index_in(cells, distinct)))


def likely_mark(cells: Sequence[str]) -> str:
    """Return the decimal mark of some cells. With three digits after each mark, it separates thousands."""
    text = " ".join(cells)
    proof = re.search(r"([.,])(?:\d\d?|\d{4,})(?![\d.,])|\b0([.,])", text)
    return (proof[1] or proof[2]) if proof else "." if "," in text else ","


def amount_of(cell: str, mark: str) -> float:
    """Return a figure's value, given its decimal mark, or 0 if it has none."""
    if cell.replace(mark, "", 1).isdecimal():
        return float(cell.replace(",", "."))
    try:
        value = float(re.sub(rf"[^\d{mark}]", "", cell).replace(",", "."))
    except ValueError:
        return 0
    return -value if re.search(r"^\W*[-−–(]", cell) else value
