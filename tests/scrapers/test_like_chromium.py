"""Generated tables, text, links and forms are read and sent as Chromium reads and sends them."""

import random
import re
import time
from urllib.parse import unquote_to_bytes

import pytest
from selenium import webdriver

from civicflow.scrapers.addresses import Addresses
from civicflow.scrapers.messages import Request
from civicflow.scrapers.pages import markup
from civicflow.scrapers.pages.html_table import visible_grid
from civicflow.scrapers.pages.page import Page
from civicflow.storage.archive import ArchivedPage
from tests.scrapers.scripted import Answer

SHEET = """<style>
/* .shown { display: none } */ .gone, td.also { display: none } .gone.back { display: table-cell }
@media print { .screen { display: none } } @media (min-width: 700px) { .narrow { display: none } }
@media screen and (max-width: 40em) { .wide { display: none } } .firm { display: none !important }
.block { display: block } div.run-on { display: inline } a:hover, b::before { display: none }
</style>"""
HIDING = [
    *("hidden", 'style="display:none"', 'style="color: red; DISPLAY : None !important;"', "class=gone"),
    *("class=narrow", 'class=firm style="display:block"', 'style="display:none; display:nonsense"'),
]
SHOWING = ["class=screen", "class=wide", "class=shown", 'style="/* display:none */"', 'title="display:none"']
DRAWN_GRIDS = """return [...document.querySelectorAll("body > table")].map(table => {
  const drawn = css => [...table.querySelectorAll(css)].filter(node => node.getClientRects().length);
  const box = node => node.getBoundingClientRect(), cells = drawn("td, th");
  return drawn("tr").map(row => box(row).top + 5).sort((a, b) => a - b).map(y =>
    Array.from({length: 20}, (_, column) => box(table).left + 50 * column + 25).map(x =>
      cells.filter(c => box(c).left < x && x < box(c).right && box(c).top < y && y < box(c).bottom)
        .map(cell => cell.innerText).at(-1) ?? ""));
})"""
FILL_IN = """const [clicks] = arguments;
clicks.forEach((ids, n) => {
  const page = frames[n].document;
  for (const [id, value] of ids) {
    const node = page.getElementById(id);
    if (value === null) node.click();
    else if (node.tagName == "SELECT") for (const o of node.options) o.selected = o.text == value;
    else if (typeof value == "boolean") node.checked = value;
    else node.value = value;
  }
})"""


@pytest.fixture(scope="module")
def browser(chromium):
    options = webdriver.ChromeOptions()
    options.binary_location = chromium.chrome
    only_loopback = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
    for flag in ("--headless", "--no-sandbox", "--no-proxy-server", "--window-size=1366,900", only_loopback):
        options.add_argument(flag)
    with webdriver.Chrome(options, webdriver.ChromeService(chromium.driver)) as driver:
        yield driver


def page_of(url, html, encoding="utf-8"):
    headers = {"content-type": f"text/html; charset={encoding}"}
    content = html.encode(encoding, "xmlcharrefreplace")
    return Page(Request(url), ArchivedPage(url, content, "http", 200, headers), Addresses(url))


def served(server, path, html, encoding="utf-8"):
    page = page_of(server.url + path, "<!doctype html>" + html, encoding)
    server.pages[path] = Answer(page.content, headers={"Content-Type": page.headers["content-type"]})
    return page


def marks(dice):
    return dice.choice([dice.choice(HIDING), dice.choice(SHOWING), *[""] * 5])


def some_table(dice):
    def cell():
        down, across = (dice.choice(["1", "1", "1", "2", "3", "0", " 2x", "", "-1"]) for _ in "yx")
        look = dice.choice([marks(dice)] * 8 + ['class="gone back"', 'style="visibility:hidden"'])
        return (
            f'<{dice.choice(["td", "th"])} rowspan="{down}" colspan="{across}" {look}>{dice.randrange(999)}'
        )

    def row():
        return f"<tr {marks(dice)}>" + "".join(cell() for _ in range(dice.randint(1, 4)))

    tags = dice.choices(["thead", "tbody", "tbody", "tfoot"], k=dice.randint(1, 4))
    groups = (f"<{tag} {marks(dice)}>{''.join(row() for _ in range(dice.randint(1, 4)))}" for tag in tags)
    return f"<table><col span=20 width=50>{''.join(groups)}</table>"


def test_a_tables_cells_stand_where_chromium_draws_them(browser, server):
    dice = random.Random(1)
    ruled = (
        "<style>table { table-layout: fixed; width: 1000px; border-spacing: 0 } tr { height: 30px }</style>"
    )
    page = served(server, "/", SHEET + ruled + "".join(some_table(dice) for _ in range(120)))
    browser.get(page.url)
    for table, drawn in zip(page.all("body > table"), browser.execute_script(DRAWN_GRIDS), strict=True):
        assert [(row.texts + [""] * 20)[:20] for row in visible_grid(table)[0]] == drawn, table.html


def some_markup(dice, depth=3):
    if not depth or dice.random() < 0.3:
        leaves = [
            "<br>",
            "<img alt=x>",
            "<!-- x -->",
            "<script>1</script>",
            "<input value=x>",
            "<wbr>",
            "<span style=display:flex>a<b>7</b></span>",
            "<template>x</template>",
            "<i>y<b style=visibility:hidden>x</b></i>",
            "<noscript><b>x</b></noscript>",
            "<div style=display:inline-block>x</div>",
            "<hr>",
        ]
        return dice.choice(["a", "7", " b ", "c\n", "&nbsp;", "&amp;", "Ө"] * 2 + leaves)
    tags = "span b a div p li font label abbr my-tag ins center q"
    looks = [
        "class=block",
        "class=run-on",
        "style=float:left",
    ]
    look = dice.choice([marks(dice), marks(dice), dice.choice(looks)])
    tag, inner = dice.choice(tags.split()), "".join(some_markup(dice, depth - 1) for _ in range(3))
    return f"<{tag} {look}>{inner}</{tag}>"


def test_a_cells_text_is_what_chromium_shows(browser, server):
    dice = random.Random(2)
    cells = ("".join(some_markup(dice) for _ in range(3)) for _ in range(400))
    page = served(server, "/", SHEET + "".join(f"<table><tr><td>{cell}</table>" for cell in cells))
    browser.get(page.url)
    shown = browser.execute_script("return [...document.querySelectorAll('td')].map(cell => cell.innerText)")
    for cell, text in zip(page.all("td"), shown, strict=True):
        assert markup.text(cell) == " ".join(text.split()), cell.html


@pytest.mark.parametrize("encoding", ["utf-8", "windows-1251", "windows-1252", "shift_jis"])
def test_a_link_leads_where_it_does_in_chromium(browser, server, encoding):
    links = [
        "?q=Казань",
        "Казань?q=é ü",
        "?q=東京&a=1",
        "?",
        "..\\up\\x?a=\\",
        " /a\n/b ",
        "?q=%CA&r=ө#top",
        "./",
    ]
    page = served(server, "/list/a?x=1", "".join(f'<a href="{link}">x</a>' for link in links), encoding)
    browser.get(page.url)
    theirs = browser.execute_script("return [...document.links].map(a => a.origin + a.pathname + a.search)")
    ours = [page.address(link.attrs["href"]) for link in page.all("a")]
    assert list(map(unquote_to_bytes, ours)) == list(map(unquote_to_bytes, theirs))


def some_form(dice, number):
    """Return a page with a form, what to enter by id, and the id of the button to press."""
    entries, ids = {}, (f"c{n}" for n in range(99))
    plain = dice.random() < 0.15  # Only in a POST: in a GET, Chromium departs from the standard.

    def flag(name, share=0.3):
        return name if dice.random() < share else ""

    def control(may_enter=True):
        id, kind = (
            next(ids),
            dice.choice(["text", "checkbox", "checkbox", "radio", "select", "textarea", "other"]),
        )
        words = dice.choice(["", "a b", "Казань", "x&amp;y=~*+%", " é\n", "ө"])
        off = flag("disabled", 0.1)
        common = f'id={id} name="{kind}{dice.choice(["", "", " ж[]"])}" {off}'
        enter = may_enter and not off and dice.random() < 0.4
        if kind == "select":
            options = "".join(
                f"<option {flag('selected')} {flag('disabled', 0.2)} {flag(f'value={n}', 0.5)}> no  {n} "
                for n in range(dice.randint(0, 3))
            )
            entries.update({id: "Last"} if enter else {})
            group = f"<optgroup {flag('disabled')}>{options}</optgroup><option value=z>Last"
            return f"<select {common} {flag('multiple')} {flag('size=3', 0.2)}>{group}</select>"
        if kind == "textarea":
            entries.update({id: "one\ntwo"} if enter else {})
            return f"<textarea {common}>\n{words}</textarea>"
        if kind == "other":
            kind = dice.choice(
                ["hidden", "file", "submit", "reset", "button", "number", "date", "email", "odd"]
            )
        elif enter:
            entries[id] = "Да & нет" if kind == "text" else kind == "radio" or dice.random() < 0.7
        value = flag(f'value="{words}"', 0.8)
        return f"<input type={kind} {common} {value} {flag('checked', 0.5)}>"

    def part():
        if dice.random() < 0.15:
            return f"<fieldset disabled><legend>{control(False)}</legend>{control(False)}</fieldset>"
        return control()

    def sending(prefix, share):
        enctype = "text/plain" if plain else dice.choice(["multipart/form-data", "nonsense"])
        method = "post" if plain else dice.choice(["POST", "post", "get"])
        settings = {"action": f"/sent/{number}?from={prefix}", "method": method}
        settings["enctype"] = enctype
        return " ".join(flag(f'{prefix}{name}="{value}"', share) for name, value in settings.items())

    named = f"id=go {flag('name=go', 0.7)} {flag('value=Найти', 0.7)} {sending('form', 0.3)}"
    parts = [part() for _ in range(dice.randint(2, 6))]
    parts.insert(
        dice.randint(0, 2), dice.choice([f"<button {named}>Go</button>", f"<input type=submit {named}>"])
    )
    charset = flag("accept-charset=koi8-r", 0.15)
    start = f'<form id=f {sending("", 1 if plain else 0.7)} action="/sent/{number}" {charset}>'
    inside, rows = "".join(parts), "".join(f"<tr><td>{part}</td></tr>" for part in parts)
    form = dice.choice(
        [
            f"{start}{inside}<input name=leaves form=other></form>",
            f"<table>{start}<input type=hidden name=token value=t>{rows}</form></table>",
            f"<table><tr>{start}<td>{inside}</td></form><td><input name=after></tr></table>",
            f"<div>{start}<!-- </form> --></div><p>{inside}<form action=/inner></form>",
        ]
    )
    return f"<form id=other><input name=site></form>{form}<input name=out><input name=joins form=f>", entries


def without_boundary(content_type, body):
    boundary = re.search("boundary=(.*)", content_type or "")
    return (content_type or "").partition(";")[0], body.replace(
        boundary[1].encode(), b""
    ) if boundary else body


def test_a_form_sends_the_request_that_chromium_sends(browser, server):
    dice, ours, clicks = random.Random(3), [], []
    for number in range(60):
        html, entries = some_form(dice, number)
        page = served(server, f"/form/{number}", html, dice.choice(["utf-8", "windows-1251"]))
        server.pages[f"/sent/{number}"] = Answer(status=204)
        ours.append((page.submit(entries, button="#go"), html, entries))
        clicks.append([*entries.items(), ("go", None)])
    browser.get(served(server, "/", "".join(f"<iframe src=/form/{n}></iframe>" for n in range(60))).url)
    browser.execute_script("for (const f of Array.from(frames)) f.document.forms.f.noValidate = true")
    browser.execute_script(FILL_IN, clicks)
    deadline = time.monotonic() + 60
    while len(sent := [asked for asked in server.log if asked.target.startswith("/sent/")]) < 60:
        assert time.monotonic() < deadline
        time.sleep(0.05)
    sent.sort(key=lambda asked: int(re.search(r"\d+", asked.target)[0]))
    for asked, (request, *case) in zip(sent, ours, strict=True):
        assert (request.method, request.url) == (asked.method, server.url + asked.target), case
        assert without_boundary(request.headers.get("Content-Type"), request.body or b"") == without_boundary(
            asked.headers.get("content-type"), asked.body
        ), case
        for name in ("Referer", "Origin"):
            assert request.headers.get(name) == asked.headers.get(name.lower())
