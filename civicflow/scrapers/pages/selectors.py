"""Find elements by a selector, which may be written in CSS or in XPath.

Pages are parsed by selectolax, which knows only CSS. For XPath, lxml searches a copy of that same tree.
"""

from __future__ import annotations

import re
from functools import lru_cache
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import AfterValidator

from civicflow.errors import InputError

if TYPE_CHECKING:
    from selectolax.lexbor import LexborHTMLParser
    from selectolax.lexbor import LexborNode as Node

_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_XML_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_.-]*")
_LOOKS_LIKE_XPATH = re.compile(r"\s*(\.*/|\.\.|[(@])|.*(::|\[@)")


@lru_cache(1024)
def is_xpath(selector: str) -> bool:
    """Say whether a selector is taken for XPath, as any is that cannot be CSS."""
    from selectolax.lexbor import LexborHTMLParser, SelectolaxError

    try:
        LexborHTMLParser("<p>").css(selector)
    except SelectolaxError:
        return True
    return False


def valid_selector(selector: str) -> str:
    """Return the selector. Raise ValueError if it is neither CSS nor XPath."""
    if not is_xpath(selector):
        return selector
    from lxml import etree

    try:
        # Each word becomes an element, so that a mistake inside a condition is reached too.
        names = _XML_NAME.findall(selector)[:20]
        root = etree.Element("html")
        for parent in [root, *(etree.SubElement(root, name) for name in names)]:
            parent.extend(map(etree.Element, names))
        root.xpath(selector)
    except (etree.XPathError, ValueError) as error:
        if _LOOKS_LIKE_XPATH.match(selector):
            raise ValueError(f"{selector!r} is neither CSS nor XPath 1.0 ({error}). Check it.") from None
        remedy = 'To match text, write :lexbor-contains("Next").' if "contains" in selector else "Check it."
        raise ValueError(f"{selector!r} is not a CSS selector. {remedy}") from None
    return selector


Selector = Annotated[str, AfterValidator(valid_selector)]


def select(scope: Node, selector: str) -> list[Node]:
    """Return the elements that match. An XPath that ends in a text or an attribute gives its element."""
    if not is_xpath(selector):
        return scope.css(selector)
    copy = _copy_of(scope.parser)
    elements = dict.fromkeys(map(_element_of, copy.search(scope, selector)))
    return [copy.nodes[element] for element in elements if element is not None]


def select_first(scope: Node, selector: str) -> Node | None:
    return next(iter(select(scope, selector)), None) if is_xpath(selector) else scope.css_first(selector)


def select_values(scope: Node, selector: str) -> list[Node | tuple[str | None, str]]:
    """Return what matches: elements, or from an XPath also texts, each with its attribute's name if any."""
    if not is_xpath(selector):
        return list(scope.css(selector))
    copy = _copy_of(scope.parser)
    return [
        (getattr(found, "attrname", None), str(found)) if isinstance(found, str) else copy.nodes[found]
        for found in copy.search(scope, selector)
    ]


def forget_copies() -> None:
    """Drop the copies that XPath searches. Call this after changing a tree."""
    _copy_of.cache_clear()


def _element_of(found: Any) -> Any:
    if not isinstance(found, str):
        return found
    parent = found.getparent() if hasattr(found, "getparent") else None
    return parent.getparent() if parent is not None and getattr(found, "is_tail", False) else parent


class _XmlCopy:
    """A parsed page as an lxml tree, with the way from each node to its element and back."""

    def __init__(self, root: Node) -> None:
        from lxml import etree

        top = etree.Element("html")
        self.nodes: dict[Any, Node] = {}
        self.elements: dict[int, Any] = {}
        ahead = [(root, top)]
        while ahead:
            node, element = ahead.pop()
            self.nodes[element], self.elements[node.mem_id] = node, element
            for name, value in node.attributes.items():
                if _XML_NAME.fullmatch(name):
                    element.set(name, _NOT_IN_XML.sub(" ", value or ""))
            last = None
            for child in node.iter(include_text=True):
                if child.is_element_node:
                    tag = child.tag if _XML_NAME.fullmatch(child.tag or "") else "unnamed"
                    ahead.append((child, last := etree.SubElement(element, tag)))
                elif child.is_text_node:
                    text = _NOT_IN_XML.sub(" ", child.text_content or "")
                    if last is None:
                        element.text = (element.text or "") + text
                    else:
                        last.tail = (last.tail or "") + text

    def search(self, scope: Node, xpath: str) -> list[Any]:
        from lxml import etree

        try:
            found = self.elements[scope.mem_id].xpath(xpath)
        except etree.XPathError as error:
            raise InputError(f"The XPath {xpath!r} cannot be used ({error}). Check it.") from None
        if isinstance(found, bool):
            return [str(found).lower()]
        if isinstance(found, float):
            return [f"{found:.15g}"] if found == found else []
        return found if isinstance(found, list) else [found]


@lru_cache(4)
def _copy_of(tree: LexborHTMLParser) -> _XmlCopy:
    assert tree.root is not None
    return _XmlCopy(tree.root)
