"""Runs uv's resolver over a view, which it reads from a private server on loopback."""

import json
import re
import secrets
import sys
import threading
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import quote, unquote

from packaging.version import Version
from uv import find_uv_bin

from harness.cache import Cache
from harness.errors import HarnessError, Interrupted
from harness.model.lock import Artifact
from harness.resolve.view import IndexView
from harness.run_context import Once, RunContext


class NoSolution(Exception):
    """Holds the resolver's reason."""


@dataclass(frozen=True)
class Choice:
    artifact: Artifact
    dependents: tuple[str, ...]


class Uv:
    def __init__(self, cache: Cache, context: RunContext) -> None:
        self._cache, self._context = cache, context
        self._server: Once[_Server] = Once()

    def solve(self, view: IndexView, *, hold: Sequence[str] = (), lowest: bool = False) -> dict[str, Choice]:
        request, target = view.request, view.target
        if not request.requirements:
            return {}
        server, token = self._server.get(None, _Server), secrets.token_hex(16)
        server.views[token], server.failures[token] = view, []
        try:
            with self._cache.temporary() as folder:
                (folder / "hold").write_text("\n".join([*request.constraints, *hold]))
                # uv keeps the versions that it finds in its output file, where it can.
                kept = filter(None, map(view.installed, () if lowest else view.replaceable))
                preferred = [*(f"{own.name}=={own.version}" for own in kept), *(() if lowest else request.preferred)]
                (folder / "output").write_text("\n".join(preferred))
                command = [
                    *(find_uv_bin(), "pip", "compile", "-", "--directory", str(folder), "--no-config", "--no-header"),
                    *("--constraints", "hold", "--annotation-style", "line", "--no-build"),
                    *("--python", sys.executable, "--python-version", target.python, "--no-python-downloads"),
                    *("--python-platform", f"{target.platform.machine}-unknown-linux-gnu"),
                    *("--default-index", f"http://127.0.0.1:{server.server_port}/{token}/"),
                    *("--cache-dir", str(self._cache.scratch / "uv"), "--output-file", "output"),
                    *("--resolution", "lowest-direct" if lowest else "highest"),
                ]
                # Nothing of the user's environment: UV_EXCLUDE_NEWER, for one, survives --no-config.
                env = {"UV_HTTP_RETRIES": "0", "UV_HTTP_TIMEOUT": "3600", "UV_NO_WRAP": "1", "NO_COLOR": "1"}
                done = self._context.run_tool(command, env=env, stdin="\n".join(request.requirements))
        finally:
            del server.views[token]
            failures = server.failures.pop(token)
        if done.returncode == 0:
            return _choices(done.stdout, view)
        if failures:
            raise failures[0]
        message = re.sub(r"http://127\.0\.0\.1:\d+/\w+/", "", done.stderr)
        if done.returncode == 1 and (
            found := re.search(r"No solution found.*?cause: (.*?)(\n\n|$)", message, re.DOTALL)
        ):
            raise NoSolution(" ".join(found[1].split()))
        raise HarnessError(f"uv failed: {' '.join(message.partition('error:')[2].split()) or done.returncode}")


def _choices(output: str, view: IndexView) -> dict[str, Choice]:
    choices = {}
    for name, version, via in re.findall(r"^([\w.-]+)==(\S+)(?:.*# via (.*))?", output, re.MULTILINE):
        offers = view.offers(name)
        artifact = offers.get(version) or next(a for a in offers.values() if Version(a.version) == Version(version))
        choices[name] = Choice(artifact, tuple(part for part in via.split(", ") if re.fullmatch(r"[\w.-]+", part)))
    return choices


class _Server(ThreadingHTTPServer):
    request_queue_size = 256

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.views: dict[str, IndexView] = {}
        self.failures: dict[str, list[BaseException]] = {}
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def server_bind(self) -> None:
        self.socket.bind(self.server_address)  # without the base class's look-up of the host's name
        self.server_port = self.socket.getsockname()[1]

    def handle_error(self, *_: object) -> None:
        """uv hangs up on what it fetched ahead and did not need."""


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: _Server

    def do_GET(self) -> None:
        token, name, rest = self.path[1:].split("/", 2)
        status, body = "404 Not Found", b""
        try:
            if view := self.server.views.get(token):
                body = view.metadata_to_resolve(name, unquote(rest.partition("/")[0])) if rest else _page(name, view)
                status = "200 OK"
        except (Exception, Interrupted) as error:
            with suppress(KeyError):
                self.server.failures[token].append(error)
            status = "500 Failed"
        kind = "text/plain" if rest else "application/vnd.pypi.simple.v1+json"
        head = [
            f"HTTP/1.1 {status}",
            f"Content-Type: {kind}",
            f"Content-Length: {len(body)}",
            "Cache-Control: no-store",
        ]
        self.wfile.write("\r\n".join([*head, "", ""]).encode() + body)


def _page(name: str, view: IndexView) -> bytes:
    yanked = {version: offer.file.yanked for version, offer in view.offers(name).items()}
    if yanked and name in view.request.pins:
        yanked |= {"0.dev0": False, "999!0": False}  # never chosen; without them, uv's reasons say "all versions of"
    files = []
    for version in yanked:
        filename = f"{name.replace('-', '_')}-{version}-py3-none-any.whl"
        url = quote(f"{version}/{filename}")
        files.append({"filename": filename, "url": url, "hashes": {}, "core-metadata": True, "yanked": yanked[version]})
    return json.dumps({"meta": {"api-version": "1.0"}, "name": name, "files": files}).encode()
