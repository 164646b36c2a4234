"""Median household income by ZIP code, from zipdatamaps.com."""

import re
from collections.abc import Iterator

from civicflow.scrapers.site import Page, Record, Site


def crawl(site: Site) -> Iterator[Record]:
    """Yield the income of each ZIP code on a city's list page."""
    codes = site.index(check=_codes).checked
    for page in site.get_all([site.request(f"/{code}", check=_income, key={"zip": code}) for code in codes]):
        yield page.record(page.request.key, median_income=page.checked)


def _codes(index: Page) -> list[str]:
    links = index.soup.select("#zip-code-data a") or index.soup.select("table table a")
    codes = [match[1] for link in links if (match := re.fullmatch(r"\D*(\d{5})\D*", link.get_text()))]
    if not codes:
        raise index.fault("it lists no ZIP code")
    return list(dict.fromkeys(codes))


def _income(page: Page) -> int | None:
    """Return a page's income, or None if it is blank. $0 stays 0, as the site gives it."""
    for label in page.soup.select("td:not(:has(td)), th"):
        if label.get_text(strip=True).rstrip(":") == "Median Household Income":
            amount = label.find_next_siblings("td")[0].get_text(strip=True).lstrip("$").replace(",", "")
            return int(amount) if amount else None
    raise page.fault("no cell reads 'Median Household Income'")
