"""What one task hands to the next, and how Prefect's cache stores it.

An output holds digests. The result and its rows stay in the database, where every machine finds them.
"""

from collections.abc import Callable, Sequence
from functools import cache
from hashlib import sha256
from typing import Any, Self

import pandas as pd
from prefect.filesystems import WritableFileSystem
from prefect.serializers import JSONSerializer
from pydantic import TypeAdapter

from civicflow.errors import CivicflowError
from civicflow.storage import blobs, runs
from civicflow.storage.database import open_database
from civicflow.studies.kinds import Kind, kind_in

_adapter: Callable[[Any], TypeAdapter[Any]] = cache(TypeAdapter)


class Output:
    """A finished step. `table` is its table, and `result` is all that it found."""

    def __init__(
        self,
        name: str,
        kind: str = "",
        stored: str = "",
        digest: str = "",
        skipped: str = "",
        base: "Output | None" = None,
    ) -> None:
        self.name, self.kind = name, kind
        self.stored = stored
        """The digest of the result in the database."""
        self.digest = digest or skipped
        """Changes only when the table does. Later steps are cached by it."""
        self.skipped = skipped
        """Why an optional step was left out."""
        self.base = base
        """The step to whose table this one adds columns."""
        self._result: Any = None

    @classmethod
    def store(cls, name: str, kind: Kind, result: Any, base: "Output | None" = None) -> Self:
        """Put a step's result in the database, and return the output that stands for it."""
        with open_database().begin() as connection:
            stored = blobs.put(connection, _adapter(type(result)).dump_json(result))
        digest = kind.step.digest(result) + (base.digest if base else "")
        output = cls(name, kind.package, stored, sha256(digest.encode()).hexdigest(), base=base)
        output._result = result
        return output

    @property
    def result(self) -> Any:
        if self.skipped:
            raise CivicflowError(f"{self.name} was skipped. {self.skipped}")
        if self._result is None:
            with open_database().connect() as connection:
                content = blobs.get(connection, self.stored)
            self._result = _adapter(kind_in(self.kind).step.result_type).validate_json(content)
        return self._result

    @property
    def table(self) -> pd.DataFrame:
        return self.beside([])

    def beside(self, added: Sequence["Output"], *, as_written: bool = False) -> pd.DataFrame:
        """Return the table, with the columns that these steps add to it."""
        if self.base:
            return self.base.beside([self, *added], as_written=as_written)
        own = self._own_table(as_written)
        table = pd.concat([own, *(other._own_table(False).set_axis(own.index) for other in added)], axis=1)
        table.attrs = own.attrs
        return table

    def adds_to(self, other: "Output") -> bool:
        base = self.base
        return base is not None and (
            (base.name, base.stored) == (other.name, other.stored) or base.adds_to(other)
        )

    def _own_table(self, as_written: bool) -> pd.DataFrame:
        result, step = self.result, kind_in(self.kind).step
        return step.written(result) if as_written else step.table(result)

    def as_json(self) -> dict[str, Any]:
        fields = {key: getattr(self, key) for key in ("name", "kind", "stored", "digest", "skipped")}
        return fields | {"base": self.base and self.base.as_json()}

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> Self:
        base: dict[str, Any] = {"base": fields["base"] and cls.from_json(fields["base"])}
        return cls(**fields | base)

    def __repr__(self) -> str:
        return f"Output({self.name!r}{', skipped' * bool(self.skipped)})"


class GivenTable(Output):
    """A DataFrame that a user's flow handed to a task."""

    def __init__(self, name: str, table: pd.DataFrame) -> None:
        digest = sha256(table.to_parquet(index=False)).hexdigest()
        super().__init__(name, stored=digest, digest=digest)
        self._table = table

    def _own_table(self, as_written: bool) -> pd.DataFrame:
        return self._table


def encode(value: object) -> dict[str, Any]:
    """Turn an output into JSON for Prefect's cache. A failure may quote a record, so it is left empty."""
    return {"output": value.as_json()} if isinstance(value, Output) else {}


def decode(value: dict[str, Any]) -> Any:
    """Turn cached JSON back into an output. If its result is gone, raise, and Prefect redoes the step."""
    if "output" not in value:
        return value
    output = Output.from_json(value["output"])
    if output.skipped or not runs.has_result(open_database(), output.stored):
        raise LookupError(f"The database has no result of {output.name}.")
    return output


SERIALIZER: Any = JSONSerializer(object_encoder=f"{__name__}.encode", object_decoder=f"{__name__}.decode")


class DatabaseStorage(WritableFileSystem):
    """Prefect's result storage, in civicflow's database, since workers share no disk."""

    _block_type_slug = "civicflow-database"

    def _resolve_path(self, path: str) -> None:
        """Give no path, or Prefect would take storage that is not saved on a server for a folder."""

    def read_path(self, path: str, **_: object) -> bytes | None:  # type: ignore[override]
        return runs.read_cached(open_database(), path)

    def write_path(self, path: str, content: bytes, **_: object) -> None:  # type: ignore[override]
        if len(path) == sha256().digest_size * 2:  # Failures come under random keys, and are never read.
            runs.write_cached(open_database(), path, content)
