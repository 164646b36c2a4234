"""Talking to a running Chrome by its DevTools protocol."""

import json
import socket
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import closing, suppress
from http.client import HTTPConnection
from itertools import count
from typing import Any

import websocket

Message = dict[str, Any]


class Crashed(Exception):
    """The browser or its page is gone, or no longer answers."""


class DevTools:
    """A connection to Chrome's DevTools protocol. Selenium's own client polls, which is too slow here."""

    def __init__(self, port: int) -> None:
        self.listeners: dict[str, Callable[[Message], object]] = {}
        """The listeners by event name. They run on the connection's thread, so they must not wait."""
        with closing(HTTPConnection("127.0.0.1", port)) as connection:
            connection.request("GET", "/json/version")
            address = json.load(connection.getresponse())["webSocketDebuggerUrl"]
        self._wire = socket.create_connection(("127.0.0.1", port))
        self._wire.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._socket = websocket.create_connection(
            address,
            socket=self._wire,  # Given a socket, it asks no proxy.
            suppress_origin=True,
            skip_utf8_validation=True,
        )
        self._numbers = count()
        self._waiting: dict[int, Future[Message]] = {}
        self.alive = True
        threading.Thread(target=self._read, name="civicflow-devtools", daemon=True).start()

    def call(self, method: str, session: str | None = None, /, **params: object) -> Future[Message]:
        """Send a command. Its answer holds `result` or `error`, and never comes if the connection dies."""
        number = next(self._numbers)
        answer = self._waiting[number] = Future()
        message = {"id": number, "method": method, "params": params} | (
            {"sessionId": session} if session else {}
        )
        with suppress(OSError, websocket.WebSocketException):
            self._socket.send(json.dumps(message))
        return answer

    def _read(self) -> None:
        try:
            with suppress(OSError, websocket.WebSocketException):
                while data := self._socket.recv_data()[1]:
                    message = json.loads(data)
                    if "id" in message:
                        self._waiting.pop(message["id"]).set_result(message)
                    elif listener := self.listeners.get(message["method"]):
                        listener(message["params"])
        finally:
            self.alive = False
            self._wire.close()
