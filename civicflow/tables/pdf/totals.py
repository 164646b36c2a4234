"""Checks the totals that a PDF prints against its rows, which shows whether all of those were read."""

import re
from bisect import bisect_left
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from civicflow.tables.grid import Row
from civicflow.tables.header import filled, is_figure
from civicflow.tables.totals import TOTAL_WORDS, amount_of, likely_mark

_BARE = rf"(?:grand |sub-? ?|page )?(?:{TOTAL_WORDS})|(?:carried|brought) forward|übertrag"
_ONLY_TOTAL = re.compile(rf"(?i)(?:{_BARE}) ?:?")
_TOTAL = re.compile(rf"(?i)(?:{_BARE})(?:[ :,(].{{0,40}})?|.{{1,30}} (?:sub-? ?)?totals?:?")
_FIGURE = re.compile(r"([^\w]{0,3}\d[\d\s.,'’]*[^\w]{0,3})[⁰¹²³⁴⁵⁶⁷⁸⁹]*")
_WITHHELD = re.compile(r"\*+|[<>≤≥].*|\(?[A-Za-z]\)?")


class PrintedTotals(NamedTuple):
    rows: list[int]
    """The rows that are surely totals: they add up, or are nothing but a total's label and figures."""
    wrong: list[str]
    """Each total that does not add up, in words."""


def printed_totals(names: Row, rows: list[Row], pages: Sequence[int]) -> PrintedTotals:
    """Check each row that is labelled as a total, and a last column that is named so.

    A total may cover the rows since the last one, its page, all so far, those up to the next, or all.
    A figure that lies among its rows' values is taken for an average or a rate.
    """
    totals = [at for at, row in enumerate(rows) if any(map(_TOTAL.fullmatch, row[:3]))]
    usual = np.median([filled(row) for row in rows]) if totals else 0
    # A row that is as full as any, with words besides its label, is a record of a firm such as Total Care.
    totals = [at for at in totals if filled(rows[at]) < usual or len(_words(rows[at])) < 2]
    found = PrintedTotals([], [])
    if not rows or not (totals or _TOTAL.fullmatch(names[-1])):
        return found
    mark = likely_mark([cell for row in rows[:200] for cell in row if is_figure(cell)])
    amounts = np.array(
        [
            [amount_of(f[1], mark) if (f := _FIGURE.fullmatch(cell)) else np.nan for cell in row]
            for row in rows
        ]
    )
    withheld = [any(map(_WITHHELD.fullmatch, cells)) for cells in zip(*rows, strict=True)]
    plain = amounts.copy()
    plain[totals] = np.nan
    # Running sums and counts give any span's at once, however many totals there are.
    sums, counts = (np.pad(np.nancumsum(v, axis=0), [(1, 0), (0, 0)]) for v in (plain, ~np.isnan(plain)))
    for before, at, after in zip([-1, *totals], totals, [*totals[1:], len(rows)], strict=False):
        starts = np.array([before + 1, bisect_left(pages, pages[at]), 0, at + 1, 0])
        ends = np.array([at, at, at, after, len(rows)])
        right, wrong = 0, []
        for column in np.flatnonzero(~np.isnan(amounts[at])).tolist():
            stated, cell = amounts[at, column], rows[at][column]
            sizes = counts[ends, column] - counts[starts, column]
            given = (sums[ends, column] - sums[starts, column])[sizes > 0]
            if _agree(stated, given, sizes[sizes > 0], cell, mark).any():
                right += bool(stated)
            elif len(given) and not (withheld[column] and stated > given[0]):
                first = int((sizes > 0).argmax())
                own = plain[starts[first] : ends[first], column]
                if not np.nanmin(own) <= stated <= np.nanmax(own):
                    nearest, name = (
                        given[abs(given - stated).argmin()],
                        names[column] or f"column {column + 1}",
                    )
                    wrong.append(f"{name!r} on page {pages[at]} (printed {cell}, rows give {nearest:,.12g})")
        is_bare = all(map(_ONLY_TOTAL.fullmatch, _words(rows[at]))) and (
            filled(rows[at]) < usual or bool(wrong)
        )
        if (right and right >= len(wrong)) or (is_bare and not np.isnan(amounts[at]).all()):
            found.rows.append(at)
        if right or is_bare or at == len(rows) - 1:
            found.wrong.extend(wrong)
    if _TOTAL.fullmatch(names[-1]):
        found.wrong.extend(_wrong_across(rows, pages, amounts, mark))
    return found


def _words(row: Row) -> set[str]:
    return {cell for cell in row if any(map(str.isalpha, cell))}


def _wrong_across(
    rows: list[Row], pages: Sequence[int], amounts: NDArray[np.float64], mark: str
) -> list[str]:
    stated = np.flatnonzero(~np.isnan(amounts[:, -1])).tolist()
    given, size = np.nansum(amounts[:, 1:-1], axis=1), np.array(amounts.shape[1] - 2)
    off = [at for at in stated if not _agree(amounts[at, -1], given[at], size, rows[at][-1], mark)]
    if 4 * len(off) > len(stated):  # That column is no sum of the others.
        return []
    return [
        f"row {rows[at][0][:40]!r} on page {pages[at]} (printed {rows[at][-1]}, cells give {given[at]:,.12g})"
        for at in off
        if not any(map(_WITHHELD.fullmatch, rows[at][1:]))
    ]


def _agree(
    stated: float, sums: NDArray[np.float64], sizes: NDArray[np.int64], cell: str, mark: str
) -> NDArray[np.bool_]:
    """Whole numbers and cents must add up exactly. Shares and other decimals may each be rounded."""
    decimals = len(re.sub(r"\D", "", cell.partition(mark)[2]))
    is_rounded = "%" in cell or stated == 100 or decimals not in (0, 2)
    return np.asarray(abs(sums - stated) <= 10.0**-decimals * (sizes / 2 if is_rounded else 0.4))
