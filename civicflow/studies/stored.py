"""Studies in the database: each run's snapshot, and which file a study's name belongs to."""

import tomllib
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import orjson
import sqlalchemy as sa

from civicflow.errors import InputError
from civicflow.scrapers.job import Input
from civicflow.settings import Settings
from civicflow.storage import blobs, deployments, runs
from civicflow.studies.form import requested
from civicflow.studies.load import reloaded
from civicflow.studies.model import Parameter
from civicflow.studies.options import Keep, RunOptions
from civicflow.studies.parse import parse_study
from civicflow.studies.snapshot import BUILT_IN, Snapshot


def save(connection: sa.Connection, snapshot: Snapshot) -> str:
    """Store a snapshot and return its digest. Each file is a blob, so an unchanged one is stored once."""
    manifest = {
        "path": str(snapshot.path),
        "text": snapshot.text,
        "parameters": snapshot.parameters,
        "code": {function: {"files": files} for function, files in snapshot.code.items()},
        "files": {name: blobs.put(connection, content) for name, content in snapshot.files.items()},
        "inputs": {name: replace(given, content=None) for name, given in snapshot.inputs.items()},
        "input_files": {
            name: blobs.put(connection, given.content)
            for name, given in snapshot.inputs.items()
            if given.content is not None
        },
    }
    return blobs.put(connection, orjson.dumps(manifest))


class _StoredFiles(Mapping[str, bytes]):
    """A snapshot's files, each fetched when it is asked for, so that a run does not hold a large one."""

    def __init__(self, db: sa.Engine, digests: dict[str, str]) -> None:
        self._db, self.digests = db, digests

    def __getitem__(self, name: str) -> bytes:
        with self._db.connect() as connection:
            return blobs.find(connection, self.digests[name]) or b""

    def __contains__(self, name: object) -> bool:
        return name in self.digests

    def __iter__(self) -> Iterator[str]:
        return iter(self.digests)

    def __len__(self) -> int:
        return len(self.digests)


def restore(connection: sa.Connection, digest: str) -> Snapshot:
    """Load the snapshot that has this digest."""
    manifest = _manifest(connection, digest)
    # A file is missing if it held a record that has been forgotten. A retry reads it from the disk again.
    contents = {name: blobs.find(connection, file) or b"" for name, file in manifest["input_files"].items()}
    return Snapshot(
        study=parse_study(manifest["text"], manifest["path"], manifest["parameters"]),
        path=Path(manifest["path"]),
        text=manifest["text"],
        parameters=manifest["parameters"],
        inputs={
            name: Input(**given | {"content": contents.get(name)})
            for name, given in manifest["inputs"].items()
        },
        files=_StoredFiles(connection.engine, manifest["files"]),
        code={name: code["files"] for name, code in manifest["code"].items()},
    )


def register(
    db: sa.Engine,
    snapshot: Snapshot,
    options: RunOptions,
    usual: Mapping[str, Parameter] | None = None,
    **row: object,
) -> int:
    """Store a run that is yet to begin, and return its number. `usual` holds parameters saved in the UI."""
    given = [f"{name}={value}" for name, value in snapshot.parameters.items()]
    given += [f"{name}={each.name or each.origin}" for name, each in snapshot.inputs.items()]
    trial = _trial(db, snapshot, options, usual or {})
    with db.begin() as connection:
        return runs.register(
            connection,
            study=snapshot.study.name,
            snapshot=save(connection, snapshot),
            options=options.model_dump(mode="json", exclude={"moved"}),
            given=", ".join(given) or None,
            trial=trial,
            **{"served": False} | row,
        )


def register_served(
    db: sa.Engine, given: Mapping[str, Any], usual: Mapping[str, Parameter], name: str | None
) -> int:
    """Store a run that a schedule or the UI started, with no more than a study's name and plain values."""
    snapshot = _deployed(db, given["study"])
    parameters, options = requested(snapshot, given)
    chosen = snapshot.parameters | parameters
    study = parse_study(snapshot.text, snapshot.called, chosen)
    return register(
        db, replace(snapshot, study=study, parameters=chosen), options, usual, served=True, name=name
    )


def _trial(
    db: sa.Engine, snapshot: Snapshot, options: RunOptions, saved: Mapping[str, Parameter]
) -> list[str] | None:
    """Return the sources that a trial collects in its own way, or None for a regular run.

    A regular run has the inputs and parameters of the study file, or those with which it is served.
    """
    if not snapshot.text:
        return None
    own = snapshot.study.parameters, {name: given.origin for name, given in snapshot.inputs.items()}
    defaults = tomllib.loads(snapshot.text).get("parameters", {})
    parameters, origins = defaults, dict[str, str]()
    if deployment := deployments.get(db, snapshot.study.name):
        with db.connect() as connection:
            served = _manifest(connection, deployment.snapshot)
        parameters = {name: (served["parameters"] | dict(saved)).get(name, v) for name, v in defaults.items()}
        origins = _arguments(served)[1]
    if own in ((defaults, {}), (parameters, origins)):
        return [] if options.offline or options.dry_run else None
    usual = parse_study(snapshot.text, snapshot.called, parameters).sources
    odd = [
        name
        for name, source in snapshot.study.sources.items()
        if source != usual[name] or own[1].get(name) != origins.get(name)
    ]
    return [name for name in snapshot.study.following(odd) if name in usual]


def series(db: sa.Engine, row: sa.Row[Any]) -> str | None:
    """Name the runs among which this one sends messages: "" for the regular ones, and None if it sends none.

    Cron may run a study that is not served with `--set`, so there each choice of parameters is a series.
    """
    if row.trial is None:
        return ""
    with db.connect() as connection:
        parameters, origins = _arguments(_manifest(connection, row.snapshot))
    if origins or row.options.get("offline") or row.options.get("dry_run") or deployments.get(db, row.study):
        return None
    return repr(sorted(parameters.items()))


def bring_up_to_date(db: sa.Engine, row: sa.Row[Any]) -> None:
    """Read a run's study again, unless the command has just done so: a retry is to pick up a repair."""
    if row.state == "waiting" and not row.served:
        return
    with db.connect() as connection:
        snapshot = restore(connection, row.snapshot)
    options = dict(row.options)
    if row.served:  # `serve` keeps this one current, for workers that cannot reach the file.
        snapshot = replace(_deployed(db, row.study), parameters=snapshot.parameters)
        options["out"] = str(Settings().folder("reports") / row.study)
    snapshot = reloaded(snapshot)
    with db.begin() as connection:
        digest = save(connection, snapshot)
    runs.update(db, row.id, snapshot=digest, options=options)


def is_of_a_file(db: sa.Engine, row: sa.Row[Any]) -> bool:
    """Whether a run is a study file's, as against that of tasks in a user's own flow."""
    with db.connect() as connection:
        return bool(_manifest(connection, row.snapshot)["text"])


def file_of(db: sa.Engine, row: sa.Row[Any]) -> Path:
    """The study file of a run or a deployment."""
    with db.connect() as connection:
        return Path(_manifest(connection, row.snapshot)["path"])


def keep_of(db: sa.Engine, row: sa.Row[Any]) -> Keep:
    """Return a run's `keep` options, without validating the rest of its study."""
    with db.connect() as connection:
        return Keep(**tomllib.loads(_manifest(connection, row.snapshot)["text"]).get("keep", {}))


def earlier_table(db: sa.Engine, run: int, step: str) -> bytes | None:
    """A step's table, as Parquet, in the last earlier run of the same study, origins and parameters."""
    row = runs.get(db, run)
    with db.connect() as connection:
        own = _arguments(_manifest(connection, row.snapshot))
        for earlier in runs.earlier_tables(connection, row.study, step, run):
            if _arguments(_manifest(connection, earlier.snapshot)) == own:
                return blobs.get(connection, earlier.table)
    return None


def check_name(db: sa.Engine, snapshot: Snapshot) -> None:
    """Refuse a file whose name is another study's. It would retire that one's records, and report on them."""
    name, here = snapshot.study.name, snapshot.path
    last = runs.find(db, runs.runs.c.study == name, limit=1)
    if not (owner := last[0] if last else deployments.get(db, name)):
        return
    with db.connect() as connection:
        manifest = _manifest(connection, owner.snapshot)
    there = Path(manifest["path"])
    if there == here or (there.parts[-4:] == here.parts[-4:] and here.parent == BUILT_IN):
        return
    if _still_has_name(there, name) or not _collects_the_same(manifest["text"], snapshot.text):
        raise InputError(
            f"The name {name!r} belongs to another study, {there}, whose records this one would replace.\n"
            "Give this one another name. If it is that very study, run it once with --moved."
        )


def _still_has_name(file: Path, name: str) -> bool:
    with suppress(OSError, ValueError):
        return bool(tomllib.loads(file.read_text(encoding="utf-8-sig")).get("name") == name)
    return file.is_file()


def _collects_the_same(text: str, other: str) -> bool:
    """Whether two study files share a source, by its name, its kind and its site or file."""

    def sources(study: str) -> set[tuple[str, ...]]:
        return {
            (
                name,
                source["kind"],
                urlsplit(source.get("url", "")).hostname or Path(source.get("path", "")).name,
            )
            for name, source in tomllib.loads(study).get("sources", {}).items()
        }

    return text == other or not sources(text).isdisjoint(sources(other))


def arguments(connection: sa.Connection, snapshot: str) -> str:
    """A run's parameters and inputs, as text. Only runs that agree in them can be compared."""
    return repr([sorted(part.items()) for part in _arguments(_manifest(connection, snapshot))])


def _arguments(manifest: dict[str, Any]) -> tuple[dict[str, Any], dict[str, str]]:
    """The parameters, and the origins that `--input` gave."""
    parameters = tomllib.loads(manifest["text"]).get("parameters", {}) | manifest["parameters"]
    return parameters, {name: given["origin"] for name, given in manifest["inputs"].items()}


def _manifest(connection: sa.Connection, digest: str) -> dict[str, Any]:
    manifest: dict[str, Any] = orjson.loads(blobs.get(connection, digest))
    return manifest


def _deployed(db: sa.Engine, study: str) -> Snapshot:
    if not (deployment := deployments.get(db, study)):
        raise InputError(f"This database has no study {study!r}. Use the CIVICFLOW_DATABASE_URL of `serve`.")
    with db.connect() as connection:
        return restore(connection, deployment.snapshot)
