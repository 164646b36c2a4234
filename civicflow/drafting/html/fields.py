"""Find the columns of a list, by laying its rows side by side."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from civicflow.drafting.dates import DATE, TIME, date_pattern, is_date
from civicflow.drafting.html.field_names import name_by_content, name_of
from civicflow.drafting.html.selectors import children, classes, tag
from civicflow.drafting.lists import some_of
from civicflow.scrapers.fields import HtmlField
from civicflow.scrapers.kinds.html_rows import NUMBERED, FieldReader, PageRow, link_targets, own_link_targets
from civicflow.scrapers.pages import forms, markup
from civicflow.scrapers.pages.markup import Node
from civicflow.scrapers.pages.page import Page
from civicflow.scrapers.pages.selectors import select
from civicflow.scrapers.pages.splitting import ROW, ancestors, lines_of

Field = dict[str, Any]
Named = tuple[str, Field]
DEEPEST, MOST_FIELDS, LONGEST_LABEL, COMPARED = 12, 30, 40, 60
UNSEEN = re.compile(r"icon|sr-only|visually-?hidden|screen-?reader", re.I)
BUTTON = re.compile(r"\W*(download|pdf|view|open|details?|(read|learn|see) more|more( info\w*)?)\W*", re.I)


def block_fields(page: Page, rows: Sequence[PageRow]) -> list[Named]:
    """Return fields that together hold every word of every row."""
    some = [row.node for row in some_of(rows, COMPARED)]
    labels, taken = labels_in(some)
    found = [*_below(some, some, [], taken), *((label, {"label": label}) for label in labels)][:MOST_FIELDS]
    texts = [markup.text(row.node) for row in rows]
    reader = FieldReader(page, rows[0].node)

    def values(field: Field) -> list[str]:
        fields = {"": HtmlField(**field)}
        return [reader.values(row, fields)[""] or "" for row in rows]

    def shown(field: Field) -> list[str]:
        return values({"css": field["css"]} if "attr" in field or "pattern" in field else field)

    columns = [shown(field) for _, field in found]
    # Words of elements that touch run together in the text, and hidden ones are not in it.
    words = [
        {word for word in _words(row.node.text(separator=" ")) if word in text}
        for row, text in zip(rows, texts, strict=True)
    ]
    lost = _lost_words(words, columns, labels)
    for at in reversed([at for at, (_, field) in enumerate(found) if "join" in field and labels]):
        if _lost_words(words, columns[:at] + columns[at + 1 :], labels) == lost:
            del found[at], columns[at]  # It only strings together what the labels give one by one.
    for line in _lines(some) if 2 * sum(map(bool, lost)) > len(rows) else ():
        own = values({"line": line})
        if 2 * sum(bool(gone & _words(text)) for gone, text in zip(lost, own, strict=True)) > len(rows):
            found.append((name_by_content(own), {"line": line}))
            columns.append(own)
    needs_text = any(_lost_words(words, columns, labels)) or not found
    if needs_text:  # It makes needless any column that is all of a row where it is filled.
        found = [
            f
            for f, own in zip(found, columns, strict=True)
            if any(v not in ("", t) for v, t in zip(own, texts, strict=True))
        ]
    names = [name for name, _ in found]
    if len(names) > 1 and "text" in names and "title" not in names:
        found[names.index("text")] = "title", found[names.index("text")][1]
    if needs_text:
        found.append(
            ("date" if all(map(is_date, texts)) else "all_text" if "text" in dict(found) else "text", {})
        )
    has_date = any(
        sum(map(is_date, values(field))) >= 0.8 * len(rows) for _, field in found if "attr" not in field
    )
    has_date = has_date or any(field.get("attr") == "datetime" for _, field in found)
    if not has_date and sum(len(set(DATE.findall(text))) == 1 for text in texts) >= 0.8 * len(rows):
        found.insert(0, ("date", {"pattern": date_pattern(texts)}))
    return _named_by_header(reader, rows[0].node, found)


def _named_by_header(reader: FieldReader, first: Node, found: list[Named]) -> list[Named]:
    """Name the fields by the row before the first, if that has a few words in each of their places."""
    header = first.prev
    while header is not None and not header.is_element_node:
        header = header.prev
    if header is None or header.tag != first.tag:
        return found
    placed = {str(at): HtmlField(css=field["css"]) for at, (_, field) in enumerate(found) if "css" in field}
    names = reader.values(PageRow(header), placed)
    if len(names) < 2 or not all(re.fullmatch(r"\D{1,40}", name or "") for name in names.values()):
        return found
    return [(names.get(str(at)) or name, field) for at, (name, field) in enumerate(found)]


def block_links(rows: Sequence[PageRow]) -> list[Named]:
    """Return a field for the row's own link, and one for all of its links where it has more."""
    nodes = [row.node for row in rows]
    if not (most := max(len(link_targets(node)) for node in nodes)):
        around = [next((outer for outer in ancestors(node) if outer.tag == "a"), None) for node in nodes]
        return [("link", {"ancestor": "a", "attr": "href"})] if all(around) else []
    if most == 1:
        return [("link", {"links": True})]
    own = [("link", {"css": css, "attr": "href"})] if (css := link_in(some_of(nodes, COMPARED))) else []
    return [*own, ("links", {"links": True})]


def table_links(rows: Sequence[PageRow]) -> list[Named]:
    """Return a field for the links in each column that has any."""
    found: list[Named] = []
    for name in dict.fromkeys(name for row in rows for name in row.cells):
        links = [tuple(link_targets(cell)) if (cell := row.cells.get(name)) else () for row in rows]
        if any(links) and (len(set(links)) > 1 or len(rows) < 3):
            found.append(
                ("link" if NUMBERED.fullmatch(name) else f"{name} link", {"column": name, "links": True})
            )
    if any(own_link_targets(row.node) for row in rows):
        return [("link", {"links": True})]
    return [("link", found[0][1])] if len(found) == 1 else found


def link_in(rows: Sequence[Node]) -> str | None:
    """Return the selector of the link that leads each row to a page of its own."""
    if rows[0].tag == "tr":
        selectors = [f"{tag(cell)}:nth-child({n}) a" for n, cell in enumerate(children(rows[0]), 1)]
    else:
        selectors = [*(f"h{level} a" for level in range(1, 6)), "a[href]"]
        selectors += [f"a.{name}" for link in rows[0].css("a") for name in classes(link)]
    for css in selectors:
        targets = {forms.href(link) or "" for row in rows if (link := row.css_first(css))}
        pages = [target for target in targets if target and not target.startswith(("mailto:", "tel:"))]
        if len(pages) > 0.8 * len(rows):
            return css
    return None


def _words(text: str) -> set[str]:
    return set(re.findall(r"\w+", text))


def _lost_words(rows: list[set[str]], columns: list[list[str]], labels: list[str]) -> list[set[str]]:
    """Return the words of each row that no column holds, but for labels and what every row says."""
    known = _words(" ".join(labels))
    lost = [
        {word for word in own - known if not any(word in column[at] for column in columns)}
        for at, own in enumerate(rows)
    ]
    constant = set.intersection(*lost) if len(lost) > 2 and columns else set()
    return [
        {w for w in words if not (w in constant and w.isalpha()) and not BUTTON.fullmatch(w)}
        for words in lost
    ]


def _lines(rows: Sequence[Node]) -> range:
    """Return the numbers of the rows' lines, if all rows have as many."""
    counts = {len(lines_of(row)) for row in rows}
    return range(1, count + 1) if len(counts) == 1 and 1 < (count := counts.pop()) <= 8 else range(0)


def labels_in(rows: Sequence[Node]) -> tuple[list[str], set[int]]:
    """Return the labels that announce a value, and the nodes that those labels and values take up."""
    places: dict[str, list[tuple[Node, Node]]] = defaultdict(list)
    for row in rows:
        outermost: dict[str, tuple[Node, Node]] = {}
        for node in row.css(markup.LABELS):
            words = markup.text(node)
            fits = len(words) <= LONGEST_LABEL and re.search(r"[^\W\d]", TIME.sub("", words))
            if fits and node.mem_id != row.mem_id and (value := _following(node)):
                outermost.setdefault(words, (node, value))
        for words, pair in outermost.items():
            places[words].append(pair)
    labels, taken = [], set()
    for words, pairs in places.items():
        node = pairs[0][0]
        marked = words.endswith(":") or node.tag in ("dt", "th", "label")
        everywhere = len(pairs) == len(rows) > 2 and node.parent and len(children(node.parent)) <= 2
        if (marked and len(pairs) >= min(2, len(rows))) or (everywhere and not node.css_first("a")):
            labels.append(words.rstrip(": "))
            taken |= {part.mem_id for pair in pairs for part in pair}
    return list(dict.fromkeys(labels)), taken


def _following(label: Node) -> Node | None:
    node = label.next
    while node is not None and node.tag not in ("br", "dt", "th"):
        if node.tag in ("td", "dd") or markup.text(node).strip(": "):
            return node
        node = node.next
    return None


def _below(
    rows: Sequence[Node], parents: Sequence[Node], steps: list[str], taken: set[int]
) -> Iterator[Named]:
    for step, nodes, several in _alike(parents, taken):
        path, own = [*steps, step], [_own_text(node, taken) for node in nodes]
        texts = [markup.text(node) for node in nodes]
        if not any(texts):
            continue
        holds_blocks = any(child.tag not in (*markup.INLINE, "br") for n in nodes for child in children(n))
        is_leaf = any(own) and (_varies(own) or not any(map(children, nodes)))
        if len(path) < DEEPEST and not several and (holds_blocks or not is_leaf):
            yield from _below(rows, nodes, path, taken)
        is_button = len(set(texts)) == 1 and len(nodes) > 1 and nodes[0].tag in ("a", "button")
        is_button |= len(set(texts)) == 1 and bool(UNSEEN.search(nodes[0].attrs.get("class") or ""))
        is_button |= all(map(BUTTON.fullmatch, filter(None, texts)))
        # Stress on a word here and there makes no column.
        is_stray = nodes[0].tag in markup.INLINE and "." not in step and len(nodes) < len(rows) / 2
        worded = any(re.search(r"\w", text) for text in texts)
        is_field = (is_leaf or several or len(path) == DEEPEST) and worded and not (is_button or is_stray)
        if is_field and (css := next(_selectors(rows, nodes, path), None)):
            yield _field(css, nodes, texts, several, len(path))


def _alike(parents: Sequence[Node], taken: set[int]) -> Iterator[tuple[str, list[Node], bool]]:
    """Yield the children that play one part in every parent: their step, and whether a parent has several.

    A position is trusted only if all parents have as many. Otherwise a gap would shift the values.
    """
    families = [[child for child in children(parent) if child.mem_id not in taken] for parent in parents]
    counts = [Counter(f"{tag(c)}.{name}" for c in family for name in set(classes(c))) for family in families]
    having = Counter(step for count in counts for step in count)
    repeated = {step for count in counts for step, times in count.items() if times > 1}

    def step_of(child: Node) -> str:
        steps = [f"{tag(child)}.{name}" for name in classes(child)]
        single = [step for step in steps if step not in repeated and having[step] >= len(parents) / 5]
        return max(single or steps, key=having.__getitem__, default=tag(child))

    parts: dict[str, dict[int, list[Node]]] = defaultdict(lambda: defaultdict(list))
    for number, family in enumerate(families):
        for child in family:
            parts[step_of(child)][number].append(child)
    for step, by_parent in parts.items():
        sizes = {len(nodes) for nodes in by_parent.values()}
        if len(sizes) > 1 or sizes == {1}:
            yield step, [node for nodes in by_parent.values() for node in nodes], len(sizes) > 1
            continue
        for column in zip(*by_parent.values(), strict=True):
            yield f"{step}:nth-of-type({_place(column[0])})", list(column), False


def _place(node: Node) -> int:
    siblings = children(node.parent) if node.parent else [node]
    return [other.mem_id for other in siblings if other.tag == node.tag].index(node.mem_id) + 1


def _selectors(rows: Sequence[Node], nodes: Sequence[Node], path: list[str]) -> Iterator[str]:
    """Yield the selectors that find just these nodes within the rows, the shortest first."""
    wanted = {node.mem_id for node in nodes}
    tails = [" > ".join(path[start:]) for start in reversed(range(len(path)))]
    anchored = [f"{step} {path[-1]}" for step in reversed(path[:-1]) if "." in step]
    whole = [f"{tag(rows[0])} > {tails[-1]}"] * (rows[0].tag != ROW)
    narrower = [f"{tails[0]}:not([class])", f"{tails[0]}:nth-of-type({_place(nodes[0])})"]
    # Only XPath can say that a path starts at the row itself.
    direct = "./" + "/".join(map(_as_xpath, path))
    for selector in [tails[0], *anchored, *tails[1:], *whole, *narrower, direct, f"{direct}[not(@class)]"]:
        if {node.mem_id for row in rows for node in select(row, selector)} == wanted:
            yield selector


def _as_xpath(step: str) -> str:
    step, _, place = step.removesuffix(")").partition(":nth-of-type(")
    name, _, named = step.partition(".")
    return name + f"[{place}]" * bool(place) + f'[contains(@class, "{named}")]' * bool(named)


def _field(css: str, nodes: Sequence[Node], texts: list[str], several: bool, depth: int) -> Named:
    name = name_of(nodes[0], depth, texts)
    if several:
        return name, {"css": css, "join": " | "}
    if all(node.attrs.get("datetime") for node in nodes):
        return name, {"css": css, "attr": "datetime"}
    word = texts[0].partition(" ")[0]
    if (
        word.isalpha()
        and all(text.startswith(word) and is_date(text[len(word) :]) for text in texts)
        and not is_date(texts[0])
    ):
        return word, {"css": css, "pattern": f"^(?:{word} )?(.*)"}  # As in "Filed May 5, 2020".
    label, colon, _ = texts[0].partition(":")
    if (
        len(texts) > 1
        and all(text.startswith(label + (colon or ":")) for text in texts)
        and re.fullmatch(r"[^\W\d][\w .#]*", label)
        and not TIME.search(texts[0][max(len(label) - 2, 0) : len(label) + 3])
        and label not in ("http", "https")
    ):
        return label, {"css": css, "pattern": f"^(?:{label.replace('.', '[.]')}: *)?(.*)"}
    return name, {"css": css}


def _own_text(node: Node, taken: set[int]) -> str:
    parts = (part for part in node.iter(include_text=True) if part.is_text_node and part.mem_id not in taken)
    return " ".join("".join(part.text_content or "" for part in parts).split())


def _varies(texts: Sequence[str]) -> bool:
    return len(set(texts)) > 1 and any(re.search(r"\w", text) for text in texts)
