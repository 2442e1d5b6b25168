"""Installs runtime locks. A prefix cannot be moved, so it is installed once for each path that it will have."""

import json
import logging
import os
import re
import runpy
import shlex
import stat
import struct
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import TypeAdapter

from compatgrid.base.cache import Cache, touch
from compatgrid.base.digests import digest
from compatgrid.base.run_context import Once, RunContext
from compatgrid.base.text import size
from compatgrid.incell.system import describe_package
from compatgrid.index.conda_channel import channel, conda_client, run_rattler
from compatgrid.model.lock import Runtime
from compatgrid.model.system_python import InstalledPackage
from compatgrid.model.target import SUBDIRS
from compatgrid.standalone.folders import remove_tree
from compatgrid.store.sealed import plain_mode

if TYPE_CHECKING:
    import rattler

log = logging.getLogger(__name__)
CONTAINER_ROOT = "/opt"  # where a container has a cell's folders
RUNTIME_PATH = f"{CONTAINER_ROOT}/runtime"
MANIFEST = "manifest.json"
OWNERS = "owners.json"
METADATA_FOLDER = re.compile(r"lib/python[^/]+/site-packages/[^/]+\.(dist|egg)-info")
COMMAND_VARIABLES = ("CC", "CXX", "CFLAGS", "CPPFLAGS", "LDFLAGS", "LDSHARED", "LDCXXSHARED", "BLDSHARED", "OPT")


class Prefixes:
    """The installed runtimes. A prefix is conda's word for the folder that holds one."""

    def __init__(self, cache: Cache, context: RunContext, *, mounted: bool = False) -> None:
        """With `mounted`, these are the prefixes that containers mount, and they work only there."""
        self._cache = cache
        self._context = context
        self._mounted = mounted
        self._prefixes: Once[Path] = Once()

    def missing(self, runtime: Runtime) -> dict[str, int]:
        """Returns the bytes that installing the runtime would download, by file."""
        if self.entry(runtime).exists():
            return {}
        sizes = {}
        for package in runtime.packages:
            if not conda_folder(self._cache, package).exists():
                sizes[package["fn"]] = package.get("size") or 0
        return sizes

    def on_host(self, runtime: Runtime) -> Path:
        """Returns the installed prefix, which no cell can write to. It is checked when a run first asks for it."""
        return self._prefixes.get(self.entry(runtime), lambda: self._sound_prefix(runtime))

    def forget(self, entry: Path) -> None:
        """Has this entry of the cache checked or installed again when it is next asked for."""
        self._prefixes.forget(entry)

    def distributions(self, runtime: Runtime) -> dict[str, dict[str, InstalledPackage]]:
        """Returns the Python packages within each conda package, in a runtime for which a cell names packages."""
        if not runtime.requested or not any(_needs_python(package) for package in runtime.packages):
            return {}
        prefix = self.on_host(runtime)
        owners = json.loads((prefix / OWNERS).read_bytes())
        return {owner: _read_packages(prefix, folders) for owner, folders in owners.items()}

    def install(self, runtime: Runtime, folder: Path, *, path: str) -> None:
        """Fills `folder` with a prefix that works once it is at `path`."""
        import rattler

        to_download = sum(self.missing(runtime).values())
        if to_download:
            log.info("Fetching the runtime with %s (%s)", runtime, size(to_download))
        for package in runtime.packages:
            touch(conda_folder(self._cache, package))
        installing = rattler.install(
            [_record(package, runtime) for package in runtime.packages],
            folder,
            # Runtimes are links into these packages, so damage to a runtime is damage to them too.
            package_cache=rattler.PackageCache.new_layered(
                [self._cache.root / "conda"], validation_mode=rattler.ValidationMode.full()
            ),
            platform=rattler.Subdir(SUBDIRS[runtime.platform.machine]),
            client=conda_client(self._cache),
            alternative_target_prefix=path,
            show_progress=False,
        )
        run_rattler(installing, f"installing {runtime}")
        if runtime.requested:
            (folder / OWNERS).write_text(json.dumps(_metadata_folders(folder), sort_keys=True))
        remove_tree(folder / "conda-meta")  # it names the cache and the channel, and would reach images
        _quote_for_compilers(folder, path)

    def install_compiled(self, runtime: Runtime, folder: Path, *, path: str) -> None:
        """Installs the runtime and compiles its standard library, since cells do not keep their own bytecode."""
        self.install(runtime, folder, path=path)
        if not runtime.has_cells_python:
            return
        library = runtime.library
        _date_bytecode(folder / library)
        options = ["-qq", "-x", "/(test|tests|idlelib|lib2to3|turtledemo)/", "-d", f"{path}/{library}"]
        with suppress(OSError):  # it only saves time, and the image may be for another machine
            self._context.run_tool([folder / "bin/python", "-IBm", "compileall", *options, folder / library], env={})

    def _sound_prefix(self, runtime: Runtime) -> Path:
        """Installs the runtime, unless the cache has it undamaged."""
        path = self.entry(runtime)

        def fill(draft: Path) -> None:
            self.install_compiled(runtime, draft, path=self._seen_at(runtime) or str(path))
            _open_to_all(draft)
            (draft / MANIFEST).write_text(json.dumps(_file_stamps(draft)))

        self._cache.folder("runtimes", path.name, fill)
        if _file_stamps(path) == _read_manifest(path):
            return path
        with self._cache.guard(f"mending-{path.name}"):
            if not _restore(path):
                log.warning("The runtime with %s was damaged, and is being installed again", runtime)
                self._cache.evict(path)
                self._cache.folder("runtimes", path.name, fill)
        return path

    def entry(self, runtime: Runtime) -> Path:
        """Returns where the cache has the runtime, once it is installed."""
        # Longer than the path of a cell's own copy, which replaces it within binaries.
        return self._cache.root / "runtimes" / digest(runtime.key, self._seen_at(runtime) or "with bytecode")[:48]

    def _seen_at(self, runtime: Runtime) -> str | None:
        return path_in_container(runtime) if self._mounted else None


def path_in_container(runtime: Runtime) -> str:
    return f"{CONTAINER_ROOT}/{runtime.folder}"


def conda_folder(cache: Cache, package: Mapping[str, Any]) -> Path:
    """Returns the entry into which rattler unpacks a package."""
    return cache.root / "conda" / f"{package['name']}-{package['version']}-{package['build']}"


def _needs_python(package: Mapping[str, Any]) -> bool:
    return any(need.split()[0] == "python" for need in package.get("depends", ()))


def _read_packages(prefix: Path, metadata_folders: list[str]) -> dict[str, InstalledPackage]:
    packages = {}
    for folder in metadata_folders:
        described = describe_package(f"{prefix}/{folder}")
        if described:
            name, facts = described
            packages[name] = facts
    return TypeAdapter(dict[str, InstalledPackage]).validate_python(packages)


def _record(package: Mapping[str, Any], runtime: Runtime) -> "rattler.RepoDataRecord":
    """Turns a package of a lock into rattler's description of it."""
    import rattler

    record = rattler.PackageRecord(
        package["name"],
        package["version"],
        rattler.BuildString(package["build"]),
        package["build_number"],
        package["subdir"],
        noarch=package.get("noarch"),
        depends=package.get("depends"),
        sha256=bytes.fromhex(package["sha256"]) if package.get("sha256") else None,
        size=package.get("size"),
        python_site_packages_path=f"{runtime.library}/site-packages" if package["name"] == "python" else None,
    )
    base = rattler.Channel(channel()).base_url
    return rattler.RepoDataRecord(record, package["fn"], f"{base}{package['subdir']}/{package['fn']}", base)


def _metadata_folders(prefix: Path) -> dict[str, list[str]]:
    """Returns the .dist-info and .egg-info folders of each conda package that has some."""
    by_package = {}
    for path in prefix.glob("conda-meta/*.json"):
        record = json.loads(path.read_bytes())
        folders = set()
        for file in record["files"]:
            found = METADATA_FOLDER.match(file)
            if found:
                folders.add(found[0])
        if folders:
            by_package[record["name"]] = sorted(folders)
    return by_package


def _date_bytecode(library: Path) -> None:
    """Corrects the times in conda's bytecode. Half are a second off their source's, so Python would ignore them."""
    for path in library.glob("**/__pycache__/*.pyc"):
        with suppress(OSError):
            _date_one_file(path)


def _date_one_file(bytecode: Path) -> None:
    module = bytecode.name.partition(".")[0]
    source = (bytecode.parents[1] / f"{module}.py").stat()
    data = bytecode.read_bytes()
    header = data[4:16]  # the time and the size are at 4 in Python 3.6, and at 8 since
    right_stamp = struct.pack("<II", int(source.st_mtime), source.st_size)
    for seconds_off in (-1, 1):
        wrong_stamp = struct.pack("<II", int(source.st_mtime) + seconds_off, source.st_size)
        if wrong_stamp in header:
            bytecode.unlink()  # it is a link into the package cache
            bytecode.write_bytes(data.replace(wrong_stamp, right_stamp, 1))
            return


def _open_to_all(prefix: Path) -> None:
    """Makes everything readable for a container's user, whatever the umask."""
    for parent, _, names in os.walk(prefix):
        files = [f"{parent}/{name}" for name in names]
        for path in [parent, *files]:
            mode = os.lstat(path).st_mode
            if not mode & stat.S_IROTH:
                os.chmod(path, plain_mode(mode))


def _file_stamps(prefix: Path) -> dict[str, list[int]]:
    """Returns the size and time of each file and link."""
    found = {}
    waiting = [""]
    while waiting:
        folder = waiting.pop()
        with suppress(FileNotFoundError), os.scandir(f"{prefix}/{folder}") as items:  # another run may be mending it
            for item in items:
                if item.is_dir(follow_symlinks=False):
                    waiting.append(f"{folder}{item.name}/")
                else:
                    status = item.stat(follow_symlinks=False)
                    found[folder + item.name] = [status.st_size, status.st_mtime_ns]
    found.pop(MANIFEST, None)
    return found


def _read_manifest(prefix: Path) -> dict[str, list[int]] | None:
    try:
        return dict(json.loads((prefix / MANIFEST).read_bytes()))
    except (OSError, ValueError, TypeError):
        return None


def _restore(prefix: Path) -> bool:
    """Removes added files, and bytecode that has changed. False if the runtime must be installed again."""
    manifest = _read_manifest(prefix)
    if manifest is None:
        return False
    found = _file_stamps(prefix)
    for name in found.keys() | manifest.keys():
        if found.get(name) == manifest.get(name):
            continue
        if name in manifest and "/__pycache__/" not in name:
            return False
        (prefix / name).unlink(missing_ok=True)
    return True


def _quote_for_compilers(folder: Path, path: str) -> None:
    """Quotes the prefix in Python's compiler flags. Unquoted, a path with a space would break every build."""
    if shlex.quote(path) == path:
        return
    for module in {found.resolve() for found in folder.glob("lib/python*/_sysconfigdata_*_linux_*.py")}:
        variables = runpy.run_path(str(module))["build_time_vars"]
        for name in variables.keys() & COMMAND_VARIABLES:
            variables[name] = variables[name].replace(path, shlex.quote(path))
        module.unlink()  # it may be a link into the package cache
        module.write_text(f"build_time_vars = {variables!a}\n")
