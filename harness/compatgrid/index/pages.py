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
_FOR_LINUX = re.compile(r"[-.](any\.|(many)?linux)")  # in a wheel's name
_version = cache(Version)  # a release has many files


def read_page(name: str, url: str, body: bytes) -> tuple[Release, ...]:
    """Returns a page's releases, oldest first. Raises ValueError for something that is no index page."""
    read_files = _json_files if _is_json(body) else _html_files
    try:
        files = list(read_files(url, body))
    except (KeyError, TypeError, AttributeError) as error:
        raise ValueError(error) from None
    releases = _group_into_releases(name, files)
    if not releases and not _is_json(body) and not _is_index_page(name, body.decode(errors="replace")):
        raise ValueError("a page that is not the project's, such as a proxy's")
    return releases


def _is_index_page(name: str, html: str) -> bool:
    """Whether HTML that lists no release shows itself to be the project's page, and so says that there is none.

    The name alone is not enough, since the page with which a proxy blocks an address often repeats that address.
    """
    project = _spellings(name).pattern
    signs = (
        "pypi:repository-version",
        rf"(links for|index of|directory listing for)\s+[^\s<]*{project}",
        rf"<a\s[^>]*>\s*{project}-\d",  # a file of another kind, such as an egg
    )
    return any(re.search(sign, html, re.IGNORECASE) for sign in signs)


def is_cut(body: bytes, *, has_length: bool) -> bool:
    """Whether a page stops in the middle. Without a length, a connection that breaks looks like one that ends."""
    if _is_json(body):
        return not body.rstrip().endswith(b"}")
    if _is_closed(body):
        return False
    text = body.lower()
    inside_a_link = text.rfind(b"<") > text.rfind(b">") or text.rfind(b"<a ") > text.rfind(b"</a")
    return inside_a_link or (not has_length and _is_opened(body))


def may_be_cut(body: bytes, *, has_length: bool) -> bool:
    """Whether a page leaves it in doubt. HTML need not close its tags, but a proxy may also have kept only a part."""
    if _is_json(body) or _is_closed(body):
        return False
    return _is_opened(body) or not has_length


def _is_json(body: bytes) -> bool:
    return body.lstrip().startswith(b"{")


def _is_opened(body: bytes) -> bool:
    return bool(re.search(rb"<(html|body)", body, re.IGNORECASE))


def _is_closed(body: bytes) -> bool:
    return bool(re.search(rb"</(html|body)", body, re.IGNORECASE))


def _json_files(url: str, body: bytes) -> Iterator[File]:
    # pypi_simple's `ProjectPage.from_json_data` takes six times as long: 0.36 s against 0.06 s for grpcio's page.
    for item in json.loads(body)["files"]:
        metadata = item.get("core-metadata", item.get("dist-info-metadata", item.get("data-dist-info-metadata")))
        yield File(
            filename=item["filename"],
            url=_absolute(url, item["url"]),
            sha256=_sha256(item.get("hashes")),
            size=item.get("size"),
            uploaded=_utc(item.get("upload-time")),
            requires_python=item.get("requires-python"),
            yanked=bool(item.get("yanked")),
            metadata_sha256=_sha256(metadata),
        )


def _html_files(url: str, body: bytes) -> Iterator[File]:
    from pypi_simple import RepositoryPage

    for link in RepositoryPage.from_html(body, url).links:
        address, fragment = urldefrag(link.url)
        metadata = link.get_str_attrib("data-core-metadata") or link.get_str_attrib("data-dist-info-metadata")
        yield File(
            filename=link.text,
            url=address,
            sha256=_sha256(dict(parse_qsl(fragment))),
            size=None,
            uploaded=_utc(link.get_str_attrib("data-upload-time")),
            requires_python=link.get_str_attrib("data-requires-python"),
            yanked="data-yanked" in link.attrs,
            metadata_sha256=_sha256(dict(parse_qsl(metadata or ""))),
        )


def _sha256(hashes: object) -> str | None:
    if isinstance(hashes, dict) and hashes.get("sha256"):
        sha256: str = hashes["sha256"].lower()
        return sha256
    return None


def _absolute(page: str, url: str) -> str:
    """Returns a link's whole address, without its fragment."""
    if not url.startswith("https://"):
        url = urljoin(page, url)
    return url.partition("#")[0]


def _utc(time: str | None) -> str | None:
    """Returns the time in UTC, to the second, so that times compare as text."""
    if not time:
        return time
    if time.endswith("Z"):
        return f"{time[:19]}Z"
    moment = datetime.fromisoformat(time)
    if moment.tzinfo:
        moment = moment.astimezone(UTC)
    return f"{moment:%Y-%m-%dT%H:%M:%SZ}"


def _spellings(name: str) -> re.Pattern[str]:
    """Returns a pattern for every spelling of a normalised name."""
    return re.compile("[-_.]+".join(map(re.escape, name.split("-"))), re.IGNORECASE)


def _group_into_releases(name: str, files: Iterable[File]) -> tuple[Release, ...]:
    """Groups the files by the version in their names, and drops those that are no wheel or source of this project."""
    wheel = r"(?P<wheel>[^-]+)(-\d[^-]*)?-[^-]+-[^-]+-[^-]+\.whl"
    source = r"(?P<source>.+?)\.(tar\.gz|tgz|tar\.bz2|tar\.xz|zip)"
    pattern = re.compile(f"{_spellings(name).pattern}-({wheel}|{source})", re.IGNORECASE)
    by_version: dict[Version, list[File]] = {}
    for file in files:
        found = pattern.fullmatch(file.filename)
        if not found or "/" in file.filename:
            continue
        version = found["wheel"] or found["source"]
        if is_version(version):
            by_version.setdefault(_version(version), []).append(file)
    return tuple(_release(version, by_version[version]) for version in sorted(by_version))


def _release(version: Version, files: list[File]) -> Release:
    """Makes a release that is dated by all of its files, and keeps only those that Linux can use."""
    released = min((file.uploaded for file in files if file.uploaded), default=None)
    is_yanked = all(file.yanked for file in files)
    usable = tuple(file for file in files if not file.is_wheel or _FOR_LINUX.search(file.filename))
    return Release(str(version), released, is_yanked, usable)
