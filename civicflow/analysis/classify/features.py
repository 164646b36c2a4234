"""Turns each column's distinct values into the sparse vectors that the models learn from.

A value is cut into tokens once, by itself. Whatever depends on other rows (the vocabulary, how rare a token
is, the quantiles of an amount) is worked out for each fit, from that fit's training names alone.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import count, pairwise
from typing import Literal

import numpy as np
import pandas as pd
from scipy import sparse

from civicflow.analysis.classify.records import Coded, Records, coded, lower_case
from civicflow.analysis.methods.arrays import Floats, Labels
from civicflow.analysis.names import heading_has
from civicflow.tables.columns import column_type

Kind = Literal["category", "code", "amount"]

# The text makes two vectors of length 1. A code weighs as much as both, and any other column half of that.
LENGTHS: dict[Kind, float] = {"code": 2**0.5, "category": 0.5**0.5, "amount": 0.5**0.5}
LONGEST_TEXT = 5_000
LONGEST_FOR_NGRAMS = 200
"""Character n-grams catch abbreviations and endings in short names. In long text they only cost time."""
LONGEST_PREFIX = 10
AMOUNT_STEPS = 8
CODE_NAME = re.compile(r"\b(code|id|no|nr|zip|postcode|fips|naics|account|acct)$")


@dataclass(frozen=True)
class TokenView:
    """This view shows a column as the tokens of its values, such as words or prefixes."""

    column: str
    codes: Labels
    """Each table row has the number of its value's row in the matrix. BLANK is the last."""
    matrix: sparse.csr_array
    length: float = 1
    ngrams: bool = False
    by_rarity: bool = False

    @property
    def size(self) -> int:
        return int(self.matrix.shape[0])

    def vectors(self, use: Floats) -> sparse.csr_array:
        """Return each value's vector, given how many training names use each value."""
        names_with = use @ self.matrix
        weights = np.ones(len(names_with))
        if self.by_rarity:
            weights += np.log((1 + use.sum()) / (1 + names_with))
        # Unknown tokens count towards the length, so a value that is mostly new gets a short vector.
        lengths = np.sqrt(self.matrix @ weights**2).clip(1e-9)
        known = np.flatnonzero(names_with)
        vectors = self.matrix[:, known]
        vectors.data = weights[known][vectors.indices] * np.repeat(
            self.length / lengths, np.diff(vectors.indptr)
        )
        return vectors


@dataclass(frozen=True)
class AmountView:
    """This view shares a number between its two nearest quantiles, so its scale and tail do not matter."""

    column: str
    codes: Labels
    values: Floats
    """The distinct values are in order, with NaN last for an empty cell."""
    ngrams: bool = False

    @property
    def size(self) -> int:
        return len(self.values)

    def vectors(self, use: Floats) -> sparse.csr_array:
        values, use = self.values[:-1], use[:-1]
        seen = use > 0
        ranks = (np.cumsum(use) - use / 2) / max(use.sum(), 1e-9)
        steps = np.interp(values, values[seen], ranks[seen]) if seen.any() else np.zeros(len(values))
        shares = (1 - np.abs(steps[:, None] * AMOUNT_STEPS - np.arange(AMOUNT_STEPS + 1))).clip(0)
        return sparse.block_diag([sparse.csr_array(shares), [[1.0]]], format="csr") * LENGTHS["amount"]


View = TokenView | AmountView


def kinds_of(records: Records) -> dict[str, Kind]:
    options = records.options
    return {
        name: "code" if name in options.codes else kind_of(records.frame[name]) for name in options.features
    }


def kind_of(cells: pd.Series) -> Kind:
    """Say whether a column is read as a category, a code or an amount."""
    distinct = cells.dropna().drop_duplicates()
    if len(distinct) <= 2:
        return "category"
    named_a_code = heading_has(cells.name, CODE_NAME)
    if column_type(cells) == "text":
        looks_coded = distinct.str.fullmatch(r"\S*\d\S*").mean() > 0.5
        return "code" if named_a_code or looks_coded else "category"
    if column_type(cells) in ("integer", "number") and named_a_code and (distinct % 1 == 0).all():
        return "code"
    return "amount"


def views_of(records: Records, kinds: dict[str, Kind]) -> list[View]:
    """Return the views that the models learn from: two of the text, and one of each feature."""
    text, names = records.options.text, records.names
    views: list[View] = [
        TokenView(text, names.codes, token_matrix(names, words)[0], by_rarity=True),
        TokenView(text, names.codes, token_matrix(names, _ngrams)[0], by_rarity=True, ngrams=True),
    ]
    for column, kind in kinds.items():
        cells = records.frame[column]
        if kind == "amount":
            views.append(_amounts(cells))
        else:
            values = coded(cells)
            matrix, _ = token_matrix(values, prefixes if kind == "code" else _category)
            views.append(TokenView(column, values.codes, matrix, LENGTHS[kind]))
    return views


def token_matrix(column: Coded, cut: Callable[[str], Iterable[str]]) -> tuple[sparse.csr_array, list[str]]:
    """Return a matrix of values by tokens, with a last row for empty cells, and the sorted tokens.

    In that order, the tokens of some values stand the same way whatever other values there are.
    """
    numbers: defaultdict[str, int] = defaultdict(count().__next__)
    found = [[numbers[token] for token in set(cut(lower_case(value)))] for value in [*column.values, ""]]
    tokens = sorted(numbers)
    places = np.argsort([numbers[token] for token in tokens])
    indices = places[np.concatenate([np.array(row, "int64") for row in found])]
    starts = np.cumsum([0, *map(len, found)])
    matrix = sparse.csr_array((np.ones(len(indices)), indices, starts), (len(found), len(tokens)))
    return matrix.sorted_indices(), tokens


def words(text: str) -> list[str]:
    """Return words and pairs of words. Only spaces and punctuation split them, so any script works."""
    single = re.findall(r"[^\s!-/:-@\[-`{-¿‐-‧、。]+", text[:LONGEST_TEXT])
    return single + [" ".join(pair) for pair in pairwise(single)]


def _ngrams(text: str) -> list[str]:
    padded = [f" {word} " for word in text[:LONGEST_FOR_NGRAMS].split()]
    return [word[at : at + n] for word in padded for n in range(2, 6) for at in range(len(word) - n + 1)]


def prefixes(code: str) -> list[str]:
    """Return a code's prefixes, each with its length, since 10 and 1010 belong to different schemes."""
    return [f"{len(code)} {code[:n]}" for n in range(min(len(code), LONGEST_PREFIX) + 1)]


def _category(value: str) -> list[str]:
    """Return the whole value and its words, which a new value may share with known ones."""
    return [f"={value}", *words(value)]


def _amounts(cells: pd.Series) -> AmountView:
    codes, values = pd.factorize(cells, sort=True)
    if column_type(cells) in ("date", "datetime"):
        values = pd.DatetimeIndex(values).asi8
    return AmountView(
        str(cells.name), codes.astype("int64"), np.append(np.asarray(values, "float64"), np.nan)
    )
