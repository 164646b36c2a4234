"""Checks of what a page says about itself: a CAPTCHA, a login, an error, or an empty search."""

import re

from civicflow.scrapers.addresses import joined
from civicflow.scrapers.messages import Challenge
from civicflow.scrapers.pages import markup
from civicflow.scrapers.pages.document import Document

CAPTCHA = ", ".join(
    [".cf-turnstile", "#challenge-form", "#cf-challenge-running"]
    + [f"[{attribute}*=captcha i]" for attribute in ("class", "id", "name", "src")]
)
ASKS_FOR_PROOF = re.compile(
    r"captcha|just a moment|attention required|checking your browser|security check|unusual traffic"
    r"|(you are|you're|are you) (a |not a )?(human|robot|bot)\b|human verification",
    re.I,
)
ASKS_FOR_LOGIN = re.compile(r"\b(log|sign)[ -]?(in|on)\b|authenticat|нэвтрэх|вход", re.I)
LOGIN_ADDRESS = re.compile(r"[^?]*//[^?]*/(log|sign)[_-]?(in|on)(\.\w+)?/?(\?.*)?", re.I)
TROUBLE = re.compile(
    r"^error\b|\b(an|server|application|database|unexpected|runtime) error|went wrong|unavailable|try again"
    r"|(under|for) maintenance|(session|page|token) (has )?(expired|timed out)"
    r"|too many requests|access denied",
    re.I,
)
NOT_FOUND = re.compile(r"\bnot found|\bno such\b|does not exist|no longer (exists|available)", re.I)
ERROR_HEADLINE = re.compile(
    r"(error|[45]\d\d|\W)*"
    r"(error|(\w+ )?not found|no such \w+|(internal )?server error|an error (has )?occurred"
    r"|service (temporarily )?unavailable|something went wrong|session expired)([45]\d\d|\W)*",
    re.I,
)
NO_RESULTS = re.compile(
    r"\b(no|0|zero) (more |matching |search )?(results|records|matches|entries|items|rows|data)"
    r"(?= *($|[.!]|(found|were|was|match|available|to|for)\b))"
    r"|\bno (?!such)[\w ]{1,30} (found|match)|nothing (was )?found|did not match any",
    re.I,
)
SPARSE = 600
"""A page with less text than this is a notice, not a document."""
LONGEST_NOTICE = 2_000_000
LONGEST_REFRESH = 15
"""A refresh after more seconds than this ends a session, and is no redirect."""
_REFRESH_TAG = re.compile(rb"(?i)http-equiv\W{1,9}refresh")
_REFRESH = re.compile(
    r"""(?is)\s*(?P<delay>\d{1,9})[\d.]*\s*[;,]\s*(url\s*=\s*)?['"]?(?P<address>.+?)['"]?\s*"""
)


def challenge(url: str, what: str) -> Challenge:
    """Return the error for a page that asks for a CAPTCHA or a login."""
    return Challenge(
        f"{url} asks for {what}, so the crawl stopped. The pages fetched so far are kept.\n"
        "Get the data from the site by hand or from its owner, and give it with --input SOURCE=FILE."
    )


def is_login_address(url: str) -> bool:
    return bool(LOGIN_ADDRESS.fullmatch(url))


def stop_at_challenge(page: Document, *, failed: bool) -> None:
    """Raise if the page is a CAPTCHA or a login. Merely having one, beside its content, is not enough."""
    if page.status in (401, 407):
        raise challenge(page.url, "a login or a key")
    if page.headers.get("cf-mitigated") == "challenge":
        raise challenge(page.url, "a CAPTCHA")
    if failed and not page.is_html and len(page.content) < SPARSE and b"captcha" in page.content.lower():
        raise challenge(page.url, "a CAPTCHA")  # An API says so in a line of JSON.
    if not page.is_html or len(page.content) > LONGEST_NOTICE:
        return
    headlines = page.headlines
    announced = any(map(ASKS_FOR_PROOF.search, headlines))
    asks_login = any(map(ASKS_FOR_LOGIN.search, headlines))
    if not (failed or announced or asks_login):
        return
    words = _words(page)
    sparse = len(words) < SPARSE
    widget = any(node.tag != "script" and not _is_incidental(node) for node in page.tree.css(CAPTCHA))
    password = any(not _is_incidental(node) for node in page.tree.css("input[type=password i]"))
    bare = failed and sparse and not complaint(page)
    if (announced and (failed or (widget and sparse))) or (widget and bare):
        raise challenge(page.url, "a CAPTCHA")
    if failed and sparse and ASKS_FOR_PROOF.search(words) and not page.tree.css("textarea"):
        raise challenge(page.url, "a CAPTCHA")
    if password and (bare or (asks_login and (failed or _only_a_form(page)))):
        raise challenge(page.url, "a login")


def complaint(page: Document, *patterns: re.Pattern[str]) -> str | None:
    """Return the page's own words, if they are those of an error page."""
    words = _words(page)
    for line in [*page.headlines, *([words] if len(words) < SPARSE else [])]:
        if any(pattern.search(line) for pattern in patterns or (TROUBLE, NOT_FOUND)):
            return line[:100]
    return None


def is_error_page(page: Document) -> bool:
    """Whether the page is short and its whole headline names an error."""
    if not page.is_html or len(page.content) > LONGEST_NOTICE:
        return False
    headed = any(len(line) < 60 and ERROR_HEADLINE.fullmatch(line) for line in page.headlines)
    return headed and len(_words(page)) < SPARSE


def meta_refresh(page: Document) -> tuple[int, str] | None:
    """Return the delay and the address, if the page is only a notice that soon sends a browser elsewhere."""
    start = page.content[:20_000]
    is_likely = (b"efresh" in start or b"EFRESH" in start) and _REFRESH_TAG.search(start)
    if not (is_likely and page.is_html and len(page.content) < LONGEST_NOTICE):
        return None
    tag = page.tree.css_first("meta[http-equiv=refresh i]:not(noscript *)")
    if not (tag and (found := _REFRESH.fullmatch(tag.attrs.get("content") or ""))):
        return None
    delay, address, words = int(found["delay"]), joined(page.url, found["address"]), _words(page)
    is_notice = len(words) < SPARSE and not page.tree.css_first("th")
    # An error page may lead to the home page, which must not be read in its place.
    is_stop = complaint(page) or any(map(ASKS_FOR_PROOF.search, [words, *page.headlines]))
    is_soon = delay <= LONGEST_REFRESH
    return (delay, address) if is_notice and is_soon and not is_stop and address != page.url else None


def says_no_results(page: Document) -> bool:
    return bool(NO_RESULTS.search(_words(page)))


def _words(page: Document) -> str:
    return markup.text(page.tree.body) if page.tree.body else ""


def _only_a_form(page: Document) -> bool:
    return len(_words(page)) < SPARSE and page.tree.css_first("th, dl") is None


def _is_incidental(node: markup.Node) -> bool:
    """Whether an element is in the site's header, menu or footer, or on a form for comments."""
    form = markup.enclosing(node, "form")
    for_comments = form is not None and form.css_first("textarea:not([name*=captcha])") is not None
    return for_comments or markup.enclosing(node, "header", "nav", "aside", "footer") is not None
