"""When two cells are one value, and what a value is written in."""

import json
import re
import unicodedata
from collections import Counter
from functools import cache
from hashlib import sha256

from babel import Locale, UnknownLocaleError

# Soft hyphen, zero-width space, word joiner and byte-order mark. Zero-width joiners stay: they spell words.
_INVISIBLE = re.compile("[\u00ad\u200b\u2060\ufeff]")
_SPACE = re.compile(r"[\s\x00-\x1f\x7f]+")
_NUMBER = re.compile(r"\d+(?:[., ]\d{3}(?!\d))*")


def normalise(text: str) -> str:
    """Give a text single spaces and canonical Unicode: NFC, since NFKC would make m² and m2 one value."""
    if text.isascii() and text.isprintable():
        return " ".join(text.split())
    return unicodedata.normalize("NFC", _SPACE.sub(" ", _INVISIBLE.sub("", text)).strip())


def digest(*parts: object) -> str:
    return sha256(json.dumps(parts).encode()).hexdigest()


def numbers(text: str) -> list[str]:
    """The numbers in a text, whatever their order, script, leading zeros and marks between thousands."""
    digits = ("".join(str(int(c)) for c in number if c.isdecimal()) for number in _NUMBER.findall(text))
    return sorted(number.lstrip("0") for number in digits)


def scripts(text: str) -> Counter[str]:
    """How many letters each script has in a text. A letter's Unicode name starts with its script."""
    return Counter(unicodedata.name(c, "").partition(" ")[0] for c in text if c.isalpha())


@cache
def _locale(language: str) -> Locale | None:
    codes = {name.casefold(): code for code, name in Locale("en").languages.items()}
    try:
        return Locale.parse(codes.get(language.casefold(), language).replace("-", "_"))
    except (ValueError, UnknownLocaleError):
        return None


def language_name(language: str) -> str:
    """Return a language's English name, such as Mongolian for mn. An unknown code is taken for a name."""
    locale = _locale(language)
    return (locale and locale.english_name) or language


def language_scripts(language: str) -> set[str]:
    """The scripts in which a language writes its own name."""
    locale = _locale(language)
    return set(scripts((locale and locale.display_name) or language))
