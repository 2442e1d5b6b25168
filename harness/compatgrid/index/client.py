"""Releases, metadata and files from the user's indexes, each fetched once."""

import json
import threading
import time
from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple
from urllib.parse import urlsplit

from compatgrid.base.cache import Cache
from compatgrid.base.digests import digest, file_digest
from compatgrid.base.errors import HarnessError
from compatgrid.base.run_context import Once, RunContext
from compatgrid.index.config import IndexConfig
from compatgrid.index.http import Http, NotFound, Refused, local_path
from compatgrid.index.merge import Merged, merge
from compatgrid.index.metadata import TINY, metadata_by_ranges, served_metadata, wheel_metadata
from compatgrid.index.pages import ACCEPT, is_cut, may_be_cut, read_page
from compatgrid.index.torch_indexes import backend_of_index, builds_of, torch_index
from compatgrid.model.releases import File, Release

if TYPE_CHECKING:
    import requests

DAY = 24 * 3600
CACHE_VERSION = 2  # raise it when pages and metadata are verified more strictly, so that stored ones go unused


class Page(NamedTuple):
    fetched: float
    releases: tuple[Release, ...]


class Gap(NamedTuple):
    """A reason why a project may have releases that were not seen."""

    project: str
    cause: str  # the start of a sentence, which the project's name ends
    harmless: bool  # the index works, and this is how it says that it lacks a project


class Download(NamedTuple):
    path: Path
    sha256: str


class Index:
    def __init__(self, config: IndexConfig, cache: Cache, context: RunContext, *, refresh: bool = False) -> None:
        """With `refresh`, nothing stored is reused but what the index names by its digest."""
        self.config = config
        self.refresh = refresh
        self.http = Http(config, context)
        self.urls = tuple(map(self.http.register_credentials, config.urls))
        self.merged_urls = tuple(map(self.http.register_credentials, config.merged))
        self._cache = cache
        self._parsing = threading.Lock()
        self._answering: set[str] = set()
        self._refusals: dict[tuple[str, str], int] = {}  # by index and project
        self._unfinished: set[str] = set()  # projects with a page that may have been cut short
        self._roots: Once[int] = Once()
        self._stored: Once[Page | None] = Once()
        self._fetched: Once[Page] = Once()
        self._merged: Once[Merged] = Once()
        self._metadata: Once[bytes] = Once()
        self._downloads: Once[Download] = Once()

    def warm_up(self) -> None:
        """Imports what the first request will need, which takes longer than the request."""
        import_module("requests")
        import_module("tenacity")
        if "" in self.urls:  # the default index, whose address it has
            import_module("pypi_simple")

    def releases(self, name: str, *, cutoff: str | None = None, index: str | None = None) -> tuple[Release, ...]:
        """Returns all of a project's releases. With a past cut-off, a page that was stored after it will do."""
        return self.project(name, cutoff=cutoff, index=index).releases

    def project(self, name: str, *, cutoff: str | None = None, index: str | None = None) -> Merged:
        """Returns a project from the first index that has it, except that pip's indexes serve it together."""
        backend = backend_of_index(index)
        if backend:
            return self._torch_project(name, cutoff, backend)
        if index:
            return Merged(releases=self._page(self._address_of(index), name, cutoff).releases)
        one_by_one = self.urls[: len(self.urls) - len(self.merged_urls)]
        for url in one_by_one:
            releases = self._page(url, name, cutoff).releases
            if releases:
                return Merged(releases=releases)
        if not self.merged_urls:
            return Merged(releases=())

        pages = [self._page_unless_refused(url, name, cutoff) for url in self.merged_urls]
        if not any(pages):
            status = self._refusals[self.urls[-1], name]
            raise HarnessError(f"every index refused {name} ({status})", way_out="check the credentials")
        times = [page.fetched if page else None for page in pages]  # a page that is fetched again is merged again
        releases_of_each = [page.releases if page else () for page in pages]
        return self._merged.get((name, *times), lambda: merge(releases_of_each))

    def _torch_project(self, name: str, cutoff: str | None, backend: str) -> Merged:
        """Returns a project from PyTorch's index for this back end."""
        url = self._address_of(torch_index(backend))
        try:
            page = self._page(url, name, cutoff)
        except Refused as refusal:
            if refusal.status == 403 and self._accepts_login(url):  # it is on a bucket, which refuses what it lacks
                return Merged(releases=())
            raise HarnessError(
                f"PyTorch's index answered {refusal.status} for {name} and the back end {backend}",
                way_out="check that PyTorch has such builds, and any proxy or COMPATGRID_TORCH_INDEX",
            ) from None
        ordinary = self.releases(name, cutoff=cutoff)
        key = (name, backend, page.fetched, len(ordinary))
        return self._merged.get(key, lambda: Merged(releases=builds_of(backend, page.releases, ordinary)))

    def gaps(self, names: Iterable[str]) -> list[Gap]:
        """Returns the gaps in what has been fetched so far of these projects."""
        gaps = []
        for name in sorted(set(names)):
            if name in self._unfinished:
                gaps.append(Gap(name, "an index sent a page that may be cut short for", harmless=False))
            for url in self.merged_urls:
                if status := self._refusals.get((url, name)):
                    cause = f"one of pip's indexes answered {status} for"
                    gaps.append(Gap(name, cause, harmless=self._accepts_login(url)))
        return gaps

    def check_whole(self, names: Iterable[str]) -> None:
        """Raises HarnessError if releases may have gone unseen. Call it before saying that one does not exist."""
        for gap in self.gaps(names):
            if not gap.harmless:
                raise HarnessError(
                    f"{gap.cause} {gap.project}, so it may have the missing release",
                    way_out="check its credentials and any proxy",
                )

    def check_address(self, name: str, index: str | None = None) -> None:
        """Raises HarnessError for a wrong address. It lacks every project, and that says nothing of this one."""
        self.check_whole([name])
        urls = (self._address_of(index),) if index else self.urls
        for url in urls:
            if not url or url in self._answering:  # the default index, or one that has served a page
                continue
            if self._root_status(url) == 404 and not self._still_serves(url):
                raise HarnessError(
                    f"an index answers 404 for {name} and for its own root page",
                    way_out="check the package's name and the index's address",
                )

    def metadata(self, file: File) -> bytes:
        """Returns a wheel's METADATA."""
        key = digest(CACHE_VERSION, file.sha256 or file.url, file.metadata_sha256)
        return self._metadata.get(key, lambda: self._cached_metadata(file, key))

    def _cached_metadata(self, file: File, key: str) -> bytes:
        """Reads it through the cache. It is stored behind its own digest, so that a damaged copy is fetched again."""
        is_reusable = file.metadata_sha256 or (file.sha256 and not self.refresh)
        stored = self._cache.read("metadata", key) if is_reusable else None
        if stored:
            seal, _, data = stored.partition(b"\n")
            if seal.decode(errors="replace") == digest(data):
                return data
        data = self._read_metadata(file)
        if file.sha256 or file.metadata_sha256:
            self._cache.write("metadata", key, digest(data).encode() + b"\n" + data)
        return data

    def download(self, file: File) -> Download:
        """Downloads a file once. It is kept until the run ends, or until it is discarded."""

        def fetch() -> Download:
            path = self._cache.scratch / digest(file.url)[:16] / file.filename
            path.parent.mkdir(exist_ok=True)
            try:
                return Download(path, self.http.download(file, path))
            except BaseException:
                path.unlink(missing_ok=True)  # on a full disk, the other cells need the room
                raise

        download = self._downloads.get(file.url, fetch)
        if file.sha256 and file.sha256.lower() != download.sha256:  # it was first fetched as a wheel's own address
            raise HarnessError(f"{file.filename} does not match the digest that the index lists, and was not installed")
        return download

    def discard(self, file: File, download: Download) -> None:
        self._downloads.forget(file.url)
        download.path.unlink(missing_ok=True)

    def _root_status(self, url: str) -> int:
        if path := local_path(url):
            return 200 if path.is_dir() else 404
        return self._roots.get(url, lambda: self.http.status(_below(url, ""), "its root"))

    def _still_serves(self, url: str) -> bool:
        """Whether the index still serves a project that it served before. That vouches for one with no root page."""
        name = (self._cache.read("pages", digest(url)) or b"").decode(errors="replace")
        with suppress(Refused):
            return bool(name and self._page(url, name, None).releases)
        return False

    def _accepts_login(self, url: str) -> bool:
        return url in self._answering or self._root_status(url) < 400 or self._still_serves(url)

    def _address_of(self, index: str) -> str:
        backend = backend_of_index(index)
        if backend:
            return self.http.register_credentials(_below(self.config.torch_indexes, backend))
        return self.http.register_credentials(self.http.expand_variables(index))

    def _page_unless_refused(self, url: str, name: str, cutoff: str | None) -> Page | None:
        """Returns None for a refusal, as pip does. An index on a bucket, as PyTorch's is, refuses what it lacks."""
        if (url, name) not in self._refusals:
            try:
                return self._page(url, name, cutoff)
            except Refused as refusal:
                wrong_login = refusal.status == 401 and self.http.login_for(url) and not self._accepts_login(url)
                if wrong_login or refusal.status not in (401, 403):
                    raise
                self._refusals[url, name] = refusal.status
        return None

    def _page(self, url: str, name: str, cutoff: str | None) -> Page:
        """Returns a project's page: a stored one if it was fetched after the cut-off, and otherwise this run's."""
        key = digest(CACHE_VERSION, url, name)

        def fetch() -> Page:
            return self._fetched.get(key, lambda: self._fetch(url, name, key))

        if not cutoff or self.refresh:
            return fetch()
        stored = self._stored.get(key, lambda: self._load(key))
        if not stored or stored.fetched <= datetime.fromisoformat(cutoff).timestamp():
            return fetch()
        if time.time() - stored.fetched > DAY:
            with suppress(HarnessError):  # only yanks and deletions can have changed, so the stored page will do
                return fetch()
        return stored

    def _load(self, key: str) -> Page | None:
        try:
            fetched, rows = json.loads(self._cache.read("pages", key) or b"")
            releases = []
            for version, released, yanked, files in rows:
                releases.append(Release(version, released, yanked, tuple(map(File._make, files))))
            return Page(fetched, tuple(releases))
        except (ValueError, TypeError):
            return None

    def _fetch(self, url: str, name: str, key: str) -> Page:
        """Fetches a project's page, and stores it unless it may be cut short."""
        began = time.time()
        what = f"the page of {name}"
        try:
            address, body, has_length = self._read_page(_below(url, f"{name}/"), what)
            with self._parsing:  # a page is ten times its size while it is parsed, and threads gain nothing here
                page = Page(began, read_page(name, address, body))
            if url not in self._answering:
                self._answering.add(url)
                self._cache.write("pages", digest(url), name.encode())
            if may_be_cut(body, has_length=has_length):
                self._unfinished.add(name)
                return page
        except (NotFound, FileNotFoundError):
            page = Page(began, ())
        except ValueError:
            raise HarnessError(
                f"the index sent an unreadable answer for {what}", way_out="check its address and any proxy"
            ) from None
        # That an extra index lacks a project is the usual case.
        if page.releases or url in (*self.urls[:-1], *self.merged_urls):
            self._cache.write("pages", key, json.dumps(page).encode())
        elif self.refresh:
            self._cache.write("pages", key, b"")
        return page

    def _read_page(self, address: str, what: str) -> tuple[str, bytes, bool]:
        """Returns the page's final address, its body, and whether its length was known."""
        if path := local_path(address):
            body = (path / "index.html").read_bytes()
            if is_cut(body, has_length=True):
                raise HarnessError(f"{what} is cut short", way_out="generate that local index again")
            return address, body, True
        headers = {"Accept": ACCEPT, "Cache-Control": "max-age=0"}
        response = self.http.get(
            address, what, headers=headers, is_cut=lambda sent: is_cut(sent.content, has_length=_has_length(sent))
        )
        return response.url, response.content, _has_length(response)

    def _read_metadata(self, file: File) -> bytes:
        if path := local_path(file.url):
            if file.sha256 and file_digest(path) != file.sha256:
                raise HarnessError(f"{file.filename} does not match the digest that the index lists")
            return wheel_metadata(path, file.filename)
        if not file.metadata_sha256 and (file.size or TINY) < TINY:
            with suppress(HarnessError):  # an index may withhold a wheel that the resolver only looks at
                return wheel_metadata(self.download(file).path, file.filename)
        return (
            served_metadata(self.http, file)
            or metadata_by_ranges(self.http, file)
            or wheel_metadata(self.download(file).path, file.filename)
        )


def _has_length(response: "requests.Response") -> bool:
    return "Content-Length" in response.headers or "chunked" in response.headers.get("Transfer-Encoding", "").lower()


def _below(index: str, path: str) -> str:
    """Returns the address of a page of the index. A token in the index's query goes with it, as uv has it."""
    parts = urlsplit(index or _default_index())
    return parts._replace(path=f"{parts.path.rstrip('/')}/{path}", fragment="").geturl()


def _default_index() -> str:
    from pypi_simple import PYPI_SIMPLE_ENDPOINT

    return PYPI_SIMPLE_ENDPOINT
