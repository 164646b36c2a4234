"""The artifacts on a run's page in Prefect's UI."""

import re
from uuid import UUID

from prefect import get_client
from prefect.artifacts import create_link_artifact, create_markdown_artifact
from prefect.client.schemas.filters import ArtifactFilter

from civicflow.report.contents import Report

MOST_BARS, LONGEST_BAR = 12, 30


def publish(report: Report, url: str | None) -> None:
    """Put a link to the report, a summary and a chart on the run's page."""
    if url:
        create_link_artifact(url, link_text="Open the report", key="report", description="The full report")
    create_markdown_artifact(_summary(report, url), key="summary", description="What the run found")
    charts = {entry.name: entry.section.glance for entry in report.group("analyses") if entry.section.glance}
    sources = {entry.name: entry.section.figures["rows"] for entry in report.group("sources")}
    if drawn := [
        _bar_chart(name, bars) for name, bars in (charts or {"each source": sources}).items() if bars
    ]:
        create_markdown_artifact("\n\n".join(drawn), key="chart", description="Rows at a glance")


def withdraw(flow_run: UUID) -> None:
    """Delete what an earlier try of this run published, since it is no longer true."""
    ours = ArtifactFilter(
        flow_run_id={"any_": [flow_run]}, key={"any_": ["report", "summary", "chart", "progress"]}
    )
    with get_client(sync_client=True) as client:
        for artifact in client.read_artifacts(artifact_filter=ours):
            client.delete_artifact(artifact.id)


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
    """Escape a text, so that Markdown shows it as it is."""
    return re.sub(r"[\\`*_\[\]<>|!#&~:]", r"\\\g<0>", " ".join(text.split()))


def _bar_chart(name: str, bars: dict[str, int]) -> str:
    """Draw bars with characters. For a picture, Prefect's UI would print its whole address."""
    largest, lines = max(bars.values()) or 1, [f"| Rows in {_text(name)} | | |", "|---|--:|---|"]
    for label, value in list(bars.items())[:MOST_BARS]:
        lines.append(f"| {_text(label)} | {value:,} | {'█' * round(LONGEST_BAR * value / largest)} |")
    return "\n".join(lines)
