"""Name columns as a person would: by what the markup calls them, or else by what they hold."""

import re
from collections.abc import Sequence

from civicflow.drafting.dates import MONTH_ALONE, TIME, is_date
from civicflow.drafting.html.outline import NUMBER
from civicflow.drafting.html.selectors import STYLING, children, classes
from civicflow.scrapers.pages.markup import Node

FILLER = frozenset(
    """views view field fields card entry post item wp block list group js is content body value inner wrapper
    wrap container cell col column element text label node cmp et pb elementor widget display single link
    button btn module primary secondary main span box info formatted row pdf
    td tr url icon control toggle""".split()  # noqa: SIM905
)
"""Words in class names that say nothing of what an element holds."""
NOUNS = frozenset(
    """title name date day month year time number no id docket caption type status category location place
    address venue judge author court description summary amount price fee size owner agency department
    committee subject phone email""".split()  # noqa: SIM905
)
BY_TAG = {"time": "date", "address": "address", "dt": "term", "dd": "definition"}


def name_of(node: Node, depth: int, values: Sequence[str]) -> str:
    """Name an element's column. It lies `depth` levels within its row, whose own classes do not count."""
    lineage = [node]
    while len(lineage) < min(depth, 3) and (parent := lineage[-1].parent) and len(children(parent)) <= 2:
        lineage.append(parent)
    by_content = name_by_content(values)
    for element in lineage:
        if named := next(
            filter(None, map(element.attrs.get, ("itemprop", "data-label", "data-title"))), None
        ):
            return named.strip()
        names = [_words(name) for name in classes(element) if not STYLING.fullmatch(name)]
        if (name := next(filter(None, names), None)) and (by_content != "date" or _says_when(name)):
            return name
    if by_content in ("text", "description") and any(re.fullmatch(r"h\d|a", e.tag or "") for e in lineage):
        return "title"
    return BY_TAG.get(node.tag or "", by_content)


def name_by_content(values: Sequence[str]) -> str:
    """Name a column by what most of its values are, such as dates or amounts."""
    values = [value for value in values if value]

    def most(fitting: int) -> bool:
        return bool(values) and fitting >= 0.8 * len(values)

    if most(sum(map(is_date, values))):
        return "month" if all(re.fullmatch(MONTH_ALONE, value) for value in values) else "date"
    for name, pattern in (("year", r"(19|20)\d\d"), ("time", TIME.pattern), ("amount", r"[$€£] ?[\d,. ]+")):
        if most(sum(bool(re.fullmatch(pattern, value, re.I)) for value in values)):
            return name
    if most(sum(bool(NUMBER.search(value)) and value.count(" ") < 2 for value in values)):
        return "number"
    return "description" if sum(map(len, values)) > 100 * len(values) else "text"


def _words(name: str) -> str:
    """Return the words of a class that say what it holds, if it is of a sort that does."""
    is_field = "field" in name or "__" in name  # Drupal and BEM name a field for its content.
    own = re.sub(r"^field--name-|.*__(?=\w)|--.*", "", name)
    words = re.split(r"[-_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", "-", own).lower())
    telling = [word for word in words if word not in FILLER and word.isalpha()]
    if is_field or len(words) == 1:
        return "_".join(telling)
    return "_".join(telling[-2:]) if NOUNS.intersection(telling[-1:]) else ""


def _says_when(name: str) -> bool:
    return bool(re.search(r"date|day|time|when|ed$|ed_|start|end|due", name))
