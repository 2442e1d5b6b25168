"""Serves a view of the index to uv, from a private server on loopback."""

import hashlib
import json
import secrets
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from socketserver import StreamRequestHandler, ThreadingTCPServer
from urllib.parse import quote, unquote

from compatgrid.base.errors import Interrupted
from compatgrid.resolve.view import IndexView
from compatgrid.resolve.wheel_requirements import resolving_fields

LONGEST_LINE = 1 << 16


class ViewServer(ThreadingTCPServer):
    """Serves one view to one run of uv."""

    request_queue_size = 256
    daemon_threads = True

    def __init__(self, view: IndexView) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.view = view
        self.token = secrets.token_hex(16)  # other users of this host can reach the port
        self.url = f"http://127.0.0.1:{self.server_address[1]}/{self.token}/"
        self.served: dict[str, str] = {}  # the fingerprint of each answer, by path
        self.failures: list[BaseException] = []

    def handle_error(self, *_: object) -> None:
        """Prints nothing, since uv hangs up on what it fetched ahead and did not need."""


@contextmanager
def serve(view: IndexView) -> Iterator[ViewServer]:
    """Runs a server for the block. `serve_forever` is not used, because it takes half a second to stop."""
    is_done = threading.Event()

    def accept() -> None:
        while not is_done.is_set():
            server.handle_request()

    with ViewServer(view) as server:
        thread = threading.Thread(target=accept, daemon=True)
        thread.start()
        try:
            yield server
        finally:
            is_done.set()
            socket.create_connection(server.socket.getsockname()).close()  # wakes the thread
            thread.join()


class _Handler(StreamRequestHandler):
    """uv only sends GET, and no header matters. `http.server` took longer to parse them than this takes to answer."""

    disable_nagle_algorithm = True
    server: ViewServer

    def handle(self) -> None:
        while request_line := self.rfile.readline(LONGEST_LINE):
            while self.rfile.readline(LONGEST_LINE).strip():
                pass  # a header
            address = request_line.decode().split()[1]  # GET /TOKEN/PATH HTTP/1.1
            token, path = address[1:].split("/", 1)
            self._respond(token, path)

    def _respond(self, token: str, path: str) -> None:
        status, body = self._status_and_body(token, path)
        content_type = "application/vnd.pypi.simple.v1+json" if path.endswith("/") else "text/plain"
        head = (
            f"HTTP/1.1 {status}\r\n"
            f"Content-Type: {content_type}\r\n"
            f"Content-Length: {len(body)}\r\n"
            "Cache-Control: no-store\r\n"
            "\r\n"
        )
        self.wfile.write(head.encode() + body)

    def _status_and_body(self, token: str, path: str) -> tuple[str, bytes]:
        server = self.server
        if token != server.token:
            return "404 Not Found", b""
        try:
            body = answer(path, server.view)
            server.served[path] = fingerprint(path, body)
        except (Exception, Interrupted) as error:
            server.failures.append(error)
            server.served[path] = ""
            return "500 Failed", b""
        return "200 OK", body


def answer(path: str, view: IndexView) -> bytes:
    """Returns the body for a path. `NAME/` is a page, and `NAME/VERSION/...` a release's metadata."""
    name, version, *_ = path.split("/")
    return view.metadata_to_resolve(name, unquote(version)) if version else _page(name, view)


@lru_cache(512)
def fingerprint(path: str, body: bytes) -> str:
    """Returns a digest of all in an answer that a resolution can depend on."""
    relevant = body if path.endswith("/") else resolving_fields(body)
    return hashlib.sha256(relevant).hexdigest()[:24]


def _page(name: str, view: IndexView) -> bytes:
    yanked = {version: offer.file.yanked for version, offer in view.offers(name).items()}
    if yanked and name in view.request.pins:
        yanked |= {"0.dev0": False, "999!0": False}  # never chosen; without them, uv's reasons say "all versions of"
    return _listing(name, tuple(yanked.items()))


@lru_cache(512)
def _listing(name: str, releases: tuple[tuple[str, bool], ...]) -> bytes:
    files = []
    for version, yanked in releases:
        filename = f"{name.replace('-', '_')}-{version}-py3-none-any.whl"
        url = quote(f"{version}/{filename}")
        files.append({"filename": filename, "url": url, "hashes": {}, "core-metadata": True, "yanked": yanked})
    return json.dumps({"meta": {"api-version": "1.0"}, "name": name, "files": files}).encode()
