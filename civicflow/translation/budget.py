"""The cap on a run's spending and the limits on each minute, kept over all threads and workers."""

import math
import threading
import time
from dataclasses import dataclass
from functools import cached_property

import sqlalchemy as sa

from civicflow.errors import CivicflowError
from civicflow.storage import translations as stored
from civicflow.storage.database import writing
from civicflow.translation.question import Prompt
from civicflow.translation.settings import DEFAULT_MAX_TOKENS, ModelSettings

MINUTE = 61.0  # A request reaches the server a little after we count it.
SECONDS_BETWEEN_LOOKS = 0.25


class Cancelled(Exception):
    """Another thread has ended the work."""


@dataclass(frozen=True)
class TokenUse:
    """The tokens of one request and its reply."""

    input: int = 0
    output: int = 0
    """Reasoning included."""
    reasoning: int = 0
    cache_read: int = 0
    cache_write: int = 0

    @property
    def total(self) -> int:
        return self.input + self.output


def dollars(settings: ModelSettings, tokens: TokenUse) -> float | None:
    """Return the list price at this server, or else at OpenAI, for which the server may be a gateway."""
    import genai_prices  # Slow to import, and a run that sends nothing needs no price.

    usage = genai_prices.Usage(
        input_tokens=tokens.input,
        output_tokens=tokens.output,
        cache_read_tokens=tokens.cache_read,
        cache_write_tokens=tokens.cache_write,
    )
    try:
        price = genai_prices.calc_price(usage, settings.name, provider_api_url=settings.url)
    except LookupError:
        try:
            price = genai_prices.calc_price(usage, settings.name, provider_id="openai")
        except LookupError:
            return None
    return float(price.total_price)


def money(amount: float) -> str:
    """Write an amount to the cent, or a smaller one to two significant digits."""
    places = 1 - math.floor(math.log10(amount)) if 0 < amount < 0.01 else 2
    return f"${amount:,.{places}f}"


class Budget:
    """One step's account in a run's ledger."""

    def __init__(self, db: sa.Engine, settings: ModelSettings, run: str, step: str) -> None:
        self.db, self.settings, self.run, self.step = db, settings, run, step
        self._model = f"{settings.name} at {settings.server}"
        self._turn = threading.Lock()

    @cached_property
    def priced(self) -> bool:
        return dollars(self.settings, TokenUse()) is not None

    @property
    def max_tokens(self) -> float:
        if self.settings.max_tokens is not None:
            return self.settings.max_tokens
        return math.inf if self.priced else DEFAULT_MAX_TOKENS

    @property
    def cap(self) -> str:
        in_tokens = [f"{self.max_tokens:,} tokens"] * math.isfinite(self.max_tokens)
        return " or ".join([money(self.settings.max_dollars)] * self.priced + in_tokens)

    def worst_case(self, prompt: Prompt) -> TokenUse:
        """Return the longest reply allowed, and all the input at its dearest rate."""
        output = prompt.most_output_tokens + self.settings.room_to_reason
        return TokenUse(prompt.most_input_tokens, output, cache_write=prompt.most_input_tokens)

    def has_room_for(self, prompt: Prompt) -> bool:
        """Say whether a request fits in a minute's limit, and takes at most half of the cap."""
        worst = self.worst_case(prompt)
        return (
            worst.total <= min(self.settings.tokens_per_minute, self.max_tokens / 2)
            and (dollars(self.settings, worst) or 0) <= self.settings.max_dollars / 2
        )

    def reserve(self, prompt: Prompt, stop: threading.Event) -> int:
        """Wait for this request's turn, and book its worst case. Returns a ticket for `settle`."""
        worst = self.worst_case(prompt)
        if worst.total > self.settings.tokens_per_minute:
            raise CivicflowError(
                f"One value can take {worst.total:,} tokens, which is more than a minute allows. "
                "Raise CIVICFLOW_TOKENS_PER_MINUTE."
            )
        price = dollars(self.settings, worst)
        with self._turn:
            while not stop.is_set():
                if ticket := self._book(worst.total, price):
                    return ticket
                stop.wait(SECONDS_BETWEEN_LOOKS)
        raise Cancelled

    def _book(self, tokens: int, price: float | None) -> int | None:
        settings, now = self.settings, time.time()
        with writing(self.db, stored.requests.name) as ledger:
            if complaint := self._over_cap(stored.use(ledger, run=self.run), tokens, price or 0):
                # Requests in flight will give back most of what they reserved.
                if stored.use(ledger, run=self.run, ended=False, since=now - settings.model_timeout).requests:
                    return None
                raise CivicflowError(complaint)
            minute = stored.use(ledger, model=self._model, since=now - MINUTE)
            if (
                minute.requests >= settings.requests_per_minute
                or minute.tokens + tokens > settings.tokens_per_minute
            ):
                return None
            account = {"run": self.run, "step": self.step, "model": self._model}
            return stored.book_request(ledger, **account, sent_at=now, tokens=tokens, dollars=price)

    def _over_cap(self, spent: stored.Use, tokens: int, price: float) -> str | None:
        if spent.dollars + price > self.settings.max_dollars:
            cap, used, more = money(self.settings.max_dollars), money(spent.dollars), money(price)
            setting = "CIVICFLOW_MAX_DOLLARS"
        elif spent.tokens + tokens > self.max_tokens:
            cap, used, more = f"{self.max_tokens:,} tokens", f"{spent.tokens:,}", f"{tokens:,}"
            setting = "CIVICFLOW_MAX_TOKENS"
        else:
            return None
        return (
            f"The cap of {cap} a run is reached: {used} spent, and the next request could take {more}. "
            f"Raise {setting}, or start a new run."
        )

    def settle(self, ticket: int, used: TokenUse | None) -> None:
        """Replace the worst case by what the server reported, if it did."""
        if used is None:
            stored.end_request(self.db, ticket)
            return
        stored.end_request(
            self.db,
            ticket,
            tokens=used.total,
            dollars=dollars(self.settings, used),
            input_tokens=used.input,
            output_tokens=used.output,
            reasoning_tokens=used.reasoning,
        )

    def spent(self) -> stored.Use:
        """Return what this step has used in this run, its retries included."""
        with self.db.connect() as connection:
            return stored.use(connection, run=self.run, step=self.step)
