"""Monthly reports of layoff notices as PDFs behind an index page, from employers that do not exist."""

import random
import textwrap
from datetime import date
from itertools import zip_longest

from civicflow.practice.filings import MONTHS, NOTICE, pdf
from civicflow.practice.web import Response, Routes, Row, not_found, page

TRADES = ["Bakery", "Freight", "Clinic", "Press", "Steel and Wire Works", "Regional Distribution Centre"]
TOWNS = ["Northfield", "East Harbor", "Millbrook"]
ROWS_ON_A_PAGE = 18
LINE = "{:<9}{:<13}{:<29}{:<13}{:>9}"


class Notices:
    """Monthly layoff notices as PDFs. The second prints a wrong total, and the third renames a column."""

    def __init__(self, seed: int) -> None:
        dice = random.Random(seed)
        self.rows = {f"2025-{month:02}.pdf": _notices(month, dice) for month in (1, 2, 3)}
        """The notices in each file, by its name."""

    def routes(self) -> Routes:
        return {"/notices": lambda _: self._index(), r"/notices/([\w.-]+)": lambda _, name: self._file(name)}

    def _index(self) -> Response:
        links = [f'<li><a href="/notices/{name}">{_month(name)}</a></li>' for name in self.rows]
        return page("Layoff notices", f"<h1>Layoff notices</h1><ul>{''.join(links)}</ul>")

    def _file(self, name: str) -> Response:
        if name not in self.rows:
            return not_found()
        rows, place = self.rows[name], list(self.rows).index(name)
        header = LINE.format(
            "Notice", "Received", "Employer", "Town", "Employees" if place == 2 else "Workers"
        )
        starts = range(0, len(rows), ROWS_ON_A_PAGE)
        bodies = [[line for row in rows[at : at + ROWS_ON_A_PAGE] for line in _lines(row)] for at in starts]
        total = sum(row["Workers"] for row in rows) + 100 * (place == 1)
        bodies[-1].append(LINE.format("Total", "", "", "", f"{total:,}"))
        head = [NOTICE, f"Layoff notices, {_month(name)}", "", "", header]
        pages = [[*head, *body, "", "", f"Page {n} of {len(bodies)}"] for n, body in enumerate(bodies, 1)]
        return Response(pdf(pages, font="Courier", size=10), content_type="application/pdf")


def _month(name: str) -> str:
    return f"{MONTHS[int(name[5:7]) - 1]} {name[:4]}"


def _notices(month: int, dice: random.Random) -> list[Row]:
    days = sorted(dice.choices(range(1, 29), k=20 + 3 * month))
    return [
        {
            "Notice": f"N-{month}{number:02}",
            "Received": date(2025, month, day),
            "Employer": f"Generated {dice.choice(TRADES)} {dice.choice('ABCDEFGH')}",
            "Town": dice.choice(TOWNS),
            "Workers": round(dice.lognormvariate(4, 0.9)) + 5,
        }
        for number, day in enumerate(days, 1)
    ]


def _lines(row: Row) -> list[str]:
    cells = (textwrap.wrap(str(value), 26) for value in row.values())
    return [LINE.format(*line) for line in zip_longest(*cells, fillvalue="")]
