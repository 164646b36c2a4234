"""Writing a file wholly or not at all."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from uuid import uuid4

from civicflow.errors import InputError


@contextmanager
def saving(path: Path) -> Iterator[Path]:
    """Yield a draft to write, which then takes the file's place. A failure leaves any old file whole.

    Only its owner may read the file, since it may hold individual rows.
    """
    draft = path.parent / f".{uuid4().hex}.part"
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            draft.touch(mode=0o600)
            yield draft
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(
            f"Cannot write {path}: {error.strerror}. Close it, or choose another place."
        ) from None
