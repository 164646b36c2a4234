"""Finding stored records by study, source, origin and time."""

import tomllib
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, date, datetime, time
from pathlib import Path

import numpy as np
import pandas as pd
import sqlalchemy as sa

from civicflow.errors import InputError, suggest
from civicflow.progress import log
from civicflow.storage import cells
from civicflow.storage.database import describe, open_database, transaction
from civicflow.storage.dataset import DECLARED, Dataset
from civicflow.storage.loads import State, datasets, latest, loads, states
from civicflow.storage.records import read
from civicflow.storage.versions import Versions, current_ids
from civicflow.tables.columns import distinct_names, fold
from civicflow.words import listed

When = int | str | date | datetime
"""A run's number, a day or a moment."""


def records(
    study: str | Path, source: str, as_of: When | None = None, origin: str | Path | None = None
) -> pd.DataFrame:
    """Return a source's stored rows, as collected: before any correction or translation.

    `study` is a name or a study file. `as_of` is a run's number, a moment, or a day, which stands for its
    end; without a zone, it is in this machine's. `origin` is "declared", for the study's own source, or what
    was given to `--input`. The result's `attrs` say which origin, run and time it comes from.
    """
    dataset, state = load_as_of(study, source, as_of, origin)
    rows = read(open_database(), state.load)
    rows.attrs = {"origin": dataset.origin, "run": state.run, "collected": stamp(state.loaded_at)}
    rows.attrs |= {"imported": state.imported} if state.imported else {}
    return rows


def versions(study: str | Path, source: str, origin: str | Path | None = None) -> pd.DataFrame:
    """Return every version of a source's rows, with when it was first collected and when first no longer.

    Those times, in UTC, are the last two columns: `valid_from` and `valid_to`, which is blank while current.
    """
    with transaction(open_database()) as connection:
        number = _usual(stored(connection, study, source, origin))
        known, table = states(connection, loads.c.dataset == number)[::-1], Versions(connection, number)
        began = np.full(table.last_id() + 1, np.datetime64("NaT", "us"))
        parts, ids = [], current_ids(connection, known[0])
        for state, following in zip(known, [*known[1:], None], strict=True):
            began[ids[np.isnat(began[ids])]] = state.loaded_at.astimezone(UTC).replace(tzinfo=None)
            later = current_ids(connection, following)
            if len(ended := ids[~np.isin(ids, later)]) or not following:
                until = following.loaded_at.astimezone(UTC).replace(tzinfo=None) if following else None
                rows = cells.to_frame(table.as_of(state, ended, state.columns))
                parts.append((rows, began[ended], np.full(len(ended), until, "datetime64[us]")))
            ids = later
    frames, starts, ends = zip(*parts, strict=True)
    spelled = {fold(name): name for frame in frames for name in frame}
    rows = pd.concat([f.rename(columns=lambda name: spelled[fold(name)]) for f in frames], ignore_index=True)
    rows = rows.astype({name: "str" for name in rows if rows[name].dtype == object})  # Its type has changed.
    start, end = distinct_names([*rows, "valid_from", "valid_to"])[-2:]
    rows[start], rows[end] = np.concatenate(starts), np.concatenate(ends)
    return rows.sort_values(start, kind="stable", ignore_index=True)


def load_as_of(
    study: str | Path, source: str, as_of: When | None, origin: str | Path | None
) -> tuple[Dataset, State]:
    with open_database().connect() as connection:
        known = stored(connection, study, source, origin)
        number = _usual(known)
        state = state_as_of(connection, number, as_of)
        if state is None:
            first = states(connection, loads.c.dataset == number)[-1]
            raise InputError(f"{source} was first collected in {run_and_time(first)}. Ask for a later time.")
    return known[number], state


def stored(
    connection: sa.Connection, study: str | Path, source: str | None = None, origin: str | Path | None = None
) -> dict[int, Dataset]:
    """Return the datasets of a study, source or origin by their ids. The one loaded last comes last."""
    query = sa.select(*datasets.c["id", "study", "source", "origin"]).join(loads).group_by(datasets.c.id)
    found = {row[0]: Dataset(*row[1:]) for row in connection.execute(query.order_by(sa.func.max(loads.c.id)))}
    if not found:
        raise InputError(f"Nothing is stored in {describe(connection.engine.url)}. Run a study first.")
    found = _only(found, "study", [str(study), name_of(study)])
    if source is not None:
        found = _only(found, "source", [source])
    if origin is not None:
        found = _only(found, "origin", [str(origin), str(Path(origin).expanduser().resolve())])
    return found


def name_of(study: str | Path) -> str:
    """Return the name that a study is stored under, given that name or its file.

    Only the name is read, so what is stored stays within reach while the rest of the file is being mended.
    """
    try:
        return str(tomllib.loads(Path(study).expanduser().read_text("utf-8-sig"))["name"])
    except (OSError, RuntimeError):
        return str(study)
    except (ValueError, KeyError):
        raise InputError(f"Cannot read a study's name from {study}. Give the name itself.") from None


def state_as_of(connection: sa.Connection, dataset: int, when: When | None) -> State | None:
    """Return a dataset's last load by that time or run. A run that read another origin is refused."""
    mine = loads.c.dataset == dataset
    if when is None:
        return latest(connection, mine)
    point = run_or_moment(when)
    if isinstance(point, datetime):
        return latest(connection, mine, loads.c.loaded_at <= point)
    own = connection.execute(datasets.select().where(datasets.c.id == dataset)).one()
    of_study = sa.select(*loads.c["run", "loaded_at"], *datasets.c["source", "origin"]).join_from(
        loads, datasets
    )
    known = connection.execute(of_study.where(datasets.c.study == own.study, loads.c.run > 0)).all()
    if point not in (runs := sorted({row.run for row in known}, reverse=True)):
        raise InputError(
            f"No run {point} of {own.study} stored anything. Choose from {listed(runs)}, or give a day."
        )
    origins = [row.origin for row in known if (row.run, row.source) == (point, own.source)]
    if origins and own.origin not in origins:
        raise InputError(
            f"Run {point} took {own.source} from the origin {origins[0]!r}, not {own.origin!r}, and each "
            "origin has a history of its own. Choose another run, or another --origin."
        )
    ended = max(row.loaded_at for row in known if row.run == point)
    return latest(connection, mine, loads.c.run == point if origins else loads.c.loaded_at <= ended)


def run_or_moment(when: When) -> int | datetime:
    if isinstance(when, int) or (isinstance(when, str) and when.isdecimal() and len(when) < len("YYYYMMDD")):
        return int(when)
    try:
        day_or_moment = _parsed(when) if isinstance(when, str) else when
        if not isinstance(day_or_moment, datetime):
            day_or_moment = datetime.combine(day_or_moment, time.max)
        return datetime.astimezone(day_or_moment)
    except (ValueError, OverflowError, TypeError):
        raise InputError(
            f"{when!r} is not a run, a day or a time. Write 12, 2026-03-01 or 2026-03-01T14:30+08:00."
        ) from None


def stamp(moment: datetime) -> str:
    """Write a moment in this machine's time zone, in a form that `as_of` takes back."""
    return moment.astimezone().isoformat(" ", "seconds")


def run_and_time(state: State) -> str:
    which = f"the import of {state.imported}" if state.imported else f"run {state.run}"
    return f"{which} ({stamp(state.loaded_at)})"


def _parsed(text: str) -> date | datetime:
    with suppress(ValueError):
        return date.fromisoformat(text)
    moment = datetime.fromisoformat(text)
    # Times are shown to the second, and the time shown for a load must find that load.
    return moment if "." in text else moment.replace(microsecond=999_999)


def _usual(known: dict[int, Dataset]) -> int:
    """Pick the study's own origin, or else the only one. The newest could be a trial or a partial file."""
    origins = {dataset.origin: number for number, dataset in known.items()}
    newest = list(known.values())[-1]
    if DECLARED in origins:
        if newest.origin != DECLARED:
            log.warning(
                "These are the rows of the study's own source. Its last run read another origin: %s",
                newest.origin,
            )
        return origins[DECLARED]
    if len(origins) > 1:
        raise InputError(
            f"{newest.source} has a history for each of these origins: {listed(reversed(origins))}.\n"
            "Name one with --origin."
        )
    return origins[newest.origin]


def _only(found: dict[int, Dataset], part: str, spellings: Sequence[str]) -> dict[int, Dataset]:
    for spelling in spellings:
        if chosen := {n: dataset for n, dataset in found.items() if getattr(dataset, part) == spelling}:
            return chosen
    known = dict.fromkeys(getattr(dataset, part) for dataset in found.values())
    raise InputError(f"Nothing is stored for the {part} {spellings[-1]!r}. {suggest(spellings[-1], known)}")
