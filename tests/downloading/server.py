"""A loopback HTTP server for tests.

with Server({"/a.jpg": Reply(picture())}) as server:
    server.url("/a.jpg")
"""

import io
import json
import threading
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

from PIL import Image


def picture(format="JPEG", colour="teal"):
    encoded = io.BytesIO()
    Image.new("RGB", (32, 24), colour).save(encoded, format)
    return encoded.getvalue()


@dataclass
class Reply:
    body: bytes | Iterable[bytes] = b""  # pieces are sent with no Content-Length
    status: int = 200
    headers: dict = field(default_factory=dict)


def json_reply(value, status=200, headers=None):
    return Reply(json.dumps(value).encode(), status, headers or {})


def redirect(location):
    return Reply(status=302, headers={"Location": location})


@dataclass
class Request:
    target: str
    headers: Message
    body: bytes

    @property
    def path(self):
        return urlsplit(self.target).path

    @property
    def query(self):
        return dict(parse_qsl(urlsplit(self.target).query))


class Server:
    """`routes` maps a path, or "*", to a reply, to a function from the request to one, or to a list of
    those, which are used in turn until the last. Other paths get 404."""

    def __init__(self, routes=None, address="127.0.0.1"):
        self.routes = {"/robots.txt": Reply(status=404), **(routes or {})}
        self.requests = []
        self.closing = threading.Event()
        self._server = _Listener((address, 0), _Handler)
        self._server.answer = self._answer
        self.address, self.port = self._server.server_address

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.005,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self._server.shutdown()
        self._server.server_close()

    def url(self, path=""):
        return f"http://{self.address}:{self.port}{path}"

    def hits(self, path):
        return sum(request.path == path for request in self.requests)

    def hang(self, request):
        """A route that never answers."""
        self.closing.wait()
        return Reply()

    def _answer(self, request):
        self.requests.append(request)
        route = self.routes.get(request.path, self.routes.get("*", Reply(status=404)))
        if isinstance(route, list):
            route = route.pop(0) if len(route) > 1 else route[0]
        return route(request) if callable(route) else route


class _Listener(ThreadingHTTPServer):
    request_queue_size = 256


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        reply = self.server.answer(Request(self.path, self.headers, body))
        whole = isinstance(reply.body, bytes)
        headers = {"Content-Length": len(reply.body)} if whole else {}
        with suppress(ConnectionError):
            self.send_response_only(reply.status)
            for name, value in (headers | reply.headers).items():
                self.send_header(name, value)
            self.end_headers()
            for piece in [reply.body] if whole else reply.body:
                self.wfile.write(piece)

    do_POST = do_CONNECT = do_GET
