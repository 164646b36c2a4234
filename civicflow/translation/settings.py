"""Which model answers, and what it may cost. A study, which may be a stranger's, has no say in these."""

from typing import Self
from urllib.parse import urlsplit

from pydantic import Field

from civicflow.errors import InputError
from civicflow.settings import Settings

DEFAULT_MODEL = "gpt-6-luna"
OPENAI_URL = "https://api.openai.com/v1"
DEFAULT_MAX_TOKENS = 2_000_000
HOW_TO_SET_A_MODEL = (
    "Set OPENAI_API_KEY to use OpenAI, or OPENAI_BASE_URL and CIVICFLOW_MODEL for a compatible server."
)
STAND_IN = "practice-stand-in"
"""The name under which the practice portal answers as a model."""


class ModelSettings(Settings):
    """The settings of the model, from the environment."""

    max_dollars: float = Field(5, ge=0)
    """The most that one run may spend, over all its steps and retries."""
    max_tokens: int | None = Field(None, ge=0)
    """The same cap in tokens. Unset, it is 2,000,000 where the model's price is unknown."""
    requests_per_minute: int = Field(500, ge=1)
    tokens_per_minute: int = Field(500_000, ge=1)
    requests_at_once: int = Field(4, ge=1, le=64)
    batch_size: int = Field(50, ge=1, le=1000)
    """The most values in one request."""
    model_timeout: float = Field(300, gt=0, le=86_400)
    """The seconds within which a reply must be complete."""
    temperature: float | None = Field(None, ge=0, le=2)
    """Not sent unless set, since several models refuse it."""
    reasoning_effort: str | None = None
    """Not sent unless set, but for the default model, which is told not to reason."""
    reasoning_tokens: int = Field(4000, ge=0)
    """Room for reasoning in each reply, unless the effort is `none`."""

    @classmethod
    def read(cls) -> Self:
        """Return the environment's settings. No message repeats a value, which may be a secret."""
        settings = cls()
        if not (settings.key.isascii() and settings.key.isprintable()):
            raise InputError("OPENAI_API_KEY holds a character that no key has. Copy the key again.")
        try:
            parts = urlsplit(settings.url)
            is_address = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        except ValueError:
            is_address = False
        if not (is_address and settings.url.isprintable()):
            raise InputError("OPENAI_BASE_URL is not an address. Write it like http://localhost:8080/v1.")
        return settings

    @property
    def key(self) -> str:
        return self.openai_api_key.get_secret_value().strip() if self.openai_api_key else ""

    @property
    def configured(self) -> bool:
        """Whether there is a model to ask: OpenAI's, by a key, or any other, by its address."""
        return bool(self.key or self.openai_base_url)

    @property
    def name(self) -> str:
        return self.model or DEFAULT_MODEL

    @property
    def url(self) -> str:
        return (self.openai_base_url or OPENAI_URL).strip()

    @property
    def host(self) -> str:
        """The server as messages name it: without the password that an address may hold."""
        return urlsplit(self.url).hostname or ""

    @property
    def path(self) -> str:
        """The API's path, even where the whole address of its chat completions was pasted."""
        return urlsplit(self.url).path.rstrip("/").removesuffix("/chat/completions")

    @property
    def server(self) -> str:
        """The server as stored answers know it. Another port or path on the same host is another server."""
        address = urlsplit(self.url)
        return f"{self.host}:{address.port or (443 if address.scheme == 'https' else 80)}{self.path}"

    @property
    def is_openai(self) -> bool:
        """Whether the server is OpenAI's own, or the same at Azure."""
        return self.host.endswith((".openai.com", ".openai.azure.com"))

    @property
    def parameters(self) -> dict[str, str | float]:
        """What each request says of the model. All of it affects the answer."""
        usual_effort = "none" if self.name == DEFAULT_MODEL and self.url == OPENAI_URL else None
        given = {
            "model": self.name,
            "temperature": self.temperature,
            "reasoning_effort": self.reasoning_effort or usual_effort,
        }
        return {name: value for name, value in given.items() if value is not None}

    @property
    def room_to_reason(self) -> int:
        return 0 if self.parameters.get("reasoning_effort") == "none" else self.reasoning_tokens
