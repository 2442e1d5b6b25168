"""The packages of uv.lock, poetry.lock, pdm.lock, pylock.toml and Pipfile.lock, with every extra and group.

The project that the lock belongs to is left out. Anything of the wrong shape raises one of `MALFORMED`.
"""

import re
from collections import Counter
from collections.abc import Iterator
from typing import Any
from urllib.parse import parse_qs

from packaging.utils import canonicalize_name

from compatgrid.project.listings import ListedPackage
from compatgrid.project.markers import Pythons, readable

Table = dict[str, Any]
MALFORMED = (ValueError, LookupError, TypeError, AttributeError, RecursionError)


def is_toml_lock(text: str) -> bool:
    return bool(re.search(r"^[ \t]*\[\[packages?\]\]|^lock-version *=", text, re.MULTILINE))


def is_pipfile_lock(text: str) -> bool:
    return bool(re.match(r'\s*\{\s*"(_meta|default|develop)"', text))


def required_python(lock: Table) -> str:
    return str(lock.get("requires-python") or lock.get("metadata", {}).get("python-versions", ""))


def locked_packages(lock: Table, pythons: Pythons) -> list[ListedPackage]:
    if "_meta" in lock:
        found = _of_pipenv(lock)
    elif "package" not in lock:
        found = _of_pylock(lock)
    else:
        found = _of_uv(lock, pythons) if "version" in lock else _of_poetry_or_pdm(lock, pythons)
    return [package for package in found if package.address not in (".", "./")]


def _listed(table: Table, address: str | None, marker: str = "") -> ListedPackage:
    name, version = table["name"], table.get("version", "")
    if not (re.fullmatch(r"[\w.-]+", name) and re.fullmatch(r"\S{,100}", version) and (version or address)):
        raise ValueError("a package lacks its name or its version")
    return ListedPackage(name=name, version=version, address=str(address or ""), marker=readable(marker))


def _git(url: str, commit: str | None, subdirectory: str | None) -> str:
    return f"git+{url.removeprefix('git+')}@{commit or 'HEAD'}" + (
        f"#subdirectory={subdirectory}" if subdirectory else ""
    )


def _any_of(markers: list[str]) -> str:
    return " or ".join(f"({marker})" for marker in markers)


def _of_pylock(lock: Table) -> Iterator[ListedPackage]:
    for package in lock["packages"]:
        place = package.get("directory") or package.get("archive") or {}
        address = place.get("url") or place.get("path")
        if vcs := package.get("vcs"):
            address = _git(vcs.get("url") or vcs["path"], vcs["commit-id"], vcs.get("subdirectory"))
        yield _listed(package, address, package.get("marker", ""))


def _of_poetry_or_pdm(lock: Table, pythons: Pythons) -> Iterator[ListedPackage]:
    counts = Counter(package["name"] for package in lock["package"])
    for package in lock["package"]:
        marker = package.get("markers") or package.get("marker", "")
        if isinstance(marker, dict):  # by group, and a group without one always needs the package
            marker = _any_of(list(marker.values())) if marker.keys() >= set(package.get("groups", ())) else ""
        # Older locks have no markers on packages, and tell forks apart only by the Pythons that they support.
        bound = package.get("python-versions") or package.get("requires_python", "")
        if counts[package["name"]] > 1 and not marker and not pythons.may_meet_bound(bound):
            continue
        source = package.get("source", {})
        address = source["url"] if source.get("type") in ("directory", "file", "url") else None
        if source.get("type") == "git":
            address = _git(source["url"], source.get("resolved_reference"), source.get("subdirectory"))
        elif "git" in package:
            address = _git(package["git"], package.get("revision"), package.get("subdirectory"))
        yield _listed(package, address or package.get("path") or package.get("url"), marker)


def _of_pipenv(lock: Table) -> Iterator[ListedPackage]:
    requires = lock["_meta"].get("requires", {})
    if python := requires.get("python_full_version") or requires.get("python_version"):
        yield _listed({"name": "python", "version": python}, None)
    for group in (group for key, group in lock.items() if key != "_meta"):
        for name, package in group.items():
            address = package.get("file") or package.get("path")
            if "git" in package:
                address = _git(package["git"], package.get("ref"), package.get("subdirectory"))
            version = package.get("version", "").lstrip("=")
            yield _listed({"name": name, "version": version}, address, package.get("markers", ""))


def _of_uv(lock: Table, pythons: Pythons) -> Iterator[ListedPackage]:
    """Its markers are on the edges of a graph, so what is installed is what can be reached."""
    by_name: dict[str, list[Table]] = {}
    for package in lock["package"]:
        by_name.setdefault(canonicalize_name(package["name"]), []).append(package)
    manifest = lock.get("manifest", {})  # of a workspace, or of a script
    asked = [*manifest.get("requirements", []), *_joined(manifest.get("dependency-groups", {}))]
    every_edge = [*asked, *(edge for package in lock["package"] for edge in _edges(package, None))]
    needed = {canonicalize_name(edge["name"]) for edge in every_edge}
    if lacking := needed - by_name.keys():
        raise ValueError(f"it refers to {min(lacking)}, but has no entry for that package")
    roots = {*manifest.get("members", ()), *(by_name.keys() - needed)}
    roots |= {package["name"] for package in lock["package"] if "." in package.get("source", {}).values()}
    pending, seen = [*asked, *({"name": name} for name in sorted(roots))], set()
    while pending:
        edge = pending.pop()
        if not pythons.may_meet(readable(edge.get("marker", ""))):
            continue
        extras = None if edge["name"] in roots else tuple(edge.get("extra") or edge.get("extras", ()))
        for package in by_name[canonicalize_name(edge["name"])]:
            meant = all(edge[key] == package.get(key) for key in ("version", "source") if key in edge)
            forks = readable(_any_of(package.get("resolution-markers", [])))
            if meant and (id(package), extras) not in seen and pythons.may_meet(forks):
                seen.add((id(package), extras))
                pending += _edges(package, extras)
                if "virtual" not in package.get("source", {}):
                    yield _listed(package, _uv_address(package.get("source", {})))


def _edges(package: Table, extras: tuple[str, ...] | None) -> list[Table]:
    """With no extras named, those of every extra and group."""
    optional = {k: v for k, v in package.get("optional-dependencies", {}).items() if extras is None or k in extras}
    groups = package.get("dev-dependencies", {}) if extras is None else {}
    return [*package.get("dependencies", []), *_joined(optional), *_joined(groups)]


def _joined(groups: Table) -> list[Table]:
    return [edge for edges in groups.values() for edge in edges]


def _uv_address(source: Table) -> str | None:
    if "git" not in source:
        return next((source[key] for key in ("editable", "directory", "path", "url") if key in source), None)
    rest, _, commit = source["git"].rpartition("#")
    url, _, query = rest.partition("?")
    return _git(url, commit, parse_qs(query).get("subdirectory", [""])[0])
