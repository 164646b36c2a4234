"""One list of inspected places, served four ways: as pages, as JSON, by a script, and as an endless feed."""

import random
from datetime import date, timedelta
from html import escape

from civicflow.practice.web import (
    Received,
    Response,
    Routes,
    Row,
    cells,
    json,
    not_found,
    page,
    script,
    table,
)

KINDS = {"эмнэлэг": "clinic", "сургууль": "school", "шүүх": "court"}
HEADER = ["Id", "Title", "Score"]

SCRIPT = """
const $ = selector => document.querySelector(selector);
const load = async path => (await fetch(path)).json();
let shown = 0, busy = false, last = false;
const openDetail = async id => {
  const place = await load(`/api/places/${id}`);
  const close = el("button", {id: "close", onclick: () => $("#detail").replaceChildren()}, "Close");
  $("#detail").replaceChildren(el("p", {id: "owner"}, place.owner), close);
};
const show = async (number, keep) => {
  busy = true;
  const reply = await load(`/api/places?page=${number}&kind=${$("#kind").value}&title=${$("#title").value}`);
  $("tbody")[keep ? "append" : "replaceChildren"](...reply.results.map(place => el("tr", {},
    el("td", {}, place.id),
    el("td", {}, el("button", {onclick: () => openDetail(place.id)}, place.title)),
    el("td", {className: "score"}, place.score))));
  $("#total").textContent = `${reply.total} places`;
  [shown, busy, last] = [number, false, !reply.next];
  if ($("#next")) $("#next").disabled = last;
};
$("#search").onclick = () => show(1);
if ($("#next")) $("#next").onclick = () => show(shown + 1);
else onscroll = () => {
  if (!busy && !last && scrollY + innerHeight > document.body.scrollHeight - 50) show(shown + 1, true);
};
show(1);
"""


class Places:
    def __init__(self, count: int, seed: int) -> None:
        dice = random.Random(seed)
        self.rows = [_place(number, dice) for number in range(1, count + 1)]
        self.page_size = 10
        self.padding = 0
        """Bytes of menu on each page, to make it as heavy as a real one."""

    def pass_weeks(self, weeks: int) -> None:
        """Move on by some weeks. Each week, the next place on the list fails an inspection."""
        for week, row in enumerate(self.rows[:weeks]):
            row["score"] = 12.5 + week % 20

    def routes(self) -> Routes:
        return {
            "/places": self._list,
            r"/places/(\w+)": self._detail,
            "/api/places": self._api,
            r"/api/places/(\w+)": lambda _, id: json(row) if (row := self._find(id)) else json({}, 404),
            "/app/places": lambda _: self._app('<button id="next">Next</button>'),
            "/app/feed": lambda _: self._app("<style>tbody tr{height:20vh}</style>"),
            "/static/places.js": lambda _: script(SCRIPT),
        }

    def _find(self, id: str) -> Row | None:
        # A row is where it was generated, unless the list has been edited since.
        expected = self.rows[int(id) - 1 : int(id)] if id.isdecimal() else []
        return next((row for rows in (expected, self.rows) for row in rows if row["id"] == id), None)

    def _page(self, title: str, body: str) -> Response:
        item = '<li class="menu"><a href="/">A section of the site</a></li>'
        return page(title, f"<nav><ul>{item * (self.padding // len(item))}</ul></nav>{body}")

    def _list(self, request: Received) -> Response:
        number = int(request.query.get("page", 1))
        end = number * self.page_size
        lines = [
            f'{cells(row["id"])}<td><a href="/places/{row["id"]}">{escape(row["title"])}</a></td>'
            f'<td class="score">{row["score"]}</td>'
            for row in self.rows[end - self.page_size : end]
        ]
        more = f'<a rel="next" href="/places?page={number + 1}">Next</a>' if end < len(self.rows) else ""
        total = f'<p id="total">{len(self.rows):,} places</p>'
        return self._page("Places", total + table("list", HEADER, lines) + more)

    def _detail(self, _: Received, id: str) -> Response:
        if not (row := self._find(id)):
            return not_found()
        visits = [cells(f"{date.fromisoformat(v['date']):%d/%m/%Y}", v["result"]) for v in row["visits"]]
        heading = f'<h1>{escape(row["title"])}</h1><p id="owner">{escape(row["owner"])}</p>'
        return self._page(row["title"], heading + table("visits", ["Date", "Result"], visits))

    def _api(self, request: Received) -> Response:
        """Pages by `offset`, by `page`, by `cursor`, or by the link in `next`."""
        query = request.query
        rows = self.rows
        if "kind" in query or "title" in query:
            kind, title = query.get("kind"), query.get("title", "")
            rows = [row for row in rows if kind in (None, row["kind"]) and title in row["title"]]
        limit = int(query.get("limit", self.page_size))
        start = int(query.get("offset", query.get("cursor", "c0")[1:])) + limit * (
            int(query.get("page", 1)) - 1
        )
        end = start + limit
        return json(
            {
                "total": len(rows),
                "results": [
                    {name: row[name] for name in ("id", "title", "score")} for row in rows[start:end]
                ],
                "cursor": f"c{end}" if end < len(rows) else None,
                "next": f"/api/places?offset={end}&limit={limit}" if end < len(rows) else None,
            }
        )

    def _app(self, paging: str) -> Response:
        options = "".join(f'<option value="{kind}">{kind.title()}</option>' for kind in KINDS.values())
        return self._page(
            "Places",
            f'<select id="kind"><option value="">Any</option>{options}</select> <input id="title"> '
            f'<button id="search">Search</button><p id="total"></p>{table("list", HEADER, [])}{paging}'
            f'<div id="detail"></div><script src="/static/places.js"></script>',
        )


def _place(number: int, dice: random.Random) -> Row:
    word, kind = dice.choice(list(KINDS.items()))
    days = sorted(dice.sample(range(365), dice.randint(1, 3)))
    return {
        "id": f"{number:05}",
        "title": f"Жишээ {word} {number}",  # "Example clinic 1", in Mongolian.
        "kind": kind,
        "score": round(dice.gauss(dice.choice([45, 85]), 4), 1),
        "owner": f"Generated Owner {dice.randint(1, 999):03}",
        "visits": [
            {"date": str(date(2024, 1, 1) + timedelta(day)), "result": dice.choice(["pass", "fail"])}
            for day in days
        ],
    }
