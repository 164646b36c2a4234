"""A column's distinct values: what is known of each, what the rest would cost, and asking for it."""

from collections.abc import Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass, field

import pandas as pd
import sqlalchemy as sa

from civicflow.errors import CivicflowError
from civicflow.progress import log, progress
from civicflow.review import ReviewSheet, one_of
from civicflow.storage import translations as stored
from civicflow.tables.columns import find_column
from civicflow.text import digest, language_name, normalise
from civicflow.translation.budget import Budget, TokenUse, dollars, money
from civicflow.translation.glossary import Glossary, read_glossary
from civicflow.translation.options import Translation
from civicflow.translation.question import LONGEST_VALUE, Question
from civicflow.translation.settings import ModelSettings
from civicflow.words import counted

MOST_PAID_TRIES = 3
MOST_ANSWER_TOKENS = 10_000  # With room to reason, within the 16,384 that older models can write.


@dataclass(frozen=True)
class Job:
    study: str
    name: str
    options: Translation
    run: int | str
    """Whose cap the requests count against."""
    rows: pd.DataFrame
    files: Mapping[str, bytes] = field(default_factory=dict)
    dry_run: bool = False
    """Send nothing: use what is known, and say what the rest would cost."""
    refresh: bool = False
    """Try again the values that were given up on. What was answered is not paid for again."""


@dataclass
class Value:
    """One distinct value of the column."""

    original: str
    rows: int
    key: str
    """The digest of all that affects the model's answer."""
    answer: dict[str, str] = field(default_factory=dict)
    origins: dict[str, str] = field(default_factory=dict)
    """For each field of the answer: model, glossary or correction."""
    model: str = ""
    """The model that answered, as its server named it."""
    failure: str = ""
    paid_tries: int = 0


@dataclass(frozen=True)
class Estimate:
    values: int
    requests: int
    tokens: int
    dollars: float | None

    def __str__(self) -> str:
        price = "at a price that is not known" if self.dollars is None else f"or {money(self.dollars)}"
        return (
            f"{counted(self.values, 'value')} in {counted(self.requests, 'request')}: "
            f"about {self.tokens:,} tokens, {price}"
        )


def translation_sheet(study: str, name: str, options: Translation) -> ReviewSheet:
    checks = {"translation": str, "category": one_of(options.labels)}
    fields = {field: checks[field] for field in options.fields}
    return ReviewSheet(study, name, fields, language_name(options.to or ""))


class Translator:
    def __init__(self, db: sa.Engine, job: Job) -> None:
        self.db, self.job, self.settings = db, job, ModelSettings.read()
        options = job.options
        column = job.rows[find_column(job.rows.columns, options.column)]
        codes, distinct = pd.factorize(column)
        texts = pd.array([*(normalise(str(cell)) or None for cell in distinct), None], dtype="str")
        self.cells = pd.Series(texts.take(codes), index=column.index)
        """Each row's value, or a gap."""
        name = options.glossary
        self.glossary = read_glossary(job.files[name], name, options) if name else Glossary()
        self.question = Question(options, self.glossary)
        self.budget = Budget(db, self.settings, str(job.run), job.name)
        asked = digest(self.settings.host, self.settings.parameters, self.question.task)
        self.values = [
            Value(text, int(rows), digest(asked, text, self.question.terms(text)))
            for text, rows in self.cells.value_counts(sort=False).items()
        ]
        """The most frequent first."""
        self.values.sort(key=lambda value: (-value.rows, value.original))
        self.sheet = translation_sheet(job.study, job.name, options)
        self.notes: list[str] = []
        self._look_up(self.values)
        self._correct()

    def _look_up(self, values: list[Value]) -> None:
        """Take what the glossary and the cache know of the fields that are still empty."""
        answers = stored.look_up(self.db, stored.answers, [value.key for value in values])
        failures = stored.look_up(self.db, stored.failures, [v.key for v in values if v.key not in answers])
        for value in values:
            entry, answer = self.glossary.whole(value.original), answers.get(value.key)
            for name in self.job.options.fields:
                if name in value.answer:
                    continue
                if entry and getattr(entry, name):
                    value.answer[name], value.origins[name] = getattr(entry, name), "glossary"
                elif answer:
                    value.answer[name], value.origins[name] = answer[name], "model"
                    value.model = answer["model"]
            if failure := failures.get(value.key):
                value.failure, value.paid_tries = failure["reason"], failure["paid_tries"]
            elif len(value.original) > LONGEST_VALUE:
                value.failure = f"it is longer than {LONGEST_VALUE:,} characters, and was not sent"

    def _correct(self) -> None:
        decisions, lapsed = self.sheet.decisions(self.db, (value.original for value in self.values)), []
        for value in self.values:
            for name, text in decisions.get(value.original, {}).items():
                if name == "category" and text not in self.job.options.labels:
                    lapsed.append(text)
                else:
                    value.answer[name], value.origins[name] = text, "correction"
        if lapsed:
            self.notes.append(
                f"Not applied: {counted(len(lapsed), 'correction')} to a category that the study no longer "
                f"has, such as {lapsed[0]!r}. Review those values again."
            )

    def unfinished(self) -> list[Value]:
        fields = len(self.job.options.fields)
        return [value for value in self.values if len(value.answer) < fields]

    def to_send(self) -> list[Value]:
        return [
            value
            for value in self.unfinished()
            if len(value.original) <= LONGEST_VALUE
            and (value.paid_tries < MOST_PAID_TRIES or self.job.refresh)
        ]

    def estimate(self, values: list[Value]) -> Estimate:
        """Without reasoning, which cannot be foreseen, and without the splitting of failed batches."""
        batches, alone = self._plan(values)
        prompts = [self.question.prompt(batch) for batch in batches + [[text] for text in alone]]
        likely = [TokenUse(prompt.likely_input_tokens, prompt.likely_output_tokens) for prompt in prompts]
        price = sum(dollars(self.settings, tokens) or 0 for tokens in likely) if self.budget.priced else None
        return Estimate(len(values), len(prompts), sum(tokens.total for tokens in likely), price)

    def send(self, values: list[Value], *, ask_for_shutdown: bool = False) -> None:
        """Have the model answer these values. Whatever stops it, the answers so far are stored."""
        from civicflow.translation.sender import Sender  # The SDK takes a second to import.

        name, model = self.job.name, self.settings.name
        log.info("%s: sending to %s %s.", name, model, self.estimate(values))
        with progress(name, "values", len(values)) as counter:
            sender = Sender(self.question, self.budget, {v.original: v.key for v in values}, counter)
            with closing(sender.client.sdk):
                try:
                    sender.send(*self._plan(values))
                except CivicflowError as error:
                    self._look_up(values)
                    left = len(self.unfinished())
                    raise CivicflowError(
                        f"{error} What was paid for is kept: {name} has {len(self.values) - left:,} of its "
                        f"{counted(len(self.values), 'value')} done."
                    ) from None
                if ask_for_shutdown and (day := sender.client.shutdown_date()):
                    self.notes.append(f"{model} shuts down on {day}. Change CIVICFLOW_MODEL before then.")
        self._look_up(values)

    def _plan(self, values: list[Value]) -> tuple[list[list[str]], list[str]]:
        """The batches, and the values that go alone because they failed before."""
        fresh, size = [value for value in values if not value.failure], self.settings.batch_size
        # In the order of their digests, look-alike values are not neighbours that a model might merge.
        mixed = (sorted(fresh[i : i + size], key=lambda v: v.key) for i in range(0, len(fresh), size))
        batches = [part for batch in mixed for part in self._fitted([value.original for value in batch])]
        return batches, [value.original for value in values if value.failure]

    def _fitted(self, batch: list[str]) -> Iterator[list[str]]:
        prompt = self.question.prompt(batch)
        fits = prompt.most_output_tokens <= MOST_ANSWER_TOKENS and self.budget.has_room_for(prompt)
        if fits or len(batch) == 1:
            yield batch
        else:
            yield from self._fitted(batch[: len(batch) // 2])
            yield from self._fitted(batch[len(batch) // 2 :])
