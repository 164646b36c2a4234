"""A study with everything that it needs from the disk, so that another machine can run it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from hashlib import sha256
from inspect import getmodule
from pathlib import Path
from typing import Any

from civicflow.options import FileName, FunctionName, marked
from civicflow.scrapers.job import Input, Job
from civicflow.settings import Settings
from civicflow.studies.code import import_function
from civicflow.studies.model import Parameter, Study

BUILT_IN = Path(__file__).with_name("builtin")


@dataclass(frozen=True)
class Snapshot:
    """A study's model and text, what was set for this run, and the contents of the files that it names."""

    study: Study
    path: Path
    text: str
    parameters: dict[str, Parameter]
    """Those that were set, as against the study's defaults."""
    inputs: dict[str, Input]
    files: Mapping[str, bytes]
    """Data and code, by path relative to the study file."""
    code: dict[str, list[str]]
    """For each function, the names of the files that it may run."""

    @property
    def called(self) -> str:
        """The study as a command names it, without the folders, which may name its author."""
        return self.path.stem if self.path.parent == BUILT_IN else self.path.name

    def function(self, name: str) -> Callable[..., Any]:
        """Import one of the study's functions, as its code stood when the snapshot was taken."""
        code, version = self.code[name], self._version(name)
        return import_function(name, code, version, self._folder_with(code, version))

    def job(self, source: str, **how: Any) -> Job:
        """Describe the collecting of one source. `how` holds the fields that belong to a run."""
        options, given = self.study.sources[source], self.inputs.get(source)
        return Job(
            self.study.name, source, options, input=given, files=self.files, function=self.function, **how
        )

    def paths(self) -> list[Path]:
        """The files that were read for it: its own, those that it names, and those given by --input."""
        given = [Path(given.origin) for given in self.inputs.values() if given.url is None]
        return [self.path, *(self.path.parent / name for name in self.files), *given]

    def versions(self, step: str) -> list[str]:
        """Digests of the code and the files that a step names."""
        options, given = self.study.steps[step], self.inputs.get(step)
        names = [name for _, name in marked(options, FileName) if name in self.files]
        known = getattr(self.files, "digests", {})  # A stored file need not be fetched for its digest.
        return [
            *(
                self._installed_version(name) or self._version(name)
                for _, name in marked(options, FunctionName)
            ),
            *(known.get(name) or sha256(self.files[name]).hexdigest() for name in names),
            *([sha256(given.content).hexdigest()] if given and given.content is not None else []),
        ]

    def _version(self, function: str) -> str:
        return sha256(repr([self.files[name] for name in self.code[function]]).encode()).hexdigest()

    def _installed_version(self, function: str) -> str | None:
        """The digest of an installed function's module."""
        file = None if self.code[function] else getattr(getmodule(self.function(function)), "__file__", None)
        return sha256(Path(file).read_bytes()).hexdigest() if file else None

    def _folder_with(self, code: list[str], version: str) -> Path:
        """The study's folder while it holds this very code, and otherwise a copy in the home."""
        folder = self.path.parent
        if all((folder / n).is_file() and (folder / n).read_bytes() == self.files[n] for n in code):
            return folder
        # The whole path is mirrored, so that a name such as ../shared.py stays inside the copy.
        folder = Settings().folder("code") / version / folder.relative_to(folder.anchor)
        folder.mkdir(parents=True, exist_ok=True)
        for name in code:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(self.files[name])
        return folder
