"""From an address, a file or a study to a new study file in the current folder."""

import os
import re
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from pydantic import TypeAdapter, ValidationError

from civicflow.drafting.address import addressed
from civicflow.drafting.api import draft_api, draft_socrata, rows_path
from civicflow.drafting.copies import copied
from civicflow.drafting.draft import Draft, Section
from civicflow.drafting.files import draft_file
from civicflow.drafting.probe import opened, sampled
from civicflow.drafting.schema import schema_text
from civicflow.drafting.web import draft_page
from civicflow.errors import CivicflowError, InputError, suggest
from civicflow.options import explain
from civicflow.scrapers.addresses import Addresses, host_of
from civicflow.scrapers.harvest import file_name
from civicflow.scrapers.messages import Refused
from civicflow.scrapers.pages.page import BadPage
from civicflow.scrapers.sample import Sample
from civicflow.storage.database import open_database
from civicflow.studies.load import built_in_studies, read_bytes
from civicflow.studies.model import Name

LATER_PAGE = re.compile(r"[?&/](page|paged|offset|start)[=/](?![01]\b)\d+", re.I)


@dataclass(frozen=True)
class Written:
    study: Path
    beside: list[Path]
    """The other files that were written."""
    sample: Sample | None = None
    doubts: list[str] = field(default_factory=list)


def new_study(name: str, origin: str, keys: dict[str, Any]) -> Written:
    """Write NAME.toml. `keys` are the user's own for the source. Nothing is written unless all is well."""
    path = Path(f"{_checked(name)}.toml")
    _refuse_existing(path)
    if origin.lower().endswith(".toml") or (origin in built_in_studies() and not Path(origin).is_file()):
        if keys:
            raise InputError(f"A study is copied as it is. Set {next(iter(keys))} in the copy.")
        return Written(path, _write(path, *copied(name, origin)))
    draft = Draft(name, source=Section({"kind": "file"}))
    found = (_from_address if re.match(r"(?i)\s*https?://", origin) else _from_file)(draft, origin, keys)
    if found.problems:
        raise CivicflowError(f"{found.problems[0]}\nThe draft failed its trial, so it was not written.")
    return Written(path, _write(path, draft.text(), {}), found, draft.doubts)


def _checked(name: str) -> str:
    try:
        return str(TypeAdapter(Name).validate_python(name))
    except ValidationError as error:
        raise InputError(f"{name!r}: {explain(error, name)[1]}") from None


def _from_file(draft: Draft, origin: str, keys: dict[str, Any]) -> Sample:
    path = Path(origin).expanduser()
    if not path.exists():
        known = [*built_in_studies(), *map(str, path.parent.glob("*.*"))]
        shown = origin.rpartition("@")[2].partition("?")[0]
        raise InputError(f"{shown} is no file, built-in study or https:// address. {suggest(shown, known)}")
    content = read_bytes(path)
    here, whole = Path.cwd(), path.absolute()
    named = (whole.relative_to(here) if whole.is_relative_to(here) else whole).as_posix()
    draft.source.keys |= {"path": named} | keys
    draft_file(draft, content, path.name)
    return sampled(open_database(), draft, {named: content})


def _from_address(draft: Draft, url: str, keys: dict[str, Any]) -> Sample:
    db = open_database()
    with addressed(draft, url):
        draft.source.keys |= keys
        if not draft_socrata(db, draft):
            _look(db, draft)
        draft.source.keys |= keys | {
            name: draft.source.keys[name] | keys[name] for name in {"types"} & keys.keys()
        }
        if "rate" not in keys and draft.source.keys["kind"] != "file":
            draft.source.offer("rate", 1, "The most requests a second.")
        if "next" in draft.source.keys and LATER_PAGE.search(draft.source.keys["url"]):
            draft.doubts.append("The url seems to be a later page of the list. Put the first page's there.")
        return sampled(db, draft)


def _look(db: sa.Engine, draft: Draft) -> None:
    with opened(db, draft) as site:
        try:
            page = site.index()
        except Refused as refusal:
            if host_of(refusal.url) in Addresses(site.url).own:
                raise
            there = refusal.url.partition("?")[0]
            raise InputError(
                f"{site.url} leads to another host. If you trust it, give --from {there}"
            ) from None
        if page.is_html:
            return draft_page(site, draft, page)
        path = None
        if page.content.lstrip(b"\xef\xbb\xbf \t\r\n")[:1] in (b"[", b"{"):
            with suppress(BadPage):
                path = draft.source.keys.get("records") or rows_path(page.json())
        if path is None:
            return draft_file(draft, page.content, file_name(page.archived))
        return draft_api(site, draft, page, path)


def _refuse_existing(path: Path) -> None:
    if os.path.lexists(path):
        raise InputError(f"{path} exists already, and is left as it is. Move it, or work in another folder.")


def _write(study: Path, text: str, files: dict[Path, bytes]) -> list[Path]:
    schema = Path("civicflow.schema.json")
    if not os.path.lexists(schema):
        files = files | {schema: schema_text().encode()}
    everything = files | {study: f"#:schema ./{schema}\n\n{text}".encode()}
    for path in everything:
        _refuse_existing(path)
    try:
        for path, content in everything.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("xb") as file:
                file.write(content)
    except OSError as error:
        raise InputError(
            f"Cannot write {error.filename}: {error.strerror}. Work in another folder."
        ) from None
    return list(files)
