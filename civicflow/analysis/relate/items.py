"""Chooses the rows and columns to relate, reads their answers as numbers, and says what was left out."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from civicflow.analysis.codes import find_codes
from civicflow.analysis.columns import CONSTANT, check_size, reason_to_leave_out, refusal_of_named
from civicflow.analysis.names import listed_columns
from civicflow.analysis.relate.no_answers import MOST_POINTS, find_no_answers, is_no_answer
from civicflow.analysis.relate.options import RelateOptions
from civicflow.analysis.relate.scales import WordedScale, read_scale
from civicflow.analysis.relate.weights import read_weights, weight_columns
from civicflow.errors import InputError
from civicflow.tables.columns import column_type, find_column
from civicflow.words import listed

FEWEST_ROWS = 5
MOST_COLUMNS = 500
YES_OR_NO = {0: "no", 1: "yes"}
ENOUGH_VALUES = 20
"""Even a named column is left out if it is mostly gaps and has fewer values than this."""
MOST_ANSWERS = 40
"""Text with more different answers is not read as a scale."""
UNORDERED = "answers in no known order; see the option levels"
TICK_BOX = "one answer or a blank; if a blank means no, write that in"


@dataclass(frozen=True)
class SkipPattern:
    """The rows that gave one answer were not asked some other questions."""

    column: str
    answer: str
    rows: pd.Index
    skipped: list[str]
    dropped: bool
    """This is true if they skip most questions, so that the rows are not related."""


@dataclass(frozen=True)
class Items:
    """The items are the columns to relate, as numbers, with an account of what was left out."""

    answered: pd.DataFrame
    """These are the rows that hold any value, with their gaps."""
    asked: pd.DataFrame
    """These are the same, less the rows that were not asked most questions."""
    used: pd.DataFrame
    """These are the same again, less the rows that are to be dropped for a gap."""
    weights: pd.Series
    """Each row that counts has a weight, which is 1 in a table without any."""
    weight: str | None
    labels: dict[str, dict[int, str]]
    """These are the words that a column's numbers stand for."""
    no_answers: dict[str, dict[str, int]]
    """This counts, in each column, the codes and words that were read as gaps."""
    skips: list[SkipPattern]
    left_out: dict[str, str]


def choose_items(cells: pd.DataFrame, options: RelateOptions) -> Items:
    """Read the answers and the weights, and leave out the rows and columns that cannot be related."""
    _check_rows(len(cells), "the table has {}. Add rows")
    named = listed_columns(cells.columns, options.columns)
    groupings = listed_columns(cells.columns, options.by)
    given = cells[named or [name for name in cells if name not in groupings]]
    numbers, labels, no_answers, left_out = _read(given, options, bool(named))

    ratings = sum(column.nunique() <= MOST_POINTS for _, column in numbers.items())
    found = [name for name in weight_columns(cells, 2 * ratings > numbers.shape[1]) if name not in named]
    weight = found[0] if len(found) == 1 and options.weight is None else None
    if options.weight and options.weight.casefold() != "none":
        weight = find_column(cells.columns, options.weight)
    unused = "survey weights, not used; choose one with the option weight"
    left_out |= {name: unused for name in found if name != weight}
    left_out.pop(weight or "", None)
    weights = read_weights(cells[weight]) if weight else pd.Series(1.0, cells.index)
    numbers = numbers.drop(columns=[*found, weight], errors="ignore").loc[weights.index]
    _check_columns(list(numbers), left_out)

    answered = numbers.dropna(how="all")
    _check_rows(len(answered), "only {} hold a value. Add rows")
    skips = list(_skips(answered, labels))
    used = asked = answered.drop(index=[row for skip in skips if skip.dropped for row in skip.rows])
    if options.missing == "drop":
        used = asked.dropna()
        _check_rows(len(used), "only {} have no gap. Fill the gaps with the option missing")
    constant = used.columns[~(used.min() < used.max())]
    left_out |= dict.fromkeys(constant, f"{CONSTANT} that is used")
    answered, asked, used = (
        rows.drop(columns=constant).dropna(how="all") for rows in (answered, asked, used)
    )
    _check_columns(list(used), left_out)
    no_answers = {name: counts for name, counts in no_answers.items() if name in used and counts}
    return Items(answered, asked, used, weights, weight, labels, no_answers, skips, left_out)


def _read(
    cells: pd.DataFrame, options: RelateOptions, named: bool
) -> tuple[pd.DataFrame, dict[str, dict[int, str]], dict[str, dict[str, int]], dict[str, str]]:
    """Return the usable columns as numbers, their labels, their no-answers, and why others are left out."""
    numbers, left_out = {}, {}
    labels: dict[str, dict[int, str]] = {name: {} for name in cells}
    no_answers: dict[str, dict[str, int]] = {}
    uses = {name: cells[name].value_counts() for name in cells if column_type(cells[name]) == "text"}
    scales = _scales({name: list(counts.index) for name, counts in uses.items()}, options)
    for name, column in cells.items():
        why = None
        if name in scales:
            points, labels[name] = scales[name]
            no_answers[name] = {answer: int(n) for answer, n in uses[name].items() if answer not in points}
            column = column.map(points).astype("Int64")
        elif column_type(column) == "boolean":
            column, labels[name] = column.astype("Int64"), YES_OR_NO
        elif name in uses and len(uses[name]):
            _refuse_stray_words(name, uses[name], options, named)
            why = UNORDERED if 2 < len(uses[name]) <= MOST_POINTS < len(column) / 2 else None
        if named:
            why = _reason_to_leave_named(column)
        elif name in scales:  # Its heading may end in a word such as "class", which marks a code.
            why = reason_to_leave_out(column.rename(""))
        elif (kind := reason_to_leave_out(column)) != "text" or not why:
            why = kind
        if why:
            left_out[name] = TICK_BOX if why == CONSTANT and column.hasnans else why
        else:
            numbers[name] = column.astype("float64")
            check_size(numbers[name])
    table = pd.DataFrame(numbers, cells.index)
    if not named:
        varied = [name for name in table if table[name].nunique() > MOST_POINTS]
        left_out |= (unmeasured := find_codes(table[varied], cells[list(uses)]))
        table = table.drop(columns=list(unmeasured))
    in_figures = table[[name for name in table if not labels[name] and options.find_codes]]
    for name, codes in find_no_answers(in_figures).items():
        no_answers[name] = {str(code): int((table[name] == code).sum()) for code in codes}
        table[name] = table[name].mask(table[name].isin(codes))
    return table, labels, no_answers, left_out


def _scales(
    answers: dict[str, list[str]], options: RelateOptions
) -> dict[str, tuple[dict[str, int], dict[int, str]]]:
    """Return, for each question whose answers have an order, each answer's number and each number's label."""
    scales, worded = {}, dict[str, WordedScale]()
    stated = [dict(enumerate(levels, 1)) for levels in options.scales]
    for name, every in answers.items():
        if not 0 < len(every) <= MOST_ANSWERS + sum(map(len, stated)):
            continue
        meant = [answer for answer in every if not is_no_answer(answer)]
        for labels in (YES_OR_NO, *stated):
            known = {label.casefold(): number for number, label in labels.items()}
            points = {answer: known[answer.casefold()] for answer in every if answer.casefold() in known}
            if points and set(meant) <= set(points):
                scales[name] = points, labels
                break
        else:
            if scale := read_scale(meant):
                worded[name] = scale
    for name, own in worded.items():
        # A question on which nobody chose some answer takes the full scale from one of its kind.
        alike = (other for other in worded.values() if other.kind == own.kind)
        covering = (other for other in alike if set(own.grades.values()) <= set(other.grades.values()))
        fullest = max(covering, key=lambda other: len(set(other.grades.values())))
        words = {grade: answer for answer, grade in reversed(fullest.grades.items())}
        number = {grade: n for n, grade in enumerate(sorted(words), 1)}
        points = {answer: number[grade] for answer, grade in own.grades.items()}
        scales[name] = points, {n: words[grade] for grade, n in number.items()}
    return scales


def _refuse_stray_words(name: str, uses: pd.Series, options: RelateOptions, named: bool) -> None:
    """Refuse words in a question that the user asked for, by name or by its levels."""
    known = {level.casefold() for levels in options.scales for level in levels}
    stray = uses[[answer.casefold() not in known for answer in uses.index]]
    if named or 2 * stray.sum() < uses.sum():
        word = (stray if len(stray) else uses).index[0]
        raise InputError(
            f"Column {name!r} holds words such as {word!r:.60}. List every answer in order with the option "
            "levels, name those that mean no value with the option gaps, or leave it out."
        )


def _skips(answered: pd.DataFrame, labels: dict[str, dict[int, str]]) -> Iterator[SkipPattern]:
    """Find answers after which nobody answers some questions that most other rows do answer."""
    sparse = answered.columns[answered.isna().sum() >= ENOUGH_VALUES]
    gaps, explained = answered[sparse].isna().to_numpy(), set[str]()
    lacking = gaps.sum(axis=0)
    for name, column in zip(answered, answered.to_numpy().T, strict=True) if len(sparse) else []:
        values, sizes = np.unique(column[~np.isnan(column)], return_counts=True)
        for place in np.argsort(-sizes, kind="stable") if len(values) <= MOST_POINTS else []:
            value, size = values[place], sizes[place]
            if not ENOUGH_VALUES <= size < len(column):
                continue
            own = gaps[column == value].sum(axis=0)
            by_design = (own >= 0.99 * size) & (lacking - own < (len(column) - size) / 2)
            if skipped := [other for other in sparse[by_design] if other not in explained]:
                explained |= set(skipped)
                answer = labels[name].get(int(value), np.format_float_positional(value, trim="-"))
                most = 2 * len(skipped) > answered.shape[1] and len(column) - size >= ENOUGH_VALUES
                yield SkipPattern(name, answer, answered.index[column == value], skipped, most)


def _reason_to_leave_named(column: pd.Series) -> str | None:
    too_few = 0 < column.count() < min(ENOUGH_VALUES, len(column) / 2)
    return refusal_of_named(column) or ("nearly all gaps" if too_few else None)


def _check_rows(count: int, shortfall: str) -> None:
    if count < FEWEST_ROWS:
        raise InputError(f"Correlations need at least {FEWEST_ROWS} rows, and {shortfall.format(count)}.")


def _check_columns(names: list[str], left_out: dict[str, str]) -> None:
    if len(names) < 2:
        found = f"only {names[0]!r}" if names else "none"
        reasons = listed((f"{name} ({why})" for name, why in left_out.items()), 3)
        raise InputError(
            f"Relating needs two columns of numbers, and there is {found}."
            f"{f' Left out: {reasons}.' if reasons else ''}\n"
            "Name more with the option columns. Put answers in words in order with the option levels."
        )
    if len(names) > MOST_COLUMNS:
        raise InputError(f"{len(names):,} columns are too many to map. Name at most {MOST_COLUMNS} of them.")
