"""Writing a run's folder: report.html, public.html, results.json and tables/."""

import tempfile
from dataclasses import replace
from pathlib import Path

import orjson

from civicflow.errors import InputError
from civicflow.report.contents import Report
from civicflow.report.folder import keep_last_good, move_in
from civicflow.report.page import render
from civicflow.report.publication import for_publication
from civicflow.tables.write import write_table


def write_report(out: Path, report: Report) -> Path:
    """Write the whole output and return the report's path.

    The files are made aside and then moved in, so a failure leaves the last run's output as it was.
    """
    tables = {f"tables/{e.name}.csv": e.table for e in report.entries if e.table is not None}
    for entry in report.entries:
        if (problems := entry.section.problems) is not None and len(problems):
            tables[f"tables/{entry.name}-problems.csv"] = problems
    options = orjson.OPT_INDENT_2 | orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_NON_STR_KEYS
    try:
        (out / "tables").mkdir(parents=True, exist_ok=True)
        kept = keep_last_good(out, [*report.failed, *report.skipped])
        report = replace(report, failed=_naming(kept, report.failed), skipped=_naming(kept, report.skipped))
        pages = {"report.html": report, "public.html": for_publication(report)}
        with tempfile.TemporaryDirectory(dir=out, prefix=".writing-") as folder:
            aside = Path(folder)
            (aside / "tables").mkdir()
            for name, table in tables.items():
                write_table(table, aside / name)
            for name, version in pages.items():
                (aside / name).write_text(render(version), encoding="utf-8")
            (aside / "results.json").write_bytes(orjson.dumps(report.figures(), option=options))
            for name in ("report.html", "results.json"):  # They hold individual rows, as the tables do.
                (aside / name).chmod(0o600)
            move_in(aside, out, [*tables, *pages, "results.json"], kept.values())
    except OSError as error:
        raise InputError(
            f"Cannot write to {out}: {error.strerror}. Close its files, or choose another folder with --out."
        ) from None
    return out / "report.html"


def _naming(kept: dict[str, str], reasons: dict[str, str]) -> dict[str, str]:
    return {
        name: f"{reason} Its last good table is kept as {kept[name]}." if name in kept else reason
        for name, reason in reasons.items()
    }
