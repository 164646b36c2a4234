"""Places that messages go to: a real SMTP server, and a webhook."""

import email
import email.policy
import json
from contextlib import contextmanager

from aiosmtpd.controller import Controller

from civicflow.practice.portal import Portal
from civicflow.practice.web import Response
from tests.databases import free_port


class Inboxes:
    refusing = False

    def __init__(self, portal):
        self.portal, self.mail, self.posts = portal, [], []
        self.hook = f"{portal.url}/hook/secret-token"
        portal.routes["/hook/.*"] = self._take

    def _take(self, request):
        if self.refusing:
            return Response(b"later", status=503)
        self.posts.append(json.loads(request.body))
        return Response(b"{}")

    async def handle_DATA(self, server, session, envelope):
        self.mail.append(email.message_from_bytes(envelope.content, policy=email.policy.default))
        return "250 OK"

    def said(self, words):
        return [post["text"] for post in self.posts if words in post["text"]]


@contextmanager
def inboxes():
    with Portal() as portal:
        found = Inboxes(portal)
        server = Controller(found, "127.0.0.1", free_port(), ready_timeout=60)
        found.addresses = f"{found.hook} mailto://127.0.0.1:{server.port}?from=a@example.org&to=b@example.org"
        server.start()
        try:
            yield found
        finally:
            server.stop()
