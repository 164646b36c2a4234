"""Review sheets: the spreadsheet in which a person corrects a step, and the decisions that it brings back.

Every step that a person can correct uses this one sheet and one stored table. The step says what an item is
(the text in the column `original`) and which fields of it may be decided. A translation's item is a value, a
classification's is a name, and a join's could be a pair of keys with the one field `match`.

A sheet is edited in place. Each row's id says which item it is and, by a digest, what its cells held when it
was written. So an untouched row is never a correction, however old the sheet and wherever it was made.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
import sqlalchemy as sa

from civicflow.errors import InputError, suggest
from civicflow.storage import translations as stored
from civicflow.storage.translations import Correction
from civicflow.tables.columns import fold
from civicflow.tables.options import ReadOptions
from civicflow.tables.read import read_table
from civicflow.tables.write import write_table
from civicflow.text import digest, normalise
from civicflow.words import counted, listed

CellCheck = Callable[[str], str]
"""Gives the text to store for what a person typed, or raises an InputError. `str` takes any text."""

_ID = re.compile(r"v[0-9a-f]{20}(-[0-9a-f]{8})+")
# What a spreadsheet makes of text that it takes for a number, a date or a truth value, or cannot encode.
_CONVERTED = re.compile(r"(?=.*\d)[\W\d]*(\w{1,4}[\W\d]*)?|true|false|#.*|.*[?\ufffd].*", re.IGNORECASE)


def one_of(labels: Sequence[str]) -> CellCheck:
    """Return the check for a cell that holds one of these labels, however its case and spacing were typed."""

    def check(written: str) -> str:
        if written in labels:
            return written
        if meant := next((label for label in labels if fold(label) == fold(written)), None):
            return meant
        raise InputError(f"{written!r} is not one of the study's categories. {suggest(written, labels)}")

    return check


def read_text_table(content: bytes, name: str, columns: list[str]) -> pd.DataFrame:
    """Read a table that a person filled in. Its cells are normalised text, and a blank one is empty text."""
    layout = ReadOptions(types=dict.fromkeys(columns, "text"), header_row=1, first_row=2)
    table, spelling = read_table(content, name, layout, needed=columns), {fold(c): c for c in columns}
    table.columns = [spelling.get(fold(column), column) for column in table.columns]
    return table.astype("str").fillna("").map(normalise)


@dataclass(frozen=True)
class ReviewSheet:
    """What a person may decide about one step. A decision holds for its item in every later run."""

    study: str
    step: str
    fields: Mapping[str, CellCheck]
    """The columns that a person may change, each with its check."""
    scope: str = ""
    """Decisions that were made under another scope, such as another language, do not apply."""
    key: Callable[[str], str] = str
    """Two originals with the same key are one item."""

    def id(self, original: str) -> str:
        """Return the item's id. It starts with a letter, so that no spreadsheet takes it for a number."""
        return f"v{digest(self.study, self.step, self.scope, self.key(original))[:20]}"

    def decisions(self, db: sa.Engine, originals: Iterable[str]) -> dict[str, dict[str, str]]:
        """Return the stored text of each decided field, for those of these items that have one."""
        by_id: dict[str, dict[str, str]] = {}
        for kept in stored.read_corrections(db, self.study, self.step):
            if kept.field in self.fields:
                by_id.setdefault(kept.id, {})[kept.field] = kept.text
        return {item: found for item in (originals if by_id else []) if (found := by_id.get(self.id(item)))}

    def decided(self, db: sa.Engine) -> dict[str, dict[str, str]]:
        """Return every stored decision, by the original that stood in its row."""
        kept = stored.read_corrections(db, self.study, self.step)
        return self.decisions(db, [correction.original for correction in kept])

    def export(self, db: sa.Engine, table: pd.DataFrame, path: Path) -> None:
        """Write a table with the column `original` and the fields. No sheet's unimported work is lost."""
        if path.is_file():
            try:
                edits = self.edits(path)
            except InputError:
                raise InputError(
                    f"{path} exists, and is no review sheet to replace. Choose another --to."
                ) from None
            kept = self._kept(db)
            if any(kept.get((edit.id, edit.field), "") != edit.text for edit in edits):
                raise InputError(
                    f"{path} holds corrections that are not imported. Import them, or choose another --to."
                )
        write_table(self.stamped(table), path)

    def store(self, db: sa.Engine, path: Path) -> list[str]:
        """Store a sheet's changed cells, and say what came of them."""
        edits, before = self.edits(path), self._kept(db)
        stored.keep_corrections(db, self.study, self.step, edits)
        emptied = [(edit.id, edit.field) in before for edit in edits if not edit.text]
        sentences = [f"{counted(len(edits) - len(emptied), 'correction')} imported, for every later run."]
        if any(emptied):
            sentences.append(f"{counted(sum(emptied), 'correction')} withdrawn.")
        if ignored := emptied.count(False):
            sentences.append(
                f"{counted(ignored, 'emptied cell')} ignored: write the right answer in its place."
            )
        return sentences

    def stamped(self, table: pd.DataFrame) -> pd.DataFrame:
        """Return the table, plus the columns by which its changed cells are found later."""
        cells = table[["original", *self.fields]].fillna("").to_numpy()
        ids = ["-".join([self.id(original), *map(_seal, texts)]) for original, *texts in cells]
        return table.assign(**{f"{field}_was": table[field] for field in self.fields}, id=ids)

    def edits(self, path: Path) -> list[Correction]:
        """Return the changed cells of an exported sheet, and the filled cells of any added row."""
        table, plain = self.read(path), ["original", *self.fields]
        if "id" not in table and set(table) - {*plain, "note"}:
            raise InputError(
                f"{path.name} has no column id, which tells changed cells from untouched ones. Export it "
                f"again, or keep only your corrections, in the columns {listed(plain)}."
            )
        return self._edits(table, path.name)

    def filled(self, path: Path) -> list[Correction]:
        """Return every filled cell of the fields, for a command that has no database but the sheet."""
        return self._edits(self.read(path).drop(columns="id", errors="ignore"), path.name)

    def read(self, path: Path) -> pd.DataFrame:
        plain = ["original", *self.fields]
        try:
            content = path.read_bytes()
        except OSError as error:
            raise InputError(
                f"Cannot read {path}: {error.strerror}. Name the sheet that you edited."
            ) from None
        table = read_text_table(
            content, path.name, [*plain, "note", "id", *(f"{f}_was" for f in self.fields)]
        )
        if "original" not in table or not set(self.fields) & set(table):
            raise InputError(f"{path.name} needs the columns {listed(plain)}, as the review sheet has.")
        return table

    def _kept(self, db: sa.Engine) -> dict[tuple[str, str], str]:
        return {
            (kept.id, kept.field): kept.text for kept in stored.read_corrections(db, self.study, self.step)
        }

    def _edits(self, table: pd.DataFrame, name: str) -> list[Correction]:
        edits: dict[tuple[str, str], Correction] = {}
        for row in table.to_dict("records"):
            try:
                for edit in self._edits_in(row):
                    if self.key(edits.setdefault((edit.id, edit.field), edit).text) != self.key(edit.text):
                        raise InputError("it is corrected twice, in different ways. Keep one.")
            except InputError as error:
                raise InputError(f"{name}, {row['original']!r:.60}: {error}") from None
        return list(edits.values())

    def _edits_in(self, row: Mapping[str, str]) -> Iterator[Correction]:
        original, stamp = row["original"], row.get("id") or self.id(row["original"])
        item, *seals = stamp.split("-")
        if row.get("id") and not (_ID.fullmatch(stamp) and len(seals) == len(self.fields)):
            raise InputError(f"its id is not one of {self.step}'s, as the study now is. Export again.")
        for field, seal in zip(self.fields, seals or [_seal("")] * len(self.fields), strict=True):
            text = row.get(field)
            if text is None or _seal(text) == seal:
                continue
            # A spreadsheet converts a cell and its copy alike. So does "replace all", which is an edit.
            if seals and text == row.get(f"{field}_was") and _CONVERTED.fullmatch(text):
                continue
            if not original or (item != self.id(original) and not _CONVERTED.fullmatch(original)):
                raise InputError(
                    f"the original does not match its id. The sheet is not {self.step}'s, or an original was "
                    "changed, or only some columns were sorted. Export it again."
                )
            yield Correction(item, field, original, text and self.fields[field](text))


def _seal(text: str) -> str:
    return digest(text)[:8]
