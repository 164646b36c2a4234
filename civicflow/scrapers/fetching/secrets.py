"""Keys from the environment: added as a request leaves, and taken out of all that comes back."""

import logging
import os
from collections.abc import Mapping
from urllib.parse import quote, quote_plus

from civicflow.errors import InputError
from civicflow.scrapers.messages import Secret

MARK = "SECRET-NOT-KEPT"
SHORTEST = 6
"""A shorter value turns up in data by chance, and taking it out would corrupt the data."""

_spellings: list[str] = []


def revealed(values: Mapping[str, str | Secret]) -> dict[str, str]:
    """The values as they are sent."""
    known = {name: _read(value) if isinstance(value, Secret) else value for name, value in values.items()}
    return {name: value for name, value in known.items() if value is not None}


def _read(secret: Secret) -> str | None:
    value = os.environ.get(secret.env, "").strip()
    if not value:
        if secret.optional:
            return None
        raise InputError(f"The environment variable {secret.env} is not set. Set it to the site's key.")
    if not (value.isascii() and value.isprintable()):
        raise InputError(f"The environment variable {secret.env} should be one line of plain ASCII text.")
    if len(value) >= SHORTEST and value not in _spellings:
        _spellings.extend({value, quote(value), quote_plus(value), value.replace("/", r"\/")})
    return secret.prefix + value


def scrubbed(text: str) -> str:
    for spelling in _spellings:
        text = text.replace(spelling, MARK)
    return text


def scrubbed_bytes(content: bytes) -> bytes:
    for spelling in _spellings:
        content = content.replace(spelling.encode(), MARK.encode())
    return content


def _scrub_record(record: logging.LogRecord) -> bool:
    record.msg, record.args = scrubbed(record.getMessage()), ()
    return True


# urllib3 logs whole addresses.
for _name in ("urllib3.connectionpool", "urllib3.connection"):
    logging.getLogger(_name).addFilter(_scrub_record)
