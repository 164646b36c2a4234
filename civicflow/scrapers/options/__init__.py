"""The keys of a study's sources."""

from civicflow.scrapers.options.base import BaseSource, CrawledSource, Expect, Tls, web_address
from civicflow.scrapers.options.kinds import (
    ESRI_HOSTS,
    AnySource,
    ArcgisSource,
    CkanSource,
    DocumentsSource,
    FileSource,
    HtmlSource,
    IndexedSource,
    JsonSource,
    LinkedSource,
    PortalSource,
    PythonSource,
    SocrataSource,
    Source,
    XmlSource,
)
from civicflow.scrapers.options.searches import Days, DropDown, Numbers, SearchedSource, SourceColumn

__all__ = [
    "ESRI_HOSTS",
    "AnySource",
    "ArcgisSource",
    "BaseSource",
    "CkanSource",
    "CrawledSource",
    "Days",
    "DocumentsSource",
    "DropDown",
    "Expect",
    "FileSource",
    "HtmlSource",
    "IndexedSource",
    "JsonSource",
    "LinkedSource",
    "Numbers",
    "PortalSource",
    "PythonSource",
    "SearchedSource",
    "SocrataSource",
    "Source",
    "SourceColumn",
    "Tls",
    "XmlSource",
    "web_address",
]
