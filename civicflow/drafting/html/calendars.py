"""Read a month's calendar, whose records are the entries within its days."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from civicflow.drafting.dates import DATE, WEEKDAY
from civicflow.scrapers.pages import markup
from civicflow.scrapers.pages.markup import Node

DAY = r"^\D{0,12}(\d\d?)\b(?!:)"


def is_calendar(table: Node) -> bool:
    """Say whether a table's columns are the days of the week."""
    return any(
        sum(bool(WEEKDAY.fullmatch(cell.text(strip=True))) for cell in row.iter()) >= 5
        for row in table.css("tr")[:2]
    )


def entry_links(root: Node) -> Iterator[Node]:
    """Yield the links that name something on a day of a calendar."""
    for table in filter(is_calendar, root.css("table")):
        yield from (link for link in table.css("td a[href]") if re.search(r"[^\W\d]{3}", link.text()))


def weeks_and_days(root: Node) -> set[int]:
    """Return the mem_id of each row and cell of the calendars that have entries."""
    tables = (table for table in root.css("table") if is_calendar(table) and any(entry_links(table)))
    return {part.mem_id for table in tables for part in table.css("tr, td")}


def day_field(entries: Sequence[Node]) -> list[tuple[str, dict[str, Any]]]:
    """Return a field for the day in whose cell each entry stands, if these are a calendar's entries."""
    cells = [cell for entry in entries if entry.tag != "td" and (cell := markup.enclosing(entry, "td"))]
    table = markup.enclosing(cells[0], "table") if len(cells) == len(entries) > 0 else None
    if not (table and is_calendar(table)):
        return []
    for name in sorted(cells[0].attributes, key=lambda name: len(cells[0].attributes[name] or "")):
        if all(DATE.search(cell.attributes.get(name) or "") for cell in cells):
            return [("day", {"ancestor": "td", "attr": name})]
    if all(cell.css_first("time[datetime]") for cell in cells):
        return [("day", {"ancestor": "td", "css": "time", "attr": "datetime", "pattern": r"^[\d-]+"})]
    is_numbered = all(re.search(DAY, markup.text(cell)) for cell in cells)
    return [("day", {"ancestor": "td", "pattern": DAY})] * is_numbered
