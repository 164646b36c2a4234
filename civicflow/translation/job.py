"""What a translation and an extraction share: the run, the trial, the review sheet and the notes."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass
from typing import Any, ClassVar

import pandas as pd

from civicflow.errors import CivicflowError, InputError
from civicflow.review import ReviewSheet
from civicflow.steps import Table
from civicflow.tables.columns import fold
from civicflow.translation.answers import Asker, KnownText, ModelRun
from civicflow.translation.question import Question
from civicflow.translation.settings import HOW_TO_SET_A_MODEL, OPENAI_URL, STAND_IN
from civicflow.words import counted, listed

MOST_PAID_TRIES = 3
FAILURES_NAMED = 3


@dataclass(frozen=True)
class ModelResult:
    """The result of a translation or an extraction."""

    table: Table
    figures: dict[str, Any]
    notes: list[str]
    """The first one counts what was done. The others may quote a value."""


class ModelJob(ABC):
    """A model's work on one column. Translation and extraction share its estimate, trial and review."""

    group: ClassVar[str]
    """The table of the study file that holds such steps, which is also their verb."""
    sheet_noun: ClassVar[str]
    """What a line of the review sheet is called."""
    options: Any
    sheet: ReviewSheet
    cells: pd.Series
    """Each row's text, or a gap."""

    def __init__(
        self, run: ModelRun, options: Any, rows: pd.DataFrame, files: Mapping[str, bytes] = {}
    ) -> None:
        self.run, self.options = run, options
        self.asker = Asker(run, self.prepare(rows, files))
        self.settings, self.sheet = self.asker.settings, self.sheet_of(run.study, run.step, options)
        self.warnings: list[str] = []
        self.load()

    @abstractmethod
    def prepare(self, rows: pd.DataFrame, files: Mapping[str, bytes]) -> Question:
        """Take the column's texts from the rows, and return what to ask about them."""

    @staticmethod
    @abstractmethod
    def sheet_of(study: str, step: str, options: Any) -> ReviewSheet: ...

    @abstractmethod
    def load(self) -> None:
        """Take in what is stored: the model's answers, and people's corrections."""

    @abstractmethod
    def needed(self) -> list[KnownText]:
        """Return the texts that need the model, answered or not, the most frequent first."""

    @abstractmethod
    def review_rows(self) -> pd.DataFrame:
        """Return the rows of the review sheet. Those with something in the column `doubts` are flagged."""

    @abstractmethod
    def shown(self, texts: set[str]) -> list[str]:
        """Return the answers to these texts, as lines for a terminal."""

    @abstractmethod
    def result(self) -> ModelResult: ...

    def to_send(self) -> list[KnownText]:
        return [
            known
            for known in self.needed()
            if known.answer is None and (known.paid_tries < MOST_PAID_TRIES or self.run.refresh)
        ]

    def complete(self) -> ModelResult:
        """Have the model answer what is left, if there is one and the run may ask it."""
        if self.settings.configured and not self.run.dry_run:
            self._send(self.to_send(), ask_for_shutdown=self.settings.url == OPENAI_URL)
        return self.result()

    def trial(self, size: int) -> list[str]:
        """Have a few texts answered: the first ones, and others evenly down to the last.

        They are the same ones each time, so that two trials can be compared.
        """
        if not self.settings.configured:
            raise InputError(f"A trial needs a model. {HOW_TO_SET_A_MODEL}")
        texts = [known.text for known in self.needed()]
        first, rest = texts[: size // 3], texts[size // 3 :]
        more = min(size - len(first), len(rest))
        chosen = {*first, *(rest[place * len(rest) // more] for place in range(more))}
        self._send([known for known in self.to_send() if known.text in chosen], ask_for_shutdown=True)
        return self.shown(chosen)

    def _send(self, texts: list[KnownText], *, ask_for_shutdown: bool) -> None:
        if not texts:
            return
        try:
            self.warnings += self.asker.send(texts, ask_for_shutdown=ask_for_shutdown)
        except CivicflowError as error:
            self.load()
            done = [known.answer is not None for known in self.needed()]
            raise CivicflowError(
                f"{error} What was paid for is kept: {self.run.step} has {sum(done):,} of its "
                f"{counted(len(done), self.asker.question.noun)} done."
            ) from None
        self.load()

    def refuse_taken(self, names: Iterable[str], rows: pd.DataFrame, remedy: str) -> None:
        """Refuse to add a column that the rows have already."""
        present = {fold(str(column)) for column in rows.columns}
        if taken := [name for name in names if fold(name) in present]:
            raise InputError(
                f"{self.group}.{self.run.step}: its source already has a column {taken[0]!r}, and it would "
                f"be overwritten. {remedy}"
            )

    def models(self) -> dict[str, int]:
        """Return how many texts each model answered."""
        return dict(Counter(known.model for known in self.needed() if known.answer is not None))

    def by_whom(self) -> str:
        """Return the words that follow the number of a model's answers."""
        if STAND_IN in (models := self.models()):
            return "by the practice stand-in, which is no language model"
        return f"model-labelled by {listed(models)}" if models else "model-labelled"

    def use(self) -> dict[str, Any]:
        """Return the figures of what this step has used in this run."""
        spent = self.asker.budget.spent()
        unpriced = spent.requests and not self.asker.budget.priced
        return asdict(spent) | {"dollars": None if unpriced else round(spent.dollars, 8)}

    def remarks(self, left: str, failed: list[tuple[str, str]]) -> list[str]:
        """Return sentences on what was spent, on what is `left` and why, and on each failed text."""
        settings, noun, remarks = self.settings, self.asker.question.noun, []
        if self.asker.budget.spent().requests:
            remarks.append(f"This run used {self.asker.spending()}.")
        waiting = self.to_send()
        if waiting and not settings.configured:
            remarks.append(f"No language model is configured, so {left}. {HOW_TO_SET_A_MODEL}")
        elif waiting and self.run.dry_run:
            remarks.append(f"Nothing was sent, so {left}.")
        if waiting and self.run.dry_run:
            remarks.append(f"A run would send to {settings.name} {self.asker.estimate(waiting)}.")
        if failed:
            named = "; ".join(f"{text[:60]!r} ({reason})" for text, reason in failed[:FAILURES_NAMED])
            rest = ", and others that results.json lists" if len(failed) > FAILURES_NAMED else ""
            remarks.append(f"Left empty, {counted(len(failed), noun)} that could not be done: {named}{rest}.")
            if any(known.paid_tries >= MOST_PAID_TRIES for known in self.needed()):
                option = f"--refresh {self.run.step}"
                remarks[-1] += f" After {MOST_PAID_TRIES} paid tries a {noun} is sent only with {option}."
        if not settings.model and (others := [m for m in self.models() if not m.startswith(settings.name)]):
            remarks.append(
                f"The server calls its model {others[0]!r}. Set CIVICFLOW_MODEL to that, or its answers are "
                f"stored and priced as {settings.name}'s."
            )
        return remarks + self.warnings
