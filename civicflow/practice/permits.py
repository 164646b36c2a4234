"""A search form in the manner of ASP.NET: state in hidden fields that expire, postbacks, capped results."""

import random
import secrets
from dataclasses import dataclass, replace
from datetime import date, datetime, timedelta
from html import escape

from civicflow.practice.web import Received, Response, Routes, Row, cells, page, table

DISTRICTS = {"N": "North", "S": "South", "E": "East", "W": "West"}
DATE = "%m/%d/%Y"
GRID = "ctl00$grid"

FORM = """<form id="form" method="post" action="./permits.aspx">
<input type="hidden" name="__VIEWSTATE" value="{token}">
<input type="hidden" name="__EVENTVALIDATION" value="{check}">
<input type="hidden" name="__EVENTTARGET" value=""><input type="hidden" name="__EVENTARGUMENT" value="">
<script>function __doPostBack(target, argument) {{
  const form = document.forms.form;
  form.__EVENTTARGET.value = target; form.__EVENTARGUMENT.value = argument; form.submit();
}}</script>
<label>District <select id="district" name="ctl00$district"><option value="">Any</option>{options}</select>
</label>
<label>From <input id="from" name="ctl00$from" value="{start}" placeholder="mm/dd/yyyy"></label>
<label>To <input id="to" name="ctl00$to" value="{end}" placeholder="mm/dd/yyyy"></label>
<input id="search" type="submit" name="ctl00$search" value="Search">
{results}
</form>"""


@dataclass(frozen=True)
class _View:
    """The state of the form that one `__VIEWSTATE` token stands for."""

    session: str
    issued: float
    district: str = ""
    start: str = ""
    end: str = ""
    page: int = 0


class Permits:
    def __init__(self, count: int, seed: int) -> None:
        dice = random.Random(seed)
        self.rows: list[Row] = [
            {
                "number": f"P-{number:04}",
                "district": dice.choice(list(DISTRICTS.values())),
                "issued": date(2024, 1, 1) + timedelta(day),
                "applicant": f"Generated Applicant {dice.randint(1, 999):03}",
            }
            for number, day in enumerate(sorted(dice.choices(range(366), k=count)), 1)
        ]
        self.cap, self.page_size = 50, 10
        self.lifetime = 600.0
        """The seconds for which a token is good."""
        self._views: dict[str, _View] = {}

    def expire(self) -> None:
        """End every token given out so far."""
        self._views.clear()

    def routes(self) -> Routes:
        return {r"/permits\.aspx": self._answer}

    def _answer(self, request: Received) -> Response:
        session = request.headers.get("cookie", "").partition("ASP.NET_SessionId=")[2].partition(";")[0]
        if request.method != "POST":
            return self._form(_View(session or secrets.token_hex(12), request.arrived), "")
        form = request.form
        token = form.get("__VIEWSTATE", "")
        view = self._views.get(token)
        if (
            view is None
            or (view.session, token[::-1]) != (session, form.get("__EVENTVALIDATION"))
            or request.arrived - view.issued > self.lifetime
        ):
            return page("Session expired", '<p>Your session has expired. <a href="">Start again</a>.</p>')
        view = replace(view, issued=request.arrived)
        if "ctl00$search" in form:
            district, start, end = (form.get(f"ctl00${name}", "") for name in ("district", "from", "to"))
            return self._results(replace(view, district=district, start=start, end=end, page=1))
        if form["__EVENTTARGET"] != GRID or not view.page:
            raise ValueError("invalid postback")
        command, _, argument = form["__EVENTARGUMENT"].partition("$")
        if command == "Page":
            return self._results(replace(view, page=int(argument)))
        row = dict(enumerate(self._shown(view)))[int(argument)]
        back = _postback("Back", f"Page${view.page}", ' id="back"')
        return self._form(view, f'<h1>{row["number"]}</h1><p id="applicant">{row["applicant"]}</p>{back}')

    def _found(self, view: _View) -> list[Row]:
        start = datetime.strptime(view.start, DATE).date() if view.start else date.min
        end = datetime.strptime(view.end, DATE).date() if view.end else date.max
        districts = [DISTRICTS[view.district]] if view.district else DISTRICTS.values()
        return [row for row in self.rows if row["district"] in districts and start <= row["issued"] <= end]

    def _shown(self, view: _View) -> list[Row]:
        return self._found(view)[: self.cap][(view.page - 1) * self.page_size :][: self.page_size]

    def _results(self, view: _View) -> Response:
        found = len(self._found(view))
        if not found:
            return self._form(view, '<p id="total">0 permits</p><p id="none">No permits match.</p>')
        lines = [
            cells(row["number"], row["district"], f"{row['issued']:{DATE}}")
            + f"<td>{_postback('Open', f'Select${position}')}</td>"
            for position, row in enumerate(self._shown(view))
        ]
        parts = [
            f'<p id="total">{found} permits</p>',
            table("grid", ["Number", "District", "Issued", ""], lines),
        ]
        if found > self.cap:
            parts.append(f'<p id="capped">Only the first {self.cap} are shown. Narrow your search.</p>')
        if view.page * self.page_size < min(found, self.cap):
            parts.append(_postback("Next", f"Page${view.page + 1}", ' id="next"'))
        return self._form(view, "\n".join(parts))

    def _form(self, view: _View, results: str) -> Response:
        token = secrets.token_urlsafe(24)
        self._views[token] = view
        options = "".join(
            f'<option value="{value}"{" selected" * (value == view.district)}>{name}</option>'
            for value, name in DISTRICTS.items()
        )
        dates = {"start": escape(view.start), "end": escape(view.end)}
        form = FORM.format(token=token, check=token[::-1], options=options, results=results, **dates)
        return page("Permits", form, headers={"Set-Cookie": f"ASP.NET_SessionId={view.session}; HttpOnly"})


def _postback(text: str, argument: str, attributes: str = "") -> str:
    call = escape(f"javascript:__doPostBack('{GRID}','{argument}')")
    return f'<a{attributes} href="{call}">{text}</a>'
