"""What a run tells Prefect: the artifacts on its page, and the events that notifications hang on."""

import html
import re
from base64 import b64encode

from prefect.artifacts import create_image_artifact, create_link_artifact, create_markdown_artifact
from prefect.events import emit_event

from civicflow.report.blocks import COLOURS
from civicflow.report.contents import Report

MOST_BARS = 12
CHANGED = "civicflow.source.changed"
QUIET = "civicflow.source.quiet"


def announce(event: str, study: str, source: str, summary: str) -> None:
    """An event carries counts, never records."""
    resource = {
        "prefect.resource.id": f"civicflow.source.{study}.{source}",
        "prefect.resource.name": f"{source} in {study}",
    }
    emit_event(event, resource, payload={"study": study, "summary": summary})


def publish(report: Report, url: str | None) -> None:
    if url:
        create_link_artifact(url, link_text="Open the report", key="report", description="The full report")
    create_markdown_artifact(_summary(report, url), key="summary", description="What the run found")
    charts = {entry.name: entry.section.glance for entry in report.group("analyses") if entry.section.glance}
    sources = {entry.name: entry.section.figures["rows"] for entry in report.group("sources")}
    for name, bars in (charts or {"each source": sources}).items():
        if bars:
            create_image_artifact(
                _bar_chart(f"Rows in {name}", bars), key="chart", description=f"Rows in {name}"
            )


def _summary(report: Report, url: str | None) -> str:
    lines = [f"[Open the report]({url})", ""] if url else []
    if report.generated:
        lines += ["**Generated data**, for practice.", ""]
    lines += [f"- **{_text(name)}** did not finish: {_text(cause)}" for name, cause in report.failed.items()]
    for entry in report.group("analyses"):
        verdict = (
            f" (verdict: {entry.section.figures['verdict']})" if "verdict" in entry.section.figures else ""
        )
        lines += ["", f"### {_text(entry.name)}{verdict}"]
        lines += [f"- {_text(sentence)}" for sentence in entry.section.sentences]
    counts = ("rows", "added", "changed", "removed", "requests")
    lines += ["", f"| source | {' | '.join(counts)} |", f"|---|{'--:|' * len(counts)}"]
    for entry in report.group("sources"):
        lines.append(
            f"| {_text(entry.name)} | {' | '.join(f'{entry.section.figures[count]:,}' for count in counts)} |"
        )
    for entry in (entry for entry in report.entries if entry.table is None):  # Columns from a model.
        lines += ["", f"### {_text(entry.name)}", *(f"- {_text(f)}" for f in entry.section.findings)]
    return "\n".join(lines)


def _text(text: str) -> str:
    """Text that Markdown shows as it is."""
    return re.sub(r"[\\`*_\[\]<>|!#&~:]", r"\\\g<0>", " ".join(text.split()))


def _bar_chart(title: str, bars: dict[str, int]) -> str:
    """An SVG picture as a data: address, which needs no server and no plotting library."""
    shown, largest = list(bars.items())[:MOST_BARS], max(bars.values()) or 1
    parts = [f'<text x="8" y="24" font-weight="bold">{html.escape(title)}</text>']
    for place, (label, value) in enumerate(shown):
        top, width = 40 + 30 * place, 330 * value / largest
        parts += [
            f'<text x="190" y="{top + 16}" text-anchor="end">{html.escape(label[:24])}</text>',
            f'<rect x="200" y="{top}" width="{width:.0f}" height="22" fill="{COLOURS[0]}"/>',
            f'<text x="{208 + width:.0f}" y="{top + 16}">{value:,}</text>',
        ]
    picture = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="620" height="{50 + 30 * len(shown)}" '
        f'font-family="sans-serif" font-size="14">'
        f'<rect width="100%" height="100%" fill="#fff"/>{"".join(parts)}</svg>'
    )
    return f"data:image/svg+xml;base64,{b64encode(picture.encode()).decode()}"
