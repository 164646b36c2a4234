"""Write a new study file in the current folder, from an address, a file or another study."""

import os
import re
from base64 import b64encode
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, unquote, urlsplit

import sqlalchemy as sa
import tomlkit
from pydantic import TypeAdapter, ValidationError

from civicflow.drafting.draft import Draft, TomlTable
from civicflow.drafting.file_source import draft_file
from civicflow.drafting.file_tables import is_xml_file
from civicflow.drafting.html_source import draft_page
from civicflow.drafting.json_lists import lists_in
from civicflow.drafting.json_source import draft_api
from civicflow.drafting.lists import ListChoice, ListSummary
from civicflow.drafting.portal_source import draft_portal
from civicflow.drafting.trial import opened, sampled
from civicflow.errors import CivicflowError, InputError, suggest
from civicflow.options import explain
from civicflow.scrapers.addresses import SESSION_IN_PATH, Addresses, host_of, is_secret
from civicflow.scrapers.messages import Refused
from civicflow.scrapers.options import web_address
from civicflow.scrapers.pages.page import BadPage
from civicflow.scrapers.sample import Sample
from civicflow.storage.database import open_database
from civicflow.studies.load import built_in_studies, load_study, read_bytes
from civicflow.studies.model import Name
from civicflow.studies.schema import schema_text

LATER_PAGE = re.compile(r"[?&/](page|paged|offset|start)[=/](?![01]\b)\d+", re.I)


@dataclass(frozen=True)
class NewStudy:
    """The study file that was written, and what to tell the user about it."""

    study: Path
    beside: list[Path]
    """The other files that were written."""
    sample: Sample | None = None
    doubts: list[str] = field(default_factory=list)
    lists: list[ListSummary] = field(default_factory=list)
    unsure: bool = False
    """Some of the doubts are about whether these are the right rows."""


def new_study(name: str, origin: str, keys: dict[str, Any], choice: ListChoice | None = None) -> NewStudy:
    """Write NAME.toml. `keys` are the user's own for the source. Nothing is written unless all is well."""
    path = Path(f"{_checked(name)}.toml")
    _refuse_existing(path)
    if origin.lower().endswith(".toml") or (origin in built_in_studies() and not Path(origin).is_file()):
        if keys:
            raise InputError(f"A study is copied as it is. Set {next(iter(keys))} in the copy.")
        return NewStudy(path, _write(path, *copied(name, origin)))
    draft = Draft(name, source=TomlTable({"kind": "file"}), choice=choice or ListChoice())
    found = (_from_address if re.match(r"(?i)\s*https?://", origin) else _from_file)(draft, origin, keys)
    if found.problems:
        raise CivicflowError(f"{found.problems[0]}\nThe draft failed its trial, so it was not written.")
    return NewStudy(path, _write(path, draft.text(), {}), found, draft.doubts, draft.lists, draft.unsure)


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
        if not draft_portal(db, draft):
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
        if page.is_html and not is_xml_file(page.content):
            return draft_page(db, site, draft, page)
        lists = []
        if page.content.lstrip(b"\xef\xbb\xbf \t\r\n")[:1] in (b"[", b"{"):
            with suppress(BadPage):
                lists = lists_in(page.json(), draft.source.keys.get("records"))
        if not lists:
            return draft_file(draft, page.content, page.archived.name)
        return draft_api(site, draft, page, lists)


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


def copied(name: str, original: str) -> tuple[str, dict[Path, bytes]]:
    """Return the study's text under a new name, and those of its files that this folder lacks."""
    snapshot = load_study(original)
    if name == snapshot.study.name:
        raise InputError(f"Two studies named {name} would share their records. Choose another name.")
    document = tomlkit.parse(re.sub(r"\A#:schema .*\n+", "", snapshot.text))
    document["name"] = name
    files = {}
    for file, content in snapshot.files.items():
        path = Path(file).expanduser()
        if path.is_file() and path.read_bytes() == content:
            continue
        if not path.resolve().is_relative_to(Path.cwd().resolve()):
            raise InputError(
                f"{original} names {file}, whose copy would lie outside this folder. "
                f"Make the copy in {snapshot.path.parent}."
            )
        files[path] = content
    return document.as_string(), files


@contextmanager
def addressed(draft: Draft, url: str) -> Iterator[None]:
    """Enter the address in the draft. Its secrets are in the environment for as long as this lasts."""
    try:
        secrets = _enter(draft, url)
    except ValueError:
        raise InputError("--from: this is no whole web address. Copy it from your browser.") from None
    before = {name: os.environ[name] for name in secrets if name in os.environ}
    os.environ.update(secrets)
    try:
        yield
    finally:
        for name in secrets:
            del os.environ[name]
        os.environ.update(before)


def _enter(draft: Draft, url: str) -> dict[str, str]:
    parts, secrets = urlsplit(url.strip()), {}

    def kept_out(name: str, value: str, what: str) -> dict[str, str]:
        variable = "_".join(re.findall("[A-Z0-9]+", f"{draft.name} {name}".upper()))
        while variable in secrets or not variable[:1].isalpha():
            variable = f"SITE_{variable}"
        secrets[variable] = value
        draft.doubts.append(f"Before a run, set the environment variable {variable} to {what}.")
        return {"env": variable}

    pairs = parts.query.split("&")
    public = parts._replace(
        netloc=parts.netloc.rpartition("@")[2],
        path=SESSION_IN_PATH.sub("", parts.path),
        query="&".join(pair for pair in pairs if not is_secret(pair)),
        fragment="",
    )
    draft.source.put("url", web_address(public.geturl().replace("{", "%7B").replace("}", "%7D")))
    hidden = dict(parse_qsl("&".join(filter(is_secret, pairs))))
    if hidden:
        params = {name: kept_out(name, value, f"the address's {name}") for name, value in hidden.items()}
        draft.source.put("params", params, "Secrets stay out of this file.")
    if parts.username is not None:
        login = b64encode(unquote(f"{parts.username}:{parts.password or ''}").encode()).decode()
        secret = kept_out("login", login, "the output of: printf %s USER:PASSWORD | base64")
        draft.source.put("headers", {"Authorization": secret | {"prefix": "Basic "}})
    return secrets
