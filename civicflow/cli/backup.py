from pathlib import Path


def backup(file: Path, /) -> None:
    """Copy the SQLite database, with all records, pages and results. It may be in use.

    Parameters
    ----------
    file
        The copy. It must not exist yet.
    """
    from civicflow.storage.database import back_up, open_database

    back_up(open_database(), file.expanduser())
    print(f"Backup: {file}")
