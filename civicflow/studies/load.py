"""Reading a study from the disk. Each mistake to be seen here is reported before anything is fetched."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from civicflow.errors import InputError, suggest
from civicflow.options import FileName, FunctionName, marked
from civicflow.scrapers.job import Input
from civicflow.studies.code import find_code, forget_imports
from civicflow.studies.model import Parameter, Study
from civicflow.studies.parse import parse_study
from civicflow.studies.snapshot import BUILT_IN, Snapshot

LARGEST_STUDY = 10_000_000
LARGEST_FILE = 1_000_000_000  # What Postgres takes in one value.


def load_study(
    study: str | Path,
    inputs: Mapping[str, str | Path] | None = None,
    parameters: Mapping[str, Parameter] | None = None,
) -> Snapshot:
    """Load a study file, or a built-in study by its name, with the files and functions that it names."""
    return _load(study, inputs or {}, dict(parameters or {}))


def read_study(study: str | Path) -> Study:
    """Read a study with its default parameters, and without the files and functions that it names."""
    return parse_study(_text(_find(study)), str(study), {})


def reloaded(snapshot: Snapshot) -> Snapshot:
    """Read a snapshot's study again, if this machine can reach the file. Otherwise the snapshot stands."""
    if not snapshot.path.is_file():
        study = parse_study(snapshot.text, str(snapshot.path), snapshot.parameters)
        for key, name in _files(study, snapshot.inputs):
            if name not in snapshot.files:
                raise InputError(
                    f"{snapshot.path}: {key}: this machine cannot reach {name}. Run it where it is."
                )
        return replace(snapshot, study=study)
    inputs = {
        name: old.origin if Path(old.origin).is_file() else old for name, old in snapshot.inputs.items()
    }
    fresh = _load(snapshot.path, inputs, snapshot.parameters)
    if fresh.study.name != snapshot.study.name:
        raise InputError(f"{snapshot.path} was renamed from {snapshot.study.name}. Run or serve it anew.")
    return fresh


def _load(
    study: str | Path, inputs: Mapping[str, str | Path | Input], parameters: dict[str, Parameter]
) -> Snapshot:
    path = _find(study)
    text = _text(path)
    model = parse_study(text, str(study), parameters)
    given = {name: _input(model, name, place) for name, place in inputs.items()}
    chosen = {name: model.parameters[name] for name in parameters}
    return with_files(Snapshot(model, path, text, chosen, given, {}, {}), str(study))


def with_files(snapshot: Snapshot, study: str) -> Snapshot:
    """Add to a snapshot the files and the code that its study names. `study` begins every message."""
    model, path, files, code = snapshot.study, snapshot.path, {}, {}
    for key, name in _files(model, snapshot.inputs):
        with _at(f"{study}: {key}"):
            files[name] = read_bytes(path.parent / Path(name).expanduser())
    for key, function in marked(model, FunctionName):
        with _at(f"{study}: {key}"):
            code[str(function)] = found = find_code(function, path.parent)
            files |= {name: read_bytes(path.parent / name) for name in found}
    forget_imports()
    snapshot = replace(snapshot, files=files, code=code)
    for key, function in marked(model, FunctionName):
        with _at(f"{study}: {key}"):
            snapshot.function(function)
    return snapshot


def _files(study: Study, inputs: Mapping[str, Input]) -> list[tuple[str, str]]:
    replaced = [f"sources.{source}.path" for source in inputs]
    return [(key, str(name)) for key, name in marked(study, FileName) if key not in replaced]


def built_in_studies() -> dict[str, Path]:
    return {path.stem: path for path in sorted(BUILT_IN.glob("*.toml"))}


def _find(study: str | Path) -> Path:
    built_in, path = built_in_studies(), Path(study).expanduser()
    if path.is_file():
        return path.resolve()
    if str(study) in built_in:
        return built_in[str(study)]
    known = [*built_in, *map(str, path.parent.glob("*.toml"))]
    raise InputError(f"{study} is neither a study file nor a built-in study. {suggest(str(study), known)}")


def _input(study: Study, source: str, place: str | Path | Input) -> Input:
    if source not in study.sources:
        raise InputError(f"--input: {study.name} has no source {source!r}. {suggest(source, study.sources)}")
    if isinstance(place, Input):
        return place
    if isinstance(place, str) and place.lower().startswith(("http://", "https://")):
        return Input(origin=place, url=place)
    path = Path(place).expanduser()
    with _at(f"--input {source}"):
        return Input(origin=str(path.resolve()), name=path.name, content=read_bytes(path))


def _text(path: Path) -> str:
    try:
        return read_bytes(path, LARGEST_STUDY).decode("utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None


def read_bytes(path: Path, limit: int = LARGEST_FILE) -> bytes:
    try:
        if path.stat().st_size > limit:
            raise InputError(f"{path} is larger than the limit of {limit // 10**6:,} MB. Split it.")
        return path.read_bytes()
    except FileNotFoundError:
        beside = sorted(other.name for other in path.parent.glob("*.*"))
        raise InputError(f"there is no file {path}. {suggest(path.name, beside)}") from None
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}. Name a file that you may read.") from None


@contextmanager
def _at(where: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{where}: {error}") from None
