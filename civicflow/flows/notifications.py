"""Sending messages. A message waits in the database until every address has taken it, once."""

import logging
import re
from datetime import UTC, datetime, timedelta
from hashlib import sha256
from typing import Any
from urllib.parse import urlsplit

import requests
import sqlalchemy as sa

from civicflow.errors import CivicflowError, InputError
from civicflow.settings import Settings
from civicflow.storage import deployments, messages
from civicflow.storage.locks import try_lock
from civicflow.words import counted, to_the_minute

FIRST_WAIT, LONGEST_WAIT = timedelta(seconds=10), timedelta(minutes=30)
SECONDS_TO_ANSWER = 20
INVISIBLE = "\u200b"
# Its lines may hold an address, which is a secret. Prefect's setup of logging would undo `disabled`.
logging.getLogger("apprise").addFilter(lambda _: False)


class Address:
    """One place that messages go to. Services that Apprise knows get their own format."""

    def __init__(self, url: str) -> None:
        from apprise import Apprise

        self._url, self._apprise = url, Apprise()
        self.is_webhook = not self._apprise.add(url)
        if self.is_webhook and not url.startswith(("http://", "https://")):
            raise InputError(
                "CIVICFLOW_NOTIFY holds something that is no address. Write a webhook's https:// address, or "
                "mailtos://USER:PASSWORD@SERVER?to=YOU@EXAMPLE.ORG, with spaces between several."
            )
        self.digest = sha256(url.encode()).hexdigest()[:8]
        self.name = f"The webhook at {urlsplit(url).hostname}" if self.is_webhook else self._service()

    def _service(self) -> str:
        (service,) = self._apprise
        service.overflow_mode = type(service.overflow_mode)("split")  # A long message must not be cut.
        return str(service.service_name)

    def send(self, subject: str, body: str) -> str | None:
        """Return why the message was refused, or None."""
        if not self._url.startswith("mailto"):
            body = _inert(body)
        if not self.is_webhook:
            taken = self._apprise.notify(body, subject, body_format="text")
            return None if taken else f"{self.name} refused it, or did not answer."
        message = {"text": f"{subject}\n{body}", "subject": subject, "body": body}
        try:
            reply = requests.post(self._url, json=message, timeout=SECONDS_TO_ANSWER, allow_redirects=False)
        except requests.RequestException:
            return f"{self.name} did not answer."
        return None if reply.status_code < 300 else f"{self.name} answered {reply.status_code}."


def addresses() -> list[Address]:
    """Return the addresses in CIVICFLOW_NOTIFY."""
    given = Settings().notify
    return [Address(url) for url in dict.fromkeys(given.get_secret_value().split() if given else [])]


def deliver(db: sa.Engine, *, at_once: bool = False) -> None:
    """Send what is due. A message that is refused is tried again later, at the addresses that lack it."""
    with try_lock(db, "messages") as ours:
        now = datetime.now(UTC)
        due = [message for message in messages.waiting(db) if at_once or message.due <= now] if ours else []
        known, refusals = addresses() if due else [], dict[str, str]()
        for message in due:
            delivered = list(message.delivered)
            lacking = [
                a for a in known if a.digest not in delivered and message.about in Settings().notify_about
            ]
            for address in (address for address in lacking if address.digest not in refusals):
                if refusal := address.send(message.subject, message.body):
                    refusals[address.digest] = refusal
                else:
                    delivered.append(address.digest)
                    messages.update(db, message.id, delivered=delivered)
            refused = " ".join(refusals[a.digest] for a in lacking if a.digest not in delivered)
            wait = min(FIRST_WAIT * 2 ** min(message.tries, 20), LONGEST_WAIT)
            again = {"due": now + wait, "tries": message.tries + 1, "refusal": refused}
            messages.update(db, message.id, **again if refused else {"due": None, "refusal": None})


def deliver_after_run(db: sa.Engine) -> None:
    """Send the waiting messages after a run. With no address set here, leave them to `serve`."""
    if Settings().notify or not deployments.every(db):
        deliver(db, at_once=True)


def send_waiting(db: sa.Engine) -> list[str]:
    """Send every waiting message now, for `civicflow notify`, and return the lines to print."""
    _required_addresses()
    count = len(messages.waiting(db))
    deliver(db, at_once=True)
    if lines := not_sent(db):
        raise CivicflowError("\n".join(lines))
    return [f"Sent {counted(count, 'message')}. None is waiting."]


def not_sent(db: sa.Engine) -> list[str]:
    """Return lines that describe the messages that are waiting."""
    if not (waiting := messages.waiting(db)):
        return []
    lines = [f"  {to_the_minute(m.created.astimezone())}: {m.subject}. {m.refusal or ''}" for m in waiting]
    remedy = "`serve` keeps trying. To try now: civicflow notify"
    return [f"{counted(len(waiting), 'message')} not sent yet. {remedy}", *map(str.rstrip, lines[-10:])]


def _required_addresses() -> list[Address]:
    if not (known := addresses()):
        raise InputError("CIVICFLOW_NOTIFY is not set. Put a webhook's address there, or a mailtos:// one.")
    return known


def try_addresses() -> list[str]:
    """Send a test message to each address, and say how that went."""
    known = _required_addresses()
    refusals = [
        address.send("civicflow: a test", "Messages from civicflow arrive here.") for address in known
    ]
    lines = [f"{n}. {why or f'{known[n - 1].name} took it.'}" for n, why in enumerate(refusals, 1)]
    if any(refusals):
        raise CivicflowError("\n".join([*lines, "Check those addresses in CIVICFLOW_NOTIFY."]))
    return lines


def tell_of_failure(
    db: sa.Engine, study: str, run: int | None, flow_run: object, attempt: int, how: str
) -> None:
    """Queue a message that a run failed. The cause may quote a record, so it only says where to read it."""
    subject = f"civicflow: {f'run {run}' if run else 'a run'} of {study} did not finish"
    where = _where(db, study, run, f"civicflow status {run}") if run else "Its page in Prefect's UI says why."
    _put(db, f"failure {flow_run} {attempt}", study, "failure", subject, f"The run {how}. {where}")


def tell_of_change(db: sa.Engine, study: str, run: int, source: str, summary: str) -> None:
    """Queue a message that a source's records have changed."""
    where = _where(db, study, run, f"civicflow changes {study} --source {source} --until {run}")
    subject = f"civicflow: {source} in {study} has changed"
    _put(db, f"change {run} {source}", study, "change", subject, f"{summary}. {where}")


def tell_of_quiet(db: sa.Engine, study: str, source: str, since: datetime) -> None:
    """Queue a message that a source has not changed for longer than its `quiet_days`."""
    summary = f"No run has found a change since {to_the_minute(since)}."
    subject = f"civicflow: {source} in {study} is quiet"
    _put(db, f"quiet {study} {source} {since.isoformat()}", study, "quiet", subject, summary)


def _where(db: sa.Engine, study: str, run: int, command: str) -> str:
    site = deployments.reports_url(db, study)
    return f"See: {command}" + f"\nor {site}/runs/{run}" * bool(site)


def _put(db: sa.Engine, *message: Any) -> None:
    with db.begin() as connection:
        messages.put(connection, *message)


def _inert(text: str) -> str:
    """Break up a chat's markup in a record's text, so that it cannot mention anyone or disguise a link."""
    return re.sub(r"<|@(?=\w)|\](?=\()", lambda mark: mark[0] + INVISIBLE, text)
