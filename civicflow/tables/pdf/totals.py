"""Checks the totals that a PDF prints against its rows, which shows whether all of those were read."""

import re
from bisect import bisect_left
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from civicflow.tables.grid import Row
from civicflow.tables.header import filled, is_figure
from civicflow.tables.pdf.table import PdfTable
from civicflow.tables.totals import TOTAL_WORDS, amount_of, likely_mark

_BARE = rf"(?:grand |sub-? ?|page )?(?:{TOTAL_WORDS})|(?:carried|brought) forward|übertrag"
_ONLY_TOTAL = re.compile(rf"(?i)(?:{_BARE}) ?:?")
_TOTAL = re.compile(rf"(?i)(?:{_BARE})(?:[ :,(].{{0,40}})?|.{{1,30}} (?:sub-? ?)?totals?:?")
_FIGURE = re.compile(r"([^\w]{0,3}\d[\d\s.,'’]*[^\w]{0,3})[⁰¹²³⁴⁵⁶⁷⁸⁹]*")
_WITHHELD = re.compile(r"\*+|[<>≤≥].*|\(?[A-Za-z]\)?")

Span = tuple[int, int]
"""The position of a first row, and the one after the last."""


class PrintedTotals(NamedTuple):
    """What came of checking a table's totals."""

    rows: list[int]
    """The rows that are surely totals: they add up, or are nothing but a total's label and figures."""
    wrong: list[str]
    """Each total that does not add up, in words."""


def printed_totals(table: PdfTable) -> PrintedTotals:
    """Check each row that is labelled as a total, and a last column that is named so.

    A total may cover the rows since the last one, its page, all so far, those up to the next, or all.
    A figure that lies among its rows' values is taken for an average or a rate.
    """
    names, rows, pages = table.names, table.body, table.pages[table.header_rows :]
    totals = [at for at, row in enumerate(rows) if _has_total_label(row)]
    usual = np.median([filled(row) for row in rows]) if totals else 0
    # A row that is as full as any, with words besides its label, is a record of a firm such as Total Care.
    totals = [at for at in totals if filled(rows[at]) < usual or len(_words(rows[at])) < 2]
    found = PrintedTotals([], [])
    if not rows or not (totals or _TOTAL.fullmatch(names[-1])):
        return found
    amounts = _Amounts(rows, totals, table.is_rounded)
    for before, at, after in zip([-1, *totals], totals, [*totals[1:], len(rows)], strict=False):
        spans = [
            (before + 1, at),
            (bisect_left(pages, pages[at]), at),
            (0, at),
            (at + 1, after),
            (0, len(rows)),
        ]
        right, wrong = 0, []
        for column in np.flatnonzero(~np.isnan(amounts.all[at])).tolist():
            if amounts.adds_up(at, column, spans):
                right += bool(amounts.all[at, column])
            elif (given := amounts.contradiction(at, column, spans)) is not None:
                name, cell = names[column] or f"column {column + 1}", rows[at][column]
                wrong.append(f"{name!r} on page {pages[at]} (printed {cell}, rows give {given:,.12g})")
        is_bare = all(map(_ONLY_TOTAL.fullmatch, _words(rows[at]))) and (
            filled(rows[at]) < usual or bool(wrong)
        )
        # Under a list's own total may stand those of other years, which are no records either.
        is_further = found.rows[-1:] == [at - 1] and filled(rows[at]) < usual and not (right or is_bare)
        if (right and right >= len(wrong)) or ((is_bare or is_further) and amounts.has_any(at)):
            found.rows.append(at)
        if right or is_bare or (at == len(rows) - 1 and not is_further):
            found.wrong.extend(wrong)
    if _TOTAL.fullmatch(names[-1]):
        found.wrong.extend(
            f"row {rows[at][0][:40]!r} on page {pages[at]} (printed {rows[at][-1]}, cells give {given:,.12g})"
            for at, given in amounts.wrong_across()
        )
    return found


def _has_total_label(row: Row) -> bool:
    """Say whether one of a row's first three cells, or the first that is filled, names a total."""
    return any(map(_TOTAL.fullmatch, row[:3] if any(row[:3]) else [next(filter(None, row), "")]))


def _words(row: Row) -> set[str]:
    return {cell for cell in row if any(map(str.isalpha, cell))}


class _Amounts:
    """The figures of a table's rows as numbers."""

    def __init__(self, rows: list[Row], totals: list[int], is_rounded: bool) -> None:
        self._rows, self._is_rounded = rows, is_rounded
        self._mark = mark = likely_mark([cell for row in rows[:200] for cell in row if is_figure(cell)])
        self.all = np.array(
            [[amount_of(f[1], mark) if (f := _FIGURE.fullmatch(c)) else np.nan for c in row] for row in rows]
        )
        self._withheld = [any(map(_WITHHELD.fullmatch, cells)) for cells in zip(*rows, strict=True)]
        self._headings = np.flatnonzero(np.isnan(self.all).all(axis=1)).tolist()
        self._plain = self.all.copy()
        self._plain[totals] = np.nan
        # Running sums and counts give any span's at once, however many totals there are.
        self._sums, self._counts = (
            np.pad(np.nancumsum(values, axis=0), [(1, 0), (0, 0)])
            for values in (self._plain, ~np.isnan(self._plain))
        )
        self._steps = [_rounding_step(column) for column in self.all.T]

    def has_any(self, at: int) -> bool:
        return not np.isnan(self.all[at]).all()

    def _filled(self, column: int, spans: Sequence[Span]) -> list[tuple[Span, float, int]]:
        """Return the spans that have figures in a column, each with their sum and their number."""
        sums, counts = self._sums[:, column], self._counts[:, column]
        return [((a, b), sums[b] - sums[a], counts[b] - counts[a]) for a, b in spans if counts[b] > counts[a]]

    def adds_up(self, at: int, column: int, spans: Sequence[Span]) -> bool:
        """Say whether a total is the sum of any of these spans of rows."""
        if any(self._agrees(at, column, given, size) for _, given, size in self._filled(column, spans)):
            return True
        # Under headings such as Sex and Age, each group of rows divides up the same whole.
        (start, end), stated = spans[0] if spans[0][0] < at else spans[3], self.all[at, column]
        inner = self._headings[bisect_left(self._headings, start) : bisect_left(self._headings, end)]
        groups = self._filled(column, list(pairwise([start, *inner, end])))
        return sum(abs(given - stated) <= 0.01 * abs(stated) for _, given, _ in groups) > 1

    def contradiction(self, at: int, column: int, spans: Sequence[Span]) -> float | None:
        """Return the nearest sum, unless something explains why a figure is none of the sums."""
        stated, found = self.all[at, column], self._filled(column, spans)
        if found and stated in [size for _, _, size in found] + [end - start for start, end in spans]:
            return None  # It counts the rows.
        if not found or (self._withheld[column] and stated > found[0][1]):
            return None
        start, end = found[0][0]
        if np.nanmin(own := self._plain[start:end, column]) <= stated <= np.nanmax(own):
            return None
        return min((given for _, given, _ in found), key=lambda given: abs(given - stated))

    def wrong_across(self) -> list[tuple[int, float]]:
        """Return the rows whose last figure is not the sum of the others, each with that sum."""
        stated = np.flatnonzero(~np.isnan(self.all[:, -1])).tolist()
        given, size = np.nansum(self.all[:, 1:-1], axis=1), self.all.shape[1] - 2
        off = [at for at in stated if not self._agrees(at, -1, given[at], size)]
        if 4 * len(off) > len(stated):  # That column is no sum of the others.
            return []
        return [(at, given[at]) for at in off if not any(map(_WITHHELD.fullmatch, self._rows[at][1:]))]

    def _agrees(self, at: int, column: int, given: float, size: int) -> bool:
        """Say whether a total is the sum of so many figures. Only rounded figures may miss it a little."""
        stated, cell = self.all[at, column], self._rows[at][column]
        decimals = len(re.sub(r"\D", "", cell.partition(self._mark)[2]))
        step = 10.0**-decimals if decimals else self._steps[column]
        is_rounded = self._is_rounded or step != 1 or "%" in cell or stated == 100
        # Errors of rounding mostly cancel out, so that their sum grows with the root of their number.
        return bool(
            abs(given - stated) <= step * (min((size + 1) / 2, 1.2 * size**0.5) if is_rounded else 0.4)
        )


def _rounding_step(figures: NDArray[np.float64]) -> int:
    """Return 10, 100 or 1,000 if many different figures all end in so many zeros, and else 1."""
    distinct = np.unique(figures[~np.isnan(figures)])
    steps = (
        step for step in (1000, 100, 10) if not (distinct % step).any() and np.median(distinct) > 10 * step
    )
    return next(steps, 1) if len(distinct) > 4 else 1
