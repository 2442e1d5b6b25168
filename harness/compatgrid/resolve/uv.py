"""Runs uv's resolver over a view, which it reads from a private server on loopback."""

import hashlib
import json
import os
import re
import secrets
import socket
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from socketserver import StreamRequestHandler, ThreadingTCPServer
from typing import NamedTuple
from urllib.parse import quote, unquote

from packaging.version import Version
from uv import find_uv_bin

from compatgrid.base.cache import Cache
from compatgrid.base.digests import digest
from compatgrid.base.errors import CompatgridError, HarnessError, Interrupted
from compatgrid.base.run_context import RunContext, in_parallel
from compatgrid.model.lock import Artifact
from compatgrid.resolve.view import IndexView
from compatgrid.resolve.wheel_requirements import resolving_fields

FETCHES = 8


class NoSolution(Exception):
    """Holds the resolver's reason."""


@dataclass(frozen=True)
class Choice:
    artifact: Artifact
    dependents: tuple[str, ...]


class _UvRun(NamedTuple):
    solved: bool
    output: str  # or else its reason
    served: dict[str, str]  # a fingerprint of each answer that the view gave it, by path


class Uv:
    def __init__(self, cache: Cache, context: RunContext) -> None:
        self._cache, self._context = cache, context

    def solve(self, view: IndexView, *, hold: Sequence[str] = (), lowest: bool = False) -> dict[str, Choice]:
        """uv runs unless it has answered this question before, and the view would tell it all the same again."""
        request, target = view.request, view.target
        if not request.requirements:
            return {}
        held = [*request.constraints, *hold]
        kept = sorted(f"{a.name}=={a.version}" for a in map(view.installed, () if lowest else view.replaceable) if a)
        kept += () if lowest else request.preferred
        question = (repr(replace(request, direct=(), hashes={})), held, kept, lowest, str(target))
        variant = view.ignore_as_of, sorted(view.built), sorted(view.doubted), sorted(view.wheels_only), view.index.urls
        key = digest(_uv_identity(), question, variant)
        if view.index.refresh or not (run := self._recall(key, view)):
            run = self._compile(view, held, kept, lowest)
            self._cache.write("locks", key, json.dumps([digest(run), *run]).encode())
        if not run.solved:
            raise NoSolution(run.output)
        return _choices(run.output, view)

    def _recall(self, key: str, view: IndexView) -> _UvRun | None:
        try:
            seal, *fields = json.loads(self._cache.read("locks", key) or b"")
            if seal != digest(run := _UvRun(*fields)):
                return None
            served = run.served
            # Only while the pages are the same is it sure that the releases are there to be asked about.
            for paths in ([p for p in served if p.endswith("/")], [p for p in served if not p.endswith("/")]):
                now = in_parallel(lambda path: _fingerprint(path, _answer(path, view)), paths, FETCHES)
                if now != [served[path] for path in paths]:
                    return None
        except (ValueError, TypeError, CompatgridError):  # uv may have no need of a page that fails
            return None
        return run

    def _compile(self, view: IndexView, held: Sequence[str], kept: Sequence[str], lowest: bool) -> _UvRun:
        request, target = view.request, view.target
        with _serve(view) as server, self._cache.temporary() as folder:
            (folder / "hold").write_text("\n".join(held))
            # uv keeps the versions that it finds in its output file, where it can.
            (folder / "output").write_text("\n".join(kept))
            command = [
                *(find_uv_bin(), "pip", "compile", "-", "--directory", str(folder), "--no-config", "--no-header"),
                *("--constraints", "hold", "--annotation-style", "line", "--no-build"),
                *("--python", sys.executable, "--python-version", target.python, "--no-python-downloads"),
                *("--python-platform", f"{target.platform.machine}-unknown-linux-gnu"),
                *("--default-index", server.url),
                *("--cache-dir", str(self._cache.scratch / "uv"), "--output-file", "output"),
                *("--resolution", "lowest-direct" if lowest else "highest"),
            ]
            # Nothing of the user's environment: UV_EXCLUDE_NEWER, for one, survives --no-config.
            env = {"UV_HTTP_RETRIES": "0", "UV_HTTP_TIMEOUT": "3600", "UV_NO_WRAP": "1", "NO_COLOR": "1"}
            done = self._context.run_tool(command, env=env, stdin="\n".join(request.requirements))
        if done.returncode == 0:
            return _UvRun(True, done.stdout, dict(server.served))
        if server.failures:
            raise server.failures[0]
        message = re.sub(r"http://127\.0\.0\.1:\d+/\w+/", "", done.stderr)
        if done.returncode == 1 and (
            found := re.search(r"No solution found.*?cause: (.*?)(\n\n|$)", message, re.DOTALL)
        ):
            return _UvRun(False, " ".join(found[1].split()), dict(server.served))
        raise HarnessError(f"uv failed: {' '.join(message.partition('error:')[2].split()) or done.returncode}")


@cache
def _uv_identity() -> tuple[str, int, int]:
    found = os.stat(find_uv_bin())
    return sys.version, found.st_size, found.st_mtime_ns


def _choices(output: str, view: IndexView) -> dict[str, Choice]:
    choices = {}
    for name, version, via in re.findall(r"^([\w.-]+)==(\S+)(?:.*# via (.*))?", output, re.MULTILINE):
        offers = view.offers(name)
        artifact = offers.get(version) or next(a for a in offers.values() if Version(a.version) == Version(version))
        choices[name] = Choice(artifact, tuple(part for part in via.split(", ") if re.fullmatch(r"[\w.-]+", part)))
    return choices


class _Server(ThreadingTCPServer):
    """Serves one view to one run of uv."""

    request_queue_size = 256
    daemon_threads = True

    def __init__(self, view: IndexView) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.view = view
        self.token = secrets.token_hex(16)  # other users of this host can reach the port
        self.url = f"http://127.0.0.1:{self.server_address[1]}/{self.token}/"
        self.served: dict[str, str] = {}
        self.failures: list[BaseException] = []

    def handle_error(self, *_: object) -> None:
        """uv hangs up on what it fetched ahead and did not need."""


@contextmanager
def _serve(view: IndexView) -> Iterator[_Server]:
    """Runs a server for the block. `serve_forever` is not used, because it takes half a second to stop."""
    is_done = threading.Event()

    def accept() -> None:
        while not is_done.is_set():
            server.handle_request()

    with _Server(view) as server:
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
    server: _Server

    def handle(self) -> None:
        while request := self.rfile.readline(1 << 16):
            while self.rfile.readline(1 << 16).strip():
                pass
            self._respond(*request.decode().split()[1][1:].split("/", 1))

    def _respond(self, token: str, path: str) -> None:
        status, body = "404 Not Found", b""
        server = self.server
        if token == server.token:
            try:
                status, body = "200 OK", _answer(path, server.view)
                server.served[path] = _fingerprint(path, body)
            except (Exception, Interrupted) as error:
                server.failures.append(error)
                status, server.served[path] = "500 Failed", ""
        kind = "text/plain" if not path.endswith("/") else "application/vnd.pypi.simple.v1+json"
        head = [
            f"HTTP/1.1 {status}",
            f"Content-Type: {kind}",
            f"Content-Length: {len(body)}",
            "Cache-Control: no-store",
        ]
        self.wfile.write("\r\n".join([*head, "", ""]).encode() + body)


def _answer(path: str, view: IndexView) -> bytes:
    """`NAME/` is a page, and `NAME/VERSION/...` a release's metadata."""
    name, version, *_ = path.split("/")
    return view.metadata_to_resolve(name, unquote(version)) if version else _page(name, view)


@lru_cache(512)
def _fingerprint(path: str, body: bytes) -> str:
    return hashlib.sha256(body if path.endswith("/") else resolving_fields(body)).hexdigest()[:24]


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
