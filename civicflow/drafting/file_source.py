"""Drafts a source from a file, with the analysis that suits its table."""

import pandas as pd

from civicflow.analysis.columns import reason_to_leave_out
from civicflow.drafting.draft import Draft
from civicflow.drafting.file_tables import enter_contents
from civicflow.drafting.keys_and_types import CODE, enter_key, left_as_text, refusal_of
from civicflow.scrapers.column_types import read_options
from civicflow.scrapers.kinds import files
from civicflow.storage.archive import ArchivedPage
from civicflow.tables.columns import column_type, fold
from civicflow.tables.stack import stacked
from civicflow.words import listed

FEWEST_ROWS, FEWEST_QUESTIONS, WIDEST_SCALE = 12, 5, 10


def draft_file(draft: Draft, content: bytes, name: str) -> None:
    """Enter a file's kind, table, doubtful types and key, and an analysis if one suits it."""
    enter_contents(draft, content, name)
    if draft.source.keys["kind"] == "documents":
        return
    source = draft.model()
    tables, options = files.read(ArchivedPage(name, content, "file"), source), read_options(source)
    is_stacked = len(tables) > 1 or "links" in draft.source.keys
    if tables[0].is_feed:
        return
    rows = stacked(tables, name, options, needed=[])
    declared = {fold(column) for column in options.types}
    for column, cells in rows.items():
        if column_type(cells) == "text" and fold(column) not in declared and (why := refusal_of(cells)):
            draft.source.put("types", draft.source.keys.get("types", {}) | {column: "text"})
            draft.doubts.append(left_as_text(column, why))
    enter_key(draft, rows, whole=not is_stacked)
    if "links" in draft.source.keys:
        if key := draft.source.keys.pop("key", None):
            draft.source.offer("key", ["file", *key], 'Leave out "file" if no record is in two files.')
        return
    _enter_analysis(draft, rows)


def _enter_analysis(draft: Draft, rows: pd.DataFrame) -> None:
    key = draft.source.keys.get("key", [])
    measures = [name for name, cells in rows.items() if name not in key and not reason_to_leave_out(cells)]
    measures = [name for name in measures if not CODE.search(name)]
    if len(measures) < 2 or len(rows[measures].dropna(how="all").drop_duplicates()) < FEWEST_ROWS:
        return
    questions = [name for name in measures if rows[name].dropna().isin(range(WIDEST_SCALE + 1)).all()]
    analysis = draft.analysis
    if len(questions) >= max(FEWEST_QUESTIONS, 0.8 * len(measures)) and len(rows) >= 5 * len(questions):
        analysis.put("kind", "relate", "These look like answers on a scale. Which of them go together?")
    else:
        analysis.put("kind", "cluster", f"Do the rows fall into groups by {listed(measures)}?")
        analysis.keys |= {"id": key[0]} if key else {}
    if "text" in draft.source.keys.get("types", {}).values():
        analysis.put("columns", measures, "Without the columns whose type is in doubt.")
    analysis.put("source", draft.name)
