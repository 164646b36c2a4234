"""The one way to ask a model: look up its stored answers, estimate the rest, and send that under the cap."""

import json
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any, ClassVar
from uuid import uuid4

import pandas as pd
import sqlalchemy as sa

from civicflow.errors import CivicflowError, InputError
from civicflow.progress import log, progress
from civicflow.review import ReviewSheet
from civicflow.steps import Table
from civicflow.storage import translations as stored
from civicflow.tables.columns import fold
from civicflow.text import digest
from civicflow.translation.budget import Budget, TokenUse, dollars, money
from civicflow.translation.question import MOST_ANSWER_TOKENS, Answer, BadReply, Prompt, Question, compact
from civicflow.translation.settings import HOW_TO_SET_A_MODEL, OPENAI_URL, STAND_IN, ModelSettings
from civicflow.words import counted, listed

MOST_PAID_TRIES = 3
FAILURES_NAMED = 3
STAND_IN_ORIGIN = "practice stand-in"


@dataclass(frozen=True)
class ModelRun:
    """The step that asks, and the run whose cap its requests count against. By default it has its own."""

    db: sa.Engine
    study: str
    step: str
    run: int | str = field(default_factory=lambda: f"alone {uuid4()}")
    dry_run: bool = False
    """Send nothing: use what is known, and say what the rest would cost."""
    refresh: bool = False
    """Try again the texts that were given up on. What was answered is not paid for again."""


@dataclass(frozen=True)
class Known:
    """What the database knows about one text."""

    text: str
    answer: Answer | None = None
    model: str = ""
    """The model that answered, as its server named it."""
    failure: str = ""
    paid_tries: int = 0

    @property
    def origin(self) -> str:
        return STAND_IN_ORIGIN if self.model == STAND_IN else "model"


@dataclass(frozen=True)
class CostEstimate:
    texts: str
    requests: int
    tokens: int
    dollars: float | None

    def __str__(self) -> str:
        price = "at a price that is not known" if self.dollars is None else f"or {money(self.dollars)}"
        return f"{self.texts} in {counted(self.requests, 'request')}: about {self.tokens:,} tokens, {price}"


@dataclass(frozen=True)
class ModelResult:
    """The result of a translation or an extraction."""

    table: Table
    figures: dict[str, Any]
    notes: list[str]
    """The first one counts what was done. The others may quote a value."""


class Asker:
    """Puts one question about many texts to the configured model. No answer is paid for twice."""

    def __init__(self, run: ModelRun, question: Question) -> None:
        self.run, self.question, self.settings = run, question, ModelSettings.read()
        self.budget = Budget(run.db, self.settings, str(run.run), run.step)
        self._asked, self._asked_of_host = (
            digest(server, self.settings.parameters, question.task)
            for server in (self.settings.server, self.settings.host)
        )

    def key(self, text: str) -> str:
        """The digest of all that affects the answer."""
        return digest(self._asked, text, self.question.context(text))

    def look_up(self, texts: Iterable[str]) -> list[Known]:
        db, keys = self.run.db, {text: self.key(text) for text in texts}
        answers = stored.look_up(db, stored.answers, list(keys.values()))
        missing = {text: key for text, key in keys.items() if key not in answers}
        # Format 1 knew a server by its host alone. Its answers pass to the first server there that asks.
        older = {digest(self._asked_of_host, t, self.question.context(t)): key for t, key in missing.items()}
        answers |= stored.change_keys(db, stored.answers, older)
        failures = stored.change_keys(db, stored.failures, older)
        failures |= stored.look_up(db, stored.failures, list(missing.values()))

        def known(text: str, key: str) -> Known:
            if row := answers.get(key):
                answer = {name: row[name] for name in stored.ANSWER_COLUMNS if row[name] is not None}
                if self.question.is_usable(text, answer):
                    return Known(text, answer, row["model"])
                stored.discard_answer(db, key)
            row = failures.get(key)
            return Known(text, failure=row["reason"], paid_tries=row["paid_tries"]) if row else Known(text)

        return [known(text, key) for text, key in keys.items()]

    def estimate(self, texts: Sequence[Known]) -> CostEstimate:
        """The likely cost, without reasoning, which cannot be foreseen, and without split batches."""
        batches, alone = self._plan(texts)
        prompts = [self.question.prompt(batch) for batch in batches + [[text] for text in alone]]
        likely = [TokenUse(prompt.likely_input_tokens, prompt.likely_output_tokens) for prompt in prompts]
        price = sum(dollars(self.settings, tokens) or 0 for tokens in likely) if self.budget.priced else None
        tokens = sum(use.total for use in likely)
        return CostEstimate(counted(len(texts), self.question.noun), len(prompts), tokens, price)

    def send(self, texts: Sequence[Known], *, ask_for_shutdown: bool = False) -> list[str]:
        """Have these texts answered, and return any warnings. Whatever stops it, the answers are stored."""
        from civicflow.translation.client import connect  # The SDK takes a second to import.
        from civicflow.translation.sender import Sender

        step, model = self.run.step, self.settings.name
        log.info("%s: sending to %s %s.", step, model, self.estimate(texts))
        with (
            progress(step, f"{self.question.noun}s", len(texts)) as counter,
            connect(self.settings) as client,
        ):
            Sender(client, self.question, self.budget, self.key, counter).send(*self._plan(texts))
            day = client.shutdown_date() if ask_for_shutdown else None
        return [f"{model} shuts down on {day}. Change CIVICFLOW_MODEL before then."] * bool(day)

    def spending(self) -> str:
        spent = self.budget.spent()
        price = f", or {money(spent.dollars)} at list price" if self.budget.priced else ""
        at_most = "at most " if spent.unmetered_requests else ""
        return f"{counted(spent.requests, 'request')} and {at_most}{spent.tokens:,} tokens{price}"

    def _plan(self, texts: Sequence[Known]) -> tuple[list[list[str]], list[str]]:
        """The batches, and the texts that go alone because they failed before."""
        fresh, size = [known.text for known in texts if not known.failure], self.settings.batch_size
        # In the order of their digests, look-alike texts are not neighbours that a model might merge.
        mixed = (sorted(fresh[i : i + size], key=digest) for i in range(0, len(fresh), size))
        batches = [part for batch in mixed for part in self._fitted(batch)]
        return batches, [known.text for known in texts if known.failure]

    def _fitted(self, batch: list[str]) -> Iterator[list[str]]:
        def fits(prompt: Prompt) -> bool:
            return prompt.most_output_tokens <= MOST_ANSWER_TOKENS and self.budget.has_room_for(prompt)

        short = sum(map(len, batch)) <= self.question.most_characters
        if len(batch) == 1 or (short and fits(self.question.prompt(batch))):
            yield batch
        else:
            yield from self._fitted(batch[: len(batch) // 2])
            yield from self._fitted(batch[len(batch) // 2 :])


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
    def needed(self) -> list[Known]:
        """The texts for which the model is needed, answered or not. Those that matter most come first."""

    @abstractmethod
    def review_rows(self) -> pd.DataFrame:
        """The rows of the review sheet. Those with something in the column `doubts` are flagged."""

    @abstractmethod
    def shown(self, texts: set[str]) -> list[str]:
        """The answers to these texts, as lines for a terminal."""

    @abstractmethod
    def result(self) -> ModelResult: ...

    def to_send(self) -> list[Known]:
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

    def _send(self, texts: list[Known], *, ask_for_shutdown: bool) -> None:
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
        """How many texts each model answered."""
        return dict(Counter(known.model for known in self.needed() if known.answer is not None))

    def by_whom(self) -> str:
        """The words that follow the number of a model's answers."""
        if STAND_IN in (models := self.models()):
            return "by the practice stand-in, which is no language model"
        return f"model-labelled by {listed(models)}" if models else "model-labelled"

    def use(self) -> dict[str, Any]:
        """The figures of what this step has used in this run."""
        spent = self.asker.budget.spent()
        unpriced = spent.requests and not self.asker.budget.priced
        return asdict(spent) | {"dollars": None if unpriced else round(spent.dollars, 8)}

    def remarks(self, left: str, failed: list[tuple[str, str]]) -> list[str]:
        """Sentences on what was spent, on what is `left` and why, and on each failed text and its reason."""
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


class _SingleQuestion(Question):
    noun = "question"

    def __init__(self, instructions: str, schema: dict[str, Any], most_tokens: int) -> None:
        # Some servers enforce the schema without showing it to the model, and some ignore it.
        self.task = f"{instructions}\nReply with a JSON object of this schema: {compact(schema)}"
        self.schema, self.most_tokens = schema, most_tokens

    def prompt(self, texts: Sequence[str]) -> Prompt:
        return Prompt.of(self.task, texts[0], self.schema, self.most_tokens, self.most_tokens // 4)

    def answers(self, texts: Sequence[str], reply: object) -> dict[str, Answer]:
        if not isinstance(reply, dict) or not reply.keys() >= set(self.schema.get("required", ())):
            raise BadReply("the reply did not follow the schema")
        return {texts[0]: {"reply": compact(reply)}}


def ask(
    db: sa.Engine, instructions: str, text: str, schema: dict[str, Any], *, step: str, most_tokens: int = 2000
) -> dict[str, Any]:
    """Ask the configured model one question about a text, under a cap of its own and with the usual cache.

    The reply has the schema's required keys. What stands under them is for the caller to check.
    """
    asker = Asker(ModelRun(db, "", step), _SingleQuestion(instructions, schema, most_tokens))
    [known] = asker.look_up([text := text.replace("\0", " ")])
    if known.answer is None:
        if not asker.settings.configured:
            raise InputError(f"This needs a language model. {HOW_TO_SET_A_MODEL}")
        asker.send([known])
        [known] = asker.look_up([text])
    if known.answer is None:
        raise CivicflowError(
            f"{asker.settings.name} gave no usable answer: {known.failure}. "
            "Try again, or change CIVICFLOW_MODEL."
        )
    reply: dict[str, Any] = json.loads(known.answer["reply"])
    return reply
