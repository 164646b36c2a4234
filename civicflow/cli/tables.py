"""The verb tables: what a file holds."""

from pathlib import Path
from typing import TYPE_CHECKING

from civicflow.errors import InputError
from civicflow.progress import printable, say
from civicflow.words import counted

if TYPE_CHECKING:
    from civicflow.scrapers.contents import FileTable

FIRST_ROWS, LAST_ROWS, WIDEST_CELL = 5, 2, 22


def tables(
    file: Path, /, *, to: Path | None = None, pages: str | None = None, encoding: str | None = None
) -> None:
    """Show the tables in a PDF, workbook, zip file, saved page or data file, and how a source chooses each.

    Parameters
    ----------
    file
        The file to look into.
    to
        Write the tables to this folder as 1.csv, 2.csv and so on, cell for cell, with their headers.
    pages
        Only these pages of a PDF, such as 2-5,9.
    encoding
        The encoding of a text file, such as windows-1251.
    """
    from civicflow.scrapers.contents import contents_of
    from civicflow.tables.options import ReadOptions
    from civicflow.tables.read import content_of

    options = ReadOptions.checked({"pages": pages, "encoding": encoding}, "civicflow tables")
    notes: list[str] = []
    found = contents_of(content_of(file), file.name, options, notes)
    if to:
        _write(found, to.expanduser(), file)
    for number, table in enumerate(found, 1):
        print(*map(printable, _described(number, table, with_cells=not to)), sep="\n", end="\n\n")
    for note in notes:
        say(note)
    summary = counted(len(found), "table") if found else "no table was found"
    print(printable(f"{file.name}: {summary}{f', written to {to}' if to and found else ''}."))


def _write(found: "list[FileTable]", folder: Path, file: Path) -> None:
    import pandas as pd

    from civicflow.tables.write import write_table

    paths = [folder / f"{number}.csv" for number in range(1, len(found) + 1)]
    if file.expanduser().resolve() in map(Path.resolve, paths):
        raise InputError(f"{file} would be overwritten. Give another folder in --to.")
    for path, table in zip(paths, found, strict=True):
        body = pd.DataFrame({at: cells[1:].to_pandas() for at, cells in enumerate(table.grid.cells)})
        write_table(body.set_axis(table.grid.row(0), axis="columns"), path)
    if (left := folder / f"{len(found) + 1}.csv").exists():
        say(f"{left} and any later ones are not from this file.")


def _described(number: int, table: "FileTable", *, with_cells: bool) -> list[str]:
    import shutil

    import tomlkit
    from rich.cells import cell_len, set_cell_size

    grid = table.grid.without_empty_rows()
    shape = f"{counted(len(grid), 'row')} of {counted(len(grid.cells), 'column')}, with any header"
    lines = [f"{number}. {f'{table.where}: ' * bool(table.where)}{shape}"]
    if table.choice:
        lines.append(f"   In a source: {', '.join(tomlkit.dumps(table.choice).splitlines())}")
    if with_cells:
        is_long = len(grid) > FIRST_ROWS + LAST_ROWS + 1
        rows = (
            [*grid.rows(0, FIRST_ROWS), ["..."] * len(grid.cells), *grid.rows(-LAST_ROWS)]
            if is_long
            else grid.rows(0)
        )
        rows = [[" ".join(cell[:200].split()) for cell in row] for row in rows]
        widths = [min(max(map(cell_len, cells)), WIDEST_CELL) for cells in zip(*rows, strict=True)]

        def fitted(text: str, width: int) -> str:
            return (
                set_cell_size(text, width)
                if cell_len(text) <= width
                else set_cell_size(text, width - 1) + "…"
            )

        room = shutil.get_terminal_size((160, 0)).columns
        lines += [
            fitted("   " + " | ".join(map(fitted, row, widths)).rstrip(), room).rstrip() for row in rows
        ]
    return lines + [f"   Check: {note}" for note in table.notes]
