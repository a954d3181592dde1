"""A loopback server that answers like the hub's /resolve endpoint and its listing, and can be told to misbehave."""

import hashlib
import json
import ssl
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote

NAME = "org/model"
COMMIT = "c0" * 20
WEIGHTS = "model.safetensors"
LISTING = f"/api/models/{NAME}/revision/{COMMIT}"


@dataclass
class Exchange:
    """A request and the reply that it will get. A fault is a function that edits the reply."""

    method: str
    file: str
    asked: dict[str, str]
    status: int = 404
    headers: dict[str, str] = field(default_factory=dict)
    body: bytes = b""
    cut_after: int | None = None

    def reply(self, status: int, body: bytes = b"", **headers: str) -> None:
        self.status, self.body = status, body
        self.headers = {name.replace("_", "-"): value for name, value in headers.items()}


Fault = Callable[[Exchange], None]


def etag_of(name: str, content: bytes) -> str:
    return (hashlib.sha256 if name.endswith(".safetensors") else hashlib.sha1)(content).hexdigest()


class FakeHub(ThreadingHTTPServer):
    def __init__(self, files: dict[str, bytes], tls: ssl.SSLContext | None = None) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}"
        self.files = files
        self.commit = COMMIT
        self.branch = "main"
        self.log: list[Exchange] = []
        self.faults: list[Fault] = []
        threading.Thread(target=self.serve_forever, args=(0.005,), daemon=True).start()

    def on(self, method: str, file: str, fault: Fault, times: int = 1000) -> None:
        """Applies a fault to the next few requests for one file."""
        last = len(self.requests(method, file)) + times

        def apply(exchange: Exchange) -> None:
            if (exchange.method, exchange.file) == (method, file) and len(self.requests(method, file)) <= last:
                fault(exchange)

        self.faults.append(apply)

    def requests(self, method: str, file: str) -> list[Exchange]:
        return [exchange for exchange in self.log if (exchange.method, exchange.file) == (method, file)]

    def answer(self, method: str, path: str, asked: dict[str, str]) -> Exchange:
        revision, _, file = map(unquote, path.removeprefix(f"/{NAME}/resolve/").partition("/"))
        exchange = Exchange(method, file, asked)
        if path == LISTING:
            exchange.file = LISTING
            exchange.reply(200, json.dumps({"id": NAME, "siblings": [{"rfilename": n} for n in self.files]}).encode())
        elif revision in (self.branch, self.commit) and file in self.files:
            content = self.files[file]
            start = int(asked.get("range", "bytes=0-").removeprefix("bytes=").rstrip("-"))
            exchange.reply(200, content[start:], etag=f'"{etag_of(file, content)}"', x_repo_commit=self.commit)
            if start:
                exchange.status = 206
                exchange.headers["content-range"] = f"bytes {start}-{len(content) - 1}/{len(content)}"
        self.log.append(exchange)
        for fault in self.faults:
            fault(exchange)
        return exchange

    def handle_error(self, request: object, client_address: object) -> None:
        """Clients hang up on purpose in these tests."""


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: FakeHub

    def do_GET(self) -> None:
        exchange = self.server.answer(self.command, self.path, {k.lower(): v for k, v in self.headers.items()})
        self.send_response_only(exchange.status)
        for name, value in ({"content-length": str(len(exchange.body))} | exchange.headers).items():
            if value:
                self.send_header(name, value)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(exchange.body[: exchange.cut_after])
        self.close_connection = exchange.cut_after is not None

    do_HEAD = do_GET

    def log_message(self, *args: object) -> None:
        """Keeps the test output clean."""
