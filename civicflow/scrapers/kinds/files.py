"""The kinds `file` and `xml`: the tables of one file, or of all that a source links to."""

from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from urllib.parse import unquote

import pandas as pd

from civicflow.scrapers.column_types import read_options
from civicflow.scrapers.kinds.download import whole_file
from civicflow.scrapers.kinds.links import downloads
from civicflow.scrapers.options import BaseSource, LinkedSource, XmlSource
from civicflow.scrapers.pages.files import tables_of
from civicflow.scrapers.pages.page import Page
from civicflow.scrapers.site import Sampled, Site
from civicflow.storage.archive import ArchivedPage
from civicflow.tables.options import XmlPaths
from civicflow.tables.stack import RawTable


@dataclass(frozen=True)
class FilePart:
    """A table, with the archived file that it was read from and the index page that linked to that."""

    table: RawTable
    page: int
    list_page: int = 0


def read(file: ArchivedPage, source: BaseSource) -> list[RawTable]:
    """Return the tables of one file, as the source's options choose them."""
    paths = None
    if isinstance(source, XmlSource):
        fields = {name: (field.xpath, field.join, field.pattern) for name, field in source.fields.items()}
        paths = XmlPaths(source.rows, fields, source.namespaces)
    return tables_of(file, read_options(source), paths)


def crawl(site: Site, source: LinkedSource, upstream: Mapping[str, pd.DataFrame]) -> list[FilePart]:
    """Return the tables of all the source's files. If there may be several, a column names their file."""
    is_paged = (source.page or source.offset or source.next) and not source.links
    found: list[tuple[str, str, FilePart]] = []
    with suppress(Sampled):
        for file, address, columns in downloads(
            site, source, upstream, lambda page: read(page.archived, source), _rows
        ):
            tables, index_page = file.checked, getattr(file.request.row, "page", 0)
            if not is_paged:
                whole, parts = whole_file(site, source, file)
                tables = read(replace(whole, id=0), source) if parts else tables
            for table in tables:
                part = FilePart(table.with_columns(columns), file.archived.id, index_page)
                found.append((file.archived.name, address, part))
    if not (source.links or (source.each and not isinstance(source, XmlSource))):
        return [part for _, _, part in found]
    uses = Counter(name for name, _ in {(name, address) for name, address, _ in found})

    def label(name: str, address: str) -> str:
        return name if uses[name] == 1 else unquote(address.split("/", 3)[-1])

    return [replace(part, table=part.table.labelled(file=label(name, at))) for name, at, part in found]


def _rows(page: Page) -> list[object]:
    columns = ([column.values.to_pylist() for column in table.columns] for table in page.checked or ())
    return [row for table in columns for row in zip(*table, strict=True)]
