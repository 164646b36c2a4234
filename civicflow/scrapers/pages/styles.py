"""The little of CSS that decides whether an element is shown, and whether it starts a new line.

Style attributes and the page's own <style> elements are read. Linked style sheets are not fetched.
"""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import groupby
from typing import Any, NamedTuple

import tinycss2
from selectolax.lexbor import LexborHTMLParser, LexborNode, SelectolaxError

FROM_SHEETS = "civicflow-style"
"""`apply_sheets` copies the declarations that match an element into this attribute."""
WINDOW_WIDTH = 1366
BLOCKS = frozenset(
    """address article aside blockquote body br caption center dd details dialog dir div dl dt fieldset
    figcaption figure footer form h1 h2 h3 h4 h5 h6 header hgroup hr html legend li listing main menu nav ol
    optgroup option p plaintext pre search section summary table tbody td tfoot th thead tr ul xmp""".split()  # noqa: SIM905
)
NEVER_SHOWN = frozenset(
    """audio canvas datalist desc head iframe noembed noframes noscript rp script style template textarea
    title video -comment""".split()  # noqa: SIM905
)
_PROPERTIES = ("display", "visibility", "float")
_DISPLAY = re.compile(r"none|contents|(inline[- ])?(inline|block|flex|grid|table[\w-]*|list-item|flow-root)")
_WIDTH = re.compile(r"\(\s*(min|max)-width\s*:\s*(\d+\.?\d*)(px|r?em)\s*\)")


class Style(NamedTuple):
    """How an element is shown."""

    display: str
    visible: bool | None = None
    """An invisible element keeps its place but shows no text. None means the same as its parent."""

    @property
    def breaks_line(self) -> bool:
        return not self.display.startswith(("inline", "contents"))


_BLOCK, _INLINE, _NONE = Style("block"), Style("inline"), Style("none")


def style_of(element: LexborNode) -> Style:
    """Return an element's own style, by its tag, its attributes and the page's style sheets."""
    if (tag := element.tag) in NEVER_SHOWN:
        return _NONE
    attributes = element.attributes
    usual = _BLOCK if tag in BLOCKS else _INLINE
    if "hidden" in attributes or (tag == "dialog" and "open" not in attributes):
        usual = _NONE
    if "style" in attributes or FROM_SHEETS in attributes:
        return _styled(usual, f"{attributes.get(FROM_SHEETS) or ''};{attributes.get('style') or ''}")
    return usual


def is_hidden(element: LexborNode) -> bool:
    """Whether the element itself takes no place on the page, whatever its ancestors do."""
    return style_of(element).display == "none"


def apply_sheets(tree: LexborHTMLParser) -> None:
    """Mark each element with what the page's <style> elements say of it, the weakest rule first."""
    sheets = tuple(
        sheet.text()
        for sheet in tree.tags("style")
        if _is_for_screen(sheet.attrs.get("media") or "") and getattr(sheet.parent, "tag", "") != "noscript"
    )
    for selector, declarations in _rules(sheets) if sheets else ():
        for element in tree.css(selector):
            element.attrs[FROM_SHEETS] = f"{element.attrs.get(FROM_SHEETS) or ''};{declarations}"


@lru_cache(4096)
def _styled(usual: Style, declarations: str) -> Style:
    ranked = sorted(_declarations(declarations), key=lambda declaration: declaration[2])
    values = {name: value for name, value, _ in ranked if name != "display" or _DISPLAY.fullmatch(value)}
    display = values.get("display", usual.display)
    if values.get("float") in ("left", "right") and display.startswith("inline"):
        display = "block"
    visibility = {"visible": True, "hidden": False, "collapse": False}
    return Style(display, visibility.get(values.get("visibility", "")))


def _declarations(css: Any) -> Iterator[tuple[str, str, bool]]:
    """Yield the name and value of each declaration that matters here, and whether it is important."""
    for item in tinycss2.parse_blocks_contents(css, skip_comments=True):
        if item.type == "declaration" and item.lower_name in _PROPERTIES:
            yield item.lower_name, tinycss2.serialize(item.value).strip().lower(), item.important


@lru_cache(16)
def _rules(sheets: tuple[str, ...]) -> list[tuple[str, str]]:
    """Return selectors with their declarations, in the cascade's order. A site's pages share these."""
    rules = [rule for sheet in sheets for rule in _screen_rules(tinycss2.parse_stylesheet(sheet, True))]
    rules.sort(key=lambda rule: _specificity(rule[0]))
    runs = groupby(rules, key=lambda rule: rule[1])
    return [(", ".join(selector for selector, _ in run), declarations) for declarations, run in runs]


def _screen_rules(rules: Iterable[Any], depth: int = 0) -> Iterator[tuple[str, str]]:
    probe = LexborHTMLParser("")
    for rule in rules:
        if rule.type == "at-rule" and rule.lower_at_keyword == "media" and rule.content and depth < 5:
            if _is_for_screen(tinycss2.serialize(rule.prelude)):
                yield from _screen_rules(tinycss2.parse_rule_list(rule.content, True), depth + 1)
        elif rule.type == "qualified-rule" and (found := list(_declarations(rule.content))):
            text = ";".join(f"{name}:{value}{'!important' * strong}" for name, value, strong in found)
            for is_comma, tokens in groupby(rule.prelude, key=lambda token: token == ","):
                if not is_comma and _is_selector(probe, selector := tinycss2.serialize(tokens).strip()):
                    yield selector, text


def _is_selector(probe: LexborHTMLParser, selector: str) -> bool:
    try:
        probe.css(selector)
    except SelectolaxError:
        return False
    return True


def _specificity(selector: str) -> tuple[int, int, int]:
    plain = re.sub(r":(not|is|has)\(", " ", re.sub(r"\[[^\]]*\]", ".a", selector))
    return plain.count("#"), plain.count(".") + plain.count(":"), len(re.findall(r"(^|[\s>+~])\w", plain))


@lru_cache(256)
def _is_for_screen(media: str) -> bool:
    """Whether a media query holds in a desktop window. Conditions other than widths are taken as false."""

    def holds(query: str) -> bool:
        for bound, size, unit in _WIDTH.findall(query):
            pixels = float(size) * (1 if unit == "px" else 16)
            if pixels > WINDOW_WIDTH if bound == "min" else pixels < WINDOW_WIDTH:
                return False
        return set(_WIDTH.sub(" ", query).split()) <= {"only", "screen", "all", "and"}

    return any(map(holds, media.lower().split(",")))
