"""A reply's bytes, decoded to text and parsed as HTML."""

from selectolax.lexbor import LexborHTMLParser
from w3lib.encoding import html_to_unicode

from civicflow.scrapers.pages import markup
from civicflow.scrapers.pages.markup import Node
from civicflow.storage.archive import ArchivedPage


class Document:
    """The content of an archived reply. `encoding` overrides the one that the reply declares."""

    def __init__(self, archived: ArchivedPage, encoding: str | None = None) -> None:
        self.archived, self.url, self.status = archived, archived.url, archived.status
        self.headers, self.content = archived.headers, archived.content
        self._encoding = None if archived.way == "browser" else encoding
        self._tree: LexborHTMLParser | None = None
        self._headlines: list[str] | None = None

    def _decoded(self) -> tuple[str, str]:
        if self._encoding:
            return self._encoding, self.content.decode(self._encoding, "replace")
        return html_to_unicode(self.headers.get("content-type"), self.content, url=self.url)

    @property
    def text(self) -> str:
        return self._decoded()[1]

    @property
    def is_html(self) -> bool:
        return self.content[:200].lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"<")

    @property
    def tree(self) -> LexborHTMLParser:
        if self._tree is None:
            self._tree = LexborHTMLParser(self.text)
        return self._tree

    @property
    def root(self) -> Node:
        root = self.tree.root
        assert root is not None  # The parser supplies what a page leaves out.
        return root

    @property
    def headlines(self) -> list[str]:
        """The title and the first heading."""
        if self._headlines is None:
            nodes = (self.tree.css_first(tag) for tag in ("title", "h1"))
            self._headlines = [markup.text(node) for node in nodes if node]
        return self._headlines

    def forget_tree(self) -> None:
        """Free the parsed page, which is many times the size of its bytes, while it waits to be read."""
        self._tree = None
