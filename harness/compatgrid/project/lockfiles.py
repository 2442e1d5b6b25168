"""Reads uv.lock, poetry.lock, pdm.lock, pylock.toml and Pipfile.lock, with every extra and group.

Anything of the wrong shape raises one of `MALFORMED`. `packaging.pylock` is not used: it selects for one Python and
one set of extras, and it refuses a whole lock for a fault in a field that is not needed here.
"""

import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from urllib.parse import parse_qs, unquote, urlsplit

from packaging.utils import canonicalize_name

from compatgrid.model.axes import read_requirement
from compatgrid.model.listed_hashes import ListedHashes
from compatgrid.project.file_contents import Table, parse_toml
from compatgrid.project.listings import ListedPackage
from compatgrid.project.markers import Pythons, readable

MALFORMED = (ValueError, LookupError, TypeError, AttributeError, RecursionError)
TOML_LOCK = re.compile(r"^[ \t]*\[\[packages?\]\]|^lock-version *=", re.MULTILINE)
PIPENV_LOCK = re.compile(r'\s*\{\s*"(_meta|default|develop)"')


def is_lock(text: str) -> bool:
    return bool(TOML_LOCK.search(text) or PIPENV_LOCK.match(text))


def parse_lock(text: str) -> Table:
    """Returns the top table of a text that `is_lock`."""
    if TOML_LOCK.search(text):
        return parse_toml(text)
    return dict(json.loads(text))


def required_python(lock: Table) -> str:
    metadata = lock.get("metadata", {})
    targets = metadata.get("targets", [])  # PDM's
    if len(targets) == 1:
        return str(targets[0].get("requires_python", ""))
    return str(lock.get("requires-python") or metadata.get("python-versions", ""))


def locked_packages(lock: Table, pythons: Pythons) -> list[ListedPackage]:
    """Returns what the lock may install for these Pythons, less the project that it belongs to."""
    if "_meta" in lock:
        found = _of_pipenv(lock)
    elif "package" not in lock:
        found = _of_pylock(lock)
    elif "version" in lock:
        found = _of_uv(lock, pythons)
    else:
        found = _of_poetry_or_pdm(lock, pythons)
    return [package for package in found if package.address not in (".", "./")]


def releases_in_lock(lock: Table) -> list[str]:
    """Returns `name==version` for every package that has a version, whichever platform or Python it is for."""
    return [_release(package) for package in _all_packages(lock) if package.get("version")]


def hashes_in_lock(lock: Table, source: str) -> list[ListedHashes]:
    """Returns one entry for each release, though a lock may list a release once for each of its indexes."""
    files_by_release: dict[str, list[Table]] = {}
    for package in _all_packages(lock):
        if package.get("version"):
            files_by_release.setdefault(_release(package), []).extend(_hashed_files(package, lock))
    found = []
    for release, files in files_by_release.items():
        digests: list[str] = []
        for file in files:
            digests += _digests_of(file)
        names = tuple(filter(None, map(_file_name, files)))
        if digests and read_requirement(release):
            found.append(ListedHashes(release, tuple(digests), source, names))
    return found


def _all_packages(lock: Table) -> Iterable[Table]:
    """Returns a table for each package. uv, Poetry and PDM say `package`, and pylock.toml `packages`."""
    if "_meta" in lock or "default" in lock or "develop" in lock:
        return _pipenv_packages(lock)
    return list(lock.get("package") or lock.get("packages", ()))


def _release(package: Table) -> str:
    return f"{package['name']}=={package['version']}"


def _hashed_files(package: Table, lock: Table) -> list[Table]:
    files = [*package.get("wheels", ()), *package.get("files", ())]
    files += [package[kind] for kind in ("sdist", "archive") if kind in package]
    # Older locks of Poetry and PDM list the files apart.
    apart = lock.get("metadata", {}).get("files", {})
    files += apart.get(package["name"], ())
    files += apart.get(f"{package['name']} {package['version']}", ())
    return [file for file in files if "hash" in file or "hashes" in file]


def _digests_of(file: Table) -> Iterator[str]:
    if "hash" in file:
        yield file["hash"].lower()
    for algorithm, value in file.get("hashes", {}).items():
        yield f"{algorithm}:{value}".lower()


def _file_name(file: Table) -> str:
    place = file.get("name") or file.get("file") or file.get("path") or unquote(urlsplit(file.get("url", "")).path)
    return str(place).rpartition("/")[2]


def _listed(package: Table, address: str | None, marker: str = "") -> ListedPackage:
    name = package["name"]
    version = package.get("version", "")
    is_well_formed = re.fullmatch(r"[\w.-]+", name) and re.fullmatch(r"\S{,100}", version)
    if not is_well_formed or not (version or address):
        raise ValueError("a package lacks its name or its version")
    return ListedPackage(name=name, version=version, address=str(address or ""), marker=readable(marker))


def _git_address(url: str, commit: str | None, subdirectory: str | None) -> str:
    address = f"git+{url.removeprefix('git+')}@{commit or 'HEAD'}"
    if subdirectory:
        address += f"#subdirectory={subdirectory}"
    return address


def _any_of(markers: Iterable[str]) -> str:
    return " or ".join(f"({marker})" for marker in markers)


def _of_pylock(lock: Table) -> Iterator[ListedPackage]:
    for package in lock["packages"]:
        place = package.get("directory") or package.get("archive") or {}
        address = place.get("url") or place.get("path")
        if vcs := package.get("vcs"):
            address = _git_address(vcs.get("url") or vcs["path"], vcs["commit-id"], vcs.get("subdirectory"))
        yield _listed(package, address, package.get("marker", ""))


def _of_poetry_or_pdm(lock: Table, pythons: Pythons) -> Iterator[ListedPackage]:
    counts = Counter(package["name"] for package in lock["package"])
    for package in lock["package"]:
        marker = _poetry_or_pdm_marker(package)
        # Older locks have no markers on packages, and tell forks apart only by the Pythons that they support.
        bound = package.get("python-versions") or package.get("requires_python", "")
        if counts[package["name"]] > 1 and not marker and not pythons.may_meet_bound(bound):
            continue
        yield _listed(package, _poetry_or_pdm_address(package), marker)


def _poetry_or_pdm_marker(package: Table) -> str:
    marker: str | dict[str, str] = package.get("markers") or package.get("marker", "")
    if not isinstance(marker, dict):
        return marker
    # There is one for each group, and a group without one always needs the package.
    if marker.keys() >= set(package.get("groups", ())):
        return _any_of(marker.values())
    return ""


def _poetry_or_pdm_address(package: Table) -> str | None:
    source = package.get("source", {})
    if source.get("type") == "git":
        return _git_address(source["url"], source.get("resolved_reference"), source.get("subdirectory"))
    if "git" in package:
        return _git_address(package["git"], package.get("revision"), package.get("subdirectory"))
    if source.get("type") in ("directory", "file", "url") and source["url"]:
        return str(source["url"])
    return package.get("path") or package.get("url")


def _pipenv_packages(lock: Table) -> Iterator[Table]:
    """Pipenv's packages, with their name, version and files as the other locks have them."""
    for group, packages in lock.items():
        if group == "_meta":
            continue
        for name, package in packages.items():
            version = package.get("version", "").lstrip("=")
            files = [{"hash": digest} for digest in package.get("hashes", ())]
            yield {**package, "name": name, "version": version, "files": files}


def _of_pipenv(lock: Table) -> Iterator[ListedPackage]:
    requires = lock["_meta"].get("requires", {})
    if python := requires.get("python_full_version") or requires.get("python_version"):
        yield _listed({"name": "python", "version": python}, None)
    for package in _pipenv_packages(lock):
        address = package.get("file") or package.get("path")
        if "git" in package:
            address = _git_address(package["git"], package.get("ref"), package.get("subdirectory"))
        yield _listed(package, address, package.get("markers", ""))


def _of_uv(lock: Table, pythons: Pythons) -> Iterator[ListedPackage]:
    """Walks uv's graph. Its markers are on the edges, so what is installed is what can be reached.

    `uv export --all-extras` refuses a lock whose extras conflict, such as `cpu` and `gpu`. It is also experimental
    without the project's pyproject.toml, which a pasted lock lacks.
    """
    by_name: dict[str, list[Table]] = {}
    for package in lock["package"]:
        by_name.setdefault(canonicalize_name(package["name"]), []).append(package)
    manifest = lock.get("manifest", {})  # of a workspace, or of a script
    asked = [*manifest.get("requirements", []), *_joined(manifest.get("dependency-groups", {}))]
    roots = _uv_roots(lock, asked, set(by_name))

    pending = asked + [{"name": name} for name in sorted(roots)]
    seen = set()
    while pending:
        edge = pending.pop()
        if not pythons.may_meet(readable(edge.get("marker", ""))):
            continue
        extras = None  # of a root, every extra and group counts
        if edge["name"] not in roots:
            extras = tuple(edge.get("extra") or edge.get("extras", ()))
        for package in by_name[canonicalize_name(edge["name"])]:
            if (id(package), extras) in seen or not _leads_to(edge, package, pythons):
                continue
            seen.add((id(package), extras))
            pending += _edges(package, extras)
            source = package.get("source", {})
            if "virtual" not in source:
                yield _listed(package, _uv_address(source))


def _uv_roots(lock: Table, asked: list[Table], names: set[str]) -> set[str]:
    """Returns where the walk starts: the project, the members of its workspace, and whatever nothing needs."""
    edges = list(asked)
    for package in lock["package"]:
        edges += _edges(package, None)
    needed = {canonicalize_name(edge["name"]) for edge in edges}
    if lacking := needed - names:
        raise ValueError(f"it refers to {min(lacking)}, but has no entry for that package")
    members = lock.get("manifest", {}).get("members", ())
    own = [package["name"] for package in lock["package"] if "." in package.get("source", {}).values()]
    return {*members, *own, *(names - needed)}


def _leads_to(edge: Table, package: Table, pythons: Pythons) -> bool:
    """Whether the edge means this one of the packages that share its name."""
    forks = readable(_any_of(package.get("resolution-markers", [])))
    is_named = all(edge[key] == package.get(key) for key in ("version", "source") if key in edge)
    return is_named and pythons.may_meet(forks)


def _edges(package: Table, extras: tuple[str, ...] | None) -> list[Table]:
    """Returns what a package needs with these extras, or for None with every extra and group."""
    edges = list(package.get("dependencies", []))
    for extra, optional in package.get("optional-dependencies", {}).items():
        if extras is None or extra in extras:
            edges += optional
    if extras is None:
        edges += _joined(package.get("dev-dependencies", {}))
    return edges


def _joined(groups: Table) -> list[Table]:
    edges = []
    for group in groups.values():
        edges += group
    return edges


def _uv_address(source: Table) -> str | None:
    if "git" in source:
        rest, _, commit = source["git"].rpartition("#")
        url, _, query = rest.partition("?")
        return _git_address(url, commit, parse_qs(query).get("subdirectory", [""])[0])
    for key in ("editable", "directory", "path", "url"):
        if key in source:
            return str(source[key])
    return None
