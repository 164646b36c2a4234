"""Sends batches of texts, several at a time, and splits one that fails until its bad text is alone."""

import threading
import time
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.pool import ThreadPool

from civicflow.errors import CivicflowError
from civicflow.progress import Progress, interrupted, log
from civicflow.retry import Backoff
from civicflow.storage import translations as stored
from civicflow.translation.budget import Budget, Cancelled
from civicflow.translation.client import ModelClient, ServerFailed, ServerUnavailable
from civicflow.translation.question import DIVIDED, Answer, BadReply, Question, read_reply

FIRST_WAIT = 1.0
LONGEST_WAIT = 120
RETRIES = 2
RETRIES_WHEN_RATE_LIMITED = 6  # Their waits add up to a minute, after which such a limit has passed.
# So many values in a row that fail alone mean that the fault is the server's, and not theirs.
FAILURES_BEFORE_ANY_ANSWER = 3
FAILURES_AFTER_AN_ANSWER = 20


class BatchSender:
    """Sends the batches of one question, and stores each answer or failure as it comes."""

    def __init__(
        self,
        client: ModelClient,
        question: Question,
        budget: Budget,
        key: Callable[[str], str],
        progress: Progress,
    ) -> None:
        self.client, self.question, self.budget, self.key = client, question, budget, key
        self.progress = progress
        self._halves: set[str] = set()
        self._stop = threading.Event()
        self._error: Exception | None = None
        self._server_works = False
        self._failures_in_a_row = 0
        self._quiet_until = 0.0

    def send(self, batches: list[list[str]], failed_before: list[str]) -> None:
        """Store an answer or a failure for every value, or raise what stands in the way."""
        # This pool's threads do not hold up the exit, so Ctrl-C need not wait for a slow reply.
        with ThreadPool(self.budget.settings.requests_at_once) as pool:
            try:
                # Batches go one at a time until one succeeds, so that one request finds a wrong key.
                first = 0
                while first < len(batches) and not (self._server_works or self._stop.is_set()):
                    self._work_through(pool, self._settle, [batches[first]])
                    first += 1
                self._work_through(pool, self._settle, batches[first:])
                self._work_through(pool, self._try_again, [[value] for value in failed_before])
            finally:
                self._stop.set()
        if self._error:
            raise self._error

    def _work_through(
        self, pool: ThreadPool, action: Callable[[list[str]], None], batches: list[list[str]]
    ) -> None:
        """Send batches in threads. After an error none starts, but those in flight end and are kept."""

        def work(batch: list[str]) -> None:
            try:
                with suppress(Cancelled):
                    action(batch)
            except Exception as error:
                self._error = self._error or error
                self._stop.set()

        working = pool.map_async(work, batches, chunksize=1)
        while not (working.ready() or interrupted.is_set()):
            working.wait(0.1)
        if interrupted.is_set():
            raise CivicflowError("Stopped on request. Run again to go on.")

    def _settle(self, batch: list[str], *, is_part: bool = False) -> None:
        try:
            self._ask(batch, is_part=is_part)
        except BadReply as fault:
            if isinstance(fault, ServerFailed) and not is_part:
                if len(batch) == 1 and not self._server_works:
                    self._give_up(batch[0], fault)
                    raise _down(fault) from None
                self._server_works = False
            if len(batch) > 1:
                self._split(batch)
            elif not self._divide(batch[0], fault):
                self._give_up(batch[0], fault)
                self._blame_the_server_if_many_failed(fault)

    def _split(self, batch: list[str]) -> None:
        # Halving would send a server that answers nothing two requests for every value. Test it first.
        while batch and not self._server_works:
            self._settle(batch[:1], is_part=True)
            batch = batch[1:]
        for half in filter(None, [batch[: len(batch) // 2], batch[len(batch) // 2 :]]):
            self._settle(half, is_part=True)

    def _try_again(self, alone: list[str]) -> None:
        """Send alone a value that failed in an earlier run. If it fails again, the server is not blamed."""
        try:
            self._ask(alone, is_part=True)
        except BadReply as fault:
            if not self._divide(alone[0], fault):
                self._give_up(alone[0], fault)

    def _divide(self, text: str, fault: BadReply) -> bool:
        """Ask about the halves of a text that is too long for the model, if the question allows that."""
        halves = self.question.halves(text) if fault.too_long else []
        if halves:
            self._give_up(text, BadReply(DIVIDED, paid=False))
            self._halves.update(halves)
        for half in halves:
            self._settle([half], is_part=True)
        return bool(halves)

    def _give_up(self, value: str, fault: BadReply) -> None:
        stored.note_failure(self.budget.db, self.key(value), str(fault), paid=fault.paid)
        self.progress.advance(int(value not in self._halves))

    def _blame_the_server_if_many_failed(self, fault: BadReply) -> None:
        self._failures_in_a_row += 1
        most = FAILURES_AFTER_AN_ANSWER if self._server_works else FAILURES_BEFORE_ANY_ANSWER
        if self._failures_in_a_row < most:
            return
        if isinstance(fault, ServerFailed):
            raise _down(fault)
        model = self.budget.settings.name
        remedy = f"Check that the model ({model}) and its server follow a JSON schema"
        if fault.too_long:
            remedy = "Give the model a larger context or more time"
        raise CivicflowError(
            f"{most} {self.question.noun}s in a row failed when sent alone: {fault}. "
            f"{remedy}, or change CIVICFLOW_MODEL."
        )

    def _ask(self, batch: list[str], *, is_part: bool) -> None:
        """Ask until the server answers. The parts of a batch that broke it are not asked twice."""

        backoff = Backoff(FIRST_WAIT)
        try:
            while True:
                try:
                    return self._ask_once(batch)
                except ServerUnavailable as fault:
                    retries = RETRIES_WHEN_RATE_LIMITED if fault.rate_limit else RETRIES
                    self._pause(fault, backoff.wait_after(fault, retries))
                except ServerFailed as fault:
                    self._pause(fault, backoff.wait_after(fault, 0 if is_part else RETRIES))
        except ServerUnavailable as fault:
            raise _down(fault) from None

    def _pause(self, fault: Exception, backoff: float) -> None:
        """Hold back every thread, for as long as the server asks or else for `backoff` seconds."""
        asked = fault.retry_after if isinstance(fault, ServerUnavailable) else None
        wait = backoff if asked is None else asked
        if wait > LONGEST_WAIT:
            raise CivicflowError(f"{fault}, and asks for a pause of {wait:,.0f} s. Run again after that.")
        log.info("%s. Trying again in %.0f s.", fault, wait)
        self._quiet_until = max(self._quiet_until, time.monotonic() + wait)

    def _ask_once(self, batch: list[str]) -> None:
        while (pause := self._quiet_until - time.monotonic()) > 0 and not self._stop.wait(pause):
            pass  # Another thread may have made the pause longer.
        if self._stop.is_set() or interrupted.is_set():
            raise Cancelled
        prompt = self.question.prompt(batch)
        ticket = self.budget.reserve(prompt, self._stop)
        reply = self.client.ask(prompt)
        try:
            if reply.fault:
                raise reply.fault
            self._keep(self.question.answers(batch, read_reply(reply.content)), reply.model)
        finally:
            self.budget.settle(ticket, reply.used)

    def _keep(self, answers: dict[str, Answer], model: str) -> None:
        rows = [
            {"key": self.key(value), "original": value, "model": model, **answer}
            for value, answer in answers.items()
        ]
        stored.keep_answers(self.budget.db, rows)
        self._server_works, self._failures_in_a_row = True, 0
        self.progress.advance(len(answers.keys() - self._halves))


def _down(fault: Exception) -> CivicflowError:
    return CivicflowError(
        f"{fault}, again and again. Check the server and OPENAI_BASE_URL, or run again later."
    )
