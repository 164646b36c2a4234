"""What a run may be told from Prefect's UI or API. It may not be told code, files or addresses."""

import re
import tomllib
from collections.abc import Mapping
from typing import Annotated, Any, Literal

from pydantic import Field, StringConstraints, create_model

from civicflow.options import FileName, FunctionName, Options, marked
from civicflow.studies.model import Parameter
from civicflow.studies.options import RunOptions
from civicflow.studies.parse import PLACE
from civicflow.studies.snapshot import Snapshot

WORDS = r"^[^./\\:@$%#?&~]*$"  # Nothing that could make a path or an address.
Words = Annotated[str, StringConstraints(pattern=WORDS, max_length=200)]


def open_parameters(snapshot: Snapshot) -> dict[str, Parameter]:
    """The parameters that a run may set, with their values.

    The rest stand in a host's name, or are text that helps to name a file, a function or a secret.
    """
    study, closed = snapshot.study, set()
    named = [key for key, _ in [*marked(study, FileName), *marked(study, FunctionName)]]
    for key, text in marked(tomllib.loads(snapshot.text), str):
        last = key.rpartition(".")[2].partition("[")[0]
        host = re.match(r"\w+://[^/?#]*", text) or (last in ("url", "hosts") and re.match(r"[^/]*", text))
        closed |= set(PLACE.findall(host[0])) if host else set()
        if last == "env" or any(name.startswith(key) for name in named):
            closed |= {name for name in PLACE.findall(text) if isinstance(study.parameters[name], str)}
    return {
        name: value
        for name, value in study.parameters.items()
        if name not in closed and (not isinstance(value, str) or re.match(WORDS, value))
    }


def form(snapshot: Snapshot) -> type[Options]:
    """The model of a run's parameters, from which Prefect draws its form."""
    study, helps = snapshot.study, RunOptions.model_fields
    own: dict[str, Any] = {
        f"parameter_{place}": (
            Words if isinstance(value, str) else type(value),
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
    """The form as JSON Schema, in the dialect that Prefect's UI reads."""
    document = form(snapshot).model_json_schema(ref_template="#/definitions/{model}")
    document["definitions"] = document.pop("$defs")
    if not open_parameters(snapshot):
        del document["properties"]["parameters"]
    for position, field in enumerate(document["properties"].values()):
        field["position"] = position
    return document


def requested(snapshot: Snapshot, given: Mapping[str, Any]) -> tuple[dict[str, Parameter], RunOptions]:
    """A run's parameters and options, checked. What the run left unsaid stays the study file's to say."""
    values = (
        form(snapshot).checked(given, "The run's parameters").model_dump(by_alias=True, exclude_unset=True)
    )
    options = {name: values[name] for name in ("refresh", "offline") if name in values}
    return values.get("parameters", {}), RunOptions(**options)
