"""One request to the model, in the form that its server takes, and what each way of failing means.

The SDK's own retries are off: it would repeat a request to an empty account, and behind the budget's back.
"""

import re
from collections.abc import Container, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any
from urllib.parse import parse_qsl, urlsplit

import anyio
import httpx2
import openai
from anyio.from_thread import BlockingPortal, start_blocking_portal
from pydantic import BaseModel, Field, NonNegativeInt, ValidationError

from civicflow.errors import CivicflowError, InputError
from civicflow.progress import log
from civicflow.retry import retry_after
from civicflow.text import normalise
from civicflow.translation.budget import TokenUse
from civicflow.translation.question import BadReply, Prompt
from civicflow.translation.settings import ModelSettings

NO_CREDIT = {
    "insufficient_quota",
    "credit_balance_exhausted",
    "organization_usage_limit_exceeded",
    "organization_spend_limit_exceeded",
    "project_spend_limit_exceeded",
    "api_key_spend_limit_exceeded",
}
REMEDIES = {
    "temperature": "Unset CIVICFLOW_TEMPERATURE.",
    "reasoning_effort": "Change CIVICFLOW_REASONING_EFFORT.",
}
OTHER_NAME = {"max_tokens": "max_completion_tokens", "max_completion_tokens": "max_tokens"}

# Servers agree on no codes for these, so their words are read.
_NOT_TAKEN = re.compile(
    r"(?i)unknown|unrecogni|unsupported|unexpected|extra_forbidden|not (supp|allow|permit)"
)
_LIMIT_TOO_HIGH = re.compile(
    r"(?is)max_(completion_)?tokens.{0,60}(too large|greater|less than|exceed|at most|range| > )"
    r"|in the completion"
)
_TOO_LONG = re.compile(r"(?i)context.(length|size|window)|too (long|large)|token count")
_NO_SCHEMA = re.compile(r"(?i)response.format|schema|grammar")
_WRONG_KEY = re.compile(r"(?i)invalid_api_key|api.key.(not valid|invalid|expired)|a valid api key")


class ServerFailed(BadReply):
    """The server failed on the batch, at no charge. That may pass, or a value may be the cause."""

    def __init__(self, cause: str) -> None:
        super().__init__(cause, paid=False)


class ServerUnavailable(Exception):
    """The server takes no requests just now, whatever they hold."""

    def __init__(self, cause: str, *, rate_limit: bool = False, retry_after: float | None = None) -> None:
        super().__init__(cause)
        self.rate_limit, self.retry_after = rate_limit, retry_after


@dataclass(frozen=True)
class ModelReply:
    """What came of one request: the model's text, or the fault."""

    used: TokenUse | None
    """None if the request may have been charged, and the server did not say how much."""
    content: str = ""
    model: str = ""
    fault: Exception | None = None


class _TokenDetails(BaseModel):
    cached_tokens: NonNegativeInt | None = None
    cache_write_tokens: NonNegativeInt | None = None
    reasoning_tokens: NonNegativeInt | None = None


class _Usage(BaseModel):
    prompt_tokens: int = Field(ge=0, lt=10**9)
    completion_tokens: int = Field(0, ge=0, lt=10**9)
    total_tokens: int | None = Field(None, ge=0, lt=10**9)
    prompt_tokens_details: _TokenDetails | None = None
    completion_tokens_details: _TokenDetails | None = None

    def tokens(self) -> TokenUse | None:
        if not self.prompt_tokens:
            return None  # A server that does not count says 0.
        # Gemini charges for its thinking, but counts it in the total alone.
        thought = max(0, (self.total_tokens or 0) - self.prompt_tokens - self.completion_tokens)
        reasoning = (self.completion_tokens_details or _TokenDetails()).reasoning_tokens or thought
        asked = self.prompt_tokens_details or _TokenDetails()
        read = min(asked.cached_tokens or 0, self.prompt_tokens)
        written = min(asked.cache_write_tokens or 0, self.prompt_tokens - read)
        return TokenUse(self.prompt_tokens, self.completion_tokens + thought, reasoning, read, written)


class _ContentChunk(BaseModel):
    type: str = "text"
    text: str = ""


class _ChatMessage(BaseModel):
    content: str | list[_ContentChunk] | None = None
    """Mistral's reasoning models send a list, with their thinking in chunks of another type."""
    refusal: str | None = None

    @property
    def text(self) -> str:
        if isinstance(self.content, list):
            return "".join(chunk.text for chunk in self.content if chunk.type == "text")
        return self.content or ""


class _ChatChoice(BaseModel):
    message: _ChatMessage = _ChatMessage()
    finish_reason: str | None = None

    def fault(self, used: TokenUse | None) -> BadReply | None:
        ended = self.finish_reason or ""
        if ended == "length" and used and used.reasoning > used.output / 2:
            return BadReply("reasoning used up the reply's tokens (raise CIVICFLOW_REASONING_TOKENS)")
        if ended in ("length", "model_length"):
            return BadReply("the reply ran out of tokens", too_long=True)
        if ended.startswith("content_filter"):
            return BadReply("the server's content filter stopped the reply")
        if self.message.refusal or ended == "refusal":
            return BadReply("the model refused")
        return None if self.message.text else BadReply("the reply was empty")


class _Completion(BaseModel):
    """A chat completion. The SDK does not validate one, and compatible servers send all sorts."""

    choices: list[_ChatChoice] | None = None
    model: str | None = None
    usage: _Usage | None = None
    system_fingerprint: Any = None
    error: Any = None

    def lost_input(self, prompt: Prompt) -> bool:
        """Say whether Ollama silently cut the prompt, which shows as a round number of tokens."""
        read = self.usage.prompt_tokens if self.usage else 0
        is_round = read > 1000 and (read + 4) % 1024 <= 8
        return self.system_fingerprint == "fp_ollama" and is_round and read < 3 * prompt.likely_input_tokens


@contextmanager
def connect(settings: ModelSettings) -> Iterator["ModelClient"]:
    """Open a client for any number of threads. Leaving the block ends the requests in flight."""
    with start_blocking_portal() as loop:
        try:
            client = ModelClient(settings, loop)
        except (httpx2.InvalidURL, ValueError):  # Their words may quote a part of a password.
            cause = "The proxy's address or OPENAI_BASE_URL is not understood"
            raise InputError(f"{cause}. Write it as http://HOST:PORT.") from None
        try:
            yield client
        finally:
            loop.call(client.sdk.close)
            loop.call(loop.stop, True)


class ModelClient:
    """Makes requests to the model's server.

    They run on an event loop, since only there can a deadline end a reply that keeps dripping in.
    """

    def __init__(self, settings: ModelSettings, loop: BlockingPortal) -> None:
        self.settings, self._loop = settings, loop
        address = urlsplit(settings.url)
        self.sdk = openai.AsyncOpenAI(
            api_key=settings.key or "none",
            base_url=address._replace(path=settings.path, query="", fragment="").geturl(),
            # Azure's older addresses name a deployment and an api-version, and take the key in this header.
            default_query=dict(parse_qsl(address.query)),
            default_headers={"api-key": settings.key} if "/openai/deployments/" in address.path else {},
            max_retries=0,
            timeout=httpx2.Timeout(None, connect=10),
        )
        # OpenAI's newer models refuse max_tokens aloud, but Ollama ignores max_completion_tokens in silence.
        self._limit = "max_completion_tokens" if settings.is_openai else "max_tokens"
        self._refused: set[str] = set()

    def ask(self, prompt: Prompt) -> ModelReply:
        host = self.settings.host
        try:
            reply = _Completion.model_validate_json(self._loop.call(self._send, prompt))
        except openai.APIStatusError as error:
            return ModelReply(
                TokenUse(), fault=self._fault(error.status_code, error.body, error.response.headers)
            )
        except TimeoutError:
            late = f"no reply came within CIVICFLOW_MODEL_TIMEOUT, {self.settings.model_timeout:g} s"
            return ModelReply(None, fault=BadReply(late, too_long=True))
        except openai.APIConnectionError as error:
            if isinstance(error.__cause__, httpx2.ConnectError | httpx2.ConnectTimeout):
                return ModelReply(TokenUse(), fault=ServerUnavailable(f"{host} cannot be reached"))
            return ModelReply(None, fault=ServerUnavailable(f"{host} broke off the connection"))
        except ValidationError:
            return ModelReply(
                None, fault=ServerUnavailable(f"{host} sent something other than a chat completion")
            )
        used = reply.usage.tokens() if reply.usage else None
        if not reply.choices:
            return ModelReply(used, fault=self._fault(200, reply.error, {}))
        if reply.lost_input(prompt):
            cut = "the server cut the text to fit its context (raise OLLAMA_CONTEXT_LENGTH there)"
            return ModelReply(used, fault=BadReply(cut, too_long=True))
        choice, model = reply.choices[0], self._quoted(reply.model or self.settings.name)
        return ModelReply(used, choice.message.text, model, choice.fault(used))

    async def _send(self, prompt: Prompt) -> bytes:
        """Send the prompt, and again in another form if the server refuses this one, which is free."""
        tokens = prompt.most_output_tokens + self.settings.room_to_reason
        with anyio.fail_after(self.settings.model_timeout):
            while True:
                request = self._request(prompt, tokens)
                try:
                    return bytes(
                        (await self.sdk.chat.completions.with_raw_response.create(**request)).content
                    )
                except openai.APIStatusError as error:
                    words = str(error.body)
                    if error.status_code not in (400, 422):
                        raise
                    if _LIMIT_TOO_HIGH.search(words) and tokens // 2 > max(prompt.likely_output_tokens, 200):
                        tokens //= 2  # vLLM wants room in its context for the longest reply allowed.
                        continue
                    self._learn(words, request)
                    if self._request(prompt, tokens) == request:
                        raise

    def _request(self, prompt: Prompt, tokens: int) -> dict[str, Any]:
        schema = {"name": "answers", "strict": True, "schema": prompt.schema}
        forms: list[dict[str, Any]] = [
            {"type": "json_schema", "json_schema": schema},
            {"type": "json_object"},
        ]
        taken = [form for form in forms if form["type"] not in self._refused]
        return {
            **self.settings.parameters,
            "messages": prompt.messages,
            **({"response_format": taken[0]} if taken else {}),
            OTHER_NAME[self._limit] if self._limit in self._refused else self._limit: tokens,
            **({} if "store" in self._refused else {"store": False}),
        }

    def _learn(self, words: str, request: Mapping[str, Any]) -> None:
        """Remember which parts of a request the server says that it does not take."""
        if _NOT_TAKEN.search(words) and (named := _named(words, ["store", self._limit], request)):
            self._refused.update(named)
        elif _NO_SCHEMA.search(words) and (form := request.get("response_format")):
            # The prompt describes the answer too, and every reply is checked here in any case.
            if "json_schema" not in self._refused:
                log.info("%s refused the JSON schema, so it is asked for plain JSON.", self.settings.host)
            self._refused.add(form["type"])

    def _fault(self, status: int, body: Any, headers: Mapping[str, str]) -> Exception:
        host, model, error = self.settings.host, self.settings.name, _error_in(body)
        codes, words = {str(error.get("code")), str(error.get("type"))}, str(error)
        reason = self._quoted(error.get("message") or error.get("detail") or "no reason given")
        said = f"{host} answered {status} ({reason})"
        if status == 402 or codes & NO_CREDIT or "credit balance is too low" in words:
            return CivicflowError(
                f"The account at {host} has no credit left, or is at its spending limit. "
                "Add credit or raise the limit there, then run again."
            )
        if status == 401 or _WRONG_KEY.search(words):  # The server's own words quote part of the key.
            return CivicflowError(f"{host} did not accept the key. Set OPENAI_API_KEY to a valid one.")
        if status == 403:
            return CivicflowError(f"{said}. Check that the key in OPENAI_API_KEY may use {model}.")
        if status in (404, 405) or codes & {"model_not_found", "invalid_model"}:
            return CivicflowError(f"{said}. Check CIVICFLOW_MODEL ({model}) and OPENAI_BASE_URL.")
        sent = {*self.settings.parameters, str(error.get("param"))}
        if status in (400, 422) and (named := _named(words, REMEDIES, sent)):
            return CivicflowError(f"{said}. {REMEDIES[named[0]]}")
        if codes & {"unsupported_parameter", "unsupported_value", "unknown_parameter"}:
            return CivicflowError(f"{said}. Choose another model or server.")
        wait = retry_after(headers)
        if status in (408, 409, 429, 502, 503, 504, 529) or (status >= 500 and wait is not None):
            return ServerUnavailable(said, rate_limit=status == 429, retry_after=wait)
        if 400 <= status < 500:
            return BadReply(said, paid=False, too_long=status == 413 or bool(_TOO_LONG.search(words)))
        return ServerFailed(said)

    def _quoted(self, words: object) -> str:
        """Return a server's words as one short line, without the key."""
        text = normalise(str(words).encode(errors="replace").decode())
        is_secret = len(self.settings.key) >= 8  # A local server's key may be any short word.
        return (text.replace(self.settings.key, "[key]") if is_secret else text)[:200]

    def shutdown_date(self) -> str | None:
        """Return the day on which the server says that the model goes. Many servers have no such page."""

        async def ask() -> object:
            with anyio.fail_after(5):
                return (await self.sdk.models.retrieve(self.settings.name)).shutdown_date

        with suppress(openai.OpenAIError, ValueError, AttributeError, TimeoutError):
            if day := self._loop.call(ask):
                return self._quoted(day)
        return None


def _named(words: str, parameters: Iterable[str], sent: Container[str]) -> list[str]:
    """Return those of the parameters that were sent and that an error names."""
    return [name for name in parameters if name in sent and re.search(rf"\b{name}\b", words)]


def _error_in(body: Any) -> dict[str, Any]:
    """Return the error object in a body. Gemini wraps it in a list, and Ollama may send a bare string."""
    if isinstance(body, list) and body:
        body = body[0]
    if isinstance(body, dict) and body.get("error"):
        body = body["error"]
    return body if isinstance(body, dict) else {"message": body}
