"""A report as one HTML page that needs no network."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache
from importlib.metadata import version
from importlib.resources import files

import jinja2
from markupsafe import Markup

from civicflow.report import charts, listings, publication
from civicflow.report.blocks import Block, Bullets, Chart, Choice, Heading, Paragraph, Section
from civicflow.report.contents import Entry, Report
from civicflow.report.wording import singular
from civicflow.words import to_the_minute

LIBRARIES = ("civicflow", "pandas", "numpy", "scipy", "scikit-learn")


@dataclass(frozen=True)
class Chapter:
    title: str
    blocks: list[Block]


@cache
def plotly() -> str:
    """The library that draws the charts: 5 MB of each page."""
    return (files("plotly") / "package_data" / "plotly.min.js").read_text(encoding="utf-8")


@cache
def templates() -> jinja2.Environment:
    pages = jinja2.Environment(
        loader=jinja2.PackageLoader("civicflow.report"),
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
    chapters = [chapter for chapter in _chapters(report) if chapter.blocks]
    charted = any(isinstance(block, Chart | Choice) for chapter in chapters for block in chapter.blocks)
    return (
        templates()
        .get_template("report.html")
        .render(
            report=report,
            chapters=chapters,
            publication=publication,
            written=datetime.now(UTC),
            versions={name: version(name) for name in LIBRARIES},
            plotly=Markup(plotly()) if charted else "",
        )
    )


def in_notebook(title: str, section: Section) -> str:
    """An analysis's section as a notebook's cell shows it."""
    return framed(
        render(Report(title, [Entry("analyses", "result", section)], command="")), section.sentences
    )


def framed(page: str, sentences: Iterable[str]) -> str:
    """A frame keeps the page's styles and scripts from the notebook's. Without frames, the sentences show."""
    return templates().get_template("notebook.html").render(page=page, sentences=sentences)


def _chapters(report: Report) -> Iterator[Chapter]:
    """All that follows the findings."""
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
    if report.skipped:
        yield Heading("Skipped")
        yield Bullets([f"{name}: {why}" if why else name for name, why in report.skipped.items()])
