"""From a study file's text to its model."""

import re
import tomllib
from collections.abc import Mapping
from typing import Any

from pydantic import TypeAdapter, ValidationError

from civicflow.errors import InputError, suggest
from civicflow.options import marked
from civicflow.studies.model import Parameter, Study

PLACE = re.compile(r"\$\{(\w+)\}")
SQL_KEY = re.compile(r": (tables\.[^.]+\.sql|watches\.[^.]+\.where)$")
SQL_PIECE = re.compile(rf"""--.*|"[^"]*"|'(?:[^']|'')*'|{PLACE.pattern}""")
MANNER = {
    *("rate", "pause", "connections", "timeout", "retries", "browser", "shares"),
    *("expect", "credit", "public", "sha256"),
}
"""The keys of a source that say how its rows are fetched, and not which."""


def parse_study(text: str, where: str, parameters: Mapping[str, Parameter]) -> Study:
    """Validate a study, with `parameters` in place of its defaults. `where` begins every message."""
    try:
        document = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{where}: {error}. Mend the TOML there: text stands in straight quotes.") from None
    except RecursionError:
        raise InputError(f"{where}: it is nested too deeply to be a study file.") from None
    values = document.pop("parameters", {})
    if not isinstance(values, dict):
        raise InputError(f"{where}: parameters: should be a table, such as {{ year = 2018 }}.")
    for name, value in parameters.items():
        if name not in values:
            raise InputError(f"{where} has no parameter {name!r}. {suggest(name, values)}")
        try:
            values[name] = TypeAdapter(
                type(values[name]), config={"coerce_numbers_to_str": True}
            ).validate_python(value)
        except ValidationError:
            raise InputError(
                f"The parameter {name} should be like {values[name]!r}, not {value!r}."
            ) from None
    if isinstance(sources := document.get("sources"), dict):
        for source in sources.values():
            if isinstance(source, dict) and "covers" not in source and (edition := _edition(source)):
                source.setdefault("edition", edition)
    filled = {key: _filled(value, values, f"{where}: {key}") for key, value in document.items()}
    return Study.checked({**filled, "parameters": values}, where)


def _edition(source: dict[str, Any]) -> str:
    """Name the parameters that choose a source's rows. Each choice, such as a year, has its own history."""
    choosing = {key: value for key, value in source.items() if key not in MANNER}
    names = {name for _, text in marked(choosing, str) for name in PLACE.findall(text)}
    return ", ".join(f"{name}=${{{name}}}" for name in sorted(names))


def _filled(value: Any, parameters: Mapping[str, Parameter], where: str) -> Any:
    def parameter(place: re.Match[str]) -> Parameter:
        if place[1] not in parameters:
            raise InputError(
                f"{where}: {place[0]} is not under [parameters]. {suggest(place[1], parameters)}"
            )
        return parameters[place[1]]

    match value:
        case dict():
            return {key: _filled(item, parameters, f"{where}.{key}") for key, item in value.items()}
        case list():
            return [_filled(item, parameters, f"{where}[{number}]") for number, item in enumerate(value, 1)]
        case str() if SQL_KEY.search(where):
            text = SQL_PIECE.sub(lambda piece: _bound(piece[0], where), value)
            named = re.findall(r"\$(\w+)", text)
            return {"text": text, "parameters": {n: parameters[n] for n in named if n in parameters}}
        case str() if alone := PLACE.fullmatch(value):
            return parameter(alone)  # On its own, a parameter keeps its type.
        case str():
            return PLACE.sub(lambda place: str(parameter(place)), value)
    return value


def _bound(piece: str, where: str) -> str:
    """Write `$name` for each `${name}` in a piece of SQL, so that the value is bound and never pasted."""
    if piece.startswith("--") or not PLACE.search(piece):
        return piece
    if piece.startswith('"'):
        raise InputError(f"{where}: a parameter is a value, and cannot stand in the name {piece}.")
    if piece.startswith("'") and not PLACE.fullmatch(piece[1:-1]):
        return "concat(" + PLACE.sub(r"', $\1, '", piece) + ")"
    return PLACE.sub(r"$\1", piece.strip("'"))
