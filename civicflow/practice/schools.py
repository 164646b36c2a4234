"""The sites that the study of schools reads: surveys of schools, and incomes by ZIP code.

The surveys are shaped like www.5-essentials.org, with JSON inside a page and pages that a script draws. The
incomes are shaped like www.zipdatamaps.com and like the Census API.
"""

import random
from collections.abc import Iterable
from html import escape
from itertools import zip_longest

import orjson

from civicflow.practice.web import Received, Response, Routes, Row, cells, json, not_found, page, script

ZIP_CODES = [str(code) for code in range(60601, 60627)]
CENSUS_GAP = "-666666666"
AREA = "zip code tabulation area"


class Incomes:
    def __init__(self, rows: Iterable[Row] | None, seed: int) -> None:
        self.rows = [
            {"zip": str(row["zip"]), "median_income": _dollars(row["median_income"])}
            for row in (_generated_incomes(seed) if rows is None else rows)
        ]
        self.census_key: str | None = None
        """The one key that the Census API takes. By default it takes any."""

    def routes(self) -> Routes:
        return {
            "/zipcodes-chicago-il": self._list,
            "/en/us/zip-maps/il/city/borders/chicago-zip-code-map": self._later_list,
            r"/(\d{5})": self._profile,
            r"/data/(\d{4})/acs/acs5": self._census,
            r"/data/(missing|invalid)_key.html": lambda _, why: page(
                f"{why.title()} Key", "A key is needed."
            ),
        }

    def _links(self) -> str:
        return "\n".join(
            f'<tr><td><a href="/{row["zip"]}">{row["zip"]}</a></td><td>Standard</td></tr>'
            for row in self.rows
        )

    def _list(self, _: Received) -> Response:
        nested = f"<table><tr><td><table>{self._links()}</table></td></tr></table>"
        return page("ZIP codes of Chicago", f'<a href="/">Home</a>{nested}')

    def _later_list(self, _: Received) -> Response:
        nearby = '<p>Nearby: <a href="/46320">46320</a></p>'
        return page("Map of Chicago", f'<div id="zip-code-data"><table>{self._links()}</table></div>{nearby}')

    def _profile(self, _: Received, code: str) -> Response:
        row = next((row for row in self.rows if row["zip"] == code), None)
        if row is None:
            return not_found()
        facts = {
            "Current Population:": 12345,
            "Median Household Income": "" if row["median_income"] is None else f"${row['median_income']}",
            "Average Commute Time": "30 minutes",
        }
        lines = "\n".join(f"<tr>{cells(*fact)}</tr>" for fact in facts.items())
        return page(f"ZIP code {code}", f"<table><tr><td><table>{lines}</table></td></tr></table>")

    def _census(self, request: Received, year: str) -> Response:
        query = request.query
        if "key" not in query or self.census_key not in (None, query["key"]):
            why = "invalid" if "key" in query else "missing"
            return Response(status=302, headers={"Location": f"/data/{why}_key.html"})
        by_state = int(year) <= 2019
        if ("in" in query) != by_state or query["for"] != f"{AREA}:*" or query["get"] != "NAME,B19013_001E":
            return Response(b"error: unknown/unsupported geography hierarchy", 400, "text/plain")
        # The API knows no cities, so areas far from Chicago come too: downstate, and without a state, all.
        elsewhere = zip_longest(["62701"] if by_state else ["62701", "00601"], [250_001], fillvalue=2499)
        areas = [*((row["zip"], row["median_income"]) for row in self.rows), *elsewhere]
        state = ["17"] if by_state else []
        header = ["NAME", "B19013_001E", *(["state"] if by_state else []), AREA]
        return json([header, *([f"ZCTA5 {code}", str(x or CENSUS_GAP), *state, code] for code, x in areas)])


def _dollars(value: float | str | None) -> int | None:
    """Write an income as the site does. Rows that are handed in may mark a gap as a blank or NaN."""
    return None if value is None or value == "" or value != value else int(float(value))


def _generated_incomes(seed: int) -> list[Row]:
    """Generate incomes by ZIP code. As on the real site, one is blank and one is $0."""
    dice = random.Random(seed)
    incomes = [round(dice.lognormvariate(10.9, 0.25)) for _ in ZIP_CODES[2:]]
    return [{"zip": code, "median_income": x} for code, x in zip(ZIP_CODES, [*incomes, None, 0], strict=True)]


ESSENTIALS = {
    "instruction": "ambitious_instruction",
    "teachers": "collaborative_teachers",
    "leaders": "effective_leaders",
    "families": "involved_families",
    "environment": "supportive_environment",
}
NO_SURVEY = 2020
GAPS: list[list[list[int | None]]] = [[[code, 0]] for code in (-1000, -1100, -1200, -1300, None)] + [[]]

SURVEY_SCRIPT = """
const root = document.querySelector("#react_target");
const data = JSON.parse(document.querySelector("[data-data]").dataset.data);
const score = essential => essential.data.all[0]?.[0] > 0 ? essential.data.all[0][0] : 0;
const drawIndex = () => root.append(el("ul", {}, ...data.schools.map(school => el("li", {},
  el("a", {href: school.url}, school.name),
  el("span", {className: `summary-well rank-${school.rank}-cell`})))));
const drawSchool = () => {
  root.append(el("a", {href: "../"},
    el("h1", {}, data.target.name), el("h3", {}, "Survey report"), el("h3", {}, data.target.full_address)));
  const rows = data.essentials.filter(essential => essential.name).sort((a, b) => score(b) - score(a));
  root.append(el("table", {className: "sortable"},
    el("thead", {}, el("tr", {}, el("th", {}, "Essential"), el("th", {}, "Score"))),
    el("tbody", {}, ...rows.map(essential => el("tr", {},
      el("td", {}, essential.name),
      el("td", {}, el("span", {}, score(essential) ? el("span", {}, score(essential)) : "Low response")))))));
};
setTimeout(data.schools ? drawIndex : drawSchool, 20);
"""


class Surveys:
    def __init__(self, schools: int | Iterable[Row], seed: int) -> None:
        self._schools = schools if isinstance(schools, int) else list(schools)
        self._seed = seed
        self._years: dict[int, list[Row]] = {}

    def rows(self, year: int) -> list[Row]:
        """The schools of a year, in the order of the index. A score that is not published is None."""
        if year not in self._years:
            schools = self._schools
            if isinstance(schools, int):
                schools = [_school(number, year, self._seed) for number in range(1, schools + 1)]
            ids = random.Random(self._seed).sample(range(100_000, 2_000_000), len(schools))
            self._years[year] = [
                {"id": str(id), "year": year, "name": school["name"], "address": school["address"]}
                | {column: _score(school[column]) for column in ESSENTIALS.values()}
                for id, school in zip(ids, schools, strict=True)
            ]
        return self._years[year]

    def routes(self) -> Routes:
        return {
            r"/cps/5e/(\d{4})/": self._index,
            r"/cps/5e/(\d{4})/s/(\d+)/(?:measures/|essentials/)?": self._report,
            "/static/surveys.js": lambda _: script(SURVEY_SCRIPT),
        }

    def _index(self, _: Received, year: str) -> Response:
        if int(year) == NO_SURVEY:
            return not_found()
        schools = [
            {
                "name": row["name"],
                "url": f"/cps/5e/{year}/s/{row['id']}/",
                "rank": 3 if any(row[column] for column in ESSENTIALS.values()) else 0,
            }
            for row in self.rows(int(year))
        ]
        return _app(f"School surveys, {year}", {"schools": schools})

    def _report(self, _: Received, year: str, id: str) -> Response:
        row = next((row for row in self.rows(int(year)) if row["id"] == id), None)
        if row is None or int(year) == NO_SURVEY:
            return not_found(status=200)
        dice = random.Random(id)
        essentials: list[Row] = [{"slug": "overall", "data": {"all": [[3, 0]]}}]
        for slug, column in ESSENTIALS.items():
            newest = [[row[column], 0]] if row[column] else dice.choice(GAPS)
            history = newest and [*newest, [dice.randint(1, 99), 0]]
            name = column.replace("_", " ").title()
            essentials.append({"slug": slug, "name": name, "data": {"all": history}})
        essentials.append({"slug": "_supplemental", "data": {"all": []}})
        target = {"slug": id, "name": row["name"], "full_address": row["address"]}
        return _app(row["name"], {"target": target, "essentials": essentials})


def _app(title: str, data: Row) -> Response:
    return page(
        title,
        f'<div id="react_target"></div>\n'
        f'<script id="app_data" data-data="{escape(orjson.dumps(data).decode())}"></script>\n'
        f'<script src="/static/surveys.js"></script>',
    )


def _score(value: float | str | None) -> int | None:
    """Return a score, or None for a gap, which rows that are handed in may mark as -1, a blank or NaN."""
    number = float(value or 0)
    return int(number) if number > 0 else None


def _school(number: int, year: int, seed: int) -> Row:
    """Generate a school, whose scores share one level from year to year. Every 29th has no report."""
    lasting, yearly = random.Random(f"{seed} {number}"), random.Random(f"{seed} {number} {year}")
    level = lasting.gauss(lasting.choice([42, 70]), 7)
    suite = ", Suite 2" if number % 17 == 0 else ""
    return {
        "name": f"Practice School {number:03}",
        "address": f"{number} Generated St{suite}, Chicago, IL {lasting.choice(ZIP_CODES)}",
    } | {
        column: None
        if number % 29 == 0 or yearly.random() < 0.04
        else min(max(round(yearly.gauss(level, 9)), 1), 99)
        for column in ESSENTIALS.values()
    }
