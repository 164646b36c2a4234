"""Declarations of income and assets, shaped like the API and the pages of xacxom.iaac.mn."""

from functools import cached_property
from html import escape
from typing import NamedTuple

import numpy as np
import orjson

from civicflow.practice import officials
from civicflow.practice.officials import YEARS, Official
from civicflow.practice.web import Received, Response, Routes, Row, json, page, script, table

WINDOW = 5
NULLS = dict.fromkeys(
    [
        *("equipment_value", "savings_total", "licenses", "license_total_value", "stock_owner_name", "deal"),
        *("stock_count", "checks", "owner_all_total", "owner_sold_total", "count_other_spring", "virtuals"),
        *("count_other_well", "count_other_house", "savings_cash", "savings_all", "virtual_value"),
        *("receivable_balance", "loan_total_balance", "gift_type"),
    ]
)
DESCRIPTIONS = {
    "transports": ("transport_total_value", "Суудлын автомашин"),
    "animals": ("animal_total_value", "Хонь, ямаа"),
    "lands": ("land_total_value", "Гэр бүлийн хэрэгцээний газар"),
    "lenders": ("loan_total_value", "Жишээ банк"),
}

SCRIPT = """
const $ = selector => document.querySelector(selector);
const load = async (path, options) => (await (await fetch(`/api/public/${path}`, options)).json()).retdata;
const draw = rows => $("tbody").replaceChildren(
  ...rows.map(cells => el("tr", {}, ...cells.map(cell => el("td", {}, cell)))));
const id = location.pathname.split("/")[2];
if (id) load(`xacxom/${id}`).then(filings => draw(
  filings.map(filing => [filing.year, filing.name, filing.position_name, filing.owner_total])));
else $("#search").onclick = async () => {
  const body = JSON.stringify({organizationID: Number($("#organization").value) || null,
    firstname: $("#firstname").value, lastname: "", positionName: ""});
  const headers = {"Content-Type": "application/json"};
  const people = await load("xacxom/search", {method: "POST", body, headers});
  draw(people.map(person => [el("a", {href: `/xacxom/${person.aid_user_num}`}, person.first_name),
    person.last_name, person.position_name, person.organization_name]));
};
"""


class _Wealth(NamedTuple):
    group: str
    amounts: np.ndarray
    cash: np.ndarray
    case: officials.Case | None


class Register:
    def __init__(self, people: int, seed: int) -> None:
        self._size, self._seed = people, seed
        self.institutions = officials.institutions(people)
        self.cap = 2000
        """A search stops at so many people, and does not say so."""
        self.last_year = 2025
        """The newest of the five years that are served. Raise it, up to 2027, and the oldest is gone."""

    @cached_property
    def people(self) -> dict[int, Official]:
        return {person.id: person for person in officials.generate_officials(self._size, self._seed)}

    @cached_property
    def _wealth(self) -> dict[int, _Wealth]:
        dice = np.random.default_rng(self._seed)
        groups, amounts = officials.generate_wealth(self._size, YEARS, dice)
        planted, cash = officials.plant_cases(list(self.people.values()), amounts, dice)
        return {
            id: _Wealth(str(groups[number]), amounts[number], cash[number], planted.get(id))
            for number, id in enumerate(self.people)
        }

    def case(self, id: int) -> officials.Case | None:
        """What is planted in a person's filings, which the site does not tell."""
        return self._wealth[id].case

    def group(self, id: int) -> str:
        """The planted group of a person, which the site does not tell."""
        return self._wealth[id].group

    def amounts(self, id: int) -> np.ndarray:
        """A person's amounts, by `YEARS` and `officials.SHAPES`. What is written to them is served."""
        return self._wealth[id].amounts

    def filings(self, id: int) -> list[Row]:
        """A person's records as they are served: oldest first, a superseded one before its amendment."""
        person, records = self.people[id], []
        for year in self._years(person):
            filing = self._filing(person, year)
            if year in person.amended:
                records.append(
                    filing | {"family_total": 0.0, "owner_total": round(filing["owner_total"] / 10, 2)}
                )
            records.append(filing)
        return records

    def routes(self) -> Routes:
        return {
            r"/api/public/xacxom/(\d+)": self._detail,
            "/api/public/xacxom/search": self._search,
            "/api/public/dropdown/organizations": lambda _: _envelope(
                [
                    {"id": id, "value": id, "title": name, "isleaf": True}
                    for id, name in self.institutions.items()
                ]
            ),
            "/xacxom": self._search_page,
            r"/xacxom/\d+": lambda _: _app("", ["Year", "Name", "Position", "Income"]),
            "/static/register.js": lambda _: script(SCRIPT),
        }

    def _years(self, person: Official) -> list[int]:
        return [year for year in person.years if 0 <= self.last_year - year < WINDOW]

    def _filing(self, person: Official, year: int) -> Row:
        values = self.amounts(person.id)[YEARS.index(year)].tolist()
        cash = float(self._wealth[person.id].cash[YEARS.index(year)])
        amounts = {
            name: int(value) if name.startswith("count_") else value
            for name, value in zip(officials.SHAPES, values, strict=True)
        }
        return {
            "org_names": self.institutions[person.institution],
            "rank": person.id % 9 + 1,
            "last_name": person.last_name,
            "first_name": person.first_name,
            "assigned_date": f"{person.years[0] - 1}-{person.id % 12 + 1:02}-01",
            "year": year,
            **amounts,
            "stock_total_value": f"{amounts['stock_total_value']:.2f}",
            **{name: text if amounts[field] else None for name, (field, text) in DESCRIPTIONS.items()},
            "name": f"{person.last_name[0]}.{person.first_name}",
            "position_name": person.position,
            "rocivilservice": f"ТЗ-{person.id % 12 + 1}",
            "gift_total_value": 0,
            **NULLS,
            officials.NEW_FIELD: cash if year >= officials.NEW_FIELD_YEAR else None,
        }

    def _detail(self, _: Received, id: str) -> Response:
        return _envelope(self.filings(int(id)) if int(id) in self.people else [])

    def _search(self, request: Received) -> Response:
        query = orjson.loads(request.body)
        found = list(self.people.values())
        if institution := int(query.get("organizationID") or 0):
            found = [person for person in found if person.institution == institution]
        for key, field in {
            "firstname": "first_name",
            "lastname": "last_name",
            "positionName": "position",
        }.items():
            if start := (query.get(key) or "").lower():
                found = [person for person in found if getattr(person, field).lower().startswith(start)]
        return _envelope(
            [
                {
                    "aid_user_num": person.id,
                    "first_name": person.first_name,
                    "last_name": person.last_name,
                    "position_name": person.position,
                    "organization_name": self.institutions[person.institution],
                    "organization_id": person.institution,
                    "position_num": person.id % 1000,
                    "years": self._years(person),
                }
                for person in found
                if self._years(person)
            ][: self.cap]
        )

    def _search_page(self, _: Received) -> Response:
        options = "".join(
            f'<option value="{id}">{escape(name)}</option>' for id, name in self.institutions.items()
        )
        form = (
            f'<select id="organization"><option value="">Any institution</option>{options}</select> '
            f'<input id="firstname" placeholder="Given name"> <button id="search">Search</button>'
        )
        return _app(form, ["Given name", "Patronymic", "Position", "Institution"])


def _envelope(records: list[Row]) -> Response:
    return json({"retdata": records, "rettype": 0, "retmsg": "", "affectedrows": len(records), "totalrow": 0})


def _app(form: str, header: list[str]) -> Response:
    return page(
        "Declarations", f'{form}{table("list", header, [])}<script src="/static/register.js"></script>'
    )
