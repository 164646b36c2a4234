"""Defines the result of a search for leads. Rows count from 1, in the order of the table given."""

from dataclasses import dataclass, field
from typing import Any, Literal

from civicflow.analysis.result import Displayed, Table, as_figures

Grade = Literal["strong", "moderate", "weak"]
STRONG, WEAK_AT_MOST = 1.5, 0.99
"""Every check scores a row so that it is a lead from 1, and a strong one from STRONG."""
MOST_CITED = 3


def grade(score: float) -> Grade:
    return "strong" if score >= STRONG else "moderate" if score >= 1 else "weak"


@dataclass(frozen=True)
class Listed:
    row: int
    name: str
    why: str
    """This gives its figures, in a sentence or two."""


@dataclass(frozen=True)
class Lead(Listed):
    """This is an entry in the ranked list. A weak one is listed only to show how little stands out."""

    grade: Grade
    score: float
    checks: list[str]
    """These checks listed the row, the one with the highest score first."""
    question: str
    other_rows: list[int]
    """The lead also rests on these rows, such as the first of two equal payments, or an earlier filing."""


@dataclass(frozen=True)
class CheckCount:
    """This counts the leads that one check gave."""

    strong: int
    moderate: int


@dataclass(frozen=True)
class ChangeOverview:
    """This describes all the changes in the measure that has the highest-ranked one."""

    column: str
    pairs: int
    tenfold: int | None
    """So many pairs rose from above zero to ten times as much, or more. It is counted for money alone."""
    points: Table = field(repr=False)
    """This has each pair's row, before, after and score."""


@dataclass(frozen=True)
class Bunching:
    """This counts the amounts around a threshold. Those that equal it are in no bin."""

    row: int
    column: str
    threshold: float
    band_from: float
    rows_under: int
    edges: list[float]
    counts: list[int]


@dataclass(frozen=True)
class Reason:
    column: str
    value: float
    deviate: float
    """This is the normal deviate that is as rare as the value. Below zero, the value is low."""
    median: float | None
    """For a rate, this is the rate of its peers taken together."""
    peers: int | None
    beside: str | None
    """The value is out of line with this related column or, if there is none, with its peers."""


@dataclass(frozen=True)
class Unusual(Listed):
    score: float
    reasons: list[Reason]


@dataclass(frozen=True)
class Jump(Listed):
    earlier_row: int
    years: tuple[int, int]
    net_worth: tuple[float, float]
    """This is given for both years, over the fields that both filings have."""
    income: float
    score: float
    """This is the growth, divided by the most that would pass without remark."""
    fields: dict[str, tuple[float, float]]
    """These assets and debts are in both filings, and changed. The one that added most is first."""
    left_out: list[str]
    """Only one of the filings has these fields."""


@dataclass(frozen=True)
class UnitError(Listed):
    column: str | None
    """This is None where the whole row seems to be in the other unit."""
    factor: float
    """The true amount seems to have been multiplied by this."""


@dataclass(frozen=True)
class Linking:
    """This says how far the search for jumps reached."""

    pairs: int
    """So many pairs of filings were compared."""
    unlinked: dict[str, int]
    """This counts the rows that could not be linked, by reason."""
    not_compared: dict[str, int]
    explained: dict[str, int]
    """This counts the pairs that grew beyond the allowance and are not leads, by reason."""
    times_income: float
    revaluation: float


@dataclass(frozen=True)
class StrayWords:
    """These cells of a column of numbers hold words, and are taken for gaps."""

    cells: int
    examples: list[str]


@dataclass(frozen=True)
class LeadsResult(Displayed):
    table: Table = field(repr=False)
    """This has every row: the best lead first, and the suspected unit errors last."""
    source_rows: Table = field(repr=False)
    """This has the given cells of the `listed_rows`, each under its number."""
    rows: int
    columns: list[str]
    ranked: list[Lead]
    """This is the one list of all checks together. Like the lists below, it stops at the option `top`."""
    grades: dict[str, int]
    """This counts the `strong` and the `moderate` leads."""
    checks: dict[str, CheckCount]
    """This has an entry for each check that could be made."""
    counts: dict[str, int]
    """This counts the `jumps`, `unusual` and `unit_errors`."""
    jumps: list[Jump]
    unusual: list[Unusual]
    unit_errors: list[UnitError]
    within_chance: list[Unusual]
    """These are the furthest rows, where none is unusual. It is empty for filings, which are about people."""
    compared: int
    """So many rows had enough peers to be found unusual."""
    bar: float
    """A value whose deviate passes this makes its row a lead."""
    linking: Linking | None
    """This is None if jumps were not looked for."""
    movement: ChangeOverview | None
    bunching: list[Bunching]
    left_out: dict[str, str]
    stray_words: dict[str, StrayWords]
    lacking: list[str]
    """These optional columns are not in the table."""
    notes: list[str]
    pages: dict[int, str] = field(default_factory=dict)
    """This says where each listed row came from. A study fills it in."""

    @property
    def listed_rows(self) -> list[int]:
        lists = *self.ranked, *self.jumps, *self.unusual, *self.unit_errors, *self.within_chance
        others = (row for lead in self.ranked for row in lead.other_rows[:MOST_CITED])
        return sorted({*(each.row for each in lists), *others, *(jump.earlier_row for jump in self.jumps)})

    def figures(self) -> dict[str, Any]:
        figures = as_figures(self, but={"table", "source_rows", "movement"})
        moved = self.movement and {key: getattr(self.movement, key) for key in ("column", "pairs", "tenfold")}
        return {"verified": False, **figures, "movement": moved, "pages": self.pages}
