"""What a user may set about a search for leads."""

from typing import Self

from pydantic import Field, model_validator

from civicflow.options import AnalysisOptions, OneOrMore


class LeadsOptions(AnalysisOptions):
    """Find the rows that deserve a reporter's call, and those that look like unit errors."""

    title = "Unverified leads in {file}"

    id: OneOrMore[str] = Field(default_factory=list)
    """The columns that name a row. They link nothing. Default: the entity, or a unique column."""

    columns: OneOrMore[str] = Field(default_factory=list)
    """The columns in which to look for unusual values. Default: the assets, debts and income; without those,
    all numbers but identifiers, codes and years."""

    group: OneOrMore[str] = Field(default_factory=list)
    """The columns that make rows peers, such as the department."""

    entity: OneOrMore[str] = Field(default_factory=list)
    """The identifier that links one person's or body's rows over the years."""

    period: str | None = None
    """The column of years or dates. Rows are compared with those of the same year."""

    assets: OneOrMore[str] = Field(default_factory=list)
    """The columns that add up to what is owned. With entity, period and income, they turn on jumps."""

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
        return [*self.id, *self.columns, *self.group, *self.entity, *filter(None, [self.period]), *money]

    @property
    def names_numbers(self) -> bool:
        return bool(self.columns or self.assets or self.debts or self.income)

    def must_not_be_filled(self) -> list[str]:
        """A jump must rest on what was declared."""
        return ",".join([*self.assets, *self.debts, *self.income]).split(",") if self.entity else []

    @model_validator(mode="after")
    def _entity_has_periods(self) -> Self:
        if self.entity and not self.period:
            raise ValueError("entity links rows over the years, so name the period column too.")
        return self
