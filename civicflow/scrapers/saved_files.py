"""Saves archived files on the user's disk: documents under their real names, and pages by checksum."""

import mimetypes
import re
from collections.abc import Iterator
from hashlib import sha256
from pathlib import Path, PurePath

import sqlalchemy as sa

from civicflow.saving import saving
from civicflow.storage import archive
from civicflow.storage.archive import ArchivedPage

_SAFE_SUFFIXES = re.compile(
    r"\.(csv|docx?|geojson|gz|html?|jpe?g|jsonl?|od[st]|parquet|pdf|png|rtf|tiff?|tsv|txt|xlsx?|xml|zip)",
    re.I,
)
_UNSAFE = re.compile(r'[<>:"/\\|?*]|^[-. ]+|^(?=(con|prn|aux|nul|com\d|lpt\d)(\.|$))', re.I)


def save(file: ArchivedPage, folder: Path, *, is_document: bool = False) -> Path:
    """Write a file byte for byte, and over no other. It never gets a suffix that a desktop would run."""
    digest, kind = sha256(file.content).hexdigest(), file.headers.get("content-type", "").partition(";")[0]
    name = "".join(c if c.isprintable() else "_" for c in _UNSAFE.sub("_", PurePath(file.name).name))
    is_page = kind.strip() in ("text/html", "application/json") and file.content.lstrip()[:1] in b"<[{"
    if is_page and not is_document:
        name = f"{digest[:16]}{mimetypes.guess_extension(kind.strip())}"
    stem, suffix = PurePath(name).stem, PurePath(name).suffix
    if not _SAFE_SUFFIXES.fullmatch(suffix):
        stem, suffix = name, ".pdf" if file.content.startswith(b"%PDF-") else ".bin"
    stem = stem.encode()[:200].decode(errors="ignore")
    path = folder.expanduser() / f"{stem}{suffix}"
    if path.exists() and not (path.is_file() and path.read_bytes() == file.content):
        path = path.with_name(f"{stem} {digest[:16]}{suffix}")
    with saving(path) as draft:
        draft.write_bytes(file.content)
    return path


def save_all(db: sa.Engine, pages: list[int], folder: Path, checksums: set[str]) -> Iterator[Path]:
    """Save each of these archived files once. Of a zip file, the members with these checksums are saved."""
    from civicflow.scrapers.kinds.documents import documents_in  # It is slow to import, and seldom needed.

    for file in (archive.page(db, page) for page in pages):
        if not file.erased:
            members = documents_in(file) if checksums else []
            inner = [member for _, member in members if sha256(member.content).hexdigest() in checksums]
            yield from (save(document, folder, is_document=bool(inner)) for document in inner or [file])
