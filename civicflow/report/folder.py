"""The output folder, which may hold other people's files too. Only what we wrote is replaced or removed."""

from collections.abc import Iterable
from datetime import date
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
    ours, wanted = written(out), {out / name for name in [*PAGES, *files]}
    if lost := {path.resolve() for path in inputs} & {path.resolve() for path in ours | wanted}:
        raise InputError(f"The output would replace its own input, {min(lost)}. Choose another --out.")
    if theirs := [path for path in sorted(wanted - ours) if path.exists()]:
        raise InputError(
            f"The output would replace {theirs[0]}, which civicflow did not write. Choose another --out."
        )


def keep_last_good(out: Path, steps: Iterable[str]) -> dict[str, str]:
    """Put the day in the names of these steps' tables, which this run could not renew. Return those names."""
    ours, kept = written(out), {}
    for step in steps:
        if (table := out / f"tables/{step}.csv") in ours:
            kept[step] = f"tables/{step}.as-of-{date.fromtimestamp(table.stat().st_mtime)}.csv"
            with (out / MANIFEST).open("a", encoding="utf-8") as manifest:
                manifest.write(f"\n{kept[step]}")
            table.replace(out / kept[step])
        elif dated := sorted(ours & set(out.glob(f"tables/{step}.as-of-*.csv"))):
            kept[step] = f"tables/{dated[-1].name}"
    return kept


def move_in(aside: Path, out: Path, names: list[str], kept: Iterable[str]) -> None:
    """Put these files in place of the last run's, whose other tables would pass for this run's."""
    staying = [*names, *kept]
    for stale in written(out) - {out / name for name in staying}:
        stale.unlink()
    (out / MANIFEST).write_text("\n".join(staying), encoding="utf-8")
    for name in names:
        (aside / name).replace(out / name)


def written(out: Path) -> set[Path]:
    """Return the files in the folder that civicflow wrote."""
    names = (out / MANIFEST).read_text(encoding="utf-8").splitlines() if (out / MANIFEST).exists() else []
    present = [*out.glob("*.*"), *out.glob("tables/*.csv")]
    return {path for path in present if path.relative_to(out).as_posix() in names}
