"""Finds payments that may have been made twice, and amounts that bunch just under a threshold."""

from collections.abc import Iterator
from itertools import product

import numpy as np
import pandas as pd

from civicflow.analysis.leads.peers import bar
from civicflow.analysis.leads.records import Hit, LeadRecords, amount, codes, exact
from civicflow.analysis.leads.result import STRONG, WEAK_AT_MOST, Bunching
from civicflow.analysis.leads.roles import PaymentColumns
from civicflow.analysis.methods.arrays import Floats, Labels
from civicflow.tables.columns import column_type
from civicflow.words import counted, listed

REPEAT_DAYS = 14
MOST_REPEATS = 3
"""An amount that a payee gets more often than this is a standing fee or a fixed price."""
COMMON_REPEATS = 0.05
"""Where a larger share of a table's rows repeat, as lines of one invoice do, only large repeats are leads."""
HABIT = 0.25
"""Where a larger share of a payee's other rows repeat, that is how this payee bills."""
NOBODY = r"^$|redact|withheld|personal(?:data|info)|^n/?a$|^various$|^unknown$"
"""Councils put one such word in place of every private person's name."""
DATE_FORMS = ("%d %m %y", "%m %d %y", "%d %m %Y", "%m %d %Y", "%Y %m %d", "%d %b %y", "%d %b %Y")

SCOPES = ("all", "group", "payee")
ROUND_NUMBERS = np.outer(10.0 ** np.arange(2, 10), [1, 1.5, 2, 2.5, 3, 5, 7.5]).ravel()
WIDTHS = (0.02, 0.05, 0.1)
"""The band under a threshold is tried at each of these shares of it."""
FEWEST_BUNCHED, TIMES_BUNCHED = 5, 2
BINS = 20


def payments_in(records: LeadRecords, columns: PaymentColumns) -> pd.DataFrame:
    """Return each row's amount, and numbers for its payee and group. `charge` numbers the pairs of both."""
    paid = pd.DataFrame({"amount": records.numbers[columns.amount].round(6)})
    paid["payee"] = _numbered(records.cells[columns.payee]) if columns.payee else -1
    paid["charge"] = codes(paid.assign(payee=paid["payee"] + 1))
    return paid.assign(
        group=records.levels[2], all=0, ever=np.bincount(paid["charge"] + 1)[paid["charge"] + 1]
    )


def _numbered(cells: pd.Series) -> Labels:
    """Number the names, whatever their case and punctuation. One that names nobody gets -1."""
    places, names = pd.factorize(cells)
    folded = names.astype("str").str.casefold().str.replace(r"[\s.,'-]+", "", regex=True)
    numbers: Labels = np.append(pd.factorize(folded.where(~folded.str.contains(NOBODY)))[0], -1)[places]
    return numbers


def _days(records: LeadRecords, columns: PaymentColumns, rows: pd.Index) -> pd.Series:
    """Return the number of each row's day. Where a cell is no date, only rows with an equal one are near."""
    if not columns.date:
        return records.years[rows].fillna(0) * 366
    if column_type(dates := records.cells.loc[rows, columns.date]) not in ("date", "datetime"):
        unread = pd.Series((_numbered(dates) + 10_000) * 366, rows)
        return _likeliest_days(records.cells[columns.date])[rows].fillna(unread)
    return (pd.to_datetime(dates.astype("str").str[:10], format="%Y-%m-%d") - pd.Timestamp(0)).dt.days


def _likeliest_days(cells: pd.Series) -> pd.Series:
    """Read text in the form that fits the most cells and, of several, keeps the days closest together."""
    places, texts = pd.factorize(cells, use_na_sentinel=False)
    spaced = pd.Series(texts).astype("str").str.replace(r"^(\d+)\W+(\w+)\W+(\d+).*", r"\1 \2 \3", regex=True)
    ways = [
        (pd.to_datetime(spaced, format=form, errors="coerce") - pd.Timestamp("1970")).dt.days
        for form in DATE_FORMS
    ]
    return max(ways, key=lambda days: (days.count(), -days.std())).take(places).set_axis(cells.index)


def repeated_payments(
    paid: pd.DataFrame, records: LeadRecords, columns: PaymentColumns, top: int
) -> Iterator[Hit]:
    """Find equal amounts to one payee: within a few days, or on one invoice number at any time."""
    refunds = paid.loc[(paid["amount"] < 0) & (paid["payee"] >= 0), ["payee", "amount"]].abs()
    paid = paid[(paid["payee"] >= 0) & (paid["amount"] > 0)]
    if (rows := paid[paid["ever"] > 1]).empty:
        return
    usual, large = paid["amount"].quantile([0.5, 0.9])
    payments_to = np.bincount(paid["payee"])
    rows["day"] = _days(records, columns, rows.index)
    rows["invoice"] = _numbered(records.cells.loc[rows.index, columns.invoice]) if columns.invoice else -1
    rows = rows.sort_values(["payee", "amount", "day"])
    rows["refunded"] = pd.MultiIndex.from_frame(rows[["payee", "amount"]]).isin(
        pd.MultiIndex.from_frame(refunds)
    )
    rows["on_invoice"] = rows.duplicated(["charge", "invoice"], keep=False) & (rows["invoice"] >= 0)
    gaps = rows[~rows["on_invoice"]].groupby("charge")["day"].diff()
    rows["run"] = (~(gaps <= REPEAT_DAYS)).cumsum()
    rows["run"] = rows["run"].fillna(-1 - rows["invoice"])
    rows["repeat"] = codes(rows[["charge", "run"]])
    rows = rows[rows["repeat"].duplicated(keep=False)].rename_axis("row").reset_index()
    is_common = len(rows) > COMMON_REPEATS * len(paid) and rows["repeat"].nunique() > 10

    repeats = rows.groupby("repeat").agg(
        **{name: (name, "first") for name in ("payee", "amount", "ever", "refunded", "on_invoice")},
        size=("row", "size"),
        days=("day", "nunique"),
        invoices=("invoice", "nunique"),
    )
    repeating = repeats.groupby("payee")["size"].transform("sum") - repeats["size"]
    habit = (repeating > HABIT * payments_to[repeats["payee"]]) & (repeating > 2 * MOST_REPEATS)
    routine = habit | (repeats["ever"] > np.where(repeats["on_invoice"], 2 * MOST_REPEATS, MOST_REPEATS))
    paid_again = repeats["on_invoice"] & ((repeats["days"] > 1) | (not is_common))
    lead = ~routine & ~repeats["refunded"] & (paid_again | (not is_common) | (repeats["amount"] >= large))
    # Within its grade, a repeat ranks by the money at stake.
    size = 1 / (1 + 10 * usual / repeats["amount"])
    repeats["score"] = np.where(
        lead, np.where(paid_again, STRONG, 1) + 0.45 * size, WEAK_AT_MOST * size * 0.9
    )
    repeats = repeats[lead | (repeats["score"].rank(ascending=False, method="first") <= lead.sum() + top)]
    rows = rows[rows["repeat"].isin(repeats.index)]
    numbers, places = rows["row"].to_numpy(), rows.groupby("repeat").indices
    dates = records.cells[columns.date].iloc[numbers] if columns.date else pd.Series(None, numbers)
    days = dates.astype("str").str.removesuffix(" 00:00:00").fillna("").to_numpy()
    for repeat in repeats.itertuples():
        own = places[repeat.Index]
        yield _repeat(columns, numbers[own].tolist(), [*dict.fromkeys(filter(None, days[own]))], repeat)


def _repeat(columns: PaymentColumns, rows: list[int], days: list[str], repeat: pd.Series) -> Hit:
    why = f"{columns.amount} is {exact(repeat.amount)} in {len(rows):,} rows with this {columns.payee}"
    why += f" and one {columns.invoice}" * repeat.on_invoice
    why += f" (rows {listed((row + 1 for row in sorted(rows)), 5)})"
    why += f", dated {listed(days, 5)}." if days else "."
    if repeat.ever > len(rows):
        why += f" The table has {repeat.ever:,} such rows in all."
    if repeat.refunded:
        why += " The same amount is also credited back."
    elif repeat.invoices > 1:
        why += f" They differ in {columns.invoice}."
    return Hit(
        rows[-1], repeat.score, why, "Was one bill paid twice, or are these separate?", tuple(rows[:-1])
    )


def bunched_amounts(
    every: pd.DataFrame, columns: PaymentColumns, thresholds: list[float]
) -> list[tuple[Hit, Bunching]]:
    """Compare the band just under each threshold with the equally wide bands on both sides of it."""
    paid = every[every["amount"] > 0]
    limits = np.unique(thresholds) if thresholds else ROUND_NUMBERS
    if not thresholds:
        # A fixed price that is paid a thousand times is one decision, unless it is as close as 4,990.
        fixed = paid[paid["ever"] > MOST_REPEATS]
        under = limits[limits.searchsorted(fixed["amount"], "right").clip(max=len(limits) - 1)]
        close = (fixed["amount"] >= 0.995 * under) & (under >= 1000)
        paid = paid.drop(fixed.index[~close & (fixed.groupby("charge").cumcount() >= MOST_REPEATS)])
    if (tests := _bands(paid, limits)).empty:
        return []
    beside = tests[["below", "above"]].max(axis=1)
    tried = int((tests[["under", "below", "above"]].max(axis=1) >= FEWEST_BUNCHED).sum())
    # For counts, twice the difference of square roots is close to a standard normal deviate.
    tests["score"] = np.sqrt(2) * (np.sqrt(tests["under"]) - np.sqrt(beside)) / bar(tried)
    enough = (tests["under"] >= FEWEST_BUNCHED) & (tests["under"] >= TIMES_BUNCHED * beside)
    tests["score"] = tests["score"].where(enough, tests["score"].clip(upper=WEAK_AT_MOST))
    asked = (tests["scope"] == "all") & (tests["under"] > 0) & bool(thresholds)
    tests = tests[(tests["score"] >= 1) | asked].sort_values("score", ascending=False, kind="stable")
    tests = tests.drop_duplicates(["limit", "scope", "who"])
    everywhere = tests.loc[(tests["scope"] == "all") & (tests["score"] >= 1), "limit"]
    tests = tests[(tests["scope"] == "all") | ~tests["limit"].isin(everywhere)]
    return [_bunch(columns, every[every[test.scope] == test.who], test) for test in tests.itertuples()]


def _bands(paid: pd.DataFrame, limits: Floats) -> pd.DataFrame:
    """Count the amounts in the bands `below`, `under` and `above` each threshold, for everyone who has some.

    Round sums are common, so an amount that equals the threshold is in no band.
    """
    order = paid["amount"].to_numpy().argsort()
    amounts, parts = paid["amount"].to_numpy()[order], []
    for scope, width in product(SCOPES, WIDTHS):
        who = paid[scope].to_numpy(np.int64)[order] + 1
        size = who.max(initial=0) + 1
        for limit in limits:
            lowest, low, high = _edges(limit, width)
            starts, ends = (
                amounts.searchsorted([lowest, low, limit]),
                amounts.searchsorted([limit, high], "right"),
            )
            if starts[2] > starts[1] or len(limits) == 1:
                counts = np.array(
                    [np.bincount(who[a:b], minlength=size)[1:] for a, b in (starts[:2], starts[1:], ends)]
                )
                held = np.flatnonzero(counts.max(axis=0) >= (1 if scope == "all" else FEWEST_BUNCHED))
                parts += [(*counts[:, one], one, limit, scope, width) for one in held]
    return pd.DataFrame(parts, columns=["below", "under", "above", "who", "limit", "scope", "width"])


def _edges(limit: float, width: float) -> tuple[float, float, float]:
    lowest, low, high = (round(limit * (1 + steps * width), 6) for steps in (-2, -1, 1))
    return lowest, low, high


def _bunch(columns: PaymentColumns, paid: pd.DataFrame, test: pd.Series) -> tuple[Hit, Bunching]:
    amounts, limit = paid["amount"], test.limit
    lowest, low, high = _edges(limit, test.width)
    under = paid[amounts.between(low, limit, "left")]
    below, above = amounts.between(lowest, low, "left").sum(), amounts.between(limit, high, "right").sum()
    whose = {"all": "", "group": " of this group", "payee": f" with this {columns.payee}"}[test.scope]
    why = (
        f"{columns.amount} is from {exact(low)} to just under {exact(limit)} in {counted(len(under), 'row')}"
        f"{whose}, against {above:,} just over it (up to {exact(high)}) and {below:,} from {exact(lowest)} "
        f"to just under {exact(low)}."
    )
    # The row that stands for the pattern is the nearest to the threshold, of the payee who has most.
    most = under.assign(rows=under.groupby("payee")["amount"].transform("size") * (under["payee"] >= 0))
    rows = most.sort_values(["rows", "payee", "amount"], ascending=False, kind="stable")
    is_theirs = 2 * (count := rows["rows"].iloc[0]) >= len(under)
    if test.scope != "payee" and count:
        has = f"This {columns.payee} has" if is_theirs else f"No {columns.payee} has more than"
        why += f" {has} {count:,} of the {len(under):,}."
    title = (
        "" if is_theirs else f"Amounts just under {exact(limit)}" + " in one group" * (test.scope == "group")
    )
    question = f"Does a rule start at {amount(limit)}, and were purchases sized or split to stay under it?"
    first, *others = rows.index.tolist()
    edges = (limit * (1 + test.width / 2 * np.arange(-BINS // 2, BINS // 2 + 1))).round(6)
    counts = np.histogram(amounts[(amounts != limit) & (amounts < edges[-1])], edges)[0]
    figures = Bunching(
        first + 1, columns.amount, float(limit), low, len(under), edges.tolist(), counts.tolist()
    )
    return Hit(first, max(test.score, 0), why, question, tuple(others), title=title), figures
