"""What one collecting step is given."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

from civicflow.errors import InputError
from civicflow.scrapers.options import AnySource, web_address
from civicflow.storage.dataset import DECLARED

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class Input:
    """What `--input` gives in a source's place: the same site at another url, or a file."""

    origin: str
    url: str | None = None
    name: str | None = None
    content: bytes | None = None

    def __post_init__(self) -> None:
        try:
            if self.url:
                web_address(self.url)
        except ValueError as error:
            raise InputError(f"--input: {error}") from None


@dataclass(frozen=True)
class Job:
    """One source to collect, with all that the run has given it."""

    study: str
    name: str
    source: AnySource
    run: int = 0
    input: Input | None = None
    offline: bool = False
    refresh: bool = False
    """Start a new crawl, and fetch unchanged rows' details too."""
    files: Mapping[str, bytes] = field(default_factory=dict)
    function: Callable[[str], Callable[..., Any]] = resolve_name
    upstream: Mapping[str, pd.DataFrame] = field(default_factory=dict)
    """The rows of the sources that this one needs."""

    @property
    def origin(self) -> str:
        """Whose history the rows join. No origin ever retires or overwrites the rows of another."""
        if self.input is None:
            return self.source.edition or DECLARED
        return f"{self.input.origin} {self.source.edition if self.input.url else ''}".rstrip()
