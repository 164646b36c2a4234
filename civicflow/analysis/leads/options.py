"""Declares the options of a search for leads."""

from typing import Self

from pydantic import Field, PositiveFloat, model_validator

from civicflow.options import AnalysisOptions, OneOrMore


class LeadsOptions(AnalysisOptions):
    """Rank the rows that deserve a reporter's call, each with its grade and its reasons."""

    title = "Unverified leads in {file}"

    id: OneOrMore[str] = Field(default_factory=list)
    """The columns that name a row. They link nothing. Default: the entity, or a unique column."""

    columns: OneOrMore[str] = Field(default_factory=list)
    """The columns in which to look for unusual values. Default: the assets, debts and income; without those,
    all numbers but identifiers, codes and years."""

    group: OneOrMore[str] = Field(default_factory=list)
    """The columns that make rows peers, such as the department."""

    entity: OneOrMore[str] = Field(default_factory=list)
    """The identifier that links one person's, body's or place's rows over time, to rank their changes."""

    period: str | None = None
    """The column of years or dates. Rows are compared with those of the same year."""

    per: str | None = None
    """A column of populations or other bases. Values are judged as rates of it, allowing for small ones."""

    total: str | None = None
    """A column that its parts may not exceed. Default: the totals that the table's own figures show."""

    parts: OneOrMore[str] = Field(default_factory=list)
    """The columns that add up to the total, or to less."""

    amount: str | None = None
    """In a list of payments, the column of amounts. Default: by its heading."""

    payee: str | None = None
    """The column that says who was paid, to find repeated payments. Default: by its heading."""

    date: str | None = None
    """The column of the payments' dates. Default: a column of dates."""

    invoice: str | None = None
    """The column of invoice numbers. Default: by its heading."""

    threshold: OneOrMore[PositiveFloat] = Field(default_factory=list)
    """A limit that amounts may be kept under, such as that for a tender. Default: round numbers."""

    assets: OneOrMore[str] = Field(default_factory=list)
    """The columns that add up to what is owned. With income, their growth is held against it."""

    debts: OneOrMore[str] = Field(default_factory=list)
    """The columns that add up to what is owed."""

    income: OneOrMore[str] = Field(default_factory=list)
    """The columns that add up to a household's income for the year."""

    times_income: float = Field(2, ge=1, le=1000)
    """A jump is growth in net worth of more than so many times the income."""

    revaluation: float = Field(0.25, ge=0, le=100)
    """A yearly rise of this share in a holding is put down to prices; or more, where that is common."""

    top: int = Field(20, ge=1, le=200)
    """The most rows of each list that the report shows. The table has them all."""

    optional: OneOrMore[str] = Field(default_factory=list)
    """Named columns that the table may lack. What needs them is then skipped, and the report says so."""

    @property
    def named(self) -> list[str]:
        money = [*self.assets, *self.debts, *self.income]
        single = [self.period, self.per, self.total, self.amount, self.payee, self.date, self.invoice]
        return [
            *self.id,
            *self.columns,
            *self.group,
            *self.entity,
            *filter(None, single),
            *self.parts,
            *money,
        ]

    @property
    def names_numbers(self) -> bool:
        return bool(self.columns or self.assets or self.debts or self.income)

    def may_use(self, column: str) -> bool:
        """Allow for the dates, payees, counts and totals that are found unnamed, except among filings."""
        return not (self.assets or self.debts or self.income) or super().may_use(column)

    def must_not_be_filled(self) -> list[str]:
        """Name the columns of money, since a jump must rest on what was declared."""
        return ",".join([*self.assets, *self.debts, *self.income]).split(",") if self.entity else []

    @model_validator(mode="after")
    def _are_complete(self) -> Self:
        if self.entity and not self.period:
            raise ValueError("entity links rows over the years, so name the period column too.")
        if bool(self.total) != bool(self.parts):
            raise ValueError("total and parts go together, so name both.")
        return self
