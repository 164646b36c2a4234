"""A study's `[watches.NAME]` table."""

from typing import Annotated

from pydantic import Field

from civicflow.options import OneOrMore, Sql, StepOptions


class Watch(StepOptions):
    source: str
    """The step whose table to watch."""
    where: Sql | None = None
    """The condition, in SQL, such as "jobs >= 100". By default every row meets it."""
    show: Annotated[OneOrMore[str], Field(min_length=1)]
    """The columns that a message gives. Nothing else about a row leaves in one."""

    def is_pure(self) -> bool:
        return self.where is None or self.where.is_pure()
