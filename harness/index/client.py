"""Releases, metadata and files from the user's indexes, each fetched once."""

import io
import json
import os
import re
import threading
import time
import zipfile
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import IO, NamedTuple

from harness.cache import Cache
from harness.digests import digest
from harness.errors import HarnessError
from harness.index.config import IndexConfig
from harness.index.http import Http, NotFound, Refused, RemoteFile, local_path
from harness.index.pages import ACCEPT, read_page
from harness.model.releases import File, Release
from harness.run_context import Once, RunContext

DAY = 24 * 3600
SMALL = 2 * 1024**2  # cheaper to download than to read in parts


class Page(NamedTuple):
    fetched: float
    releases: tuple[Release, ...]


class Download(NamedTuple):
    path: Path
    sha256: str


class Index:
    def __init__(self, config: IndexConfig, cache: Cache, context: RunContext) -> None:
        self.config = config
        self.http = Http(config, context)
        self.urls = tuple(map(self.http.register_credentials, config.urls))
        self._cache = cache
        self._parsing = threading.Lock()
        self._answering: set[str] = set()
        self._stored: Once[Page | None] = Once()
        self._fetched: Once[Page] = Once()
        self._metadata: Once[bytes] = Once()
        self._downloads: Once[Download] = Once()

    def releases(self, name: str, *, cutoff: str | None = None, index: str | None = None) -> tuple[Release, ...]:
        """All of a project's releases. With a past cut-off, a page that was stored after it will do."""
        for url in [self._own(index)] if index else self.urls:
            if releases := self._page(url, name, cutoff).releases:
                return releases
        return ()

    def check_address(self, name: str, index: str | None = None) -> None:
        """A wrong address lacks every project, which must not read as this one's absence."""
        for url in filter(None, [self._own(index)] if index else self.urls):
            if not (url in self._answering or self._has_root(url) or self._still_serves(url)):
                raise HarnessError(f"an index answers 404 for {name}, and for its root; check the name and the address")

    def metadata(self, file: File) -> bytes:
        """A wheel's METADATA."""
        key = digest(file.sha256 or [file.url, self._cache.owner])
        return self._metadata.get(key, lambda: self._kept("metadata", key, lambda: self._read_metadata(file)))

    def download(self, file: File) -> Download:
        """Kept until the run ends, or until it is discarded."""

        def fetch() -> Download:
            path = self._cache.scratch / digest(file.url)[:16] / file.filename
            path.parent.mkdir(exist_ok=True)
            try:
                return Download(path, self.http.download(file.url, file.filename, path, file.sha256))
            except BaseException:
                path.unlink(missing_ok=True)  # on a full disk, the other cells need the room
                raise

        return self._downloads.get(file.url, fetch)

    def discard(self, file: File, download: Download) -> None:
        self._downloads.forget(file.url)
        download.path.unlink(missing_ok=True)

    def _has_root(self, url: str) -> bool:
        if path := local_path(url):
            return path.is_dir()
        try:
            self.http.get(url.rstrip("/") + "/", "its root", method="HEAD")
        except (NotFound, Refused) as error:
            return isinstance(error, Refused)
        return True

    def _still_serves(self, url: str) -> bool:
        """Some indexes have no root. A project that one served before can vouch for it."""
        name = (self._cache.read("pages", digest(url)) or b"").decode(errors="replace")
        return bool(name and self._page(url, name, None).releases)

    def _own(self, index: str) -> str:
        for variable in re.findall(r"\$\{(\w+)\}", index):
            if variable not in os.environ:
                raise HarnessError(f"`indexes` uses ${{{variable}}}, which is not set")
        return self.http.register_credentials(os.path.expandvars(index))

    def _page(self, url: str, name: str, cutoff: str | None) -> Page:
        key = digest(url, name)
        stored = self._stored.get(key, lambda: self._load(key)) if cutoff else None
        if not (cutoff and stored and stored.fetched > datetime.fromisoformat(cutoff).timestamp()):
            return self._fetched.get(key, lambda: self._fetch(url, name, key))
        if time.time() - stored.fetched > DAY:  # only yanks and deletions can have changed
            with suppress(HarnessError):
                return self._fetched.get(key, lambda: self._fetch(url, name, key))
        return stored

    def _load(self, key: str) -> Page | None:
        try:
            fetched, rows = json.loads(self._cache.read("pages", key) or b"")
            return Page(fetched, tuple(Release(v, t, y, tuple(map(File._make, files))) for v, t, y, files in rows))
        except (ValueError, TypeError):
            return None

    def _fetch(self, url: str, name: str, key: str) -> Page:
        began, what = time.time(), f"the page of {name}"
        address = f"{(url or _default_index()).rstrip('/')}/{name}/"
        try:
            if path := local_path(address):
                body = (path / "index.html").read_bytes()
            else:
                response = self.http.get(address, what, Accept=ACCEPT, **{"Cache-Control": "max-age=0"})
                address, body = response.url, response.content
            with self._parsing:  # a page is ten times its size while it is parsed, and threads gain nothing here
                page = Page(began, read_page(name, address, body))
            if url not in self._answering:
                self._answering.add(url)
                self._cache.write("pages", digest(url), name.encode())
        except (NotFound, FileNotFoundError):
            page = Page(began, ())
        except ValueError:
            raise HarnessError(f"the index sent something else for {what}; check its address and any proxy") from None
        if page.releases or url in self.urls[:-1]:  # that an extra index lacks a project is the usual case
            self._cache.write("pages", key, json.dumps(page).encode())
        return page

    def _kept(self, kind: str, key: str, fetch: Callable[[], bytes]) -> bytes:
        """Stored behind its own digest, so that a damaged copy is fetched again."""
        seal, _, data = (self._cache.read(kind, key) or b"").partition(b"\n")
        if seal.decode(errors="replace") != digest(data):
            data = fetch()
            self._cache.write(kind, key, digest(data).encode() + b"\n" + data)
        return data

    def _read_metadata(self, file: File) -> bytes:
        if path := local_path(file.url):
            return wheel_metadata(path, file.filename)
        with suppress(NotFound, Refused):  # mirrors often serve it without saying so
            text = self.http.get(f"{file.url}.metadata", f"the metadata of {file.filename}").content
            if re.search(rb"^Metadata-Version:", text[:4096], re.MULTILINE | re.IGNORECASE) and text[:2] != b"PK":
                return text
        if (file.size or SMALL) >= SMALL:
            with suppress(NotFound, Refused):
                headers = self.http.get(file.url, file.filename, method="HEAD").headers
                size = int(headers.get("Content-Length", 0))
                if headers.get("Accept-Ranges") == "bytes" and size >= SMALL:
                    remote = RemoteFile(self.http, file.url, file.filename, size)
                    return wheel_metadata(io.BufferedReader(remote, 1 << 16), file.filename)
        return wheel_metadata(self.download(file).path, file.filename)


def wheel_metadata(wheel: Path | IO[bytes], filename: str) -> bytes:
    with suppress(zipfile.BadZipFile, StopIteration), zipfile.ZipFile(wheel) as archive:
        return archive.read(next(n for n in archive.namelist() if re.fullmatch(r"[^/]+\.dist-info/METADATA", n)))
    raise HarnessError(f"{filename} is not a sound wheel")


def _default_index() -> str:
    from pypi_simple import PYPI_SIMPLE_ENDPOINT

    return PYPI_SIMPLE_ENDPOINT
