"""Reads column names as people type them: lists such as `A,B`, and the words in a heading."""

import re
from collections.abc import Iterable

from civicflow.tables.columns import find_column, fold

MOST_COMMAS = 10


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


def heading_has(name: object, words: re.Pattern[str]) -> bool:
    """Search a heading as lower-case words, so that `TotalAssets` and `total_assets` read "total assets"."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[^\W\d])(?=\d)", " ", str(name))
    return bool(words.search(" ".join(re.findall(r"[^\W_]+|[%$£€]", spaced.lower()))))
