"""A project's page on an index, read into releases."""

import json
import re
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from functools import cache
from urllib.parse import parse_qsl, urldefrag, urljoin

from packaging.version import Version

from compatgrid.model.axes import is_version
from compatgrid.model.releases import File, Release

ACCEPT = "application/vnd.pypi.simple.v1+json, text/html;q=0.1"
_version = cache(Version)  # a release has many files


def read_page(name: str, url: str, body: bytes) -> tuple[Release, ...]:
    """Oldest first. Raises ValueError for something that is no index page."""
    try:
        files = list(_json_files(url, body) if body.lstrip().startswith(b"{") else _html_files(url, body))
    except (KeyError, TypeError, AttributeError) as error:
        raise ValueError(error) from None
    releases = _group(name, files)
    if not releases and not body.lstrip().startswith(b"{") and not _names(name).search(body.decode(errors="replace")):
        raise ValueError("a page that never names the project, such as a proxy's")
    return releases


def is_cut(body: bytes, *, has_length: bool) -> bool:
    """Whether a page stops in the middle. Without a length, a connection that breaks looks like one that ends."""
    if body.lstrip().startswith(b"{"):
        return not body.rstrip().endswith(b"}")
    if _is_closed(body):
        return False
    text = body.lower()
    inside_a_link = text.rfind(b"<") > text.rfind(b">") or text.rfind(b"<a ") > text.rfind(b"</a")
    return inside_a_link or (not has_length and _is_opened(body))


def may_be_cut(body: bytes, *, has_length: bool) -> bool:
    """HTML need not close its tags, so such a page may be whole, or a proxy may have kept a part of it."""
    return not (body.lstrip().startswith(b"{") or _is_closed(body)) and (_is_opened(body) or not has_length)


def _is_opened(body: bytes) -> bool:
    return bool(re.search(rb"<(html|body)", body, re.IGNORECASE))


def _is_closed(body: bytes) -> bool:
    return bool(re.search(rb"</(html|body)", body, re.IGNORECASE))


def _json_files(url: str, body: bytes) -> Iterator[File]:
    for item in json.loads(body)["files"]:
        metadata = item.get("core-metadata", item.get("dist-info-metadata", item.get("data-dist-info-metadata")))
        yield File(
            item["filename"],
            _absolute(url, item["url"]),
            _sha256(item.get("hashes")),
            item.get("size"),
            _utc(item.get("upload-time")),
            item.get("requires-python"),
            bool(item.get("yanked")),
            _sha256(metadata),
        )


def _html_files(url: str, body: bytes) -> Iterator[File]:
    from pypi_simple import RepositoryPage

    for link in RepositoryPage.from_html(body, url).links:
        address, fragment = urldefrag(link.url)
        metadata = link.get_str_attrib("data-core-metadata") or link.get_str_attrib("data-dist-info-metadata")
        yield File(
            link.text,
            address,
            _sha256(dict(parse_qsl(fragment))),
            None,
            _utc(link.get_str_attrib("data-upload-time")),
            link.get_str_attrib("data-requires-python"),
            "data-yanked" in link.attrs,
            _sha256(dict(parse_qsl(metadata or ""))),
        )


def _sha256(hashes: object) -> str | None:
    return (hashes.get("sha256") or "").lower() or None if isinstance(hashes, dict) else None


def _absolute(page: str, url: str) -> str:
    return (url if url.startswith("https://") else urljoin(page, url)).partition("#")[0]


def _utc(time: str | None) -> str | None:
    if not time or time.endswith("Z"):
        return time and f"{time[:19]}Z"
    moment = datetime.fromisoformat(time)
    return f"{moment.astimezone(UTC) if moment.tzinfo else moment:%Y-%m-%dT%H:%M:%SZ}"


def _names(name: str) -> re.Pattern[str]:
    return re.compile("[-_.]+".join(map(re.escape, name.split("-"))), re.IGNORECASE)


def _group(name: str, files: Iterable[File]) -> tuple[Release, ...]:
    wheel = r"(?P<wheel>[^-]+)(-\d[^-]*)?-[^-]+-[^-]+-[^-]+\.whl"
    source = r"(?P<source>.+?)\.(tar\.gz|tgz|tar\.bz2|tar\.xz|zip)"
    pattern = re.compile(f"{_names(name).pattern}-({wheel}|{source})", re.IGNORECASE)
    by_version: dict[Version, list[File]] = {}
    for file in files:
        found = "/" not in file.filename and pattern.fullmatch(file.filename)
        if found and is_version(text := found["wheel"] or found["source"]):
            by_version.setdefault(_version(text), []).append(file)
    return tuple(
        Release(
            str(version),
            min(filter(None, (file.uploaded for file in found)), default=None),
            all(file.yanked for file in found),
            tuple(file for file in found if not file.is_wheel or re.search(r"[-.](any\.|(many)?linux)", file.filename)),
        )
        for version, found in sorted(by_version.items())
    )
