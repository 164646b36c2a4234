"""Draft a source from a web page."""

import re
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, replace

import sqlalchemy as sa

from civicflow.drafting.draft import Draft, TomlTable
from civicflow.drafting.file_index import draft_index
from civicflow.drafting.html import pager
from civicflow.drafting.html.calendars import day_field
from civicflow.drafting.html.fields import Field, block_fields, block_links, labels_in, link_in, table_links
from civicflow.drafting.html.find_lists import ListFinder
from civicflow.drafting.html.headings import has_subheadings, headings_of
from civicflow.drafting.html.outline import DOCUMENT, Outline
from civicflow.drafting.html.page_list import PageList
from civicflow.drafting.html.row_checks import row_doubts
from civicflow.drafting.html.selectors import children, selecting
from civicflow.drafting.json_lists import embedded_lists
from civicflow.drafting.json_source import draft_api, with_example
from civicflow.drafting.keys_and_types import enter_key, enter_types
from civicflow.drafting.lists import SHOWN_LISTS, ListSummary, some_of
from civicflow.drafting.trial import (
    FirstPages,
    allow_gaps,
    enter_total,
    frame_of,
    in_short_form,
    rows_of,
    walked,
)
from civicflow.errors import CivicflowError, InputError
from civicflow.scrapers.browser import chrome
from civicflow.scrapers.fields import HtmlField, HtmlRows
from civicflow.scrapers.kinds.html_rows import PageRow, read_rows
from civicflow.scrapers.kinds.reading import BETWEEN_LINKS, stated_total
from civicflow.scrapers.messages import PageFault, fingerprint
from civicflow.scrapers.pages import checks, forms, markup
from civicflow.scrapers.pages.page import Page
from civicflow.scrapers.pages.selectors import is_xpath, select_first
from civicflow.scrapers.scrape import TABLES
from civicflow.scrapers.site import Site
from civicflow.tables.columns import distinct_names, fold
from civicflow.words import counted, listed, shortened

MOUNTS = "#root, #app, #__next, #__nuxt, app-root, tbody, table, main, [id*=result i], [id*=list i]"
"""Where a script would draw a list."""
SLIGHT, NEGLIGIBLE = 20, 0.02
"""A list with a lower score may be no more than the links beside the real one. One with less than this share
of the best score is not shown."""


@dataclass(frozen=True)
class PageLists:
    """A page and its lists, the likeliest first."""

    page: Page
    outline: Outline
    lists: list[PageList]

    @classmethod
    def of(cls, page: Page, example: str | None) -> "PageLists":
        outline = Outline(page.root)
        lists = ListFinder(outline, example).ranked()
        return cls(
            page,
            outline,
            [found for found in lists if found.score >= NEGLIGIBLE * lists[0].score][:SHOWN_LISTS],
        )

    @property
    def score(self) -> float:
        return self.lists[0].score if self.lists else 0


def draft_page(db: sa.Engine, site: Site, draft: Draft, page: Page) -> None:
    """Draft from a web page: its list, JSON in its scripts, or the files that it links to."""
    draft.title = (page.headlines or [""])[-1][:120]
    survey = PageLists.of(page, draft.choice.example)
    in_scripts = with_example(embedded_lists(page), draft.choice.example)
    if in_scripts and (survey.score < SLIGHT or len(in_scripts[0].rows) > 3 * len(survey.lists[0].rows)):
        return draft_api(site, draft, page, in_scripts)
    survey = _rendered_if_needed(site, draft, survey)
    best = survey.lists[0] if survey.lists else None
    ways = pager.ways_on(survey.page, survey.outline, best) if best else []
    texts = list(map(survey.outline.text, best.rows)) if best and survey.score >= SLIGHT else []
    if draft_index(site, draft, survey.page, texts, (way["next"] for way in ways if "next" in way)):
        return None
    found = _chosen(db, draft, survey)
    draft.lists = [
        ListSummary(
            other.where, len(other.rows), list(map(survey.outline.text, other.rows[:2])), other is found
        )
        for other in [*survey.lists, *[found] * (found not in survey.lists)]
    ]
    draft.source.keys["kind"] = "html"
    if survey.page.request.visit:
        draft.source.put("browser", True, "A script draws the list, so Chrome is needed.")
    nodes = _enter_rows(draft, survey, found)
    seen = _enter_paging(site, draft, survey, found)
    rows = frame_of(seen)
    enter_types(draft, rows, whole=seen.whole)
    fields = draft.source.keys.get("fields", {})
    links = [
        name
        for name, f in fields.items()
        if isinstance(f, dict) and ("links" in f or f.get("attr") == "href")
    ]
    several = [
        name for name in links if rows[name].astype("str").str.contains(BETWEEN_LINKS, regex=False).any()
    ]
    # A row's whole text changes with any edit, and so is no key.
    unfit = [*several, *(name for name, field in fields.items() if field == {})]
    link = next((name for name in links if name not in several), None)
    enter_key(draft, rows.drop(columns=unfit), whole=seen.whole, link=link)
    if several:
        each = {"rows": "a[href]", "fields": {"document": {}, "address": {"attr": "href"}}}
        draft.source.offer("children", each, "For a record for each link (then add address to the key):")
    if (css := link_in(some_of(nodes))) and (
        first := next(filter(None, (n.css_first(css) for n in nodes)), None)
    ):
        _offer_detail(site, draft, css, survey.page.address(first.attrs.get("href") or ""), seen)
    return None


def _rendered_if_needed(site: Site, draft: Draft, survey: PageLists) -> PageLists:
    """Return the lists of the rendered page, if only that shows them."""
    page = survey.page
    waiting = any(not node.css_first("td") and len(markup.text(node)) < 200 for node in page.root.css(MOUNTS))
    if (
        survey.score >= SLIGHT
        or (survey.lists and not waiting)
        or not page.tree.css_first("script:not([type*=json])")
    ):
        return survey
    try:
        chrome.find_chrome()
        rendered = PageLists.of(site.index(browser=True), draft.choice.example)
    except CivicflowError as error:
        if not (survey.lists or draft.choice.example or draft.choice.model):
            raise CivicflowError(f"{page.url} has no list until its scripts have run. {error}") from None
        draft.doubt_rows(
            ["A script may draw the page's real list, but the page could not be shown in Chrome."]
        )
        return survey
    return rendered if rendered.score > survey.score else survey


def _chosen(db: sa.Engine, draft: Draft, survey: PageLists) -> PageList:
    choice, page = draft.choice, survey.page
    found = survey.lists[choice.place(len(survey.lists))] if survey.lists else None
    if choice.model and (not found or _doubts(draft, survey, found)):
        from civicflow.drafting.html.ask_model import asked_keys

        keys, asked = asked_keys(db, survey.outline), None
        with suppress(CivicflowError, PageFault):
            if keys and (declared := ListFinder(survey.outline).declared(keys)) and _read(page, declared):
                asked = next((other for other in survey.lists if other.rows == declared.rows), declared)
        if not asked:
            draft.doubt_rows(["The language model's selector found no rows, so it was not used."])
        elif asked is not found:
            draft.doubt_rows(
                ["The language model chose these rows, and the rules would not have. Look them over."]
            )
        found = asked or found
    if not found:
        checks.stop_at_challenge(page, failed=True)
        if choice.example and PageLists.of(page, None).lists:
            raise choice.no_such_example()
        raise InputError(f"{page.url}: no table or repeated block was found.\n{_instead(page)}")
    return found


def _doubts(draft: Draft, survey: PageLists, found: PageList) -> list[str]:
    headings = [span for heading in headings_of(survey.outline, found) for span in heading.spans]
    # With an example, the numbers of the lists are not those that --pick goes by.
    rivals = [] if draft.choice.pick else survey.lists
    return row_doubts(survey.outline, found, rivals, headings, may_pick=not draft.choice.example)


def _instead(page: Page) -> str:
    if words := checks.complaint(page):
        return f'The page says "{words}". Check the address.'
    links = [page.address(href) for a in page.root.css("a") if (href := forms.href(a))]
    frames = [page.address(frame.attrs["src"] or "") for frame in page.root.css("iframe[src]")]
    if files := [link for link in links + frames if link.lower().endswith(TABLES)]:
        return f"It links to a file. Try --from {files[0]}"
    if frames:
        return f"It shows another page in a frame. Try --from {frames[0]}"
    names = [str(n.attrs["name"]) for n in page.root.css(forms.CONTROLS) if n.attrs.get("type") != "hidden"]
    if names:
        return f"It has a form ({listed(names)}). Give its results' address, or use `form` (docs/sources.md)."
    return "Give the address of the page that lists the records."


def _read(page: Page, found: PageList) -> list[PageRow]:
    """Return the list's rows as a run will find them, with a table's cells or else the whole text."""
    return read_rows(page, HtmlRows(**found.keys, fields={} if found.form == "table" else {"": HtmlField()}))


def _enter_rows(draft: Draft, survey: PageLists, found: PageList) -> list[markup.Node]:
    """Enter where the rows and their fields are, and the doubts about them. Return the rows' elements."""
    source, page = draft.source, survey.page
    source.keys |= found.keys
    source.comments["matching"] = "What does not hold this pattern is left out."
    rows = _read(page, found)
    if found.form == "table":
        if has_subheadings(found.nodes, rows):
            source.put("subheadings", distinct_names([*rows[0].values, "section"])[-1])
        named, known = (
            table_links(rows),
            [*{name: 0 for row in rows for name in row.values}, source.keys.get("subheadings", "")],
        )
    else:
        if "matching" not in source.keys and not all(row.values[""] for row in rows):
            source.put("matching", r"\S", "Blank ones are left out.")
            rows = [row for row in rows if row.values[""]] or rows
        named, known = (
            [*day_field([row.node for row in rows]), *block_fields(page, rows), *block_links(rows)],
            [],
        )
    if "subheadings" not in source.keys or len(found.nodes) > 1:
        named += [
            (heading.name, {"above": heading.selector}) for heading in headings_of(survey.outline, found)
        ]
    names = distinct_names([*known, *(name for name, _ in named)])[len(known) :]
    fields: dict[str, Field] = dict(zip(names, (field for _, field in named), strict=True))
    if fields:
        source.put("fields", fields, "Rename these columns as you like." * (found.form != "table"))
    records = rows_of(draft, page)
    if fields:
        allow_gaps(fields, records)
        source.keys["fields"] = in_short_form(fields, "css")
    draft.doubt_rows(_doubts(draft, survey, found))
    _check_repeats(draft, records, {name for name, field in fields.items() if "above" in field})
    return [row.node for row in rows]


def _check_repeats(draft: Draft, records: list[dict[str, str]], headings: set[str]) -> None:
    def repeats(left_out: set[str]) -> int:
        own = ({name: v for name, v in row.items() if name not in left_out} for row in records)
        return len(records) - len(Counter(map(fingerprint, own)))

    if repeats(headings) >= 0.45 * len(records):
        # The copy of a list may stand under a heading of its own, which would tell its rows apart.
        for name in headings if repeats(set()) < repeats(headings) else ():
            del draft.source.keys["fields"][name]
        draft.source.put("distinct", True, "The page holds its list twice.")
        outcome = "Each is read once."
    elif repeats(set()):
        outcome = "See whether the page lists them twice, or a column is missing."
    else:
        return
    count = repeats(headings) if "distinct" in draft.source.keys else repeats(set())
    draft.doubt_rows(
        [f"{counted(count, 'row')} of {len(records):,} only repeat{'s' * (count == 1)} another. {outcome}"]
    )


def _enter_paging(site: Site, draft: Draft, survey: PageLists, found: PageList) -> FirstPages:
    page = survey.page
    ways = pager.ways_on(page, survey.outline, found)
    seen = walked(site, draft, page, ways)
    is_scripted = (
        len(seen.pages) == 1 and not page.request.visit and pager.has_scripted_next(survey.outline, found)
    )
    if is_scripted:
        seen = _walked_in_browser(site, draft, found) or seen
    draft.source.comments["next"] = "It leads to the next page."
    if (ways or is_scripted) and len(seen.pages) == 1:
        seen.whole = False
        remedy = "A script turns its pages: set browser = true and next." if is_scripted else "Set next."
        draft.doubts.append(f"The page has a pager that gave no new rows, so only one page is read. {remedy}")
    _enter_length(draft, seen, survey, found)
    if not seen.whole and (last := pager.last_page(page)):
        with suppress(PageFault):
            seen.rows += rows_of(draft, site.get(last, browser=bool(page.request.visit)))
    return seen


def _walked_in_browser(site: Site, draft: Draft, found: PageList) -> FirstPages | None:
    trial = replace(draft, source=TomlTable(draft.source.keys | {"browser": True}))
    with suppress(CivicflowError, PageFault):
        chrome.find_chrome()
        page = site.index(browser=True)
        outline = Outline(page.root)
        if drawn := ListFinder(outline).declared(found.keys):
            seen = walked(site, trial, page, pager.ways_on(page, outline, drawn))
            if len(seen.pages) > 1:
                draft.source.put("browser", True, "A script turns the pages, so Chrome is needed.")
                draft.source.keys |= trial.source.keys
                return seen
    return None


def _enter_length(draft: Draft, seen: FirstPages, survey: PageLists, found: PageList) -> None:
    source = draft.source
    if stated := pager.total_on(survey.page, survey.outline, found):
        css, total = stated
        nodes = (select_first(page.root, css) for page in seen.pages)
        if all(node and stated_total(markup.text(node)) == total for node in nodes):
            if source.keys.get("browser") and len(seen.pages) == 1 and total > len(seen.rows):
                within = (" > tbody > tr", "/tbody/tr")[is_xpath(found.selector)] * (found.form == "table")
                source.keys["browser"] = {"steps": [{"scroll": found.selector + within}]}
                draft.doubts.append("The rest of the list is taken to load by scrolling. That was not tried.")
                seen.whole = False
            enter_total(draft, seen, css, total)
    if capped := pager.cap_on(survey.outline, found):
        words, cap = capped
        source.put("expect", source.keys.get("expect", {}) | {"cap": cap}, source.comments.get("expect", ""))
        draft.doubts.append(
            f'The page says "{shortened(words, 100)}", so a search that reaches {cap:,} rows fails the run. '
            "Split it with `each`, by dates or the like."
        )


def _offer_detail(site: Site, draft: Draft, css: str, address: str, seen: FirstPages) -> None:
    """Offer the labelled and the named values on the first row's own page."""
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
