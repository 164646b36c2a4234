"""The base of every options model.

An option is declared once, in a subclass, and reaches the study file, the command line and the Python call
from there; the string under a field is its help text. Modules that declare options import no heavy
library, so that `civicflow --help` answers at once.
"""

import re
from collections.abc import Iterator, Mapping
from typing import Annotated, Any, ClassVar, Literal, Self, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    StringConstraints,
    ValidationError,
    WithJsonSchema,
    model_validator,
)
from pydantic_core import ErrorDetails, PydanticCustomError

from civicflow.errors import InputError, suggest

CLOCK_AND_CHANCE = re.compile(
    r"(?i)\b(now|today|current_(date|time|timestamp|localtime|localtimestamp)|localtime(stamp)?|ago"
    r"|get_current_time(stamp)?|transaction_timestamp|random|uuid\w*|gen_random_uuid|(table)?sample)\b"
    r"|\bage\s*\("
)


class FileName(str):
    """A file that a study names, relative to the study file. It travels in the study's snapshot."""


class FunctionName(str):
    """`module:function` or `file.py:function`. Its code travels in the study's snapshot."""


def _compiles(pattern: str) -> str:
    try:
        re.compile(pattern)
    except re.error as error:
        raise ValueError(f"this is not a regular expression ({error}). Write it in single quotes.") from None
    return pattern


T = TypeVar("T")
Marked = TypeVar("Marked", bound=str)
OneOrMore = Annotated[
    list[T], BeforeValidator(lambda value: value if isinstance(value, list | tuple) else [value])
]
File = Annotated[str, StringConstraints(min_length=1), AfterValidator(FileName)]
Function = Annotated[str, AfterValidator(FunctionName)]
PeriodUnit = Literal["day", "week", "month", "quarter", "year"]
Pattern = Annotated[str, AfterValidator(_compiles)]


class Options(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, use_attribute_docstrings=True, validate_by_name=True, defer_build=True
    )

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, given: Any) -> Any:
        if isinstance(given, Mapping):
            known = [field.alias or name for name, field in cls.model_fields.items()]
            for key in given:
                if key not in known and key not in cls.model_fields:
                    context = {"key": key, "remedy": suggest(str(key), known)}
                    raise PydanticCustomError("unknown_key", "unknown key. {remedy}", context)
        return given

    @classmethod
    def checked(cls, given: Mapping[str, Any], where: str = "") -> Self:
        """Validate, and put the first mistake as `where: key: remedy`."""
        try:
            return cls.model_validate(given)
        except ValidationError as error:
            raise InputError(": ".join(filter(None, [where, *explain(error, given)]))) from None


class Query(Options):
    """SQL, with the values of the study's parameters that it names as `$name`."""

    text: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
    parameters: dict[str, bool | int | float | str] = {}

    def is_pure(self) -> bool:
        """Whether it reads neither the clock nor chance."""
        return not CLOCK_AND_CHANCE.search(self.text)


Sql = Annotated[
    Query,
    BeforeValidator(lambda sql: {"text": sql} if isinstance(sql, str) else sql),
    WithJsonSchema({"type": "string"}),
]


class ColumnWords(Options):
    """What the report calls a column."""

    label: str = ""
    unit: str = ""


LabelOrWords = Annotated[
    ColumnWords,
    BeforeValidator(lambda given: {"label": given} if isinstance(given, str) else given, ColumnWords | str),
]


class AreaOptions(Options):
    """The areas of a map, and how a table's places are found among them."""

    boundaries: str | None = None
    """The areas, as GeoJSON: a file, or in a study the name of a source. Under points, a backdrop."""

    place: str | None = None
    """The column that says which area each row is in. Default: the one that names the rows."""

    property: str | None = None
    """The boundaries' property that holds the same names. Default: the one that matches the most places."""

    areas: dict[str, OneOrMore[str]] = Field(default_factory=dict)
    """For a place that the boundaries know by another name, or as several areas: their names or codes."""


Noun = Annotated[str, StringConstraints(strip_whitespace=True), Field(exclude=True)]
"""A word for the report alone. It is left out of the options' dump, and so of the step's cache key."""


class StepOptions(Options):
    """The options of a step, and what they say about its place in a study."""

    adds_columns: ClassVar[bool] = False
    """Whether the step's columns join its source's table, so that all who read that table get them."""
    waits_for_columns: ClassVar[bool] = True
    """Whether it reads each table with the columns that other steps add to it."""

    def starts_from(self) -> str | None:
        """The step whose rows this one takes over."""
        return getattr(self, "source", None)

    def needs(self) -> list[str]:
        """The steps whose tables it reads."""
        return [source] if (source := self.starts_from()) else []

    def shows(self) -> list[str]:
        """Further tables, which only its section of the report reads."""
        return []

    def keeps_rows(self) -> bool:
        """Whether each row of its table stands for the same thing as a row of its source."""
        return False

    def is_pure(self) -> bool:
        """Whether its result follows from its options and tables alone."""
        return True

    def may_use(self, column: str) -> bool:
        """Whether the step may read a column, which it does if the name stands anywhere in its options."""
        given = str([*self.model_dump(exclude_defaults=True).values()])
        return re.sub(r"[\W_]", "", column).casefold() in re.sub(r"[\W_]", "", given).casefold()

    def fills(self) -> list[str]:
        """The columns into which it puts values that nobody published."""
        return []

    def must_not_be_filled(self) -> list[str]:
        """The columns that no step before it may fill."""
        return []


class AnalysisOptions(StepOptions):
    """The options of an analysis. A subclass's docstring is the help of its verb."""

    title: ClassVar[str] = "{file}"
    """The title of the verb's report."""

    rows_are: Noun = ""
    """What the report calls the rows, in the plural, such as schools."""

    @property
    def named(self) -> list[str]:
        """The lists of columns whose types matter, as the user typed them."""
        return []

    @property
    def names_numbers(self) -> bool:
        """Whether the user named the columns of numbers. If not, the analysis takes all measurements."""
        return True

    def may_use(self, column: str) -> bool:
        return not self.names_numbers or super().may_use(column)


def marked(value: object, kind: type[Marked], key: str = "") -> Iterator[tuple[str, Marked]]:
    """Yield each text of this kind in the options, such as each file that they name, with its key."""
    if isinstance(value, kind):
        yield key, value
    elif isinstance(value, BaseModel | dict):
        fields = (
            value if isinstance(value, dict) else {n: getattr(value, n) for n in type(value).model_fields}
        )
        for name, item in fields.items():
            yield from marked(item, kind, f"{key}.{name}" if key else name)
    elif isinstance(value, list):
        for number, item in enumerate(value, 1):
            yield from marked(item, kind, f"{key}[{number}]")


def explain(error: ValidationError, given: object) -> tuple[str, str]:
    """Return the key and the remedy of a validation's first mistake."""
    mistakes = [(_path(mistake, given), mistake) for mistake in error.errors()]
    # A value with several allowed forms fails once for each. The form that got furthest is the one meant.
    start = mistakes[0][0]
    path, mistake = max((m for m in mistakes if m[0].startswith(start)), key=lambda m: len(m[0]))
    context = mistake.get("ctx", {})
    match mistake["type"]:
        case "missing":
            return path, "this key is required. Add it."
        case "union_tag_not_found" | "union_tag_invalid":
            key = context["discriminator"].strip("'")
            if "tag" not in context:
                return f"{path}.{key}", "this key is required. Add it."
            tags = context["expected_tags"].replace("'", "").split(", ")
            return f"{path}.{key}", f"{context['tag']!r} is not known. {suggest(context['tag'], tags)}"
        case "value_error":
            return path, str(context["error"])
        case "unknown_key":
            return path, mistake["msg"]
    forms = dict.fromkeys(
        m["msg"].removeprefix("Input should be ").split(", unable")[0] for p, m in mistakes if p == path
    )
    wanted = " or ".join(forms)
    if mistake["msg"].startswith("Input should be "):
        wanted = f"should be {wanted}"
    return path, f"{wanted}, not {mistake['input']!r:.80}."


def _path(mistake: ErrorDetails, given: Any) -> str:
    """The key as its author wrote it, without the names of union members that pydantic puts between."""
    path = ""
    for part in mistake["loc"]:
        if isinstance(given, Mapping) and part in given:
            path, given = f"{path}.{part}", given[part]
        elif isinstance(given, list) and isinstance(part, int):
            path, given = f"{path}[{part + 1}]", given[part]
    if mistake["type"] == "missing":
        path += f".{mistake['loc'][-1]}"
    elif mistake["type"] == "unknown_key":
        path += f".{mistake['ctx']['key']}"
    return path.removeprefix(".")
