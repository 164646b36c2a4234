"""Chooses a key and types from some of the rows. In doubt, it chooses what loses nothing."""

import re
from typing import Any

import pandas as pd

from civicflow.analysis.columns import IDENTIFIER, names_rows, reason_to_leave_out
from civicflow.drafting.draft import Draft
from civicflow.errors import InputError
from civicflow.scrapers.addresses import holds_secret
from civicflow.tables.cells import typed
from civicflow.tables.columns import column_type
from civicflow.tables.options import CellOptions

OWN_ID = re.compile(
    r"_?(id|uu?id|guid|objectid|globalid|ref(erence)?|number|identifier|номер|дугаар)\.?", re.I
)
ID = re.compile(r"(.*[\W_])?(id|no|nr|num|number|ref|reference|номер|дугаар|#|№)\.?|.*[a-z](?-i:I[Dd])", re.I)
CODE = re.compile(
    r"\b(код|индекс|инн|огрн|телефон|утас|регистр|tel|fax|plz|ein|isbn|account|postal|zip code)\b", re.I
)
POSITION = re.compile(r"[?&](page|p|offset|start|pos(ition)?|index|rank|row)=", re.I)
DAY_ORDERS = ("%d/%m/%Y", "%m/%d/%Y", "%d-%m-%Y", "%m-%d-%Y")


def enter_key(draft: Draft, rows: pd.DataFrame, *, whole: bool, link: str | None = None) -> None:
    """Enter a key. A name that differs in a few pages may well repeat later, so that is only offered."""
    distinct = [name for name, cells in rows.items() if _tells_apart(cells)] if len(rows) > 1 else []
    ids = [name for name in distinct if OWN_ID.fullmatch(name)]
    ids += [name for name in distinct if ID.fullmatch(name) and (whole or name == rows.columns[0])]
    if link in distinct and not any(holds_secret(url) or POSITION.search(url) for url in rows[link]):
        ids.append(link)
    names = [name for name in distinct if name != link and names_rows(rows[name])]
    names = [name for name in names if rows[name].astype("str").str.len().max() <= 100]
    names = [name for name in names if name not in draft.source.keys.get("types", ())]
    names = [name for name in names if _read(rows[name].astype("str"))[0] in ("text", "integer")]
    if sure := ids or [name for name in names if whole and len(rows) >= 5 and name in rows.columns[:2]]:
        draft.source.put(
            "key", sure[:1], f"It identifies a record: it differs in all {len(rows):,} rows seen."
        )
    else:
        advice = "No column is sure to identify a record. With a key, an edit shows as a change."
        draft.source.offer("key", names[:1] or ["COLUMN"], advice)


def _tells_apart(cells: pd.Series) -> bool:
    if column_type(cells) not in ("text", "integer") or cells.hasnans or not cells.is_unique:
        return False
    # Rows that are numbered as they stand all get other numbers when one is added.
    numbers = [str(n) for n in range(1, min(len(cells), 10) + 1)]
    counted = cells.head(10).astype("str").str.strip(" .-#()").tolist() == numbers
    return not counted or bool(re.search(r"(?i)id$", str(cells.name)))


def enter_types(draft: Draft, rows: pd.DataFrame, *, whole: bool) -> None:
    """Give a type to each column of text whose cells all prove it."""
    types = {}
    marks: dict[str, set[str]] = {"date_format": set(), "decimal": set()}
    for name, cells in rows.items():
        if column_type(cells) != "text":
            continue
        kind, values, doubt = _read(cells)
        if kind == "text" or (kind == "integer" and _is_code(cells, values)):
            draft.doubts += [left_as_text(name, doubt)] if values is None else []
            continue
        draft.doubts += [doubt] if doubt else []
        is_year = kind == "integer" and values.dropna().between(1900, 2100).all()
        # A later page may hold 2.5.
        types[name] = "number" if kind == "integer" and not (whole or is_year) else kind
        if kind in ("date", "datetime") and cells.str.match(r"\d\d?[-/]\d\d?[-/]").any():
            slash = cells.str.contains("/").any()
            marks["date_format"] |= _proved(
                values, cells, "date_format", DAY_ORDERS[:2] if slash else DAY_ORDERS[2:]
            )
        elif kind in ("integer", "number") and not doubt and cells.str.contains(r",|\.\d{3}\b").any():
            marks["decimal"] |= _proved(values, cells, "decimal", (".", ","))
    if types:
        draft.source.put("types", types, "The other columns stay text, so that codes keep their zeros.")
    for option, found in marks.items():
        if len(found) == 1:
            draft.source.put(option, found.pop(), "As the rows that were seen prove.")


def left_as_text(name: str, refusal: str) -> str:
    """Word the doubt about a column that could not be given a type."""
    cause, _, remedy = refusal.partition("\n")
    remedy = remedy if remedy.startswith("Set") else "If that means no value, list it in gaps."
    return f"{name!r} is left as text: {cause} {remedy} Then set its type in types."


def refusal_of(cells: pd.Series) -> str:
    """Return why a column of text cannot be given a type without a guess, if that is so."""
    _, values, doubt = _read(cells)
    return doubt if values is None else ""


def _read(cells: pd.Series, **options: Any) -> tuple[str, pd.Series, str]:
    """Return a column's type, its values and what was assumed, or else text, None and the reason."""
    try:
        frame = typed(cells.to_frame(), CellOptions(**options), infer=True)
    except InputError as error:
        return "text", None, str(error)
    values = frame.iloc[:, 0]
    return (
        column_type(values) if values.notna().any() else "text",
        values,
        " ".join(frame.attrs.get("notes", [])),
    )


def _proved(values: pd.Series, cells: pd.Series, option: str, choices: tuple[str, ...]) -> set[str]:
    """Return the one choice that gives these values, so that a run need not find the proof again."""
    fitting = {choice for choice in choices if values.equals(_read(cells, **{option: choice})[1])}
    return fitting if len(fitting) == 1 else set()


def _is_code(cells: pd.Series, values: pd.Series) -> bool:
    """Say whether whole numbers are codes, among which a later page may hold 00123 or 123-A."""
    name, digits = str(cells.name), cells.dropna()
    reason = reason_to_leave_out(values)
    if not digits.str.isdigit().all() or reason == "a year":
        return False
    one_length = digits.str.len().nunique() == 1 and len(digits.iloc[0]) >= 5
    is_round = (values.dropna() % 10 == 0).all()
    return bool(
        reason in (IDENTIFIER, "a code")
        or ID.fullmatch(name)
        or CODE.search(name)
        or (one_length and not is_round)
    )
