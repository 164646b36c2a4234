"""Make rows of records that have no element of their own: runs of siblings, and lines of text."""

import re
from collections.abc import Collection, Iterator
from html import escape

from selectolax.lexbor import LexborHTMLParser

from civicflow.scrapers.fields import HtmlRows, Split
from civicflow.scrapers.pages import markup
from civicflow.scrapers.pages.markup import Node
from civicflow.scrapers.pages.selectors import forget_copies, select

ROW = "civicflow-row"
"""The element that is put around each such record, in a copy of the page."""
BLOCKS = "p, div, li, ul, ol, dl, dt, dd, table, tr, blockquote, section, center, pre, h1, h2, h3, h4, h5, h6"
BLOCK_TAGS = frozenset(BLOCKS.split(", "))
_BREAK, _EDGE, _RULE = "<br>", "<p>", "<hr>"
"""What ends a line: a line break, the edge of a block, or a horizontal rule."""
_DEEPEST = 100


def split_rows(scope: Node, spec: HtmlRows) -> list[Node]:
    """Return an element for each record. They stand in a copy of the page, where the records stood."""
    assert spec.rows and spec.split
    is_page = scope.tag == "html"
    copy = scope.parser.clone() if is_page else LexborHTMLParser(f"<table>{scope.html}")
    within = copy.root if is_page else copy.css_first(str(scope.tag))
    assert within is not None
    matches = select(within, spec.rows)
    if spec.split == "siblings":
        for run in runs(holding(matches, spec.matching), select(within, spec.until) if spec.until else []):
            run[0].insert_before(copy.create_node(ROW))
            row = run[0].prev
            assert row is not None
            for node in run:
                row.insert_child(node, move=True)
    else:
        for block in outermost(matches):
            parts = parts_of(block, spec.split)
            for child in list(block.iter(include_text=True)):
                child.decompose(recursive=False)
            for part in parts:
                block.insert_child(copy.create_node(ROW))
                assert block.last_child is not None
                block.last_child.inner_html = part
    forget_copies()
    rows = [row for row in copy.css(ROW) if row.mem_id != within.mem_id]
    return rows if spec.split == "siblings" else holding(rows, spec.matching)


def holding(nodes: list[Node], pattern: str | None) -> list[Node]:
    """Return the nodes whose text holds the pattern, or all of them if there is none."""
    return [node for node in nodes if re.search(pattern, markup.text(node))] if pattern else nodes


def runs(starts: list[Node], ends: Collection[Node] = ()) -> list[list[Node]]:
    """Return each start with its following siblings, up to the next start, an end or a higher heading."""
    stops = {node.mem_id for node in ends}
    for start in starts:
        holder: Node | None = start
        while holder is not None and holder.mem_id not in stops:
            stops.add(holder.mem_id)
            holder = holder.parent
    found = []
    for start in starts:
        run, node = [start], start.next
        while node is not None and node.mem_id not in stops and not _outranks(node, start):
            run.append(node)
            node = node.next
        found.append(run)
    return found


def _outranks(node: Node, start: Node) -> bool:
    own, other = (re.fullmatch(r"h[1-6]", element.tag or "") for element in (start, node))
    return bool(own and other and other[0] < own[0])


def outermost(nodes: list[Node]) -> list[Node]:
    """Return those of the nodes that lie within none of the others."""
    ids = {node.mem_id for node in nodes}
    return [node for node in nodes if not any(outer.mem_id in ids for outer in ancestors(node))]


def ancestors(node: Node) -> Iterator[Node]:
    while (parent := node.parent) is not None and parent.is_element_node:
        yield (node := parent)


def parts_of(block: Node, split: Split) -> list[str]:
    """Return the HTML of each part of a block. An element that spans a cut is closed and opened again."""
    parts: list[list[str]] = [[]]
    line, line_is_blank = "", True
    for piece in [*_pieces(block, 0), _RULE]:
        if piece not in (_BREAK, _EDGE, _RULE):
            line += piece
            line_is_blank &= _is_blank(piece)
            continue
        if not line_is_blank:
            parts[-1].append(line)
        after_blank = split == "blank-lines" and (line_is_blank or piece == _EDGE)
        if parts[-1] and (split == "lines" or piece == _RULE or after_blank):
            parts.append([])
        line, line_is_blank = "", True
    return [_BREAK.join(lines) for lines in parts if lines]


def lines_of(node: Node) -> list[Node]:
    """Return an element for each line of the node that is not blank."""
    return parsed(parts_of(node, "lines"))


def text_lines(text: Node) -> list[str]:
    """Return the lines of a text node. It has several only in a <pre>."""
    content = text.text_content or ""
    return content.split("\n") if "\n" in content and getattr(text.parent, "tag", "") == "pre" else [content]


def parsed(parts: list[str]) -> list[Node]:
    """Return an element for each piece of HTML."""
    return LexborHTMLParser("".join(f"<{ROW}>{part}</{ROW}>" for part in parts)).css(ROW)


def _pieces(parent: Node, depth: int) -> Iterator[str]:
    """Yield the content as pieces of HTML that each lie within one line, and the ends of those lines."""
    for node in parent.iter(include_text=True):
        if node.is_text_node:
            for number, line in enumerate(text_lines(node)):
                yield from [*[_BREAK] * bool(number), escape(line, quote=False)]
        elif node.tag in ("br", "hr"):
            yield f"<{node.tag}>"
        elif not node.is_element_node or node.tag in markup.UNSEEN:
            continue
        elif depth >= _DEEPEST:
            yield escape(markup.text(node))
        elif re.fullmatch(r"h[1-6]", node.tag or ""):  # It keeps its tag, so that `above` finds it.
            yield from (_EDGE, *_reopened(node, depth), _EDGE)
        elif node.tag in BLOCK_TAGS:
            yield from (_EDGE, *_pieces(node, depth + 1), _EDGE)
        elif node.tag in ("td", "th", "tbody", "thead", "tfoot"):
            yield from (" ", *_pieces(node, depth + 1))
        elif node.css_first(f"br, hr, {BLOCKS}"):
            yield from _reopened(node, depth)
        else:
            yield node.html or ""


def _reopened(node: Node, depth: int) -> Iterator[str]:
    attributes = "".join(f' {name}="{escape(value or "")}"' for name, value in node.attributes.items())
    line = ""
    for piece in [*_pieces(node, depth + 1), None]:
        if piece is not None and piece not in (_BREAK, _EDGE, _RULE):
            line += piece
            continue
        yield line if _is_blank(line) else f"<{node.tag}{attributes}>{line}</{node.tag}>"
        yield piece or ""
        line = ""


def _is_blank(html: str) -> bool:
    """Say whether a piece shows nothing. A link that shows only an icon is something."""
    is_icon = re.search(r"<a\b[^>]*>\s*<(img|i|svg)\b", html)
    return not (is_icon or re.sub(r"<[^>]*>|&nbsp;|[\s\u200b]", "", html))
