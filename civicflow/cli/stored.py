"""How the verbs that read the history print what sites wrote."""

from civicflow.storage.dataset import DECLARED


def print_line(text: str) -> None:
    """Spell out control characters: a terminal would obey them, and one may be the very change."""
    print("".join(c if c.isprintable() else repr(c)[1:-1] for c in text))


def shown(value: object) -> str:
    """A field's value, or a gap."""
    return "(blank)" if value is None or value != value else str(value) or '""'


def titled(source: str, origin: str) -> str:

    return source if origin == DECLARED else f"{source} (from {origin})"
