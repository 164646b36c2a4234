"""Chicago's 5Essentials school surveys: five scores from 1 to 99, for each school and year."""

import html
import json
import re
from collections.abc import Iterator
from typing import Any

from civicflow.errors import InputError
from civicflow.options import OneOrMore, Options
from civicflow.scrapers.messages import Visit
from civicflow.scrapers.site import Page, Record, Site

SCORES = {
    "instruction": "ambitious_instruction",
    "teachers": "collaborative_teachers",
    "leaders": "effective_leaders",
    "families": "involved_families",
    "environment": "supportive_environment",
}
SCHOOL = re.compile(r"/cps/5e/(\d{4})/s/(\d{6,7})\b")
NO_SURVEY, NEW_BENCHMARKS = 2020, 2025


class SurveyOptions(Options):
    years: OneOrMore[int]
    """The years of the surveys."""


def crawl(site: Site) -> Iterator[Record]:
    """Yield each school with a report: from the JSON in its page or, in a browser, from the page as drawn."""
    years = sorted(set(SurveyOptions.checked(site.options, "options").years))
    if NO_SURVEY in years:
        raise InputError(f"There was no school survey in {NO_SURVEY}. Choose another year.")
    if any(year >= NEW_BENCHMARKS for year in years):
        site.note(
            f"The survey's benchmarks changed in {NEW_BENCHMARKS}: do not compare scores across that year."
        )
    index, tab, read, visit = (
        (Visit(wait="span.summary-well"), "essentials", _drawn, Visit(wait="#react_target td"))
        if site.browser
        else (None, "measures", _embedded, None)
    )
    schools: list[Record] = []
    for year in years:
        reports = [
            site.request(
                f"/cps/5e/{year}/s/{id}/{tab}/", browser=visit, check=read, key={"id": id, "year": year}
            )
            for id in site.get(f"/cps/5e/{year}/", browser=index, check=_schools).checked
        ]
        read_now = [page.record(page.request.key, **page.checked) for page in site.get_all(reports)]
        scored = [school for school in read_now if any(school[column] for column in SCORES.values())]
        for column in SCORES.values():
            if 2 * (count := sum(school[column] is not None for school in scored)) < len(scored):
                site.note(f"In {year}, {count} of {len(scored)} schools have {column}. Do not fill it in.")
        schools += scored
    # A measure that no school has is left out, so that no later step can fill it in from the others.
    for column in SCORES.values():
        if not (site.sampling or any(school[column] for school in schools)):
            for school in schools:
                del school[column]
    yield from schools


def _schools(index: Page) -> list[str]:
    """Return the ids in the index, but for schools that it marks as having no report."""
    year = index.path_tail
    ids = dict.fromkeys(
        id for y, id in SCHOOL.findall(html.unescape(index.text).replace(r"\/", "/")) if y == year
    )
    if not ids:
        raise index.fault("it names no school")
    for mark in index.soup.select("span.summary-well.rank-0-cell"):
        beside = next(filter(None, (set(SCHOOL.findall(str(around))) for around in mark.parents)), set())
        if len(beside) == 1:
            ids.pop(beside.pop()[1], None)
    return list(ids)


def _embedded(page: Page) -> dict[str, Any]:
    if not (script := page.soup.select_one("script#app_data, script#data")):
        raise page.fault("it has no script with the survey's data")
    data = json.loads(str(script["data-data"]))
    history = {measure["slug"]: (measure.get("data") or {}).get("all") for measure in data["essentials"]}
    if history and history.keys().isdisjoint(SCORES):
        raise page.fault(f"it has none of the five measures, but {', '.join(history):.100}")
    scores = {column: past[0][0] for slug, column in SCORES.items() if (past := history.get(slug))}
    return _school(page, data["target"]["name"], data["target"]["full_address"], scores)


def _drawn(page: Page) -> dict[str, Any]:
    """Read a rendered page. Its table can be sorted, so a score is found by its row's label."""
    if not (heading := page.soup.select_one("#react_target a:has(h1)")):
        raise page.fault("it has no heading with the school's name")
    rows = [cells for row in page.soup.select("#react_target tr") if len(cells := row.select("td")) > 1]
    scores = {}
    for slug, column in SCORES.items():
        matches = [cells[1] for cells in rows if slug in cells[0].get_text().lower()]
        if len(matches) > 1:
            raise page.fault(f"{len(matches)} rows of its table are labelled {slug!r}, not one")
        if matches:
            score = matches[0].select_one("span span")
            scores[column] = json.loads(score.get_text()) if score else None
    if not scores:
        raise page.fault("its table has none of the five measures")
    return _school(page, heading.select("h1")[0].get_text(), heading.select("h3")[1].get_text(), scores)


def _school(page: Page, name: str, address: str, scores: dict[str, float | None]) -> dict[str, Any]:
    """Return a school's row. A negative score is a code for why there is none."""
    given = {column: score for column, score in scores.items() if score is not None and score >= 0}
    if not all(1 <= score <= 99 for score in given.values()):
        raise page.fault(f"its scores {list(given.values())} are not all from 1 to 99")
    return {"name": name.strip(), "address": address.strip()} | dict.fromkeys(SCORES.values()) | given
