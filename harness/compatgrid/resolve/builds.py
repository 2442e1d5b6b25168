"""Builds source in the cell's own Python, through the back end. Build requirements are a resolution of their own."""

import hashlib
import json
import logging
import shutil
import zipfile
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

from packaging.utils import InvalidWheelFilename, canonicalize_name, parse_wheel_filename

from compatgrid.backends.protocol import Executor
from compatgrid.base.digests import digest, file_digest
from compatgrid.base.errors import BuildFailed, Conflict, HarnessError, Unavailable, Unrunnable
from compatgrid.base.run_context import Once
from compatgrid.index.http import NotFound
from compatgrid.judge.preparation_rules import check_build
from compatgrid.model.axes import ValueKind, kind_of
from compatgrid.model.job import Job
from compatgrid.model.lock import Artifact, Lock, Runtime
from compatgrid.model.releases import File, unlisted_file
from compatgrid.model.settings import DEFAULT_BASE_IMAGE
from compatgrid.resolve.build_tools import (
    UNRELEASED,
    BuildSystem,
    read_build_system,
    resolve_tools,
    tool_days,
    tool_versions,
)
from compatgrid.resolve.request import Request
from compatgrid.resolve.resolver import Resolver
from compatgrid.resolve.sources import Source, Sources
from compatgrid.store.sealed import sealed
from compatgrid.store.store import INCELL, Store

log = logging.getLogger(__name__)
BUILD_SECONDS = 2 * 3600
HOOK_CALLER = file_digest(INCELL / "builder.py")


@dataclass(frozen=True, kw_only=True)
class BuildContext:
    """What all of a run's builds share. Each tree is fetched, and each wheel built, once."""

    store: Store
    resolver: Resolver
    sources: Sources
    executor: Executor
    outputs: Once[str] = field(default_factory=Once)
    trees: Once[Source] = field(default_factory=Once)
    wheels: Once[Artifact] = field(default_factory=Once)

    def git_tree(self, value: str) -> Source:
        return self.trees.get(value, lambda: self.sources.git(value))

    def release_tree(self, file: File) -> Source:
        return self.trees.get(file.sha256 or file.url, lambda: self.sources.archive(file))

    def local_tree(self, path: Path, root: Path) -> Source:
        """Returns the source in a folder or an archive of this host. `root` is the folder of the matrix file."""
        if path.is_dir():
            return self.trees.get(path, lambda: self.sources.path(path, root))
        archive = unlisted_file(path.name, path.as_uri())
        return self.trees.get(path, lambda: self.sources.archive(archive))


class _Project(NamedTuple):
    """What is being built."""

    name: str
    title: str  # for messages: the name, with the version if that is known before the build
    source: Source


@dataclass(frozen=True, kw_only=True)
class CellBuilder:
    """The `Builder` for one cell's runtime and system."""

    shared: BuildContext
    runtime: Runtime
    base_image: str
    apt: tuple[str, ...] = ()
    root: Path
    building: tuple[str, ...] = ()  # the builds that wait for this one

    @property
    def identity(self) -> str:
        """A digest of all that a wheel depends on, other than its source, its tools and Python's version."""
        host = self.shared.executor.host(self.base_image)
        apt = self.shared.executor.apt_versions(self.base_image, self.apt)
        conda = self.runtime.key if self.runtime.requested else None  # a build may link to its libraries
        is_system = bool(self.runtime.system)
        return digest(host.system, host.software, self.apt, apt, is_system, HOOK_CALLER, self.runtime.abi_flags, conda)

    def from_release(self, source: Artifact, request: Request) -> Artifact:
        """Builds a source release. Raises Unavailable if it does not build, since that is not the user's fault."""
        if source.name == "cupy" and self.base_image == DEFAULT_BASE_IMAGE:
            raise HarnessError(
                "cupy needs CUDA's compiler to build; add an axis such as `cuda: [12.6]`, to pick a wheel"
            )
        title = f"{source.name} {source.version}"
        project = _Project(source.name, title, self.shared.release_tree(source.file))
        try:
            built = self._build(project, source.released, request)
        except BuildFailed as failure:
            notes = failure.notes
            if failure.build_tools and not notes and _predates_tools(source.released, request.cutoff):
                advice = "`build_as_of: release` uses the ones from its release date"
                notes = (f"{title} may need older build tools; {advice}.",)
            raise Unavailable(
                f"{title} has no wheel for {self.runtime.target}, and does not build: {failure}",
                log=failure.log,
                notes=notes,
                build_tools=failure.build_tools,
                blamed={source.name, *failure.blamed},
            ) from None
        return replace(built, released=source.released)

    def from_value(self, name: str, value: str, request: Request) -> Artifact:
        """Builds or fetches the wheel for a path, `git+URL@ref` or a wheel's URL."""
        if kind_of(value) is ValueKind.GIT:
            return self._from_tree(name, self.shared.git_tree(value), request)
        if value.startswith(("http://", "https://")):
            return self._wheel_at(name, value)
        path = self._path_of(name, value)
        if path.suffix == ".whl":
            return self._wheel_at(name, path.as_uri())
        return self._from_tree(name, self.shared.local_tree(path, self.root), request)

    def _path_of(self, name: str, value: str) -> Path:
        """Returns the place that a path or a file:// address names. Raises HarnessError if nothing is there."""
        if kind_of(value) is ValueKind.URL:
            value = unquote(urlsplit(value).path)
        path = (self.root / value).resolve()
        if not path.exists():
            raise HarnessError(f"the path {path.name} of {name} does not exist; it is relative to the matrix file")
        return path

    def _from_tree(self, name: str, source: Source, request: Request) -> Artifact:
        built = self._build(_Project(name, name, source), UNRELEASED, request)
        return replace(built, commit=source.commit, tags=source.tags)

    def _wheel_at(self, name: str, url: str) -> Artifact:
        """Fetches a wheel by its address, and keeps it in the cache as if it had been built here."""
        store = self.shared.store
        address = store.index.http.register_credentials(url)
        filename = unquote(urlsplit(address).path.rpartition("/")[2])
        file = unlisted_file(filename, address)
        artifact = _artifact(name, file)
        if not self.runtime.target.best([file]):
            raise Unavailable(f"{filename} does not install on {self.runtime.target}")
        try:
            download = store.index.download(file)
        except NotFound:
            raise Unavailable(f"there is no {filename} at that address") from None
        entry = sealed(store.cache, "builds", download.sha256, lambda folder: shutil.copy(download.path, folder))
        copy = next(entry.files.glob("*.whl"))
        return replace(artifact, file=unlisted_file(filename, copy.as_uri(), download.sha256))

    def _build(self, project: _Project, released: str | None, request: Request) -> Artifact:
        """Builds a wheel, trying the tools of each day that `tool_days` gives. Raises BuildFailed."""
        origin = project.source.origin
        if origin in self.building:
            raise BuildFailed("its build requirements include the package itself")
        inner = replace(self, building=(*self.building, origin))
        failures = []
        for cutoff, note in tool_days(project.title, released, self.runtime, request):
            notes = (note,) if note else ()
            try:
                built = inner._build_once(project, _request_for_tools(request, cutoff))
            except BuildFailed as failure:
                failures.append(_with_notes(failure, notes))
            else:
                return replace(built, notes=(*notes, *built.notes))
        # A build that ran, and so has a log, says more than tools that did not resolve.
        with_log = [failure for failure in failures if failure.log]
        raise (with_log or failures)[0]

    def _build_once(self, project: _Project, tools: Request) -> Artifact:
        """Builds a wheel with these tools, unless another cell of this run has built the same."""
        key = (project.name, project.source, repr(tools), self.runtime.key, self.identity, self.building)
        return self.shared.wheels.get(key, lambda: self._run_hooks(project, tools))

    def _run_hooks(self, project: _Project, tools: Request) -> Artifact:
        """Asks the build back end which further tools it needs, and then for the wheel."""
        name, title, source = project
        system = read_build_system(source.project)
        lock = self._lock_tools(name, system.requires, tools)
        output, _ = self._call("requires", project, system, lock)
        further = json.loads((output / "requires.json").read_text())
        if further:
            lock = self._lock_tools(name, (*system.requires, *further), tools)
        output, key = self._call("wheel", project, system, lock)

        wheel = next(output.glob("*.whl"), None)
        versions = tool_versions(name, lock.packages)
        if wheel is None or wheel.name.startswith("UNKNOWN-"):  # as from a setuptools that predates [project]
            raise BuildFailed(f"its build back end made no wheel of {name}", build_tools=versions)
        if source.origin.startswith("tree:"):
            # Any file of the user's folder makes it build again, but only another wheel makes cells run again.
            key = _content_digest(wheel) or key
        file = unlisted_file(wheel.name, wheel.as_uri(), file_digest(wheel))
        notes = tuple(f"Among the build tools of {title}: {note}" for note in lock.notes)
        return replace(_artifact(name, file), built_from=source.origin, build=key, build_tools=versions, notes=notes)

    def _lock_tools(self, name: str, requires: Sequence[str], tools: Request) -> Lock:
        """Resolves the build requirements of a package. Raises BuildFailed if they cannot be met."""
        try:
            found = resolve_tools(self.shared.resolver, name, requires, tools, self.runtime.target, self)
        except (Conflict, Unavailable) as failure:
            reason = f"its build requirements cannot be met: {failure}"
            raise BuildFailed(reason, log=failure.log, build_tools=failure.build_tools, blamed=failure.blamed) from None
        return Lock(runtime=self.runtime, packages=found.packages, notes=found.notes)

    def _call(self, hook: str, project: _Project, system: BuildSystem, tools: Lock) -> tuple[Path, str]:
        """Calls a hook of the build back end, unless its output is stored.

        Returns the folder that the hook filled, and the digest of all that went into it.
        """
        inputs = self.shared.store.inputs
        source = project.source
        arguments = (hook, source.subdirectory, system.backend, *system.backend_path)
        tool_keys = [tool.build or tool.key for tool in tools.packages]
        key = digest(source.origin, source.state, arguments, self.runtime.python, self.identity, tool_keys)

        def run() -> str:
            if hook == "wheel":
                log.info("Building %s from source, in Python %s", project.title, self.runtime.python)
            return self._run_job(project, arguments, tools)

        try:
            output = self.shared.outputs.get(key, lambda: inputs.output_of(key, run))
        except BuildFailed as failure:
            versions = tool_versions(project.name, tools.packages)
            raise BuildFailed(str(failure), log=failure.log, build_tools=versions) from None
        return inputs.path(output), key

    def _run_job(self, project: _Project, arguments: tuple[str, ...], tools: Lock) -> str:
        """Runs incell/builder.py with these arguments, and returns the digest of what it left."""
        inputs = self.shared.store.inputs
        job = Job(
            step="build",
            lock=inputs.add_wheels(tools),
            base_image=self.base_image,
            apt=self.apt,
            command=("python", "$COMPATGRID_BUILDER", *arguments),
            files=inputs.add(project.source.folder),
            timeout=BUILD_SECONDS,
            network=True,  # a project's own code may download something
        )
        with self.shared.executor.room_for(job):
            self.shared.executor.prefetch(job)
            outcome = self.shared.executor.execute(job)
        check_build(project.title, job, outcome)
        return str(outcome.output)


def _request_for_tools(request: Request, cutoff: str | None) -> Request:
    """Returns an empty request that keeps only those of the cell's settings which also hold for build tools."""
    return Request(
        requirements=(),
        cutoff=cutoff,
        yanked_after=request.yanked_after,
        indexes=request.indexes,
        build_constraints=request.build_constraints,
    )


def _with_notes(failure: BuildFailed, notes: tuple[str, ...]) -> BuildFailed:
    """Returns a copy with these notes. The failure itself is shared by all cells that need the same build."""
    return BuildFailed(
        str(failure), log=failure.log, notes=notes, build_tools=failure.build_tools, blamed=failure.blamed
    )


def _predates_tools(released: str | None, cutoff: str | None) -> bool:
    """Whether a release came out before the day as of which its build tools are taken."""
    if not released:
        return False
    return not cutoff or released[:10] < cutoff[:10]


def _content_digest(wheel: Path) -> str | None:
    """Returns the digest of what the wheel installs, without the times of its files. None if it is no zip file."""
    members = {}
    try:
        with zipfile.ZipFile(wheel) as archive:
            for member in archive.infolist():
                mode = member.external_attr >> 16  # where zip keeps Unix's permissions
                is_executable = bool(mode & 0o111)
                members[member.filename] = is_executable, hashlib.sha256(archive.read(member)).hexdigest()
    except zipfile.BadZipFile:
        return None
    return digest(wheel.name, members)


def _artifact(name: str, file: File) -> Artifact:
    """Describes a wheel by its file's name. Raises HarnessError if that is not a wheel of this package."""
    try:
        found, version, _, _ = parse_wheel_filename(file.filename)
    except InvalidWheelFilename:
        raise HarnessError(f"{file.filename} is not the name of a wheel") from None
    if found != canonicalize_name(name):
        raise HarnessError(
            f"the value for {name} holds the package {found}; name the axis {found}, or write {found} @ ADDRESS"
        )
    return Artifact(name=name, version=str(version), file=file)


class NoBuilder:
    """For a plan, which builds nothing: source stays source, with its requirements guessed."""

    def from_release(self, source: Artifact, request: Request) -> Artifact:
        return source

    def from_value(self, name: str, value: str, request: Request) -> Artifact:
        raise NotBuilt(name)


class NotBuilt(Unrunnable):
    """Holds the name of the package whose requirements only a build can tell."""
