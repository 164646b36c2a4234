"""Reads column names as people type them: lists such as `A,B`, and the words in a heading."""

import re
from collections.abc import Iterable

from civicflow.tables.columns import find_column, fold

MOST_COMMAS = 10
PREPOSITION = re.compile(r"\b(per|in|by|of)\b")


def listed_columns(columns: Iterable[str], lists: Iterable[str]) -> list[str]:
    """Return each listed column once. A name may hold commas, so the longest match is taken."""
    known = list(columns)
    folded = {fold(name) for name in known}
    found = []
    for listed in lists:
        pieces = listed.split(",")
        while pieces:
            fits = (n for n in range(MOST_COMMAS + 1, 1, -1) if fold(",".join(pieces[:n])) in folded)
            length = next(fits, 1)
            if name := ",".join(pieces[:length]).strip():
                found.append(find_column(known, name))
            del pieces[:length]
    return list(dict.fromkeys(found))


def possible_names(lists: Iterable[str]) -> list[str]:
    """Return every name that such lists could hold, for use before the columns are known."""
    return [
        ",".join(pieces[start : start + 1 + commas])
        for pieces in (listed.split(",") for listed in lists)
        for start in range(len(pieces))
        for commas in range(MOST_COMMAS + 1)
    ]


def words_of(name: object) -> str:
    """Return a heading as lower-case words: `TotalAssets2020` and `total_assets_2020` come out the same."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[^\W\d])(?=\d)", " ", str(name))
    return " ".join(re.findall(r"[^\W_]+|[%$£€#№]", spaced.lower()))


def heading_has(name: object, words: re.Pattern[str]) -> bool:
    """Say whether a heading's words match a pattern."""
    return bool(words.search(words_of(name)))


def named_as(name: object, kind: re.Pattern[str]) -> bool:
    """Say whether a heading names this kind of thing. "School district" does, "Schools per district" not."""
    return heading_has(name, kind) and not heading_has(name, PREPOSITION)
