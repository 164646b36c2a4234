"""Doing one step of a visit with Selenium: filling in, selecting, clicking or scrolling."""

from collections.abc import Callable

from selectolax.lexbor import LexborHTMLParser
from selenium.common import (
    ElementClickInterceptedException,
    ElementNotInteractableException,
    InvalidElementStateException,
    StaleElementReferenceException,
)
from selenium.webdriver.remote.webdriver import WebDriver
from selenium.webdriver.remote.webelement import WebElement

from civicflow.errors import InputError
from civicflow.scrapers.messages import BrowserStep, Shifted
from civicflow.scrapers.pages import markup

FIND = "return __civicflow.select(arguments[0])[arguments[1]]"
FIND_OPTION = """const [list, wanted] = arguments, options = [...list.options ?? []].filter(x => !x.disabled);
return options.find(option => option.value === wanted) ?? options.find(option => option.text === wanted);"""
SCROLL = """for (let box = __civicflow.select(arguments[0]).at(-1); box; box = box.parentElement)
  box.scrollTop = box.scrollHeight;"""
SET_VALUE = """const [field, value] = arguments;
Object.getOwnPropertyDescriptor(field.constructor.prototype, "value").set.call(field, value);
for (const name of ["input", "change"]) field.dispatchEvent(new Event(name, {bubbles: true}));
return field.value;"""


class VisitFailed(Exception):
    """The page is not what the visit needs."""


def act(driver: WebDriver, step: BrowserStep, read: Callable[[], tuple[str, str]]) -> None:
    """Do one step as a person would. `read` returns the page's address and markup."""
    if step.scroll:
        driver.execute_script(SCROLL, step.scroll)
        return
    css, index = (step.target, step.index) if step.row is None else _row(step, *read())
    if not (element := driver.execute_script(FIND, css, index)):
        raise VisitFailed(f"nothing matches {step.target!r}")
    try:
        if step.fill:
            _fill(driver, element, step.value or "")
        elif step.select:
            _select(driver, element, step)
        else:
            _click(driver, element)
    except (InvalidElementStateException, ElementNotInteractableException, StaleElementReferenceException):
        raise VisitFailed(f"{step.target!r} is hidden, disabled or gone") from None


def _fill(driver: WebDriver, field: WebElement, value: str) -> None:
    # A date field takes keys in the order of the machine's locale, and a picker's field takes none.
    if (
        field.get_dom_attribute("type") not in ("date", "month")
        and field.get_dom_attribute("readonly") is None
    ):
        field.clear()
        field.send_keys(value)
    elif driver.execute_script(SET_VALUE, field, value) != value:
        raise InputError(f"A date field does not take {value!r}. Write the date as 2024-12-31.")


def _select(driver: WebDriver, choices: WebElement, step: BrowserStep) -> None:
    if not (option := driver.execute_script(FIND_OPTION, choices, step.value)):
        raise VisitFailed(f"{step.select!r} offers no {step.value!r}")
    if not choices.is_displayed():  # A script draws a list of its own over it.
        driver.execute_script(SET_VALUE, choices, option.get_property("value"))
    elif not option.is_selected():
        option.click()


def _click(driver: WebDriver, element: WebElement) -> None:
    try:
        element.click()
    except (ElementClickInterceptedException, ElementNotInteractableException):
        driver.execute_script("arguments[0].click()", element)  # It is under a banner, or out of sight.


def _row(step: BrowserStep, url: str, html: str) -> tuple[str, int]:
    """Find a row's element by tag and position, since scripts may build a tree unlike the markup's."""
    tree = LexborHTMLParser(html)
    node = tree.css_first(step.target or "")
    if node is None or markup.row_text(node) != step.row:
        raise Shifted(f"{url}: the list changed during the crawl. The next try starts it again.")
    alike = f"{node.tag}:not(noscript *)"
    return alike, [other.mem_id for other in tree.css(alike)].index(node.mem_id)
