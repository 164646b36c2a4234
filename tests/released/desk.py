"""A small desk's site, files and studies. Every record in them is generated.

The databases in `desk.tar.xz` were written from this module, so a change here needs a new archive.
"""

import random

SITE = "http://127.0.0.1:8642"
TITLES = ["Сургууль", "Эмнэлэг", "Цэцэрлэг", "Номын сан", "Шүүх"]
CORRECTED_TITLE, CORRECTION = "Шүүх", "Court"

INSPECTIONS = """
name = "inspections"
title = "Generated inspections"

[sources.places]
kind = "html"
url = "{site}/places"
key = ["id"]
rate = inf
retries = 0
rows = "table tbody tr"
next = "a[rel=next]"
detail = {{ link = "td a", fields = {{ owner = "#owner" }} }}

[sources.places.fields]
id = "td:nth-child(1)"
title = "td:nth-child(2)"
score = {{ css = "td:nth-child(3)", type = "number" }}
seats = {{ css = "td:nth-child(4)", type = "integer" }}
opened = {{ css = "td:nth-child(5)", format = "%d/%m/%Y" }}

[sources.payments]
kind = "file"
path = "payments.csv"

[translations.title_en]
source = "places"
column = "title"
from = "mn"
to = "en"
categories = ["health", "education"]

[tables.clean]
source = "places"
steps = [{{ do = "correct", where = {{ id = "001" }}, set = {{ owner = "Owner A" }}, reason = "A slip" }}]

[analyses.groups]
kind = "cluster"
source = "clean"
id = "id"
columns = ["score", "seats"]
k = 2
"""

NOTICES = """
name = "notices"

[sources.notices]
kind = "json"
url = "{site}/notices"
key = ["id"]
rate = inf
retries = 0
"""

LEDGER = """
name = "ledger"
sources.lines = { kind = "file", path = "ledger.csv" }
analyses.kinds = { kind = "classify", source = "lines", text = "account", label = "kind" }
"""

PAYMENTS = """payee,amount,paid,entered,recurring,zip
Firm A,"$1,200.50",03/24/2024,2024-03-24T09:30:00-05:00,true,02134
Firm B,$80.00,04/01/2024,2024-04-01T17:00:00-05:00,false,60601
Firm B,$80.00,04/01/2024,2024-04-01T17:00:00-05:00,false,60601
Фирм В,,12/31/2024,2024-12-31T23:59:59-06:00,true,
"""

ACCOUNTS = "account,kind\n" + "".join(
    [f"{word} {n},{kind}\n" for word, kind in [("Salary", "pay"), ("Paper", "goods")] for n in range(12)]
    + ["Unheard of,\n"]
)


def places(week):
    """In the second week one place changes, one closes and one opens. In the third the closed one is back."""
    draw = random.Random(1)
    rows = [
        {
            "id": f"{n:03}",
            "title": TITLES[n % len(TITLES)],
            "score": round(40 + 45 * (n % 2) + 5 * draw.random(), 1),
            "seats": 20 + 100 * (n % 2) + int(10 * draw.random()),
            "opened": f"{n:02}/03/2020",
            "owner": f"Owner {n}",
        }
        for n in range(1, 26)
    ]
    if week > 1:
        rows[1] |= {"score": 41.25, "owner": "Шинэ эзэн"}
    absent = {1: "025", 2: "003", 3: None}[week]
    return [row for row in rows if row["id"] != absent]


def notices(count):
    return [{"id": n, "firm": f"Firm {n}", "jobs": 10 * n} for n in range(1, count + 1)]


def pages(week):
    """The site of the places in one week: a list of two pages, and a page for each place."""
    rows = places(week)
    lists = {
        "/places": _list(rows[:15], '<a rel="next" href="/places?page=2">Next</a>'),
        "/places?page=2": _list(rows[15:], ""),
    }
    return lists | {f"/places/{row['id']}": _page(f'<p id="owner">{row["owner"]}</p>') for row in rows}


def write_studies(folder, site=SITE):
    files = {
        "inspections.toml": INSPECTIONS.format(site=site),
        "notices.toml": NOTICES.format(site=site),
        "ledger.toml": LEDGER,
        "payments.csv": PAYMENTS,
        "ledger.csv": ACCOUNTS,
    }
    for name, text in files.items():
        (folder / name).write_text(text, encoding="utf-8")


def _list(rows, link):
    cells = '<tr><td><a href="/places/{id}">{id}</a><td>{title}<td>{score}<td>{seats}<td>{opened}'
    return _page(f"<table><tbody>{''.join(cells.format(**row) for row in rows)}</table>{link}")


def _page(body):
    return f'<!doctype html><meta charset="utf-8"><title>Generated records</title>{body}'
