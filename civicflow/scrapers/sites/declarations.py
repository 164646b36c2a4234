"""Mongolian officials' yearly declarations of income and assets, from xacxom.iaac.mn.

A person is the register's number. Names are not unique, so they link nothing.
"""

import json
from collections import Counter
from collections.abc import Iterator
from string import ascii_lowercase
from typing import Any

from pydantic import PositiveInt

from civicflow.errors import CivicflowError
from civicflow.options import OneOrMore, Options
from civicflow.scrapers.messages import Challenge, Request, Visit
from civicflow.scrapers.site import Page, Record, Site

API = "/api/public"
ID = "aid_user_num"
LETTERS = "абвгдеёжзийклмноөпрстуүфхцчшщъыьэюя" + ascii_lowercase
LONGEST_START = 4

People = dict[str, str]
"""Each person's row of a search, as JSON. As dicts, those of the whole register would take 70 MB."""


class DeclarationOptions(Options):
    institutions: OneOrMore[int] | None = None
    """The ids of the institutions to search. The default is all of them."""
    cap: PositiveInt = 2000
    """The number of people at which the site cuts a search off."""


def crawl(site: Site) -> Iterator[Record]:
    """Yield every filing. `superseded` is 0 for one that stands, and numbers those that it amended."""
    choices = DeclarationOptions.checked(site.options, "options")
    searches = _searches(site, choices)
    _try_one_person(site, [] if site.sampling else searches)
    people: People = {}
    for page in site.get_all(searches, essential=True):
        people |= _everyone(site, page, choices.cap)
    site.expect_pages(len(people))
    for page in site.get_all(_detail(site, id, people.pop(id)) for id in list(people)):
        filed = Counter(filing["year"] for filing in page.checked)
        seen: Counter[int] = Counter()
        for filing in page.checked:
            year = filing["year"]
            seen[year] += 1
            yield page.record(page.request.key, superseded=seen[year] % filed[year], **filing)


def filers(site: Site) -> Iterator[Record]:
    """Yield who filed for which year, with their post and institution. No person's page is opened."""
    choices = DeclarationOptions.checked(site.options, "options")
    seen: set[str] = set()
    for page in site.get_all(_searches(site, choices), essential=True):
        for id, row in _everyone(site, page, choices.cap).items():
            person = json.loads(row)
            listed = {name: value for name, value in person.items() if name != "years"} | {ID: id}
            if id not in seen:
                yield from (page.record(listed, year=year) for year in dict.fromkeys(person["years"]))
            seen.add(id)


def _searches(site: Site, choices: DeclarationOptions) -> list[Request]:
    return [_search(site, institution, "") for institution in choices.institutions or _institutions(site)]


def _try_one_person(site: Site, searches: list[Request]) -> None:
    """Open one person's page, to meet a CAPTCHA now and not after half an hour of searches."""
    for search in searches:
        [(_, found)] = site.outcomes([search])
        if isinstance(found, Page) and found.checked:
            request = _detail(site, *next(iter(found.checked.items())))
            try:
                list(site.outcomes([request]))
            except Challenge as wall:
                raise Challenge(f"{wall} The list of filers needs none: use {__name__}:filers.") from None
            site.log.list_pages.discard(request.identity)
            return
        if not isinstance(found, Page):
            return


def _institutions(site: Site) -> list[int]:
    def ids(page: Page) -> list[int]:
        return list(dict.fromkeys(institution["id"] for institution in _records(page)))

    return list(site.get(f"{API}/dropdown/organizations?type=xacxom", browser=False, check=ids).checked)


def _search(site: Site, institution: int, start: str) -> Request:
    def people(page: Page) -> People:
        records = _records(page)
        if start and not all(start in person["first_name"].lower() for person in records):
            raise page.fault(f"a search for the given name {start!r} found other names")
        return {str(person[ID]): json.dumps(person, ensure_ascii=False) for person in records}

    query = {"organizationID": institution, "firstname": start, "lastname": "", "positionName": ""}
    return site.request(f"{API}/xacxom/search", json=query, browser=False, check=people)


def _everyone(site: Site, search: Page, cap: int) -> People:
    """Return all whom a search should find. One that the site may have cut off is split by name."""
    shown: People = search.checked
    if len(_records(search)) < cap:
        return shown
    query = json.loads(search.request.body or b"")
    institution, start = query["organizationID"], query["firstname"]
    if len(start) == LONGEST_START:
        raise CivicflowError(
            f"{search.url}: institution {institution} cannot be listed in searches of under {cap}."
        )
    names = [(json.loads(row)["first_name"] or "").lower() for row in shown.values()]
    letters = {*LETTERS, *(name[len(start) :][:1].strip() for name in names)} - {""}
    found: People = {}
    for page in site.get_all(
        [_search(site, institution, start + x) for x in sorted(letters)], essential=True
    ):
        found |= _everyone(site, page, cap)
    # Those whom the wide search showed are a sample, which tells whether the narrow ones reach everyone.
    if missed := len(shown.keys() - found.keys()):
        if missed > len(shown) / 100:
            raise CivicflowError(
                f"{search.url}: searches by given name miss people of institution {institution}."
            )
        site.note(
            f"Institution {institution} has given names that no search finds, so a few people may be missing."
        )
    return shown | found


def _detail(site: Site, id: str, person: str) -> Request:
    """Return the request for a person's filings. A browser captures the same reply as the page loads it."""
    path = f"{API}/xacxom/{id}"
    url, visit = (f"/xacxom/{id}", Visit(capture=[path])) if site.browser else (path, None)
    return site.request(url, browser=visit, check=_filings, key={ID: id}, row=json.loads(person))


def _filings(page: Page) -> list[dict[str, Any]]:
    filings = _records(page.captured[-1] if page.captured else page)
    if page.request.row and page.request.row["years"] and not filings:
        raise page.fault("it holds no filing, though the search lists some")
    if not all(isinstance(filing["year"], int) for filing in filings):
        raise page.fault("a filing has no year")
    return filings


def _records(page: Page) -> list[dict[str, Any]]:
    reply = page.json()
    if reply["rettype"] != 0 or not isinstance(reply["retdata"], list):
        raise page.fault(f"the register answered {reply['retmsg']!r:.100}")
    return reply["retdata"]
