"""A chat completions server on loopback, which answers rightly unless a test tells it otherwise."""

import json
import sys
import threading
import time
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

KEY = "sk-never-in-a-message"


@dataclass
class Reply:
    body: object
    status: int = 200
    headers: dict = field(default_factory=dict)
    drip: float = 0
    """For so many seconds, spaces are sent one by one before the body."""


def error(status, message="Something went wrong.", headers=None, **details):
    return Reply({"error": {"message": message, **details}}, status, headers or {})


def english(value):
    return f"EN {value}"


def titles(count, start=0):
    return [f"Албан тушаал {number}" for number in range(start, start + count)]


def cells(column):
    """A column as a list, with None for a gap."""
    return [cell if isinstance(cell, str) else None for cell in column]


class Asked:
    """One request, and the makings of a reply to it."""

    def __init__(self, body, headers, path):
        self.body, self.headers, self.path, self.at = body, headers, path, time.time()
        self.system, self.user = (message["content"] for message in body["messages"])
        self.schema = body.get("response_format", {}).get("json_schema", {}).get("schema")
        self.limit = body.get("max_tokens") or body["max_completion_tokens"]

    @property
    def values(self):
        return [value["text"] if isinstance(value, dict) else value for value in json.loads(self.user)]

    @property
    def fields(self):
        return self.schema["properties"]["answers"]["items"]["properties"]

    def answers(self, translate=english, categorise=None):
        answers = [{"original": value} for value in self.values]
        for answer in answers:
            if "translation" in self.fields:
                answer["translation"] = translate(answer["original"])
            if "category" in self.fields:
                first = self.fields["category"]["enum"][0]
                answer["category"] = categorise(answer["original"]) if categorise else first
        return answers

    def reply(self, content=None, finish_reason="stop", refusal=None, usage=(100, 50), **envelope):
        """`content` is a list of answers, or else the whole reply."""
        content = self.answers() if content is None else content
        content = {"answers": content} if isinstance(content, list) else content
        text = content if isinstance(content, str) else json.dumps(content)
        message = {"role": "assistant", "content": None if refusal else text, "refusal": refusal}
        if isinstance(usage, tuple):
            usage = {"prompt_tokens": usage[0], "completion_tokens": usage[1], "total_tokens": sum(usage)}
        choices = [{"index": 0, "message": message, "finish_reason": finish_reason}]
        return Reply({"model": self.body["model"], "choices": choices, "usage": usage, **envelope})


class ModelServer(ThreadingHTTPServer):
    """`behave(asked)` gives a Reply, None for the right answer, or "hang up"."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.behave = lambda asked: None
        self.log = []
        self.shutdown_date = None

    @property
    def sent(self):
        return [value for asked in self.log for value in asked.values]

    def handle_error(self, request, client_address):
        """A client may leave before its reply."""
        if not isinstance(sys.exception(), ConnectionError):
            super().handle_error(request, client_address)

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        asked = Asked(body, self.headers, self.path)
        self.server.log.append(asked)
        reply = self.server.behave(asked) or asked.reply()
        if reply != "hang up":
            self.answer(reply)

    def do_GET(self):
        self.answer(Reply({"id": self.path.rpartition("/")[2], "shutdown_date": self.server.shutdown_date}))

    def answer(self, reply):
        body = reply.body if isinstance(reply.body, bytes) else json.dumps(reply.body).encode()
        self.send_response(reply.status)
        for name, value in {"Content-Type": "application/json", **reply.headers}.items():
            self.send_header(name, value)
        self.send_header("Content-Length", str(len(body) + int(10 * reply.drip)))
        self.end_headers()
        for _ in range(int(10 * reply.drip)):
            self.wfile.write(b" ")
            time.sleep(0.1)
        self.wfile.write(body)

    def log_message(self, *_):
        pass
