"""Decides which column plays which part in a search for leads, from the options and the headings."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from civicflow.analysis.codes import find_codes
from civicflow.analysis.columns import (
    check_count,
    check_size,
    names_rows,
    reason_to_leave_out,
    refusal_of_named,
)
from civicflow.analysis.leads.options import LeadsOptions
from civicflow.analysis.leads.result import StrayWords
from civicflow.analysis.names import heading_has, listed_columns, possible_names
from civicflow.errors import InputError
from civicflow.tables.arrays import matches
from civicflow.tables.columns import column_type, fold
from civicflow.tables.doubts import read_again
from civicflow.tables.numbers import NUMBER

MOST_COLUMNS = 500
ROWS_SEARCHED = 20_000
"""Only so many rows, the first ones, are searched for signs that a column holds codes."""
LONGEST_NAME = 60
"""Text that is usually longer than this describes a row, and does not name it."""

MONEY = re.compile(
    r"\b(amount|amt|value|cost|price|paid|pay|payment|spend|spent|spending|expenditure|salary|salaries|wage"
    r"|earning|income|revenue|budget|appropriation|fee|gross|net|asset|debt|loan|liabilities|saving|cash"
    r"|usd|gbp|eur|dollar|pound|euro)s?\b|[$£€]"
)
PAYMENT = [
    re.compile(r"\b(amount|amt)\b"),
    re.compile(r"\b(paid|payment|spend|spent|expenditure)s?\b"),
    re.compile(r"\b(value|total|cost|gross|net)\b"),
]
PAYEE = re.compile(r"\b(payee|supplier|vendor|merchant|beneficiary|recipient|contractor|creditor|paid to)\b")
ABOUT_PAYEE = re.compile(r"\b(category|type|group|class|city|state|zip|postcode|address|country|mcc)\b")
INVOICE = re.compile(r"\binv(oice)?\b")
NAME = re.compile(r"\bname$")
DATE = re.compile(r"\bdate\b")
PAID_ON = re.compile(r"\b(paid|payment|transaction|trans|check|cheque)\b")


@dataclass(frozen=True)
class PaymentColumns:
    amount: str
    payee: str | None
    date: str | None
    invoice: str | None


@dataclass(frozen=True)
class Roles:
    id: list[str]
    label: str | None
    """Where a row has only a number or a code, this text is shown beside it."""
    measures: list[str]
    group: list[str]
    entity: list[str]
    period: str | None
    assets: list[str]
    debts: list[str]
    income: list[str]
    per: str | None
    total: str | None
    parts: list[str]
    payments: PaymentColumns | None
    """This is None unless the rows are payments."""
    left_out: dict[str, str]
    """This gives the reason for each column that might have been a measure."""
    lacking: list[str]
    """These optional columns are not in the table."""

    @property
    def money(self) -> list[str]:
        return [*self.assets, *self.debts, *self.income]

    @property
    def naming(self) -> list[str]:
        """Return the columns that a row is called by: its id, then its group and period."""
        return list(dict.fromkeys(filter(None, [*self.id, self.label, *self.group, self.period])))

    def is_money(self, column: str) -> bool:
        paid = self.payments is not None and column == self.payments.amount
        return paid or column in self.money or heading_has(column, MONEY)


def without_stray_words(
    cells: pd.DataFrame, doubts: Iterable[str], reading: Mapping[str, dict[str, Any]]
) -> tuple[pd.DataFrame, dict[str, StrayWords]]:
    """Read as numbers the columns that some cells, such as `Up to 300`, kept as text. Those become gaps."""
    cells, strays = cells.copy(deep=False), {}
    for name in (name for name in doubts if column_type(cells[name]) == "text"):
        is_number = matches(pa.array(cells[name].astype("str")), NUMBER)
        if len(words := cells[name][~is_number].dropna()) >= is_number.sum():
            continue
        # One column alone may not show that 1,411 is thousands, but whole numbers all around it do.
        numbers, options = cells[name].where(is_number), reading.get(name, {})
        if numbers.dropna().str.fullmatch(r"\d+(,\d{3})*").all() and numbers.str.contains(",").mean() < 0.25:
            options = options | {"decimal": options.get("decimal") or "."}
        read = read_again(numbers, options)
        if read is not None and column_type(read[name]) in ("integer", "number"):
            cells[name], strays[name] = read[name], StrayWords(len(words), words.unique()[:3].tolist())
    for name in (name for name in cells if column_type(cells[name]) == "number"):
        if (endless := np.isinf(cells[name])).any():
            cells[name], strays[name] = cells[name].mask(endless), StrayWords(int(endless.sum()), ["Inf"])
    cells.attrs = {}
    return cells, strays


def choose_roles(cells: pd.DataFrame, options: LeadsOptions, unread: Mapping[str, str]) -> Roles:
    """Give each column its part. `unread` says why some columns could not be read for sure."""
    if cells.empty:
        raise InputError("The table is empty. Give one with rows and a column of numbers.")
    known = {fold(name) for name in cells}
    absent = [name for name in possible_names(options.optional) if name.strip() and fold(name) not in known]

    def wanted(lists: list[str]) -> list[str]:
        return listed_columns([*cells, *(name.strip() for name in absent if "," not in name)], lists)

    def found(lists: list[str]) -> list[str]:
        return [name for name in wanted(lists) if name in cells]

    def one(name: str | None) -> str | None:
        return next(iter(found([name or ""])), None)

    assets, debts, income = found(options.assets), found(options.debts), found(options.income)
    money = [*assets, *debts, *income]
    if twice := [name for name in money if money.count(name) > 1]:
        raise InputError(f"Column {twice[0]!r} can be only one of assets, debts and income. Name it once.")
    id, group, period = found(options.id), found(options.group), one(options.period)
    per, total, parts, amount = (
        one(options.per),
        one(options.total),
        found(options.parts),
        one(options.amount),
    )
    payee, date, invoice = one(options.payee), one(options.date), one(options.invoice)
    # Part of an identifier would link strangers.
    entity = found(options.entity) if period and found(options.entity) == wanted(options.entity) else []

    named = [*found(options.columns), *money, *parts, *filter(None, [per, total, amount])]
    refusals = {name: refusal_of_named(cells[name]) for name in named}
    if not (candidates := found(options.columns) or money):
        taken = {*id, *group, *entity, period, payee, date, invoice}
        candidates = [name for name in cells if name not in taken]
        refusals = {name: reason_to_leave_out(cells[name]) for name in candidates} | refusals
        unnamed = [name for name in candidates if not refusals[name] and name not in named]
        first = cells.head(ROWS_SEARCHED)
        texts = [name for name in cells if column_type(cells[name]) == "text"]
        found_codes = find_codes(first[[name for name in unnamed if first[name].count()]], first[texts])
        refusals |= found_codes if len(found_codes) < len(unnamed) else {}  # A guess may not leave nothing.
        refusals |= {name: why for name, why in unread.items() if not refusals.get(name)}
    candidates = [name for name in dict.fromkeys([*candidates, amount]) if name and name != per]
    left_out = {name: why for name in candidates if (why := refusals[name])}
    measures = [name for name in candidates if name not in left_out]
    check_count(measures, left_out, MOST_COLUMNS)

    payments = None
    if amount or payee or options.threshold or not money:
        payments = _payment_columns(cells, measures, amount, payee, date, invoice, bool(options.threshold))
    is_named = bool(id or entity)
    id = id or entity or [name for name in cells if name not in measures and names_rows(cells[name])][:1]
    is_named = is_named or any(holds_names(cells[name]) for name in id)
    label = payments.payee if payments and payments.payee else None if is_named else _most_telling_text(cells)
    if id and label and not payments and cells[label].nunique() < 0.9 * len(cells):
        label = None
    used = [*id, label, *(vars(payments).values() if payments else [])]
    return Roles(
        id=id,
        label=label,
        measures=measures,
        group=group,
        entity=entity,
        period=period,
        assets=assets,
        debts=debts,
        income=income,
        per=per,
        total=total if parts else None,
        parts=parts if total else [],
        payments=payments,
        left_out={name: why for name, why in left_out.items() if name not in used},
        lacking=[name for name in wanted(options.named) if name not in cells],
    )


def numbers_of(cells: pd.DataFrame, roles: Roles) -> pd.DataFrame:
    """Return the measures, and the other numbers that they may be checked against. A gap stays a gap."""
    named = [*roles.measures, *roles.money, *roles.parts, *filter(None, [roles.per, roles.total])]
    others = [] if roles.money else [name for name in cells if name not in [*named, *roles.naming]]
    others = [name for name in others if column_type(cells[name]) in ("integer", "number")]
    usable = {*named, *(name for name in others if not reason_to_leave_out(cells[name].dropna()))}
    numbers = cells[[name for name in cells if name in usable]].astype("float64")
    for name in named:
        if numbers[name].abs().max() > 0:
            check_size(numbers[name])
    for name in roles.debts:
        if (numbers[name] < 0).sum() > (numbers[name] > 0).sum():
            raise InputError(f"Column {name!r} gives debts as negative amounts. Give them as positive ones.")
    if roles.per and not (numbers[roles.per] > 0).any():
        raise InputError(f"Column {roles.per!r} has no value above zero to divide by. Name another as per.")
    return numbers


def _payment_columns(
    cells: pd.DataFrame,
    measures: list[str],
    amount: str | None,
    payee: str | None,
    date: str | None,
    invoice: str | None,
    has_thresholds: bool,
) -> PaymentColumns | None:
    """Fill in, from the headings, the columns of a list of payments that the options do not name."""
    asked = bool(payee or has_thresholds)
    others = [name for name in cells if name not in measures and cells[name].notna().any()]
    dates = [name for name in others if column_type(cells[name]) in ("date", "datetime")]
    dates = dates or [name for name in others if heading_has(name, DATE)]
    others = [name for name in others if name not in dates and not heading_has(name, DATE)]
    payees = [name for name in others if heading_has(name, PAYEE) and not heading_has(name, ABOUT_PAYEE)]
    payee = payee or max(payees, key=lambda name: column_type(cells[name]) == "text", default=None)
    # Without a payee, a column called "value" or "total" could hold anything.
    forms = PAYMENT if payee else PAYMENT[:2]
    amount = amount or next((name for form in forms for name in measures if heading_has(name, form)), None)
    if not amount and asked:
        if len(measures) > 1:
            raise InputError("Several columns could be the amount paid. Name it with the option amount.")
        amount = measures[0]
    if amount not in measures:
        return None
    date = date or max(dates, key=lambda name: heading_has(name, PAID_ON), default=None)
    invoice = invoice or next((name for name in others if heading_has(name, INVOICE)), None)
    return PaymentColumns(amount, payee, date, invoice)


def holds_names(column: pd.Series) -> bool:
    return column_type(column) == "text" and column.dropna().astype("str").str.contains(r"\d").mean() < 0.5


def _most_telling_text(cells: pd.DataFrame) -> str | None:
    """Return the column of short words that has the most different values, or else a date for each row."""
    texts = cells.head(2000)[[name for name in cells if column_type(cells[name]) == "text"]].astype("str")
    short = [
        name
        for name in texts
        if (heading_has(name, NAME) or texts[name].str.len().median() <= LONGEST_NAME)
        and not heading_has(name, DATE)
    ]
    short = [name for name in short if texts[name].dropna().str.contains(r"[^\d\s.,/:-]{3}").mean() > 0.5]
    short = [name for name in short if 10 * texts[name].nunique() >= texts[short].nunique().max()]
    days = (name for name in cells if column_type(cells[name]) == "date" and cells[name].is_unique)
    return max(
        short, key=lambda name: (holds_names(texts[name]), texts[name].nunique()), default=next(days, None)
    )
