"""One way to read a part of a page as a list."""

from bisect import bisect_right
from dataclasses import dataclass, field
from math import inf
from typing import Any, Literal

from civicflow.drafting.html.outline import Span
from civicflow.drafting.html.scoring import ListScore
from civicflow.scrapers.pages.markup import Node

Form = Literal["table", "elements", "siblings", "lines", "blank-lines", "rules"]


@dataclass(frozen=True)
class PageList:
    """A candidate for the page's list: its rows, its score, and the keys that would select it."""

    form: Form
    nodes: list[Node]
    """What its selector matches: tables, rows, the first element of each run, or blocks of lines."""
    rows: list[Span]
    worth: ListScore
    score: float
    selector: str = ""
    options: dict[str, str] = field(default_factory=dict)
    """The further keys of a source that it needs."""

    @property
    def keys(self) -> dict[str, Any]:
        split = {} if self.form in ("table", "elements") else {"split": self.form}
        return {"table" if self.form == "table" else "rows": self.selector} | split | self.options

    @property
    def where(self) -> str:
        return self.selector + ("" if self.form in ("table", "elements") else f", split by {self.form}")

    @property
    def is_itemised(self) -> bool:
        """Say whether the page's microdata declares each row to be one thing, such as an event."""
        kinds = {node.attrs.get("itemtype") for node in self.nodes}
        return self.form == "elements" and self.worth.has_facts and len(kinds) == 1 and all(kinds)

    def covers(self, position: int) -> bool:
        at = bisect_right(self.rows, (position, inf)) - 1
        return at >= 0 and position < self.rows[at][1]

    def holders(self, other: "PageList") -> list[int]:
        """Return, for each row of the other list that starts within one of these, that one's number."""
        starts = [start for start, _ in self.rows]
        places = ((bisect_right(starts, start) - 1, start) for start, _ in other.rows)
        return [at for at, start in places if at >= 0 and start < self.rows[at][1]]

    def overlaps(self, other: "PageList") -> bool:
        return 2 * len(self.holders(other)) > len(other.rows) or 2 * len(other.holders(self)) > len(self.rows)

    def is_variant_of(self, other: "PageList") -> bool:
        """Say whether nearly each row of one list is, or holds, one row of the other."""
        paired = max(len(set(self.holders(other))), len(set(other.holders(self))))
        return paired >= 0.85 * max(len(self.rows), len(other.rows))
