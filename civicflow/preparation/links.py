"""Joins on similar names area by area, applies people's decisions, and makes the review sheet."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import sqlalchemy as sa
from numpy.typing import NDArray

from civicflow.analysis.names import heading_has
from civicflow.errors import InputError, suggest
from civicflow.preparation.matching import loose, partners
from civicflow.preparation.names import PERSON_COLUMN, parse
from civicflow.preparation.similar import LACKS_KIND, Link, link_names
from civicflow.review import ReviewSheet
from civicflow.steps import Context
from civicflow.storage.database import open_database
from civicflow.tables.keys import SEPARATOR
from civicflow.text import normalise

NO_MATCH = "none"
"""What a person writes for a name that the other table does not have."""
DECIDED = "decided by a person"
COLUMNS = ["original", "match", "guess", "other_guesses", "rows", "why"]
PEOPLE = 0.3
"""A column is people's names if this share of it looks like them. Few given names are known."""
A_LIST = 0.95
"""A table lists each thing once if this share of its rows have a name of their own."""


def refuse_people(*columns: pd.Series) -> None:
    """Refuse to link by similar names a column that seems to hold people's."""
    for cells in columns:
        names = cells.dropna().astype("str").drop_duplicates().head(2000)
        people = sum(parse(name).may_be_a_person for name in names)
        if heading_has(cells.name, PERSON_COLUMN) or people > max(PEOPLE * len(names), 1):
            raise InputError(
                f"{cells.name} seems to hold people's names, and two people can share one. "
                'Join on an identifier: match = "similar" is for places and organisations.'
            )


def link_keys(
    keys: pd.Series, other_keys: pd.Series, equal: NDArray[np.intp], other: str, decided: Mapping[str, str]
) -> tuple[NDArray[np.intp], list[dict[str, Any]]]:
    """Return each distinct key's place among the other table's, and the rows of the review sheet.

    `equal` holds the places of the keys that are equal. A key's last part is its name, and the rest its area.
    """
    rows, other_rows = keys.value_counts(sort=False), other_keys.value_counts(sort=False)
    (areas, names), (other_areas, other_names) = _split(rows.index), _split(other_rows.index)
    ours, theirs = areas.unique(), other_areas.unique()
    area_of = partners(ours, theirs, keys_differ=False)[ours.get_indexer(areas)]
    members, places = defaultdict(list), defaultdict[int, dict[str, int]](dict)
    for n, area in enumerate(area_of):
        members[area].append(n)
    for place, area in enumerate(theirs.get_indexer(other_areas)):
        places[area][other_names[place]] = place

    found, sheet, is_a_list = equal.copy(), [], (rows == 1).sum() >= A_LIST * len(keys)
    items, counts, repeated = (
        [_item(other, key) for key in rows.index],
        rows.tolist(),
        other_rows.to_numpy() > 1,
    )
    for area, here in members.items():
        candidates = places[area]
        links = {n: _decided(decided[items[n]], [*candidates]) for n in here if items[n] in decided}
        taken = {names[n]: other_names[equal[n]] for n in here if equal[n] >= 0 and n not in links}
        waiting = [n for n in here if equal[n] < 0 and n not in links]
        similar = link_names([names[n] for n in waiting], [*candidates], taken) if waiting else {}
        for n in here:
            link = links.get(n) or (similar[names[n]] if equal[n] < 0 else Link(taken[names[n]], ""))
            if link.match and repeated[candidates[link.match]]:
                link = Link(None, "the other table has several rows of that name", [link.match])
            elif link.why == LACKS_KIND and is_a_list and counts[n] > 1 and not parse(names[n]).kinds:
                link = Link(None, "this table has several rows of that name", link.guesses)
            found[n] = candidates[link.match] if link.match else -1
            sheet += [_sheet_row(items[n], link, counts[n])] if link.why else []
    return found, sheet


def _decided(decision: str, candidates: list[str]) -> Link:
    """Return the link that a person wrote. Its case, spacing and accents may differ from the name's."""
    if decision in candidates:
        return Link(decision, DECIDED)
    wanted, *written = loose(pd.Index([decision, *candidates]))
    meant = [name for name, key in zip(candidates, written, strict=True) if key == wanted]
    if len(meant) == 1 or decision.casefold() == NO_MATCH:
        return Link(meant[0] if meant else None, DECIDED)
    return Link(None, f"the sheet says {decision}, which the other table does not have")


def _split(keys: pd.Index) -> tuple[pd.Index, list[str]]:
    parts = [key.rpartition(SEPARATOR) for key in keys]
    return pd.Index([part[0] for part in parts], dtype="str"), [part[2] for part in parts]


def names_by_area(keys: pd.Series, other_keys: pd.Series, other: str) -> dict[str, list[str]]:
    """Return the other table's names in each of this table's areas, under the start of that area's items."""
    ours = _split(pd.Index(keys.dropna().unique()))[0].unique()
    areas, names = _split(pd.Index(other_keys.dropna().unique()))
    grouped = pd.Series(names, dtype=object).groupby(areas, sort=False).agg(list)
    found = partners(ours, grouped.index, keys_differ=False)
    return {
        _item(other, area + SEPARATOR * bool(area)): grouped.iloc[place] if place >= 0 else []
        for area, place in zip(ours, found, strict=True)
    }


@dataclass(frozen=True)
class MatchSheet(ReviewSheet):
    choices: Mapping[str, list[str]] = field(default_factory=dict)

    def store(self, db: sa.Engine, path: Path) -> list[str]:
        """Refuse a name that the other table did not have in the last run."""
        for edit in self.edits(path):
            area = max(filter(normalise(edit.original).startswith, self.choices), key=len, default=None)
            if edit.text and area and _decided(edit.text, self.choices[area]).why != DECIDED:
                raise InputError(
                    f"{path.name}, {edit.original!r:.60}: the other table has no {edit.text!r} there. "
                    f"{suggest(edit.text, [*self.choices[area], NO_MATCH])}"
                )
        return super().store(db, path)


def match_sheet(study: str, step: str, choices: Mapping[str, list[str]] = {}) -> MatchSheet:
    return MatchSheet(study, step, {"match": str}, key=normalise, choices=choices)


def decisions(context: Context) -> dict[str, str]:
    """Return the match that a person gave to each item. Outside a study, nothing is stored."""
    if not context.study:
        return {}
    decided = match_sheet(context.study, context.name).decided(open_database())
    return {original: fields["match"] for original, fields in decided.items()}


def _item(other_table: str, key: str) -> str:
    """Write a name as the sheet knows it: `population: NM / Dona Ana`."""
    return normalise(f"{other_table}: {key.replace(SEPARATOR, ' / ')}")


def _sheet_row(item: str, link: Link, rows: int) -> dict[str, Any]:
    guess, *others = [name for name in link.guesses if name != link.match] or [""]
    match = link.match or NO_MATCH * (link.why == DECIDED)
    cells = [item, match, guess, "; ".join(others), rows, link.why]
    return dict(zip(COLUMNS, cells, strict=True))


def sheet_rows(links: list[dict[str, Any]]) -> pd.DataFrame:
    """List the names that wait for a person, those of the most rows first, and then the linked ones."""
    return pd.DataFrame(sorted(links, key=lambda row: (bool(row["match"]), -row["rows"])), columns=COLUMNS)
