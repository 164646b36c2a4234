"""Write short selectors that will still match on the next page, and after the site's next build."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence

from civicflow.drafting.lists import some_of
from civicflow.scrapers.pages import markup
from civicflow.scrapers.pages.markup import Node
from civicflow.scrapers.pages.selectors import select
from civicflow.scrapers.pages.splitting import ancestors

PLAIN_NAME = re.compile(r"[^\W\d][\w-]*")
FLEETING = re.compile(
    r"(.*[-_])?(odd|even|first|last|active|current|selected|disabled|alt|alternate|open|show|in)([-_]?row)?"
    r"|(css|sc|jsx|svelte|ng|category|tag)-.*|.*\d{3}.*|.*\d[a-z]+\d.*|.*__(?=.*\d)\w{5}"
    r"|(?!col|[mp][trblxyse]?-).*[a-z][-_]*\d+|.*-[0-9a-f]{7,}|.*-",
    re.I,
)
"""A state, a post's own number or topic, or a hash from a build."""
MARKS = ("data-testid", "role", "border", "cellpadding")
"""All that tells one element from another on some pages, the newest and the oldest."""
STYLING = re.compile(
    r"(col|row|[mp][trblxyse]?|[wh]|d|g|bg|gap|text|font|fw|fs|flex|grid|items|justify|align|border|rounded"
    r"|shadow|space|divide|leading|tracking|min|max|float|pull|btn|overflow|margin|padding|no)(-.*)?"
    r"|block|inline(-.*)?|relative|small|truncate|uppercase|italic|bold|clearfix|container(-fluid)?|group|h\d"
    r"|left|right|center|.*-(text|align-\w+)|Mso\w+",
)
HEADINGS = ("h1", "h2", "h3", "h4", "h5", "h6")
HIGHEST = 9
"""A selector starts at most so many elements above what it is for."""


def classes(node: Node) -> list[str]:
    """Return the lasting classes, with those that say what an element is before those that style it."""
    names = filter(_lasts, (node.attrs.get("class") or "").split())
    return sorted(names, key=lambda name: bool(STYLING.fullmatch(name)))


def _lasts(name: str) -> bool:
    return bool(PLAIN_NAME.fullmatch(name)) and not FLEETING.fullmatch(name)


def tag(node: Node) -> str:
    """Return an element's tag as a selector can write it."""
    return node.tag if node.tag and PLAIN_NAME.fullmatch(node.tag) else "*"


def children(node: Node) -> list[Node]:
    """Return the elements within an element, without scripts and the like."""
    return [child for child in node.iter() if child.is_element_node and child.tag not in markup.UNSEEN]


def spellings(node: Node) -> list[str]:
    """Return simple selectors that match an element, the most telling first."""
    by_id = [f"{tag(node)}#{node.id}"] if node.id and _lasts(node.id) else []
    if not by_id and (tail := re.search(r"(?<=\d_)[A-Za-z_]{4,}$", node.id or "")):
        by_id = [f'{tag(node)}[id$="{tail[0]}"]']  # ASP.NET numbers the start of an id.
    marks = [name for name in MARKS if re.fullmatch(r"[\w%-]+", node.attrs.get(name) or "")]
    marked = [f'{tag(node)}[{name}="{node.attrs[name]}"]' for name in marks]
    return [*by_id, *(f"{tag(node)}.{name}" for name in classes(node)[:3]), *marked, tag(node)]


def is_by_position(selector: str) -> bool:
    """Say whether a selector counts elements, and so breaks when the page gains one."""
    return ":nth-of-type" in selector


def selecting(root: Node, nodes: Sequence[Node]) -> str | None:
    """Return a selector for these elements and no others."""
    wanted = {node.mem_id for node in nodes}
    return next((s for s in selectors_for(nodes) if {n.mem_id for n in select(root, s)} == wanted), None)


def selectors_for(nodes: Sequence[Node], tests: Sequence[str] = ("",)) -> Iterator[str]:
    """Yield selectors that match these elements and perhaps others, the most lasting first.

    Each is also tried with each of the `tests`, such as ":has(a)", at its end.
    """
    first, some = nodes[0], some_of(nodes)
    counts = Counter(spelling for node in some for spelling in spellings(node))
    bare = tag(first)
    own = [spelling for spelling, n in counts.most_common() if n >= 0.8 * len(some) and spelling != bare]
    telling = [spelling for spelling in own if not STYLING.fullmatch(spelling.partition(".")[2])]
    alone = [*telling, *[bare] * (bare in ("table", "article"))]
    ends = [
        end + test
        for test in tests
        for end in [*telling[:2], bare, *[s for s in own if s not in telling][:1]]
    ]
    above = [node for node in ancestors(first) if node.tag != "html"][:HIGHEST]
    yield from (end + test for test in tests for end in alone)
    # A bare tag is tied to its parent, since another page may have more of its kind elsewhere.
    anchors, path = [], ""
    for ancestor in above:
        for outer in spellings(ancestor):
            if outer not in ("div", "span", "tbody", "p", "font"):
                anchors.append((outer, path))
        path = f"{tag(ancestor)} > {path}"
    anchors.sort(
        key=lambda anchor: anchor[0].isalnum() or bool(STYLING.fullmatch(anchor[0].partition(".")[2]))
    )
    yield from (f"{outer} > {path}{end}" for outer, path in anchors if path.count(">") < 3 for end in ends)
    yield from (f"{outer} {end}" for outer, path in anchors if path and not outer.isalnum() for end in ends)
    yield from (f"{outer} > {path}{end}" for outer, path in anchors if path.count(">") >= 3 for end in ends)
    yield from _after_heading(first, above)
    for depth, holder in enumerate([first, *above[:4]]):
        between = "".join(f" > {tag(step)}" for step in reversed([first, *above][:depth]))
        yield from (f"{_by_position(holder)}{between}{test}" for test in tests)


def _after_heading(first: Node, above: Sequence[Node]) -> Iterator[str]:
    """Yield XPaths that find the elements by the words of the heading that stands before them."""
    below = ""
    for holder in [first, *above[:3]]:
        heading = next((node for node in _before(holder) if node.tag in HEADINGS), None)
        if heading and re.fullmatch(
            r"[^\"\d\xa0]{3,60}", words := " ".join(heading.text().split(" ")).strip()
        ):
            start = f'//{heading.tag}[normalize-space()="{" ".join(words.split())}"]/following-sibling::'
            yield from (f"{start}{tag(holder)}{place}{below}" for place in ("[1]", ""))
        below = f"/{tag(holder)}{below}"


def _before(node: Node) -> Iterator[Node]:
    while (earlier := node.prev) is not None:
        yield (node := earlier)


def _by_position(node: Node) -> str:
    """Return a selector for one element, by its position below the nearest element with a lasting id."""
    steps = []
    while node.parent is not None and node.tag != "body" and "#" not in spellings(node)[0]:
        alike = [other.mem_id for other in node.parent.iter() if other.tag == node.tag]
        steps.append(tag(node) + f":nth-of-type({alike.index(node.mem_id) + 1})" * (len(alike) > 1))
        node = node.parent
    return " > ".join(["body" if node.tag == "body" else spellings(node)[0], *reversed(steps)])
