"""A translation's distinct values as a table for a person to read."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from civicflow.errors import InputError
from civicflow.tables.write import write_table
from civicflow.translation.columns import HOW_TO_SET_A_MODEL
from civicflow.translation.corrections import Corrections
from civicflow.translation.doubts import doubts
from civicflow.translation.translator import Translator, Value
from civicflow.words import counted


def listing(translator: Translator, values: Sequence[Value]) -> pd.DataFrame:
    found, fields = doubts(translator), translator.job.options.fields

    def row(value: Value) -> list[object]:
        flags = [
            f"{kind}: {detail}" if detail else kind for kind, detail in found.get(value.original, {}).items()
        ]
        if len(value.answer) < len(fields):
            flags.append(f"not done: {value.failure}" if value.failure else "not done")
        origins = dict.fromkeys(value.origins[field] for field in fields if field in value.origins)
        answer = [value.answer.get(field, "") for field in fields]
        return [value.original, value.rows, *answer, "; ".join(flags), ", ".join(origins)]

    return pd.DataFrame(map(row, values), columns=["original", "rows", *fields, "doubts", "origin"])


def write_sheet(translator: Translator, path: Path) -> pd.DataFrame:
    """Write every value, the most frequent first."""
    return replace_sheet(translator.corrections, listing(translator, translator.values), path)


def replace_sheet(corrections: Corrections, table: pd.DataFrame, path: Path) -> pd.DataFrame:
    """Write a table for review. A file is replaced only if no work is lost with it."""
    if path.is_file():
        try:
            edits, kept = corrections.edits(path.read_bytes(), path.name), corrections.read()
        except InputError:
            raise InputError(
                f"{path} exists, and is no review sheet to replace. Choose another --to."
            ) from None
        if any(kept.get((edit.id, edit.field), "") != edit.text for edit in edits):
            raise InputError(
                f"{path} holds corrections that are not imported. Import them, or choose another --to."
            )
    sheet = corrections.stamped(table)
    write_table(sheet, path)
    return sheet


def import_sheet(corrections: Corrections, path: Path) -> list[str]:
    """Store a sheet's changed cells, and say what came of them."""
    try:
        content = path.read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Name the sheet that you edited.") from None
    edits, before = corrections.edits(content, path.name), corrections.read()
    corrections.keep(edits)
    emptied = [(edit.id, edit.field) in before for edit in edits if not edit.text]
    sentences = [f"{counted(len(edits) - len(emptied), 'correction')} imported, for every later run."]
    if any(emptied):
        sentences.append(f"{counted(sum(emptied), 'correction')} withdrawn.")
    if ignored := emptied.count(False):
        sentences.append(f"{counted(ignored, 'emptied cell')} ignored: write the right answer in its place.")
    return sentences


def trial(translator: Translator, size: int) -> pd.DataFrame:
    """Have a few values answered: the most frequent, and others evenly down to the rarest.

    They are the same ones each time, so that two trials can be compared.
    """
    if not translator.settings.configured:
        raise InputError(f"A trial needs a model. {HOW_TO_SET_A_MODEL}")
    fields = translator.job.options.fields
    models = [v for v in translator.values if any(v.origins.get(f, "model") == "model" for f in fields)]
    chosen, rest = models[: size // 3], models[size // 3 :]
    more = min(size - len(chosen), len(rest))
    chosen += [rest[place * len(rest) // more] for place in range(more)]
    originals = {value.original for value in chosen}
    if unanswered := [value for value in translator.to_send() if value.original in originals]:
        translator.send(unanswered, ask_for_shutdown=True)
    return listing(translator, chosen)
