"""A real package index on loopback, of tiny wheels and source archives, with faults on request."""

import hashlib
import io
import json
import re
import secrets
import tarfile
import textwrap
import threading
import time
import zipfile
from contextlib import suppress
from html import escape
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from packaging.utils import canonicalize_name

# A build back end that needs no tools. `build.py`, beside it, may change NAME, VERSION, REQUIRES and CODE.
BACKEND = """
import os, zipfile

def build_wheel(folder, config_settings=None, metadata_directory=None):
    facts = {}
    with open("build.py") as stream:
        exec(stream.read(), facts)
    module, version = facts["NAME"].replace("-", "_"), facts["VERSION"]
    info, filename = f"{module}-{version}.dist-info", f"{module}-{version}-py3-none-any.whl"
    needs = "".join(f"Requires-Dist: {line}\\n" for line in facts["REQUIRES"])
    with zipfile.ZipFile(os.path.join(folder, filename), "w") as wheel:
        wheel.writestr(f"{module}/__init__.py", facts["CODE"])
        wheel.writestr(f"{info}/METADATA", f"Metadata-Version: 2.1\\nName: {module}\\nVersion: {version}\\n{needs}")
        wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\nTag: py3-none-any\\n")
        wheel.writestr(f"{info}/RECORD", "")
    return filename
"""


def source_tree(name, version, *, code="", requires=(), build="", build_requires=()):
    """The files of a project. `build` is Python that runs as it is built."""
    facts = f"NAME, VERSION, REQUIRES = {name!r}, {version!r}, {list(requires)!r}\n"
    backend = 'build-backend = "tiny"\nbackend-path = ["."]\n'
    return {
        "pyproject.toml": f"[build-system]\nrequires = {list(build_requires)!r}\n{backend}",
        "tiny.py": BACKEND,
        "build.py": f"{facts}CODE = {_module(version, code)!r}\n{textwrap.dedent(build)}\n",
    }


def _module(version, code):
    return f"__version__ = {version!r}\n{textwrap.dedent(code)}\n"


def _zip(files):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return stream.getvalue()


def _tar(folder, files):
    stream = io.BytesIO()
    with tarfile.open(fileobj=stream, mode="w:gz") as archive:
        for name, content in files.items():
            member = tarfile.TarInfo(f"{folder}/{name}")
            member.size = len(content.encode())
            archive.addfile(member, io.BytesIO(content.encode()))
    return stream.getvalue()


class LocalIndex:
    def __init__(self):
        self.pages, self.files, self.requests, self.faults = {}, {}, [], []
        self.html = False  # serve the old form of page, with no dates or sizes
        self.serves_metadata = True
        self.login = None  # the Authorization header that it insists on
        self._token = secrets.token_hex(4)  # no two tests share a page or a wheel, though they share a cache
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.index = self
        self._server.handle_error = lambda *_: None
        self.root = f"http://127.0.0.1:{self._server.server_port}/{self._token}"
        self.url = f"{self.root}/simple/"
        threading.Thread(target=self._server.serve_forever, args=[0.02], daemon=True).start()

    def close(self):
        self._server.shutdown()
        self._server.server_close()

    def add(
        self,
        name,
        version,
        *,
        code="",
        requires=(),
        released="2020-01-01",
        yanked=False,
        python=None,
        tag="py3-none-any",
        files=None,
        extras=(),
        scripts=None,
        sdist=False,
        **building,
    ):
        """Publishes a wheel, or with `sdist` a source archive (see `source_tree`). Returns the file's name."""
        module = name.replace("-", "_")
        if sdist:
            filename = f"{name}-{version}.tar.gz"
            tree = source_tree(name, version, code=code, requires=requires, **building)
            content = _tar(f"{name}-{version}", tree | {"token": self._token} | (files or {}))
        else:
            filename, info = f"{module}-{version}-{tag}.whl", f"{module}-{version}.dist-info"
            lines = [f"Name: {name}", f"Version: {version}", f"Summary: {self._token}"]
            lines += [f"Requires-Dist: {line}" for line in requires] + [f"Provides-Extra: {extra}" for extra in extras]
            metadata = "\n".join(["Metadata-Version: 2.1", *lines, ""])
            entry_points = "".join(f"{script} = {target}\n" for script, target in (scripts or {}).items())
            content = _zip(
                {
                    f"{module}/__init__.py": _module(version, code),
                    f"{info}/METADATA": metadata,
                    f"{info}/WHEEL": f"Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: {tag}\n",
                    f"{info}/entry_points.txt": f"[console_scripts]\n{entry_points}",
                    f"{info}/RECORD": "",
                    **(files or {}),
                }
            )
            self.files[f"{filename}.metadata"] = metadata.encode()
        self.files[filename] = content
        self.pages.setdefault(canonicalize_name(name), []).append(
            {
                "filename": filename,
                "url": f"../../files/{filename}",
                "hashes": {"sha256": hashlib.sha256(content).hexdigest()},
                "size": len(content),
                "upload-time": released if "T" in released else f"{released}T12:00:00.000000Z",
                "requires-python": python,
                "yanked": yanked,
                "core-metadata": not sdist and {"sha256": hashlib.sha256(metadata.encode()).hexdigest()},
            }
        )
        return filename

    def fail(self, pattern, fault, times=10**9):
        """Requests whose path matches get a status, or are "cut", "stall" or "corrupt"; or a function runs first."""
        self.faults.append([re.compile(pattern), fault, times])

    def count(self, pattern):
        return sum(bool(re.search(pattern, path)) for path in self.requests)

    def answer(self, path):
        kind, _, name = path.strip("/").partition("/")
        if kind == "files":
            return self.files.get(name) if self.serves_metadata or not name.endswith(".metadata") else None
        if kind != "simple" or (name and name not in self.pages):
            return None
        files = self.pages.get(name, [])
        if not self.html:
            return json.dumps({"meta": {"api-version": "1.1"}, "name": name, "files": files}).encode()
        links = (f'<a href="{f["url"]}#sha256={f["hashes"]["sha256"]}">{escape(f["filename"])}</a>' for f in files)
        return f"<html><body>{''.join(links)}</body></html>".encode()


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_HEAD(self):
        self.do_GET()

    def do_GET(self):
        index = self.server.index
        path = "/" + self.path.split("/", 2)[-1]
        fault = None
        if self.command == "GET":
            index.requests.append(path)
        for entry in index.faults:
            if entry[2] > 0 and entry[0].search(path):
                entry[2] -= 1
                fault = entry[1]
        if callable(fault):
            fault = fault()
        if index.login and self.headers.get("Authorization") != index.login:
            fault = 401
        body = index.answer(path)
        if isinstance(body, int):
            fault = fault or body
        if isinstance(fault, int) or body is None:
            return self.send_error(fault if isinstance(fault, int) else 404)
        span = re.fullmatch(r"bytes=(\d+)-(\d+)", self.headers.get("Range", ""))
        if span:
            index.requests[-1] += "#part"
            body = body[int(span[1]) : int(span[2]) + 1]
        self.send_response(206 if span else 200)
        self.send_header("Content-Length", str(len(body)))
        if path.startswith("/simple/") and not index.html:  # uv insists on it
            self.send_header("Content-Type", "application/vnd.pypi.simple.v1+json")
        self.send_header("Accept-Ranges", "bytes")
        self.end_headers()
        if self.command == "GET":
            with suppress(OSError):
                half = len(body) // 2
                self.wfile.write(body[:half])
                time.sleep(30 if fault == "stall" else 0)
                self.wfile.write({"cut": b"", "corrupt": bytes(len(body) - half)}.get(fault, body[half:]))
        return None
