"""Looks up a model's stored answers, estimates the cost of the missing ones, and has those sent."""

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any
from uuid import uuid4

import sqlalchemy as sa

from civicflow.errors import CivicflowError, InputError
from civicflow.progress import log, progress
from civicflow.storage import translations as stored
from civicflow.text import digest
from civicflow.translation.budget import Budget, TokenUse, dollars, money
from civicflow.translation.question import MOST_ANSWER_TOKENS, Answer, BadReply, Prompt, Question, compact
from civicflow.translation.settings import HOW_TO_SET_A_MODEL, STAND_IN, ModelSettings
from civicflow.words import counted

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
class KnownText:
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
    """What it would probably take to have some texts answered."""

    texts: str
    requests: int
    tokens: int
    dollars: float | None

    def __str__(self) -> str:
        price = "at a price that is not known" if self.dollars is None else f"or {money(self.dollars)}"
        return f"{self.texts} in {counted(self.requests, 'request')}: about {self.tokens:,} tokens, {price}"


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
        """Return the digest of all that affects the answer."""
        return digest(self._asked, text, self.question.context(text))

    def look_up(self, texts: Iterable[str]) -> list[KnownText]:
        db, keys = self.run.db, {text: self.key(text) for text in texts}
        answers = stored.look_up(db, stored.answers, list(keys.values()))
        missing = {text: key for text, key in keys.items() if key not in answers}
        # Format 1 knew a server by its host alone. Its answers pass to the first server there that asks.
        older = {digest(self._asked_of_host, t, self.question.context(t)): key for t, key in missing.items()}
        answers |= stored.change_keys(db, stored.answers, older)
        failures = stored.change_keys(db, stored.failures, older)
        failures |= stored.look_up(db, stored.failures, list(missing.values()))

        def known(text: str, key: str) -> KnownText:
            if row := answers.get(key):
                answer = {name: row[name] for name in stored.ANSWER_COLUMNS if row[name] is not None}
                if self.question.is_usable(text, answer):
                    return KnownText(text, answer, row["model"])
                stored.discard_answer(db, key)
            row = failures.get(key)
            return (
                KnownText(text, failure=row["reason"], paid_tries=row["paid_tries"])
                if row
                else KnownText(text)
            )

        return [known(text, key) for text, key in keys.items()]

    def estimate(self, texts: Sequence[KnownText]) -> CostEstimate:
        """Return the likely cost, without reasoning, which cannot be foreseen, and without split batches."""
        batches, alone = self._plan(texts)
        prompts = [self.question.prompt(batch) for batch in batches + [[text] for text in alone]]
        likely = [TokenUse(prompt.likely_input_tokens, prompt.likely_output_tokens) for prompt in prompts]
        price = sum(dollars(self.settings, tokens) or 0 for tokens in likely) if self.budget.priced else None
        tokens = sum(use.total for use in likely)
        return CostEstimate(counted(len(texts), self.question.noun), len(prompts), tokens, price)

    def send(self, texts: Sequence[KnownText], *, ask_for_shutdown: bool = False) -> list[str]:
        """Have these texts answered, and return any warnings. Whatever stops it, the answers are stored."""
        from civicflow.translation.batches import BatchSender
        from civicflow.translation.client import connect  # The SDK takes a second to import.

        step, model = self.run.step, self.settings.name
        log.info("%s: sending to %s %s.", step, model, self.estimate(texts))
        with (
            progress(step, f"{self.question.noun}s", len(texts)) as counter,
            connect(self.settings) as client,
        ):
            BatchSender(client, self.question, self.budget, self.key, counter).send(*self._plan(texts))
            day = client.shutdown_date() if ask_for_shutdown else None
        return [f"{model} shuts down on {day}. Change CIVICFLOW_MODEL before then."] * bool(day)

    def spending(self) -> str:
        spent = self.budget.spent()
        price = f", or {money(spent.dollars)} at list price" if self.budget.priced else ""
        at_most = "at most " if spent.unmetered_requests else ""
        return f"{counted(spent.requests, 'request')} and {at_most}{spent.tokens:,} tokens{price}"

    def _plan(self, texts: Sequence[KnownText]) -> tuple[list[list[str]], list[str]]:
        """Return the batches, and the texts that go alone because they failed before."""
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
