"""What a model answered, what people corrected, and what each request cost."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sa

from civicflow.storage.blobs import in_parts
from civicflow.storage.database import UtcTime, metadata, upsert

answers = sa.Table(
    "model_answers",
    metadata,
    sa.Column("key", sa.String(64), primary_key=True),
    sa.Column("original", sa.Text, nullable=False),
    sa.Column("translation", sa.Text),
    sa.Column("category", sa.Text),
    sa.Column("model", sa.Text, nullable=False),
    sa.Column("answered_at", UtcTime, nullable=False),
    sa.Column("reply", sa.Text),  # The JSON of an answer that is no translation or category.
)
ANSWER_COLUMNS = ("translation", "category", "reply")
failures = sa.Table(
    "model_failures",
    metadata,
    sa.Column("key", sa.String(64), primary_key=True),
    sa.Column("reason", sa.Text, nullable=False),
    sa.Column("paid_tries", sa.Integer, nullable=False),
)
corrections = sa.Table(
    "value_corrections",
    metadata,
    sa.Column("study", sa.Text, primary_key=True),
    sa.Column("step", sa.Text, primary_key=True),
    sa.Column("id", sa.String(64), primary_key=True),
    sa.Column("field", sa.Text, primary_key=True),
    sa.Column("original", sa.Text, nullable=False),
    sa.Column("text", sa.Text, nullable=False),
    sa.Column("corrected_at", UtcTime, nullable=False),
)
# A request is written down at its worst case before it is sent. `tokens` and `dollars` keep that figure
# unless the server reports the true one, so a request that was cut off still counts against the cap.
requests = sa.Table(
    "model_requests",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True),
    sa.Column("run", sa.Text, nullable=False, index=True),
    sa.Column("step", sa.Text, nullable=False),
    sa.Column("model", sa.Text, nullable=False),
    sa.Column("sent_at", sa.Double, nullable=False, index=True),
    sa.Column("ended", sa.Boolean, nullable=False, default=False),
    sa.Column("tokens", sa.Integer, nullable=False),
    sa.Column("dollars", sa.Double),
    sa.Column("input_tokens", sa.Integer),
    sa.Column("output_tokens", sa.Integer),
    sa.Column("reasoning_tokens", sa.Integer),
)


def look_up(db: sa.Engine, table: sa.Table, keys: Sequence[str]) -> dict[str, sa.RowMapping]:
    """Return the rows of `answers` or `failures` that have these keys."""
    found: dict[str, sa.RowMapping] = {}
    with db.connect() as connection:
        for some in in_parts(keys):
            query = table.select().where(table.c.key.in_(some))
            found |= {row["key"]: row for row in connection.execute(query).mappings()}
    return found


def change_keys(db: sa.Engine, table: sa.Table, new: Mapping[str, str]) -> dict[str, sa.RowMapping]:
    """Move the rows that have these old keys to their new ones, and return them under those."""
    found = look_up(db, table, list(new))
    if found:
        with db.begin() as connection:
            moved = [{**row, "key": new[key]} for key, row in found.items()]
            connection.execute(upsert(connection, table).on_conflict_do_nothing(), moved)
            gone = table.delete().where(table.c.key == sa.bindparam("old"))
            connection.execute(gone, [{"old": key} for key in found])
    return {new[key]: row for key, row in found.items()}


def discard_answer(db: sa.Engine, key: str) -> None:
    with db.begin() as connection:
        connection.execute(answers.delete().filter_by(key=key))


def keep_answers(db: sa.Engine, rows: Sequence[Mapping[str, str]]) -> None:
    """Store one reply's answers. Where two runs asked at once, the first answer stands for both."""
    now = datetime.now(UTC)
    with db.begin() as connection:
        insert = upsert(connection, answers).on_conflict_do_nothing()
        connection.execute(insert, [{**row, "answered_at": now} for row in rows])


def note_failure(db: sa.Engine, key: str, reason: str, *, paid: bool) -> None:
    """Record why the model gave no answer, and count the try if it was paid for."""
    with db.begin() as connection:
        insert = upsert(connection, failures).values(key=key, reason=reason, paid_tries=int(paid))
        again = {"reason": reason, "paid_tries": failures.c.paid_tries + int(paid)}
        connection.execute(insert.on_conflict_do_update(index_elements=["key"], set_=again))


@dataclass(frozen=True)
class Correction:
    """A person's text in place of the model's answer."""

    id: str
    field: str
    original: str
    text: str
    """Empty to withdraw an earlier correction."""


def read_corrections(db: sa.Engine, study: str, step: str) -> list[Correction]:
    """Return one step's corrections, the oldest first."""
    query = corrections.select().filter_by(study=study, step=step).order_by("corrected_at", "id")
    with db.connect() as connection:
        return [Correction(row.id, row.field, row.original, row.text) for row in connection.execute(query)]


def keep_corrections(db: sa.Engine, study: str, step: str, edits: Sequence[Correction]) -> None:
    """Store all the edits or none."""
    with db.begin() as connection:
        for edit in edits:
            key = {"study": study, "step": step, "id": edit.id, "field": edit.field}
            connection.execute(corrections.delete().filter_by(**key))
            if edit.text:
                row = {"original": edit.original, "text": edit.text, "corrected_at": datetime.now(UTC)}
                connection.execute(corrections.insert(), key | row)


@dataclass(frozen=True)
class Use:
    """The sum of some requests."""

    requests: int
    tokens: int
    dollars: float
    input_tokens: int
    output_tokens: int
    reasoning_tokens: int
    unmetered_requests: int
    """Those whose use the server has not reported. They are in `tokens` and `dollars` at their worst case."""


def use(connection: sa.Connection, *, since: float = 0, **equal: object) -> Use:
    """Add up the requests that have these column values and were sent after this time."""
    summed = ["tokens", "dollars", "input_tokens", "output_tokens", "reasoning_tokens"]
    query = sa.select(
        sa.func.count().label("requests"),
        *(sa.func.coalesce(sa.func.sum(requests.c[name]), 0).label(name) for name in summed),
        (sa.func.count() - sa.func.count(requests.c.input_tokens)).label("unmetered_requests"),
    )
    chosen = query.where(requests.c.sent_at > since).filter_by(**equal)
    return Use(**connection.execute(chosen).one()._asdict())


def book_request(connection: sa.Connection, **row: Any) -> int:
    """Record a request at its worst case before it is sent, and return its id."""
    ticket: int = connection.execute(requests.insert().returning(requests.c.id), row).scalar_one()
    return ticket


def end_request(db: sa.Engine, ticket: int, **reported: Any) -> None:
    """Record that a request has ended, with whatever use the server reported."""
    with db.begin() as connection:
        connection.execute(requests.update().filter_by(id=ticket).values(ended=True, **reported))
