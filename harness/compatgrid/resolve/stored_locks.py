"""Keeps the resolution of a request about the past for a day, as the index's pages are kept.

It is not kept for longer, since a release may still be yanked or deleted, and a pinned one may gain a wheel.
"""

import json
import time
from dataclasses import replace
from typing import Any

from compatgrid.base.cache import Cache, touch
from compatgrid.base.digests import digest, file_digest
from compatgrid.index.client import DAY, Index
from compatgrid.index.http import local_path
from compatgrid.model.lock import Artifact
from compatgrid.model.releases import File
from compatgrid.model.target import Target
from compatgrid.resolve.request import Builder, Request, Resolution
from compatgrid.resolve.wheel_requirements import resolving_fields

METHOD = 4  # raise it when the same request would resolve differently, to retire stored locks


class StoredLock:
    """The cache's entry for one request. It stays empty for a request whose answer may still change."""

    def __init__(self, cache: Cache, index: Index, request: Request, target: Target, builder: Builder) -> None:
        self._cache = cache
        self._direct = {own.name: own for own in request.direct}
        self._key = _key(index, request, target, builder)
        self._is_settled = request.cutoff is not None and not request.indexes and not request.installed

    def load(self) -> Resolution | None:
        """Returns the stored resolution, unless there is none, it is old or damaged, or a wheel it built has gone."""
        if not self._is_settled:
            return None
        try:
            data = json.loads(self._cache.read("locks", self._key) or b"")
            if not 0 <= time.time() - data["saved"] <= DAY:
                return None
            packages = []
            for fields in data["packages"]:
                package = self._direct.get(fields["name"])
                if package is None:
                    package = _read_artifact(fields)
                    if not _is_still_there(package):
                        return None
                packages.append(package)
            return Resolution(packages=tuple(packages), declared=data["declared"], notes=tuple(data["notes"]))
        except (ValueError, TypeError, KeyError):
            return None

    def save(self, resolution: Resolution) -> None:
        if self._is_settled:
            data = {"saved": time.time(), **vars(resolution)}
            self._cache.write("locks", self._key, json.dumps(data, default=vars).encode())

    def forget(self) -> None:
        if self._is_settled and self._cache.read("locks", self._key):
            self._cache.write("locks", self._key, b"")


def _key(index: Index, request: Request, target: Target, builder: Builder) -> str:
    # An edit of the user's code gives another wheel, which mostly resolves as before. So only its metadata counts.
    asked = repr(replace(request, direct=()))
    direct = [(own.file.filename, own.notes, resolving_fields(index.metadata(own.file))) for own in request.direct]
    python = repr(target) + target.abi_flags
    return digest(METHOD, asked, python, index.urls, index.merged_urls, builder.identity, *direct)


def _read_artifact(fields: dict[str, Any]) -> Artifact:
    typed: dict[str, Any] = {"file": File(*fields["file"]), "notes": tuple(fields["notes"])}
    return Artifact(**(fields | typed))


def _is_still_there(package: Artifact) -> bool:
    """Whether its file can be had. A built wheel may have been pruned or damaged since its lock was stored."""
    wheel = local_path(package.file.url) if package.build else None
    if wheel is None:
        return True
    return wheel.exists() and touch(wheel.parents[1]) and file_digest(wheel) == package.file.sha256
