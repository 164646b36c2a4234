"""A city's appropriations, served as Socrata serves Los Angeles'."""

import operator
import random
import re
from collections.abc import Iterable
from functools import cached_property

from civicflow.practice.web import Received, Response, Routes, Row, json

MOST_ROWS = 50_000
NUMBERS = ("appropriation", "fiscal_year")
COMPARISONS = {"=": operator.eq, ">": operator.gt, ">=": operator.ge, "<": operator.lt, "<=": operator.le}
ACCOUNTS = {
    "Salaries": ["Salaries", "Overtime", "Hiring Hall Wages", "Seasonal Pay"],
    "Expenses": ["Office Supplies", "Printing", "Contractual Services", "Travel", "Utilities"],
    "Equipment": ["Furniture", "Vehicles", "Technical Equipment"],
    "Special": ["Grant Programme", "Reserve", "Reimbursement", "Pilot Project"],
}
PURPOSES = ["General", "Field", "Library", "Harbour", "Parks", "Streets", "Housing", "Youth", "Lighting"]


class Appropriations:
    def __init__(self, rows: int | Iterable[Row], seed: int) -> None:
        self._given, self._seed = rows, seed

    @cached_property
    def rows(self) -> list[Row]:
        """The rows as Socrata sends them: names in lower case, values as strings, and blanks left out."""
        rows = _generated(self._given, self._seed) if isinstance(self._given, int) else self._given
        return [
            {name.lower(): str(x) for name, x in row.items() if x is not None and x != "" and x == x}
            for row in rows
        ]

    def routes(self) -> Routes:
        return {r"/resource/5242-pnmt\.json": self._resource}

    def _resource(self, request: Received) -> Response:
        query = request.query
        limit, offset = int(query.get("$limit", 1000)), int(query.get("$offset", 0))
        if limit > MOST_ROWS:
            return json({"error": True, "message": f"$limit may be at most {MOST_ROWS}"}, 400)
        rows = [{":id": f"row-{number:07}"} | row for number, row in enumerate(self.rows)]
        conditions = [f"{name} = {value}" for name, value in query.items() if not name.startswith("$")]
        for condition in conditions + re.split(r"(?i) and ", query.get("$where", "")):
            rows = _where(rows, condition) if condition else rows
        select = query.get("$select", "*")
        if count := re.fullmatch(r"(?i)count\(\*\)(?: as (\w+))?", select):
            return json([{count[1] or "count": str(len(rows))}])
        if "$order" not in query:  # Without an order, rows slide between pages.
            random.Random(offset).shuffle(rows)
        names = {name.strip() for name in select.split(",")}
        return json(
            [
                {name: x for name, x in row.items() if names & {name, ":*" if name == ":id" else "*"}}
                for row in rows[offset : offset + limit]
            ]
        )


def _where(rows: list[Row], condition: str) -> list[Row]:
    parts = re.fullmatch(r"([:\w]+) *([<>]=?|=) *'?(.*?)'?", condition.strip("() "))
    if not parts:
        raise ValueError(f"the portal knows only comparisons joined by AND, not {condition!r}")
    name, sign, value = parts.groups()
    kind = float if name in NUMBERS else str
    return [row for row in rows if name in row and COMPARISONS[sign](kind(row[name]), kind(value))]


def _generated(count: int, seed: int) -> list[Row]:
    """Generate a budget in which, as in Los Angeles, the first years and some later rows have no type."""
    dice = random.Random(seed)
    rows = []
    for number in range(count):
        year, department, fund = 2010 + number * 10 // count, dice.randint(1, 20), dice.randint(100, 108)
        code, kind = dice.choice(list(enumerate(ACCOUNTS, 1)))
        account, purpose = dice.randrange(len(ACCOUNTS[kind])), dice.randrange(len(PURPOSES))
        former = " (former account)" if year < 2012 and purpose < 3 else ""  # Names that are never labelled.
        rows.append(
            {
                "dept_code": department,
                "department_name": f"Generated Department {department}",
                "subdept_code": f"{department}LVL5",
                "subdepartment_name": f"Generated Division {department}",
                "prog_code": f"{department:02}{number:05}",
                "program_name": f"Generated {PURPOSES[purpose]} Programme",
                "program_priority": f"Priority {purpose % 3 + 1}",
                "source_fund_code": fund,
                "source_fund_name": f"Generated Fund {fund}",
                "account_code": f"00{code}{account}{purpose}0",
                "account_name": f"{ACCOUNTS[kind][account]}, {PURPOSES[purpose]}{former}",
                "appropriation": round(dice.lognormvariate(11.5, 1.8)),
                "fiscal_year": year,
                "expense_type": kind if year >= 2014 and dice.random() < 0.9 else None,
            }
        )
    return rows
