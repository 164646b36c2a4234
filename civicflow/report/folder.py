"""The output folder, which may hold other people's files too. Only what we wrote is replaced or removed."""

from collections.abc import Iterable
from pathlib import Path

from civicflow.errors import InputError

MANIFEST = ".civicflow-files"
PAGES = ("report.html", "public.html", "results.json")


def claim(out: Path, tables: Iterable[str], inputs: Iterable[Path]) -> None:
    """Before any work is done, make sure that writing these tables here will harm nothing."""
    try:
        out.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"Cannot make the folder {out}: {error.strerror}. Choose another --out.") from None
    files = [f"tables/{table}{ending}.csv" for table in tables for ending in ("", "-problems")]
    ours, wanted = _written(out), {out / name for name in [*PAGES, *files]}
    if lost := {path.resolve() for path in inputs} & {path.resolve() for path in ours | wanted}:
        raise InputError(f"The output would replace its own input, {min(lost)}. Choose another --out.")
    if theirs := [path for path in sorted(wanted - ours) if path.exists()]:
        raise InputError(
            f"The output would replace {theirs[0]}, which civicflow did not write. Choose another --out."
        )


def move_in(aside: Path, out: Path, names: list[str]) -> None:
    """Put these files in place of the last run's, whose other tables would pass for this run's."""
    for stale in _written(out) - {out / name for name in names}:
        stale.unlink()
    (out / MANIFEST).write_text("\n".join(names), encoding="utf-8")
    for name in names:
        (aside / name).replace(out / name)


def _written(out: Path) -> set[Path]:
    names = (out / MANIFEST).read_text(encoding="utf-8").splitlines() if (out / MANIFEST).exists() else []
    present = [*out.glob("*.*"), *out.glob("tables/*.csv")]
    return {path for path in present if path.relative_to(out).as_posix() in names}
