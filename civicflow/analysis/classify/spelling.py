"""Decides when two cells are the same name or the same label."""

import unicodedata


def lower_case(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold()


def key(text: str) -> str:
    """Return a text without its case, its spacing and its invisible characters."""
    return "".join(filter(str.isprintable, lower_case(text))).replace(" ", "")
