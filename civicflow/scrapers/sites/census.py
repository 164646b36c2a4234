"""Median household income by ZIP code, from the US Census Bureau's five-year American Community Survey."""

from collections.abc import Iterator

from civicflow.errors import InputError
from civicflow.options import OneOrMore, Options
from civicflow.scrapers.site import Page, Record, Site
from civicflow.scrapers.sites import zip_income

KEY = "CENSUS_API_KEY"
INCOME, AREA = "B19013_001E", "zip code tabulation area"
LAST_YEAR_BY_STATE = 2019
BOUNDS = (2499, 250_001)


class CensusOptions(Options):
    year: int
    """The last of the survey's five years."""
    state: str
    """The state's FIPS code, such as "17" for Illinois."""
    zips: OneOrMore[str] | None = None
    """The first digits of the ZIP codes to keep. The default is all."""
    api: str = "https://api.census.gov"
    """Where the API is."""


def crawl_if_key_is_set(site: Site) -> Iterator[Record]:
    """Yield the Census's incomes where there is a key, and otherwise those at the source's url."""
    if site.secret(KEY):
        return crawl(site)
    site.note(
        f"Incomes are zipdatamaps.com's, which agree poorly with the Census. Set {KEY} for the official ones."
    )
    return zip_income.crawl(site)


def crawl(site: Site) -> Iterator[Record]:
    """Yield the median household income of each ZIP code."""
    choices = CensusOptions.checked(site.options, "options")
    query = {"get": f"NAME,{INCOME}", "for": f"{AREA}:*", "key": site.secret(KEY)}
    if not query["key"]:
        raise InputError(f"The Census API needs a key. Set {KEY} to one from api.census.gov.")
    if choices.year <= LAST_YEAR_BY_STATE:
        query["in"] = f"state:{choices.state}"
    page = site.get(f"{choices.api}/data/{choices.year}/acs/acs5", params=query, check=_incomes)
    incomes = {
        code: income
        for code, income in sorted(page.checked.items())
        if code.startswith(tuple(choices.zips or [""]))
    }
    site.note(f"Incomes are the US Census Bureau's: ACS {choices.year - 4}-{choices.year}, table B19013.")
    if bounded := [code for code, income in incomes.items() if income in BOUNDS]:
        site.note(f"The Census gives only a bound (under $2,500 or over $250,000) for {', '.join(bounded)}.")
    for code, income in incomes.items():
        yield page.record(zip=code, median_income=income)


def _incomes(page: Page) -> dict[str, int | None]:
    """Return the income by ZIP code. A negative value is a code for why there is no estimate."""
    if page.is_html and "key" in page.path_tail:
        raise InputError(f"The Census API turned the key down. Check {KEY}, and that the key is activated.")
    header, *rows = page.json()
    area, income = header.index(AREA), header.index(INCOME)
    return {row[area]: int(row[income]) if row[income] and int(row[income]) >= 0 else None for row in rows}
