"""A translation's distinct values as a table for a person to read."""

from collections.abc import Sequence

import pandas as pd

from civicflow.errors import InputError
from civicflow.translation.columns import HOW_TO_SET_A_MODEL
from civicflow.translation.doubts import doubts
from civicflow.translation.translator import Translator, Value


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
