"""One request to the model, and what each way of failing means.

The SDK's own retries are off: it would repeat a request to an empty account, and behind the budget's back.
"""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import httpx2
import openai
from pydantic import BaseModel, Field, NonNegativeInt, ValidationError

from civicflow.errors import CivicflowError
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
SETTING_OF = {
    "temperature": "Unset CIVICFLOW_TEMPERATURE.",
    "reasoning_effort": "Change CIVICFLOW_REASONING_EFFORT.",
    "response_format": "Set CIVICFLOW_MODEL to a model that takes a JSON schema.",
}


class Rejected(BadReply):
    """The server turned the batch down, at no charge. Its size or one of its values may be the cause."""

    paid = False


class Broken(Rejected):
    """The server failed on the batch. That may pass, or a value may be the cause."""


class Unavailable(Exception):
    """The server takes no requests just now, whatever they hold."""

    def __init__(self, cause: str, *, rate_limit: bool = False, retry_after: float | None = None) -> None:
        super().__init__(cause)
        self.rate_limit, self.retry_after = rate_limit, retry_after


@dataclass(frozen=True)
class ModelReply:
    used: TokenUse | None
    """None if the request may have been charged, and the server did not say how much."""
    content: str = ""
    model: str = ""
    fault: Exception | None = None


class _Details(BaseModel):
    cached_tokens: NonNegativeInt | None = None
    cache_write_tokens: NonNegativeInt | None = None
    reasoning_tokens: NonNegativeInt | None = None


class _Usage(BaseModel):
    prompt_tokens: int = Field(ge=0, lt=10**9)
    completion_tokens: int = Field(ge=0, lt=10**9)
    prompt_tokens_details: _Details | None = None
    completion_tokens_details: _Details | None = None

    def tokens(self) -> TokenUse | None:
        if not self.prompt_tokens:
            return None  # A server that does not count says 0.
        asked = self.prompt_tokens_details or _Details()
        reasoning = (self.completion_tokens_details or _Details()).reasoning_tokens or 0
        read = min(asked.cached_tokens or 0, self.prompt_tokens)
        written = min(asked.cache_write_tokens or 0, self.prompt_tokens - read)
        return TokenUse(self.prompt_tokens, self.completion_tokens, reasoning, read, written)


class _Message(BaseModel):
    content: str | None = None
    refusal: str | None = None


class _Choice(BaseModel):
    message: _Message = _Message()
    finish_reason: str | None = None

    def fault(self, used: TokenUse | None) -> BadReply | None:
        if self.finish_reason == "length" and used and used.reasoning > used.output / 2:
            return BadReply("reasoning used up the reply's tokens (raise CIVICFLOW_REASONING_TOKENS)")
        if self.finish_reason == "length":
            return BadReply("the reply ran out of tokens")
        if self.finish_reason == "content_filter":
            return BadReply("the server's content filter stopped the reply")
        if self.message.refusal:
            return BadReply("the model refused")
        return None if self.message.content else BadReply("the reply was empty")


class _Completion(BaseModel):
    """The SDK does not validate a reply, and compatible servers send all sorts."""

    choices: list[_Choice] | None = None
    model: str | None = None
    usage: _Usage | None = None
    error: Any = None


class Client:
    def __init__(self, settings: ModelSettings) -> None:
        self.settings = settings
        self.sdk = openai.OpenAI(
            api_key=settings.key or "none",
            base_url=settings.url,
            max_retries=0,
            timeout=httpx2.Timeout(settings.model_timeout, connect=10),
        )

    def ask(self, prompt: Prompt) -> ModelReply:
        host = self.settings.host
        request: dict[str, Any] = {
            **self.settings.parameters,
            "messages": prompt.messages,
            "response_format": {
                "type": "json_schema",
                "json_schema": {"name": "answers", "strict": True, "schema": prompt.schema},
            },
            "max_completion_tokens": prompt.most_output_tokens + self.settings.room_to_reason,
            "store": False,
        }
        try:
            raw = self.sdk.chat.completions.with_raw_response.create(**request)
            reply = _Completion.model_validate_json(raw.content)
        except openai.APIStatusError as error:
            return ModelReply(
                TokenUse(), fault=self._fault(error.status_code, error.body, error.response.headers)
            )
        except openai.APIConnectionError as error:
            if isinstance(error.__cause__, httpx2.ConnectError | httpx2.ConnectTimeout):
                return ModelReply(TokenUse(), fault=Unavailable(f"{host} cannot be reached"))
            if isinstance(error, openai.APITimeoutError):
                late = f"no reply came within CIVICFLOW_MODEL_TIMEOUT, {self.settings.model_timeout:g} s"
                return ModelReply(None, fault=BadReply(late))
            return ModelReply(None, fault=Unavailable(f"{host} broke off the connection"))
        except ValidationError:
            return ModelReply(None, fault=Unavailable(f"{host} sent something other than a chat completion"))
        used = reply.usage.tokens() if reply.usage else None
        if not reply.choices:
            return ModelReply(used, fault=self._fault(200, reply.error, {}))
        choice, model = reply.choices[0], self._quoted(reply.model or self.settings.name)
        return ModelReply(used, choice.message.content or "", model, choice.fault(used))

    def _fault(self, status: int, body: object, headers: Mapping[str, str]) -> Exception:
        host, model = self.settings.host, self.settings.name
        error = body if isinstance(body, dict) else {"message": body}
        codes = {str(error.get("code")), str(error.get("type"))}
        said = f"{host} answered {status} ({self._quoted(error.get('message') or 'no reason given')})"
        if status == 402 or codes & NO_CREDIT:
            return CivicflowError(
                f"The account at {host} has no credit left, or is at its spending limit. "
                "Add credit or raise the limit there, then run again."
            )
        if status == 401 or "invalid_api_key" in codes:  # The server's own words quote part of the key.
            return CivicflowError(f"{host} did not accept the key. Set OPENAI_API_KEY to a valid one.")
        if status == 403:
            return CivicflowError(f"{said}. Check that the key in OPENAI_API_KEY may use {model}.")
        if status in (404, 405) or "model_not_found" in codes:
            return CivicflowError(f"{said}. Check CIVICFLOW_MODEL ({model}) and OPENAI_BASE_URL.")
        if status == 400 and (remedy := SETTING_OF.get(str(error.get("param")))):
            return CivicflowError(f"{said}. {remedy}")
        if codes & {"unsupported_parameter", "unsupported_value", "unknown_parameter"}:
            return CivicflowError(f"{said}. Choose another model or server.")
        wait = retry_after(headers)
        if status in (408, 409, 429, 502, 503, 504, 529) or (status >= 500 and wait is not None):
            return Unavailable(said, rate_limit=status == 429, retry_after=wait)
        return Rejected(said) if 400 <= status < 500 else Broken(said)

    def _quoted(self, words: object) -> str:
        """A server's words as one short line, without the key."""
        text = normalise(str(words).encode(errors="replace").decode())
        is_secret = len(self.settings.key) >= 8  # A local server's key may be any short word.
        return (text.replace(self.settings.key, "[key]") if is_secret else text)[:200]

    def shutdown_date(self) -> str | None:
        """The day on which the server says that the model goes. Many servers have no such page."""
        with suppress(openai.OpenAIError, ValueError, AttributeError):
            if day := self.sdk.models.retrieve(self.settings.name, timeout=5).shutdown_date:
                return self._quoted(day)
        return None
