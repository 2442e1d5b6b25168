"""Builds source in the cell's own Python, through the back end. Build requirements are a resolution of their own."""

import hashlib
import json
import logging
import shutil
import zipfile
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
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
from compatgrid.model.releases import File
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
    """What all of a run's builds share."""

    store: Store
    resolver: Resolver
    sources: Sources
    executor: Executor
    outputs: Once[str] = field(default_factory=Once)
    trees: Once[Source] = field(default_factory=Once)
    wheels: Once[Artifact] = field(default_factory=Once)


@dataclass(frozen=True, kw_only=True)
class CellBuilder:
    shared: BuildContext
    runtime: Runtime
    base_image: str
    apt: tuple[str, ...] = ()
    root: Path
    building: tuple[str, ...] = ()  # the builds that wait for this one

    @property
    def identity(self) -> str:
        host = self.shared.executor.host(self.base_image)
        apt = self.shared.executor.apt_versions(self.base_image, self.apt)
        conda = self.runtime.key if self.runtime.requested else None  # a build may link to its libraries
        is_system = bool(self.runtime.system)
        return digest(host.system, host.software, self.apt, apt, is_system, HOOK_CALLER, self.runtime.abi_flags, conda)

    def from_release(self, source: Artifact, request: Request) -> Artifact:
        if source.name == "cupy" and self.base_image == DEFAULT_BASE_IMAGE:
            raise HarnessError(
                "cupy needs CUDA's compiler to build; add an axis such as `cuda: [12.6]`, to pick a wheel"
            )
        tree = self.shared.trees.get(source.key, lambda: self.shared.sources.archive(source.file))
        title = f"{source.name} {source.version}"
        try:
            built = self._build(source.name, title, tree, source.released, request)
        except BuildFailed as failure:
            notes = failure.notes
            if failure.build_tools and not notes and _predates_tools(source.released, request.cutoff):
                notes = (
                    f"{title} may need older build tools; `build_as_of: release` uses the ones from its release date.",
                )
            reason = f"{title} has no wheel for {self.runtime.target}, and does not build: {failure}"
            blamed = {source.name, *failure.blamed}
            raise Unavailable(
                reason, log=failure.log, notes=notes, build_tools=failure.build_tools, blamed=blamed
            ) from None
        return replace(built, released=source.released)

    def from_value(self, name: str, value: str, request: Request) -> Artifact:
        shared = self.shared
        kind = kind_of(value)
        if kind is ValueKind.GIT:
            source = shared.trees.get(value, lambda: shared.sources.git(value))
        elif kind is ValueKind.URL and not value.startswith("file:"):
            return self._wheel_at(name, value)
        else:
            path = (self.root / (unquote(urlsplit(value).path) if kind is ValueKind.URL else value)).resolve()
            if not path.exists():
                raise HarnessError(f"the path {path.name} of {name} does not exist; it is relative to the matrix file")
            if path.suffix == ".whl":
                return self._wheel_at(name, path.as_uri())
            archive = _file(path.name, path.as_uri())
            source = shared.trees.get(
                path, lambda: shared.sources.path(path, self.root) if path.is_dir() else shared.sources.archive(archive)
            )
        return replace(self._build(name, name, source, UNRELEASED, request), commit=source.commit, tags=source.tags)

    def _wheel_at(self, name: str, url: str) -> Artifact:
        address = self.shared.store.index.http.register_credentials(url)
        file = _file(unquote(urlsplit(address).path.rpartition("/")[2]), address)
        artifact = _artifact(name, file)
        if not self.runtime.target.best([file]):
            raise Unavailable(f"{file.filename} does not install on {self.runtime.target}")
        try:
            download = self.shared.store.index.download(file)
        except NotFound:
            raise Unavailable(f"there is no {file.filename} at that address") from None
        kept = sealed(
            self.shared.store.cache, "builds", download.sha256, lambda to: shutil.copy(download.path, to)
        ).files
        return replace(artifact, file=_file(file.filename, next(kept.glob("*.whl")).as_uri(), download.sha256))

    def _build(self, name: str, title: str, source: Source, released: str | None, request: Request) -> Artifact:
        """Builds a wheel, trying the tools of each day that `tool_days` gives."""
        if source.origin in self.building:
            raise BuildFailed("its build requirements include the package itself")
        inner = replace(self, building=(*self.building, source.origin))
        failures = []
        for cutoff, note in tool_days(title, released, self.runtime, request):
            tools = Request(
                requirements=(),
                cutoff=cutoff,
                yanked_after=request.yanked_after,
                indexes=request.indexes,
                build_constraints=request.build_constraints,
            )
            notes = (note,) if note else ()
            try:
                built = inner._build_with(name, title, source, tools)
                return replace(built, notes=(*notes, *built.notes))
            except BuildFailed as failure:
                failures.append(
                    BuildFailed(
                        str(failure),
                        log=failure.log,
                        notes=notes,
                        build_tools=failure.build_tools,
                        blamed=failure.blamed,
                    )
                )
        raise next((failure for failure in failures if failure.log), failures[0])

    def _build_with(self, name: str, title: str, source: Source, tools: Request) -> Artifact:
        key = (name, source, repr(tools), self.runtime.key, self.identity, self.building)
        return self.shared.wheels.get(key, lambda: self._run_hooks(name, title, source, tools))

    def _run_hooks(self, name: str, title: str, source: Source, tools: Request) -> Artifact:
        """Asks the build back end which further tools it needs, and then for the wheel."""
        system = read_build_system(source.folder / source.subdirectory)
        lock = self._lock_tools(name, system.requires, tools)
        output, _ = self._call("requires", name, title, source, system, lock)
        further = json.loads((output / "requires.json").read_text())
        if further:
            lock = self._lock_tools(name, (*system.requires, *further), tools)
        output, key = self._call("wheel", name, title, source, system, lock)

        wheel = next(output.glob("*.whl"), None)
        versions = tool_versions(name, lock.packages)
        if wheel is None or wheel.name.startswith("UNKNOWN-"):  # as from a setuptools that predates [project]
            raise BuildFailed(f"its build back end made no wheel of {name}", build_tools=versions)
        if source.origin.startswith("tree:"):
            # Any file of the user's folder makes it build again, but only another wheel makes cells run again.
            key = _content_digest(wheel) or key
        file = _file(wheel.name, wheel.as_uri(), file_digest(wheel))
        notes = tuple(f"Among the build tools of {title}: {note}" for note in lock.notes)
        return replace(_artifact(name, file), built_from=source.origin, build=key, build_tools=versions, notes=notes)

    def _lock_tools(self, name: str, requires: Sequence[str], tools: Request) -> Lock:
        try:
            found = resolve_tools(self.shared.resolver, name, requires, tools, self.runtime.target, self)
        except (Conflict, Unavailable) as failure:
            reason = f"its build requirements cannot be met: {failure}"
            raise BuildFailed(reason, log=failure.log, build_tools=failure.build_tools, blamed=failure.blamed) from None
        return Lock(runtime=self.runtime, packages=found.packages, notes=found.notes)

    def _call(
        self,
        hook: str,
        name: str,
        title: str,
        source: Source,
        system: BuildSystem,
        tools: Lock,
    ) -> tuple[Path, str]:
        """Returns the folder that the hook filled, and the digest of all that went into it."""
        inputs = self.shared.store.inputs
        executor = self.shared.executor
        arguments = (hook, source.subdirectory, system.backend, *system.backend_path)

        def run() -> str:
            if hook == "wheel":
                log.info("Building %s from source, in Python %s", title, self.runtime.python)
            job = Job(
                step="build",
                lock=inputs.add_wheels(tools),
                base_image=self.base_image,
                apt=self.apt,
                command=("python", "$COMPATGRID_BUILDER", *arguments),
                files=inputs.add(source.folder),
                timeout=BUILD_SECONDS,
                network=True,  # a project's own code may download something
            )
            executor.prefetch(job)
            outcome = executor.execute(job)
            check_build(title, job, outcome)
            return str(outcome.output)

        tool_keys = [tool.build or tool.key for tool in tools.packages]
        key = digest(source.origin, source.state, arguments, self.runtime.python, self.identity, tool_keys)
        try:
            return inputs.path(self.shared.outputs.get(key, lambda: inputs.output_of(key, run))), key
        except BuildFailed as failure:
            raise BuildFailed(str(failure), log=failure.log, build_tools=tool_versions(name, tools.packages)) from None


def _predates_tools(released: str | None, cutoff: str | None) -> bool:
    """Whether a release came out before the day as of which its build tools are taken."""
    if not released:
        return False
    return not cutoff or released[:10] < cutoff[:10]


def _content_digest(wheel: Path) -> str | None:
    """The digest of what the wheel installs, without the times of its files. None if it is no zip file."""
    members = {}
    try:
        with zipfile.ZipFile(wheel) as archive:
            for member in archive.infolist():
                is_executable = bool(member.external_attr >> 16 & 0o111)
                members[member.filename] = is_executable, hashlib.sha256(archive.read(member)).hexdigest()
    except zipfile.BadZipFile:
        return None
    return digest(wheel.name, members)


def _file(filename: str, url: str, sha256: str | None = None) -> File:
    return File(filename, url, sha256, None, None, None, False)


def _artifact(name: str, file: File) -> Artifact:
    try:
        found, version, _, _ = parse_wheel_filename(file.filename)
    except InvalidWheelFilename:
        raise HarnessError(f"{file.filename} is not the name of a wheel") from None
    if found != canonicalize_name(name):
        raise HarnessError(
            f"the value for {name} holds the package {found}; name the axis {found}, or write {found} @ ADDRESS"
        )
    return Artifact(name=name, version=str(version), file=file)


@dataclass(frozen=True, kw_only=True)
class NoBuilder:
    """For a plan, which builds nothing: source stays source, with its requirements guessed."""

    identity: str

    def from_release(self, source: Artifact, request: Request) -> Artifact:
        return source

    def from_value(self, name: str, value: str, request: Request) -> Artifact:
        raise NotBuilt(name)


class NotBuilt(Unrunnable):
    """Holds the name of the package whose requirements only a build can tell."""
