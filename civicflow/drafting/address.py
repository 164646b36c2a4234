"""An address as a study may hold it: without its secrets, and with nothing that reads as a template."""

import os
import re
from base64 import b64encode
from collections.abc import Iterator
from contextlib import contextmanager
from urllib.parse import parse_qsl, unquote, urlsplit

from civicflow.drafting.draft import Draft
from civicflow.errors import InputError
from civicflow.scrapers.addresses import SESSION_IN_PATH, is_secret
from civicflow.scrapers.options import web_address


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
