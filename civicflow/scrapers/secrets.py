"""Keys from the environment: added as a request leaves, and taken out of what comes back."""

import os
import re
from collections.abc import Mapping
from urllib.parse import quote, quote_plus

from civicflow.errors import InputError
from civicflow.scrapers.addresses import SECRET_NAME
from civicflow.scrapers.messages import Secret

REDACTED = "SECRET-NOT-KEPT"
SHORTEST = 6
"""A shorter value is not looked for in messages, where it would turn up by chance."""
_ACCOUNT_NAME = re.compile(r"(user(name)?|login|account|e-?mail|org|organi[sz]ation|owner)([_-]?id)?$", re.I)

_in_messages: list[str] = []


class Secrets:
    """The secrets that one crawl has sent, and so the ones that its site may repeat.

    A reply holds records, which must stay as the site wrote them. So a value that could also be ordinary
    text, such as a login, is replaced only where it is plainly the secret: as in ?login=VALUE.
    """

    def __init__(self) -> None:
        self._echoes: dict[tuple[str, str], re.Pattern[bytes]] = {}

    def revealed(self, values: Mapping[str, str | Secret], *, in_query: bool = False) -> dict[str, str]:
        """Return the values as they are sent."""
        sent = {}
        for name, given in values.items():
            if not isinstance(given, Secret):
                sent[name] = given
            elif value := _read(given):
                if (name, value) not in self._echoes:
                    self._echoes = self._echoes | {(name, value): _echo(name, given, value, in_query)}
                sent[name] = given.prefix + value
        return sent

    def scrubbed(self, content: bytes) -> bytes:
        """Return content that may hold records, without the secrets that it repeats."""
        for echo in self._echoes.values():
            content = echo.sub(REDACTED.encode(), content)
        return content


def scrubbed(text: str) -> str:
    """Return a message without any secret that this process has sent, wherever that stands."""
    for spelling in _in_messages:
        text = text.replace(spelling, REDACTED)
    return text


def _read(secret: Secret) -> str:
    value = os.environ.get(secret.env, "").strip()
    if not (value or secret.optional):
        raise InputError(f"The environment variable {secret.env} is not set. Set it to the site's key.")
    if not (value.isascii() and value.isprintable()):
        raise InputError(f"The environment variable {secret.env} should be one line of plain ASCII text.")
    if len(value) >= SHORTEST and value not in _in_messages:
        _in_messages.extend(_spellings(value))
    return value


def _spellings(value: str) -> list[str]:
    escaped = [value, quote(value), quote_plus(value), value.replace("/", r"\/")]
    return sorted(set(escaped), key=lambda spelling: (-len(spelling), spelling))


def _echo(name: str, secret: Secret, value: str, in_query: bool) -> re.Pattern[bytes]:
    """Return the pattern of the places where a reply repeats this secret, and does not merely resemble it."""
    spelt = f"(?:{'|'.join(map(re.escape, _spellings(value)))})"
    if _cannot_be_data(value, [name, secret.env]):
        return re.compile(spelt.encode())
    before = [secret.prefix] if secret.prefix else []
    if in_query:
        before += [f"{mark}{name}=" for mark in ("?", "&", "&amp;", r"\u0026")]
    if SECRET_NAME.search(name):
        before += [f'"{name}":"', f'"{name}": "']
    places = "|".join(f"(?<={re.escape(text)})" for text in before) or "(?!)"
    return re.compile(rf"""(?:{places}){spelt}(?![^&"'#<>\\\s])""".encode())


def _cannot_be_data(value: str, names: list[str]) -> bool:
    """Whether a value is a key or a password that no record would hold by chance."""
    if _ACCOUNT_NAME.search(names[0]) or " " in value or re.fullmatch(r"\S+@\S+\.[a-z]+", value):
        return False
    has_both = bool(re.search(r"\d", value) and re.search("[a-zA-Z]", value))
    if any(SECRET_NAME.search(name) or name.lower().endswith("key") for name in names):
        return len(value) >= (8 if has_both else 12)
    return len(value) >= 16 and has_both
