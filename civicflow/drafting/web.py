"""A source from a web page."""

import re
from contextlib import suppress

from civicflow.drafting import pager
from civicflow.drafting.columns import enter_key, enter_types
from civicflow.drafting.draft import Draft
from civicflow.drafting.fields import Field, labels_in, link_in
from civicflow.drafting.lists import Found, main_list
from civicflow.drafting.probe import Seen, enter_total, frame_of, rows_of, walked
from civicflow.drafting.selectors import children, selecting
from civicflow.errors import CivicflowError, InputError
from civicflow.scrapers.browser import chrome
from civicflow.scrapers.kinds.reading import stated_total
from civicflow.scrapers.messages import PageFault
from civicflow.scrapers.pages import checks, forms, markup
from civicflow.scrapers.pages.page import Page
from civicflow.scrapers.scrape import TABLES
from civicflow.scrapers.site import Site
from civicflow.tables.columns import distinct_names, fold
from civicflow.words import listed

MOUNTS = "#root, #app, #__next, #__nuxt, app-root, tbody, table, main, [id*=result i], [id*=list i]"
"""Where a script would draw a list."""
DOCUMENT = re.compile(r"\.(pdf|docx?|xlsx?|csv|zip|jpe?g|png)($|\?)", re.I)
SLIGHT = 10
"""A list that is worth less may be no more than the links beside the real one."""


def draft_page(site: Site, draft: Draft, page: Page) -> None:
    page, found = _with_list(site, page)
    source = draft.source
    source.keys["kind"] = "html"
    draft.title = (page.headlines or [""])[-1][:120]
    if page.request.visit:
        source.put("browser", True, "A script draws the list, so Chrome is needed.")
    source.keys |= found.keys
    link = _enter_fields(draft, page, found)

    ways = pager.ways_on(page, found)
    seen = walked(site, draft, page, ways)
    source.comments["next"] = "It leads to the next page."
    if ways and len(seen.pages) == 1:
        seen.whole = False
        draft.doubts.append("The page has a pager that gave no new rows, so only one page is read. Set next.")
    _check_length(draft, seen, found)
    if not seen.whole and (last := pager.last_page(page)):
        with suppress(PageFault):
            seen.rows += rows_of(draft, site.get(last, browser=bool(page.request.visit)))
    rows = frame_of(seen)
    enter_types(draft, rows, whole=seen.whole)
    enter_key(draft, rows, whole=seen.whole, link=link)
    if link:
        _offer_detail(site, draft, source.keys["fields"][link]["css"], rows[link].dropna().iloc[0], seen)
    if found.rows[0].tag == "dt":
        draft.doubts.append("Only the terms are read. To read what follows each, write a Python scraper.")


def _with_list(site: Site, page: Page) -> tuple[Page, Found]:
    """The page and its list, rendered if only that shows the list."""
    found = main_list(page.root)
    waiting = any(not node.css_first("td") and len(markup.text(node)) < 200 for node in page.root.css(MOUNTS))
    scripted = page.tree.css_first("script:not([type*=json])")
    if scripted and (not found or found.worth < SLIGHT) and (waiting or not found):
        try:
            chrome.find_chrome()
        except CivicflowError as error:
            if not found:
                raise CivicflowError(f"{page.url} has no list until its scripts have run. {error}") from None
        else:
            rendered = site.index(browser=True)
            if (drawn := main_list(rendered.root)) and drawn.worth > (found.worth if found else 0):
                return rendered, drawn
    if not found:
        checks.stop_at_challenge(page, failed=True)
        raise InputError(f"{page.url}: no table or repeated block was found.\n{_instead(page)}")
    return page, found


def _instead(page: Page) -> str:
    if words := checks.complaint(page):
        return f'The page says "{words}". Check the address.'
    links = [page.address(href) for a in page.root.css("a") if (href := forms.href(a))]
    links += [page.address(frame.attrs["src"] or "") for frame in page.root.css("iframe[src]")]
    if files := [link for link in links if link.lower().endswith(TABLES)]:
        return f"It links to a file. Try --from {files[0]}"
    names = [str(n.attrs["name"]) for n in page.root.css(forms.CONTROLS) if n.attrs.get("type") != "hidden"]
    if names:
        return f"It has a form ({listed(names)}). Give its results' address, or use `form` (docs/sources.md)."
    return "Give the address of the page that lists the records."


def _enter_fields(draft: Draft, page: Page, found: Found) -> str | None:
    """Write the fields in their short form, and add the row's link. Its column's name is returned."""
    fields: dict[str, Field] = found.keys.get("fields", {})
    short = {name: field["css"] if field.keys() == {"css"} else field for name, field in fields.items()}
    link = None
    if css := link_in(found.rows):
        link = distinct_names([*rows_of(draft, page)[0], "link"])[-1]
        short[link] = {"css": css, "attr": "href"}
    if short:
        draft.source.put("fields", short, "Rename these columns as you like." if fields else "")
    return link


def _check_length(draft: Draft, seen: Seen, found: Found) -> None:
    if not (stated := pager.total_on(seen.pages[0], found.rows)):
        return
    css, total = stated
    nodes = (page.tree.css_first(css) for page in seen.pages)
    if not all(node and stated_total(markup.text(node)) == total for node in nodes):
        return
    if draft.source.keys.get("browser") and len(seen.pages) == 1 and total > len(seen.rows):
        draft.source.keys["browser"] = {"steps": [{"scroll": found.css}]}
        draft.doubts.append("The rest of the list is taken to load by scrolling. That was not tried.")
        seen.whole = False
    enter_total(draft, seen, css, total)


def _offer_detail(site: Site, draft: Draft, css: str, address: str, seen: Seen) -> None:
    """The labelled and the named values on the first row's own page."""
    if DOCUMENT.search(address):
        return
    try:
        page = site.get(address, browser=False)
    except CivicflowError:
        return
    if not page.is_html:
        return
    body = page.tree.css_first("main") or page.root
    fields: dict[str, Field | str] = {label: {"label": label} for label in labels_in([body])[0]}
    for node in [] if fields else body.css("p[id], span[id], div[id], td[id], dd[id]"):
        is_value = not children(node) and markup.text(node) and not markup.enclosing(node, "nav", "footer")
        if is_value and (own := selecting(page.root, [node])):
            fields[re.sub(r".*(_lbl|_)", "", node.id or "") or "value"] = own
    known = {fold(name) for name in seen.rows[0]}
    fields = {name: field for name, field in list(fields.items())[:12] if fold(name) not in known}
    advice = "Each row has a page of its own. To read those too, at one request a row:"
    draft.source.offer("detail", {"link": css, "fields": fields or {"heading": "h1"}}, advice)
