"""The stored corrections of a classification's labels."""

from collections.abc import Sequence
from dataclasses import dataclass

import sqlalchemy as sa

from civicflow.review import ReviewSheet
from civicflow.storage import translations as stored


@dataclass(frozen=True)
class Corrections:
    db: sa.Engine
    study: str
    step: str
    fields: Sequence[str]

    def id(self, value: str) -> str:
        return ReviewSheet(self.study, self.step, {}).id(value)

    def read(self) -> dict[tuple[str, str], str]:
        return {(c.id, c.field): c.text for c in stored.read_corrections(self.db, self.study, self.step)}
