"""The study files that `serve` follows: edited, added, removed or broken while it runs."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from civicflow.errors import InputError, suggest
from civicflow.progress import log
from civicflow.studies.load import built_in_studies, load_study, read_study
from civicflow.studies.snapshot import Snapshot


class StudyFiles:
    """The studies that were named, or else those in this folder, or else the built-in ones.

    Each takes those of the inputs and parameters that it has a use for.
    """

    def __init__(
        self, named: Sequence[str], inputs: Mapping[str, str], parameters: Mapping[str, str]
    ) -> None:
        self.named, self.inputs, self.parameters = named, inputs, parameters
        self.good: dict[str, Snapshot] = {}
        """By file: the study as it last stood without a mistake."""
        self.mistakes: dict[str, str] = {}
        self._stamps: dict[str, list[int]] = {}

    def load(self) -> None:
        """Read them for the first time. A mistake is refused here if no other study would be held up."""
        self.changed(quietly=True)
        if self.mistakes and (self.named or not self.good):
            raise InputError("\n".join(self.mistakes.values()))
        for mistake in self.mistakes.values():
            log.warning("%s", mistake)
        for pairs, option, kind in (
            (self.inputs, "--input", "sources"),
            (self.parameters, "--set", "parameters"),
        ):
            known = [name for each in self.good.values() for name in getattr(each.study, kind)]
            for name in pairs.keys() - known:
                raise InputError(f"{option}: no study has {name!r} among its {kind}. {suggest(name, known)}")

    def changed(self, *, quietly: bool = False) -> list[str]:
        """Read again the files that have changed, and return those and the ones that are gone."""
        files = self.named or _in_this_folder() or list(built_in_studies())
        changed = [file for file in self._stamps if file not in files]
        for file in changed:
            del self._stamps[file]
            self.good.pop(file, None)
            self.mistakes.pop(file, None)
        for file in (file for file in files if self._stamp(file) != self._stamps.get(file)):
            earlier = self.mistakes.pop(file, None)
            try:
                self.good[file] = self._load(file)
                changed.append(file)
            except InputError as error:
                self.mistakes[file] = str(error)
                if str(error) != earlier and not quietly:
                    log.warning("%s", error)
            self._stamps[file] = self._stamp(file)
        return changed

    def _load(self, file: str) -> Snapshot:
        study = read_study(file)
        for other in (other for other, each in self.good.items() if each.study.name == study.name):
            if other != file:
                raise InputError(
                    f"Two of the studies are named {study.name!r}. Rename {file}'s or {other}'s."
                )
        return load_study(
            file,
            {name: place for name, place in self.inputs.items() if name in study.sources},
            {name: value for name, value in self.parameters.items() if name in study.parameters},
        )

    def _stamp(self, file: str) -> list[int]:
        """Return when a study's files were last written. Any file beside a broken one may mend it."""
        good = file in self.good and file not in self.mistakes
        paths = self.good[file].paths() if good else sorted(Path(file).parent.glob("*.*"))
        return [path.stat().st_mtime_ns if path.exists() else 0 for path in paths]


def _in_this_folder() -> list[str]:
    files = sorted(Path().glob("*.toml"))
    return [file.name for file in files if re.search(rb"(?m)^\[?sources\b", file.read_bytes())]
