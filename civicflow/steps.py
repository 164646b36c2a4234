"""The one interface of a study's steps: tables in, a result with a table out, and a section of the report.

A kind of step is a model of options, a subclass of `Step`, and a line in `studies/kinds.py`.
"""

from abc import ABC, abstractmethod
from base64 import b64decode, b64encode
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from hashlib import sha256
from io import BytesIO
from pathlib import Path
from typing import Annotated, Any, ClassVar, Generic, Literal, TypeVar

import pandas as pd
from pydantic import PlainSerializer, PlainValidator

from civicflow.errors import InputError
from civicflow.options import StepOptions
from civicflow.report.blocks import Section
from civicflow.words import counted

Table = Annotated[
    pd.DataFrame,
    PlainValidator(lambda text: pd.read_parquet(BytesIO(b64decode(text)))),
    PlainSerializer(lambda table: b64encode(table.to_parquet()).decode()),
]
"""A DataFrame as a field of a result. Its column names are text, and its `attrs` are stored with it."""

Reuse = Literal["always", "in a retry", "never"]
OptionsT = TypeVar("OptionsT", bound=StepOptions)
ResultT = TypeVar("ResultT")


@dataclass(frozen=True)
class Summary:
    """How a step went, for the log and for `civicflow status`."""

    text: str
    warnings: Sequence[str] = ()
    changes: int | None = None
    """How many records changed in the outside world. A source's first rows are no change."""


class Skip(Exception):
    """Raised by an optional step that cannot be done. The message is the reason."""


class Context(ABC):
    """What a step may ask of its surroundings. The defaults suit one table, analysed outside any study."""

    name: str
    """The step's."""
    study: str = ""
    run: int = 0
    """The run's number."""
    refresh: bool = False
    offline: bool = False
    dry_run: bool = False
    """Send nothing to the language model."""
    series: str | None = None
    """Names the runs that a watch compares with each other: empty for regular ones, and None for a trial."""
    has_workers: bool = False
    files: Mapping[str, bytes] = {}
    """The contents of the files that the options name."""
    input: Any = None
    """What `--input` gave in this step's place."""

    @abstractmethod
    def rows(self) -> pd.DataFrame:
        """The table that the step starts from."""

    @abstractmethod
    def table(self, name: str, *, as_written: bool = False) -> pd.DataFrame | None:
        """Another step's table; None only where a step that the report alone needs did not finish."""

    @abstractmethod
    def corrected_labels(self, names: Iterable[str], sheet: Path | None) -> dict[str, str]:
        """The labels that people have given to these names, in this review sheet or an imported one."""

    @abstractmethod
    def model_labels(
        self, names: pd.Series, labels: list[str], instructions: str
    ) -> tuple[dict[str, str], list[str]]:
        """The language model's label for each name, and sentences on how it was asked."""

    def offer_review(self, review: pd.DataFrame, corrected: Mapping[str, str]) -> list[str]:
        """Sentences that tell the user how to review these names."""
        return []

    def function(self, name: str) -> Callable[..., Any]:
        """A function of the user's that the options name."""
        raise InputError(f"{name} can be called only in a study or a flow.")

    def earlier_table(self) -> pd.DataFrame | None:
        """This step's table in the last run of the same study, origins and parameters."""
        return None

    def origins(self) -> dict[str, str]:
        """The origin of each source that the step rests on. The one whose rows it takes over comes first."""
        return {}

    def cite(self, rows: Sequence[int]) -> dict[int, str]:
        """Where these rows of `rows()`, counted from 0, were published."""
        return {}

    def trace_commands(self, rows: Sequence[int]) -> dict[int, str]:
        """For each of these rows of `rows()`, the command that saves the archived page that it came from."""
        return {}

    def record_corrections(self, corrections: list[dict[str, Any]]) -> None:  # noqa: B027
        """Keep the corrections that this step made to a source's values, for `civicflow trace`."""

    def share_out(self, shares: int) -> int:
        """Have the workers call `run_share` for each share, and return the sum of what that gave."""
        return 0

    def leave_out(self, part: str, cause: InputError) -> None:
        """Note that a part of the report cannot be made. Outside a study, that is an error."""
        raise cause


class Step(ABC, Generic[OptionsT, ResultT]):
    """One step of a study. Its result is a frozen dataclass that pydantic can store as JSON."""

    result_type: ClassVar[type]

    def __init__(self, name: str, options: OptionsT, context: Context) -> None:
        self.name, self.options, self.context = name, options, context

    @property
    def reuse(self) -> Reuse:
        """When a stored result may stand in for `run`."""
        return "always" if self.options.is_pure() else "in a retry"

    @abstractmethod
    def run(self) -> ResultT:
        """Do the step's work."""

    def run_share(self, share: int) -> int:
        """Do one share of the work on another worker, for a step that calls `context.share_out`."""
        raise NotImplementedError

    def revise(self, result: ResultT) -> ResultT:
        """Bring in what lies outside the step, such as an earlier run. This is never cached."""
        return result

    @property
    def asks_model(self) -> bool:
        """Whether the options ask `revise` for something, so that it must be called outside a study too."""
        return False

    def record(self, result: ResultT) -> None:
        """Note in the database what this run must leave there, whether or not the result was cached."""

    @classmethod
    def table(cls, result: Any) -> pd.DataFrame:
        """What other steps read. A step that adds columns gives those alone."""
        return result.table

    @classmethod
    def written(cls, result: ResultT) -> pd.DataFrame:
        """The table as it goes to `tables/NAME.csv`."""
        return cls.table(result)

    @classmethod
    def digest(cls, result: ResultT) -> str:
        """Hash the step's table. Later steps are cached by this, so it changes only when the table does."""
        return sha256(cls.table(result).to_parquet(index=False)).hexdigest()

    def summary(self, result: ResultT) -> Summary:
        return Summary(counted(len(self.table(result)), "row"))

    def cite(self, result: ResultT, rows: Sequence[int]) -> dict[int, str]:
        """Where these rows of the table were published, for a step that brought them in."""
        return {}

    @abstractmethod
    def section(self, result: ResultT) -> Section:
        """The step's part of the report. Its `figures` are the step's entry in `results.json`."""
