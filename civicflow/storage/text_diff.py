"""Finds the lines in which two long texts differ, such as two copies of a document."""

from difflib import SequenceMatcher
from typing import NamedTuple

from rapidfuzz.distance import Postfix, Prefix

LONG = 200
"""A value of more characters, or of several lines, is shown by its differences."""
_AROUND = 60


class Difference(NamedTuple):
    page: int | None
    """Its page in the new text, if that has several."""
    old: list[str]
    new: list[str]


def are_long(old: object, new: object) -> bool:
    if not (isinstance(old, str) and isinstance(new, str)):
        return False
    return max(len(old), len(new)) > LONG or ("\n" in old and "\n" in new)


def differences(old: str, new: str) -> list[Difference]:
    (_, before), (pages, after) = _lines(old), _lines(new)
    found = []
    for kind, start, end, new_start, new_end in SequenceMatcher(None, before, after).get_opcodes():
        if kind != "equal":
            page = pages[min(new_start, len(pages) - 1)] if "\f" in new and pages else None
            found.append(Difference(page, *_shortened(before[start:end], after[new_start:new_end])))
    return found


def _lines(text: str) -> tuple[list[int], list[str]]:
    """Return the lines that hold something, and the page of each."""
    pages = enumerate(text.split("\f"), 1)
    lines = [(number, line) for number, page in pages for line in page.split("\n") if line.strip()]
    return [number for number, _ in lines], [line for _, line in lines]


def _shortened(old: list[str], new: list[str]) -> tuple[list[str], list[str]]:
    """Of one long line, such as a paragraph, keep what differs and some words around it."""
    if not (len(old) == len(new) == 1 and len(old[0]) > LONG):
        return old, new
    same = Prefix.similarity(old[0], new[0])
    start = max(0, same - _AROUND)
    end = max(0, Postfix.similarity(old[0][same:], new[0][same:]) - _AROUND)
    was, now = ("..." * bool(start) + line[start : len(line) - end] + "..." * bool(end) for line in old + new)
    return [was], [now]
