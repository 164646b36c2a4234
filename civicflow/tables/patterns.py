"""Taking a value from a field's text by a regular expression, in HTML, JSON and XML alike."""

import re


def extracted(field: str, text: str, pattern: str, notes: list[str]) -> str | None:
    """Return the pattern's first group, or its whole match. Text that it does not match adds a note."""
    if match := re.search(pattern, text):
        return match[min(1, match.re.groups)]
    if text.strip():
        notes.append(f"the pattern of the field {field!r} does not match a text ({text[:40]!r}), now a gap.")
    return None
