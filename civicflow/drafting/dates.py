"""Spot dates in a page's text, and write a pattern for them that a person can read."""

import re
from collections import Counter
from collections.abc import Sequence

_MONTH = r"(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)[a-z]*\.?"
MONTH_ALONE = rf"\b{_MONTH},? \d{{4}}\b"
FORMS = [
    r"\b\d\d?/\d\d?/\d{2,4}\b",
    r"\b\d{4}[-/.]\d\d?[-/.]\d\d?(?!\d)",
    r"(?<![\d-])\d\d?[-.]\d\d?[-.](?:\d{4}|\d\d)(?![\d-])",
    r"\b\d\d?(?:st|nd|rd|th|\.)?[ -](?:de )?[^\W\d]{3,10}\.?,?[ -](?:de )?(?:19|20)\d\d\b",
    rf"\b{_MONTH} ?\d\d?(?:st|nd|rd|th)?\b(?:,? ?\d{{4}})?",
    rf"\b\d\d?(?:st|nd|rd|th)?[ -]{_MONTH}\b(?!\.? \d\d?, \d{{4}})",  # Not the 5 of "Room 5 May 6, 2020".
    MONTH_ALONE,
]
SHORT_FORMS = [r"\d+/\d+/\d+", r"\d{4}-\d\d-\d\d", r"[A-Z][a-z]+\.? \d\d?, \d{4}", r"\d\d? [A-Z][a-z]+ \d{4}"]
# Across a whole page, a month must be spelt as one, or "Market 5" would be a date.
DATE = re.compile("|".join(FORMS).replace("[a-z]*", "(?:uary|ruary|ch|il|e|y|ust|t|[a-z]{1,3}ber)?"), re.I)
TIME = re.compile(r"\b\d\d?(?::\d\d)+(?: ?[ap]\.?m\b\.?)?|\b\d\d? ?[ap]\.?m\b\.?", re.I)
WEEKDAY = re.compile(r"\b(Mon|Tue|Wed|Thu|Fri|Sat|Sun)[a-z]*\b|\bat\b", re.I)


def is_date(text: str) -> bool:
    """Say whether a text is a date, with at most a weekday and a time beside it."""
    rest, dates = DATE.subn("", text)
    return dates == 1 and not re.search(r"\w", WEEKDAY.sub("", TIME.sub("", rest)))


def date_pattern(texts: Sequence[str], least: float = 0) -> str:
    """Return a regular expression for the forms of date that at least this share of the dated texts have."""
    dates = [found[0] for text in texts if (found := DATE.search(text))]
    forms = {date: next((f for f in FORMS if re.fullmatch(f, date, re.I)), FORMS[0]) for date in dates}
    counts = Counter(forms[date] for date in dates)
    # Among days, a month is a heading.
    kept = [f for f in FORMS if counts[f] > (0.5 if f == MONTH_ALONE else least) * len(dates)]
    pattern = "|".join(kept)
    if not all(re.fullmatch(pattern, date) for date, form in forms.items() if form in kept):
        pattern = f"(?i){pattern}"

    def finds(regex: str) -> list[str | None]:
        return [(match := re.search(regex, text)) and match[0] for text in texts]

    wanted = finds(pattern)
    return next((short for short in SHORT_FORMS if finds(short) == wanted), pattern)
