"""Extracting fields from a column of text: the table of checked values, its review sheet and its figures."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from datetime import date
from functools import cached_property, partial
from itertools import islice
from typing import Any

import pandas as pd
import pyarrow as pa

from civicflow.errors import InputError
from civicflow.review import ReviewSheet, one_of
from civicflow.tables.cells import typed
from civicflow.tables.columns import find_column
from civicflow.tables.options import CellOptions
from civicflow.text import digest, normalise
from civicflow.translation.answers import KnownText
from civicflow.translation.extraction.options import Extraction
from civicflow.translation.extraction.question import ExtractionQuestion, cut, halve
from civicflow.translation.extraction.quotations import Span, Value
from civicflow.translation.extraction.rows import CheckedCell, CheckedRow, TextChecker
from civicflow.translation.job import ModelJob, ModelResult
from civicflow.translation.question import DIVIDED
from civicflow.words import counted, listed

NOTHING = "(none)"
"""What a person writes on the review sheet to empty a cell."""
_DTYPES = {
    "text": "str",
    "integer": "Int64",
    "number": "float64",
    "boolean": "boolean",
    "date": pd.ArrowDtype(pa.date32()),
}


@dataclass
class ExtractedRow:
    """One row that a text gave, with any corrections."""

    code: str
    """What the review sheet calls the row."""
    cells: CheckedRow
    corrected: set[str] = field(default_factory=set)

    def __getitem__(self, name: str) -> CheckedCell:
        return self.cells.get(name) or CheckedCell()

    @property
    def is_empty(self) -> bool:
        return all(cell.value is None for cell in self.cells.values())


@dataclass
class DistinctText:
    """A text that one or more rows of the source hold, with its passages and the rows that they gave."""

    text: str
    label: str
    """What a person would call it: its document's name, or its first words."""
    count: int = 0
    parts: list[tuple[Span, KnownText]] = field(default_factory=list)
    rows: list[ExtractedRow] = field(default_factory=list)

    @property
    def unanswered(self) -> list[KnownText]:
        return [known for _, known in self.parts if known.answer is None]

    @cached_property
    def code(self) -> str:
        return f"text-{digest(normalise(self.text))[:12]}"

    def origin(self, row: ExtractedRow) -> str:
        filled = {name for name, cell in row.cells.items() if cell.value is not None}
        answered = (known.origin for _, known in self.parts if known.answer is not None)
        by_model = list(islice(answered, 1)) if filled - row.corrected or not row.corrected else []
        return ", ".join(["correction"] * bool(row.corrected) + by_model)


class Extractor(ModelJob):
    """The job of filling declared fields from a column of text."""

    group, sheet_noun = "extractions", "line"
    options: Extraction
    _is_checked = False

    def prepare(self, rows: pd.DataFrame, files: Mapping[str, bytes]) -> ExtractionQuestion:
        options, self.origin = self.options, f"{self.run.step}_origin"
        self.column = find_column(rows.columns, options.column)
        # A list of rows does not repeat its text, which may be a whole document, in each of them.
        self.source = rows.drop(columns=self.column) if options.many else rows
        self.refuse_taken([*options.columns, self.origin], self.source, "Give the field another name.")
        cells = rows[self.column].astype("str").str.replace("\0", " ")
        self.cells = cells.where(cells.str.strip() != "")
        names = rows["name"] if "name" in rows and self.column != "name" else self.cells
        self.texts: dict[str, DistinctText] = {}
        for text, name in zip(self.cells, names.astype("str").fillna(self.cells), strict=True):
            if isinstance(text, str):
                self.texts.setdefault(text, DistinctText(text, normalise(name[:200])[:100])).count += 1
        self.question = ExtractionQuestion(options)
        return self.question

    @staticmethod
    def sheet_of(study: str, step: str, options: Extraction) -> ReviewSheet:
        def check(name: str, written: str) -> str:
            return NOTHING if written.casefold() == NOTHING else spelled(_read(options, name, written))

        return ReviewSheet(study, step, {name: partial(check, name) for name in options.declared})

    def _check(self) -> None:
        """Check the stored answers against their texts, and apply the corrections. This is the slow part."""
        if self._is_checked:
            return
        self._is_checked = True
        decided: dict[str, dict[str, dict[str, str]]] = {}
        for code, fields in self.sheet.decided(self.run.db).items():
            decided.setdefault(code.partition("/")[0], {})[code] = fields
        self.lapsed = 0
        for text in self.texts.values():
            answers = [(span, known.answer) for span, known in text.parts if known.answer is not None]
            text.rows = list(self._coded(text, TextChecker(self.question, text.text).rows(answers)))
            self._correct(text, decided.get(text.code, {}))
        # What is left was decided about a text that has since changed or gone.
        self.lapsed += sum(
            len(decided[code]) for code in decided.keys() - {t.code for t in self.texts.values()}
        )

    def load(self) -> None:
        """Look up each text's passages. One that was too long for the model gives way to its own parts."""
        self._is_checked = False
        waiting = [(text, span) for text in self.texts.values() for span in cut(text.text)]
        for text in self.texts.values():
            text.parts = []
        while waiting:
            passages, divided = [text.text[start:end] for text, (start, end) in waiting], []
            found = {known.text: known for known in self.asker.look_up(passages)}
            for (text, span), passage in zip(waiting, passages, strict=True):
                if found[passage].failure == DIVIDED:
                    divided += [(text, (span[0] + start, span[0] + end)) for start, end in halve(passage)]
                else:
                    text.parts.append((span, found[passage]))
            waiting = divided
        for text in self.texts.values():
            text.parts.sort(key=lambda part: part[0])

    def _coded(self, text: DistinctText, rows: list[CheckedRow]) -> Iterator[ExtractedRow]:
        """Name each row by the words that it rests on, so that its corrections outlast a change of model."""
        seen: Counter[str] = Counter()
        for row in rows:
            basis = digest(
                sorted((name, cell.proposal if cell.doubt else cell.place) for name, cell in row.items())
            )
            seen[basis] += 1
            yield ExtractedRow(text.code + f"/{digest(basis, seen[basis])[:8]}" * self.options.many, row)

    def _correct(self, text: DistinctText, decided: dict[str, dict[str, str]]) -> None:
        rows = {row.code: row for row in text.rows}
        for code, fields in decided.items():
            if code not in rows and self.options.many and code.startswith(f"{text.code}/new"):
                rows[code] = ExtractedRow(code, {})
            try:
                values = {name: _stored(self.options, name, written) for name, written in fields.items()}
                rows[code].cells |= {name: CheckedCell(value) for name, value in values.items()}
                rows[code].corrected |= set(values)
            except (KeyError, ValueError):  # The model no longer gives the row, or the field's type changed.
                self.lapsed += 1
        text.rows = list(rows.values())

    def needed(self) -> list[KnownText]:
        texts = sorted(self.texts.values(), key=lambda text: -text.count)
        return list({known.text: known for text in texts for _, known in text.parts}.values())

    def review_rows(self) -> pd.DataFrame:
        """Return a line for each row, doubtful ones first. With `many`, each text also has a blank line."""
        self._check()
        fields, lines = list(self.options.declared), []
        for text in self.texts.values():
            codes = {row.code for row in text.rows}
            free = next(
                code for n in range(1, len(codes) + 2) if (code := f"{text.code}/new{n}") not in codes
            )
            for row in [*text.rows, *[ExtractedRow(free, {})] * self.options.many]:
                doubts = _doubts(row) + (_undone(text) if row.code in (free, text.code) else [])
                line = {"original": row.code, "document": text.label, "doubts": "; ".join(doubts)}
                for name in fields:
                    emptied = name in row.corrected and row[name].value is None
                    line[name] = NOTHING if emptied else spelled(row[name].value)
                    line |= {f"{name}_quote": row[name].quotation, f"{name}_page": spelled(row[name].page)}
                lines.append(line | {self.origin: text.origin(row) if row.code != free else ""})
        evidence = [name for name in self.options.columns if name not in fields]
        columns = ["original", "document", *fields, "doubts", *evidence, self.origin]
        return pd.DataFrame(sorted(lines, key=lambda line: not line["doubts"]), columns=columns)

    def shown(self, texts: set[str]) -> list[str]:
        self._check()
        lines = []
        for text in self.texts.values():
            if not (tried := [known for _, known in text.parts if known.text in texts]):
                continue
            lines.append(
                text.label + f" ({len(tried)} of {len(text.parts)} passages)" * (len(text.parts) > 1)
            )
            for row in text.rows:
                cells = [(name, cell) for name, cell in row.cells.items() if cell.value is not None]
                found = [
                    f"{name}: {spelled(c.value)}  (page {c.page}: {c.quotation!r:.100})" for name, c in cells
                ]
                found += [f"? {doubt}" for doubt in _doubts(row)]
                lines += [f"  {' ' if n else '-'} {line}" for n, line in enumerate(found)]
            lines += [f"  ? not done: {known.failure}" for known in tried if known.answer is None]
            if not any(cell.proposal for row in text.rows for cell in row.cells.values()):
                lines.append("  - nothing found")
        return lines

    def result(self) -> ModelResult:
        """Return the source's columns with the new ones beside them."""
        self._check()
        places, rows = [], []
        for place, cell in enumerate(self.cells):
            text = self.texts.get(cell)
            found = [(row, text.origin(row)) for row in text.rows] if text else []
            if self.options.many:
                found = [(row, origin) for row, origin in found if not row.is_empty]
            elif not found:
                found = [(ExtractedRow("", {}), "")]
            places += [place] * len(found)
            rows += found
        added = {}
        for name, declared in self.options.declared.items():
            cells = [row[name] for row, _ in rows]
            added[name] = pd.array([cell.value for cell in cells], _DTYPES[declared.type])
            added[f"{name}_quote"] = pd.array([cell.quotation or None for cell in cells], "str")
            added[f"{name}_page"] = pd.array([cell.page for cell in cells], "Int64")
        added[self.origin] = pd.array([origin or None for _, origin in rows], "str")
        table = pd.concat([self.source.iloc[places].reset_index(drop=True), pd.DataFrame(added)], axis=1)
        table.attrs = {k: v for k, v in self.source.attrs.items() if not (self.options.many and k == "key")}
        figures = self._figures(len(table))
        return ModelResult(table, figures, self._notes(figures))

    def _figures(self, rows: int) -> dict[str, Any]:
        texts = list(self.texts.values())
        unfinished = [text for text in texts if text.unanswered]
        outcomes = {
            name: dict.fromkeys(["checked", "withheld", "corrected"], 0) for name in self.options.declared
        }
        doubts: Counter[str] = Counter()
        for row in (row for text in texts for row in text.rows):
            for name, cell in row.cells.items():
                if name in row.corrected or cell.proposal:
                    outcome = (
                        "corrected" if name in row.corrected else "withheld" if cell.doubt else "checked"
                    )
                    outcomes[name][outcome] += 1
                doubts.update([cell.doubt] * bool(cell.doubt))
        return {
            "source": self.options.source,
            "column": self.options.column,
            "rows": rows,
            "blank_rows": int(self.cells.isna().sum()),
            "texts": len(texts),
            "texts_without_values": sum(not t.unanswered and all(r.is_empty for r in t.rows) for t in texts),
            "passages": len(self.needed()),
            "remaining": len(unfinished),
            "remaining_rows": sum(text.count for text in unfinished),
            "fields": outcomes,
            "models": self.models(),
            "doubtful": doubts.total(),
            "doubts": dict(doubts.most_common()),
            "failed": [
                {"value": text.label, "rows": text.count, "reason": known.failure}
                for text in unfinished
                for known in text.unanswered
                if known.failure
            ],
            **self.use(),
        }

    def _notes(self, figures: dict[str, Any]) -> list[str]:
        total = sum(map(Counter, figures["fields"].values()), Counter[str]())
        texts, remaining = counted(figures["texts"], "text"), figures["remaining"]
        read = f"{figures['texts'] - remaining:,} of {texts}" if remaining else texts
        first = (
            f"{counted(total['checked'], 'value')} extracted from {read} into "
            f"{counted(figures['rows'], 'row')}, {self.by_whom()}. Each has a quotation from its text."
        )
        if total["corrected"]:
            first += f" People corrected {counted(total['corrected'], 'cell')}."
        if total["withheld"]:
            first += f" {counted(total['withheld'], 'value')} failed the check and left an empty cell."
        if total["withheld"] or remaining:
            first += " Counts and sums may be too low."
        notes = [first]
        if total["withheld"]:
            kinds = "; ".join(f"{count:,} as {doubt}" for doubt, count in figures["doubts"].items())
            notes.append(
                f"Withheld: {kinds}. `civicflow extractions review` writes a sheet in which to decide."
            )
        waiting = f"{counted(remaining, 'text')} {'is' if remaining == 1 else 'are'} not read in full"
        notes += self.remarks(waiting, [(failed["value"], failed["reason"]) for failed in figures["failed"]])
        if blank := figures["blank_rows"]:
            notes.append(
                f"{self.options.column} is blank in {counted(blank, 'row')} of {self.options.source}."
            )
        if without := figures["texts_without_values"]:
            notes.append(f"{counted(without, 'text')} gave no value.")
        if judged := [name for name, declared in self.options.declared.items() if declared.is_judgement]:
            notes.append(
                f"For {listed(judged)} only the quotation is checked: the value is the model's judgement."
            )
        if self.lapsed:
            notes.append(
                f"Not applied: the corrections of {counted(self.lapsed, 'row')} whose text, answer or "
                "field has since changed. Review again."
            )
        return notes


def _doubts(row: ExtractedRow) -> list[str]:
    return [f"{name}: {cell.doubt} ({cell.proposal})" for name, cell in row.cells.items() if cell.doubt]


def _undone(text: DistinctText) -> list[str]:
    reasons = dict.fromkeys(known.failure for known in text.unanswered)
    return [f"not done: {reason}" if reason else "not done" for reason in reasons]


def _read(options: Extraction, name: str, written: str) -> Value | None:
    """Return what a person typed, in the field's type. Numbers and dates are read as in any table."""
    declared = options.declared[name]
    if declared.type == "text":
        return one_of(declared.categories)(written) if declared.categories else written
    reading = CellOptions(
        types={name: declared.type}, decimal=options.decimal, date_format=options.date_format
    )
    try:
        [value] = typed(pd.DataFrame({name: [written]}), reading, infer=False)[name].tolist()
    except InputError:
        value = None
    if pd.isna(value):
        example = {"date": "2024-03-31", "boolean": "true", "integer": "1500"}.get(declared.type, "1500.50")
        raise InputError(
            f"{name} cannot be read from {written!r}. Write it like {example}, or write {NOTHING}."
        )
    return value  # type: ignore[no-any-return]


def _stored(options: Extraction, name: str, written: str) -> Value | None:
    """Read a stored correction, which `spelled` wrote, in the field's type."""
    declared = options.declared[name]
    if written == NOTHING:
        return None
    if declared.categories:
        return one_of(declared.categories)(written)
    if declared.type == "boolean":
        return {"true": True, "false": False}[written]
    readers: dict[str, Any] = {"text": str, "integer": int, "number": float, "date": date.fromisoformat}
    value: Value = readers[declared.type](written)
    return value


def spelled(value: Value | None) -> str:
    """Write a value as the review sheet shows it."""
    if isinstance(value, bool):
        return str(value).lower()
    return (
        "" if value is None else re.sub(r"\.0$", "", str(value)) if isinstance(value, float) else str(value)
    )
