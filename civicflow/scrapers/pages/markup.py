"""Reading elements as a person sees them: their text, and the values that follow labels."""

import re
from typing import TypeAlias

from selectolax.lexbor import LexborNode

from civicflow.scrapers.pages.styles import is_hidden, style_of

Node: TypeAlias = LexborNode
INLINE = frozenset("a abbr b bdi code em font i mark nobr s small span strong sub sup time u wbr".split())  # noqa: SIM905
UNSEEN = frozenset(["script", "style", "template", "-comment"])
STRUCK = frozenset(["s", "del", "strike"])
LIKE_THOUSANDS = re.compile(r"\W{0,3}\d{1,3}( \d{3})+([.,]\d+)?\W{0,3}")
BREAK = "\0"
"""This marks where a line or a block ends. No page can hold it."""
LABELS = "th, td, dt, label, strong, b, span, div, p, h2, h3, h4, h5, h6"


def text(node: Node) -> str:
    """Return the visible text on one line, with a space between lines, blocks and footnote numbers.

    The element itself is read even if it is hidden, since it was asked for. Numbers such as 12 and 345 keep
    the line break between them, without which they would be read as 12,345.
    """
    if (only := node.first_child) is None or (only.is_text_node and only.next is None):
        return " ".join(((only or node).text_content or "").split())
    parts: list[str] = []
    # Each entry holds a node (None ends a block), whether its text shows, and whether it must be a block.
    ahead: list[tuple[Node | None, bool, bool]] = [(node, True, False)]
    while ahead:
        current, visible, is_block = ahead.pop()
        if current is None:
            parts.append(BREAK)
        elif current.is_text_node:
            parts.append(current.text_content or "" if visible else "")
        elif (style := style_of(current)).display != "none" or current is node:
            visible = visible if style.visible is None or current is node else style.visible
            if is_block or style.breaks_line or _is_number_apart(current):
                parts.append(BREAK)
                ahead.append((None, False, False))
            spreads = style.display.endswith(("flex", "grid"))
            ahead += [(child, visible, spreads) for child in current.iter(include_text=True)][::-1]
    lines = [line for part in "".join(parts).split(BREAK) if (line := " ".join(part.split()))]
    joined = " ".join(lines)
    is_several = LIKE_THOUSANDS.fullmatch(joined) and sum(bool(re.search(r"\d", line)) for line in lines) > 1
    return "\n".join(lines) if is_several else joined


def _is_number_apart(node: Node) -> bool:
    """Whether an element is a footnote's number or one that is struck out, and so stands by itself."""
    if node.tag == "sup":
        return node.text()[:1].isdigit()
    return node.tag in STRUCK and node.text()[-1:].isdigit()


def enclosing(node: Node, *tags: str) -> Node | None:
    """Return the nearest element around a node that has one of these tags."""
    parent = node.parent
    while parent is not None and parent.tag not in tags:
        parent = parent.parent
    return parent


def row_text(link: Node) -> str:
    """Return the text of the row that holds a link. It tells whether another row has taken its place."""
    return text(enclosing(link, "tr", "li") or link)


def labelled(scope: Node, label: str) -> str | None:
    """Return what follows the element that reads `label`: empty if nothing does, None if there is none."""
    wanted = _plain(label)
    first_word = wanted.partition(" ")[0]
    for node in scope.css(LABELS):
        if first_word not in node.text().casefold() or _plain(text(node)) != wanted:
            continue
        # The outermost match comes first, so a label wrapped in <b> is still followed by the next cell.
        following = node.next
        while following is not None:
            if following.is_text_node or not is_hidden(following) or is_hidden(node):
                if following.tag in ("td", "dd"):
                    return text(following)
                if value := text(following).lstrip(": "):
                    return value
            if following.tag in ("br", "dt"):
                break
            following = following.next
        return ""
    return None


def _plain(label: str) -> str:
    return " ".join(label.casefold().split()).rstrip(": ")


def path(node: Node) -> str:
    """Return a selector for this element alone, by its position."""
    steps = []
    while node.tag != "html" and node.parent is not None:
        siblings = [sibling.mem_id for sibling in node.parent.iter() if sibling.tag == node.tag]
        steps.append(f"{node.tag}:nth-of-type({siblings.index(node.mem_id) + 1})")
        node = node.parent
    return " > ".join([":root", *reversed(steps)])
