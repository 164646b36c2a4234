"""A report as one HTML page that needs no network."""

from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache
from importlib.metadata import version
from importlib.resources import files

import jinja2
import pandas as pd
from markupsafe import Markup

from civicflow.report import charts, listings, publication
from civicflow.report.blocks import Block, Bullets, Chart, Choice, Heading, Listing, Paragraph, Section
from civicflow.report.contents import Entry, Report
from civicflow.report.packing import packed
from civicflow.report.wording import capitalised, readable, singular
from civicflow.words import to_the_minute

LIBRARIES = ("civicflow", "pandas", "numpy", "scipy", "scikit-learn")
WHOLE_TABLES = ("sources", "extractions", "tables")
"""The groups of steps whose tables the working version holds."""
BYTES_OF_WHOLE_TABLES = 24_000_000
"""Before packing. They share it equally, and none has more than a quarter."""


@dataclass(frozen=True)
class Opening:
    """The first screen. Sentences stand under their analysis's title, or under none if it is the only one."""

    answers: dict[str, list[str]]
    trust: dict[str, list[str]]
    further: dict[str, list[str]]


@dataclass(frozen=True)
class Chapter:
    title: str
    blocks: list[Block]


@cache
def packed_plotly() -> Future[str]:
    """Start packing the library that draws the charts, in a thread. It makes 1.8 MB of each page."""
    library = files("plotly") / "package_data" / "plotly.min.js"
    return ThreadPoolExecutor(1).submit(lambda: packed(library.read_bytes()))


@cache
def templates() -> jinja2.Environment:
    pages = jinja2.Environment(
        loader=jinja2.PackageLoader("civicflow.report"),
        bytecode_cache=jinja2.FileSystemBytecodeCache(),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    pages.filters |= {
        "drawing": charts.drawing,
        "printed": listings.printed,
        "minute": lambda moment: to_the_minute(moment.astimezone()),
        "kind": lambda block: type(block).__name__,
    }
    return pages


def render(report: Report) -> str:
    """Return the report's page as HTML."""
    chapters = [chapter for chapter in _chapters(report) if chapter.blocks]
    charted = any(isinstance(block, Chart | Choice) for chapter in chapters for block in chapter.blocks)
    return (
        templates()
        .get_template("report.html")
        .render(
            report=report,
            opening=_opening(report.group("analyses")),
            chapters=chapters,
            bytes_of_a_table=BYTES_OF_WHOLE_TABLES // max(len(_with_tables(report)), 4),
            publication=publication,
            written=datetime.now(UTC),
            versions={name: version(name) for name in LIBRARIES},
            plotly=Markup(packed_plotly().result()) if charted else "",
        )
    )


def in_notebook(title: str, section: Section) -> str:
    """An analysis's section as a notebook's cell shows it."""
    return framed(
        render(Report(title, [Entry("analyses", "result", section)], command="")), section.sentences
    )


def framed(page: str, sentences: Iterable[str]) -> str:
    """Put a page in a frame, apart from a notebook's styles. Where frames are off, the sentences show."""
    return templates().get_template("notebook.html").render(page=page, sentences=sentences)


def _opening(analyses: list[Entry]) -> Opening:
    """Arrange the analyses' sentences for the first screen. What bears on all of them is said once."""
    titles = [capitalised(readable(entry.name)) for entry in analyses]
    if len(set(titles)) < len(titles):
        titles = [entry.name for entry in analyses]
    sections = {
        title * (len(analyses) > 1): entry.section for title, entry in zip(titles, analyses, strict=True)
    }
    first, *others = [section.trust for section in sections.values()] or [[]]
    shared = [sentence for sentence in first if others and all(sentence in trust for trust in others)]
    parts = (
        {title: section.findings[: section.answer] for title, section in sections.items()},
        {title: [said for said in section.trust if said not in shared] for title, section in sections.items()}
        | {"All of the findings": shared},
        {title: section.findings[section.answer :] for title, section in sections.items()},
    )
    return Opening(*({title: said for title, said in part.items() if said} for part in parts))


def _chapters(report: Report) -> Iterator[Chapter]:
    """Yield the chapters that follow the findings."""
    changes = [entry.section.changes for entry in report.entries if entry.section.changes]
    said = [sentence for section in changes for sentence in section.findings]
    listed = [block for section in changes for block in section.blocks]
    yield Chapter("Since the last run", [Bullets(said), *listed] if said else [])
    analyses = report.group("analyses")
    for entry in analyses:
        yield Chapter(f"Evidence: {entry.name}" if len(analyses) > 1 else "Evidence", entry.section.blocks)
    yield Chapter("Method and sources", list(_method(report)))


def _method(report: Report) -> Iterator[Block]:
    for entry in report.entries:
        if entry.group != "analyses":
            yield Heading(f"{singular(entry.group).title()}: {entry.name}")
            yield Paragraph(" ".join(entry.section.sentences))
            yield from entry.section.blocks
            if entry.table is not None and entry.group in WHOLE_TABLES:
                yield _whole_table(entry.name, entry.table)
    if report.skipped:
        yield Heading("Skipped")
        yield Bullets([f"{name}: {why}" if why else name for name, why in report.skipped.items()])


def _with_tables(report: Report) -> list[Entry]:
    return [entry for entry in report.entries if entry.table is not None and entry.group in WHOLE_TABLES]


def _whole_table(name: str, table: pd.DataFrame) -> Listing:
    """List a step's table, without the outlines of areas, which would fill the page."""
    shown = table.drop(columns="geometry", errors="ignore") if table.shape[1] > 1 else table
    lacking = " The outlines are left out here." * (shown.shape != table.shape)
    caption = f"The whole table is in tables/{name}.csv.{lacking}"
    return Listing(f"The table {name}", shown, caption, searchable=True, as_stored=True)
