"""What a run may be told from Prefect's UI or API. It may not be told code, files or addresses."""

import re
import tomllib
from collections.abc import Mapping
from typing import Annotated, Any, Literal

from pydantic import Field, StringConstraints, create_model

from civicflow.errors import InputError
from civicflow.options import FileName, FunctionName, Options, marked
from civicflow.studies.model import Parameter
from civicflow.studies.options import RunOptions
from civicflow.studies.parse import PLACE
from civicflow.studies.snapshot import Snapshot

ADDRESS = re.compile(r"://|\.\.[/\\]|^[/\\~]|^\w:[/\\]|\$\{")
"""What makes a text a path or an address."""
BREAKS_AN_ADDRESS = re.compile(r"[/\\?#&%]|^\.+$")


def open_parameters(snapshot: Snapshot) -> dict[str, Parameter]:
    """Return the parameters that a run may set, with their values.

    The rest stand in a host's name, or are text that helps to name a file, a function or a secret.
    """
    study, closed = snapshot.study, set()
    named = [key for key, _ in [*marked(study, FileName), *marked(study, FunctionName)]]
    for key, last, text in _texts(snapshot):
        host = re.match(r"\w+://[^/?#]*", text) or (last in ("url", "hosts") and re.match(r"[^/]*", text))
        closed |= set(PLACE.findall(host[0])) if host else set()
        if last == "env" or any(name.startswith(key) for name in named):
            closed |= {name for name in PLACE.findall(text) if isinstance(study.parameters[name], str)}
    return {
        name: value
        for name, value in study.parameters.items()
        if name not in closed and not _objection(snapshot, name, value)
    }


def _objection(snapshot: Snapshot, name: str, value: Parameter) -> str | None:
    """Say why a run may not be given this value, or return None."""
    if ADDRESS.search(str(value)):
        return "it looks like a path or an address"
    addresses = (text for _, last, text in _texts(snapshot) if last == "url" or "://" in text)
    if (mark := BREAKS_AN_ADDRESS.search(str(value))) and any(name in PLACE.findall(a) for a in addresses):
        return f"it stands in an address, where {mark[0]} would lead elsewhere"
    return None


def _texts(snapshot: Snapshot) -> list[tuple[str, str, str]]:
    """List each text of the study file as written, after its key and that key's last part."""
    written = marked(tomllib.loads(snapshot.text), str)
    return [(key, key.rpartition(".")[2].partition("[")[0], text) for key, text in written]


def form(snapshot: Snapshot) -> type[Options]:
    """Make the model of a run's parameters, from which Prefect draws its form."""
    study, helps = snapshot.study, RunOptions.model_fields
    own: dict[str, Any] = {
        f"parameter_{place}": (
            Annotated[str, StringConstraints(max_length=200)] if isinstance(value, str) else type(value),
            Field(value, alias=name, title=name),
        )
        for place, (name, value) in enumerate(open_parameters(snapshot).items())
    }
    literal: Any = Literal
    step = literal[tuple(study.steps)]
    parameters = create_model("Parameters", __base__=Options, **own)
    fields: dict[str, Any] = {
        "study": (literal[study.name], study.name),
        "parameters": (parameters, parameters()),
        "refresh": (list[step], Field([], description=helps["refresh"].description)),  # type: ignore[valid-type]
        "offline": (bool, Field(False, description=helps["offline"].description)),
    }
    return create_model("Run", __base__=Options, **fields)


def schema(snapshot: Snapshot) -> dict[str, Any]:
    """Return the form as JSON Schema, in the dialect that Prefect's UI reads."""
    document = form(snapshot).model_json_schema(ref_template="#/definitions/{model}")
    document["definitions"] = document.pop("$defs")
    if not open_parameters(snapshot):
        del document["properties"]["parameters"]
    for position, field in enumerate(document["properties"].values()):
        field["position"] = position
    return document


def requested(snapshot: Snapshot, given: Mapping[str, Any]) -> tuple[dict[str, Parameter], RunOptions]:
    """Check what the form sent, and return the parameters and options that it set."""
    values = (
        form(snapshot).checked(given, "The run's parameters").model_dump(by_alias=True, exclude_unset=True)
    )
    for name, value in values.get("parameters", {}).items():
        if objection := _objection(snapshot, name, value):
            raise InputError(f"The form cannot set {name} to this: {objection}. Use --set on the command.")
    options = {name: values[name] for name in ("refresh", "offline") if name in values}
    return values.get("parameters", {}), RunOptions(**options)
