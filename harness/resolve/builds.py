"""Builds source in the cell's own Python, through the back end. Build requirements are a resolution of their own."""

import json
import logging
import shutil
import tomllib
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import InvalidWheelFilename, canonicalize_name, parse_wheel_filename

from harness.digests import digest, file_digest
from harness.errors import BuildFailed, Conflict, HarnessError, Unavailable, Unrunnable
from harness.execute.protocol import Executor
from harness.execute.store.environment import Store
from harness.execute.store.sealed import sealed
from harness.index.http import NotFound
from harness.judge.preparation import check_build
from harness.model.axes import ValueKind, kind_of
from harness.model.job import Job
from harness.model.lock import Artifact, Lock, Runtime
from harness.model.releases import File
from harness.model.settings import DEFAULT_BASE_IMAGE
from harness.resolve.pins import end_of
from harness.resolve.request import Request
from harness.resolve.resolver import Resolver
from harness.resolve.sources import Source, Sources
from harness.run_context import Once

log = logging.getLogger(__name__)
BUILD_SECONDS = 2 * 3600
LEGACY = {"requires": ["setuptools>=40.8.0", "wheel"], "build-backend": "setuptools.build_meta:__legacy__"}


@dataclass(frozen=True, kw_only=True)
class BuildContext:
    """What all of a run's builds share."""

    store: Store
    resolver: Resolver
    sources: Sources
    executor: Executor
    wheels: Once[Artifact] = field(default_factory=Once)
    trees: Once[Source] = field(default_factory=Once)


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
        python = ["with the system's Python"] * bool(self.runtime.system)
        return " ".join([self.shared.executor.host(self.base_image).system, *self.apt, *python])

    def from_release(self, source: Artifact, request: Request) -> Artifact:
        if source.name == "cupy" and self.base_image == DEFAULT_BASE_IMAGE:
            raise HarnessError(
                "cupy needs CUDA's compiler to build; add an axis such as `cuda: [12.6]`, to pick a wheel"
            )
        tree = self.shared.trees.get(source.key, lambda: self.shared.sources.archive(source.file))
        title = f"{source.name} {source.version}"
        try:
            # The tools of the cell's day, which are what a user then had; failing that, of the release's day, or ours.
            days = [max(request.cutoff, source.released or "") if request.cutoff else None, source.released, None]
            built = self._build(source.name, title, tree, days, request)
        except BuildFailed as failure:
            reason = f"{title} has no wheel for {self.runtime.target}, and does not build: {failure}"
            raise Unavailable(reason, log=failure.log) from None
        return replace(built, released=source.released)

    def from_value(self, name: str, value: str, request: Request) -> Artifact:
        shared, kind = self.shared, kind_of(value)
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
        return self._build(name, name, source, [request.cutoff, None], request)

    def _wheel_at(self, name: str, url: str) -> Artifact:
        address, _, fragment = self.shared.store.index.http.register_credentials(url).partition("#")
        sha256 = fragment.removeprefix("sha256=") if fragment.startswith("sha256=") else None
        file = _file(unquote(urlsplit(address).path.rpartition("/")[2]), address, sha256)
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

    def _build(self, name: str, title: str, source: Source, days: Iterable[str | None], request: Request) -> Artifact:
        if source.origin in self.building:
            raise BuildFailed("it needs itself to build")
        system, failures = _build_system(source), []
        inner = replace(self, building=(*self.building, source.origin))
        for day in dict.fromkeys(days):
            tools = Request(requirements=(), cutoff=day and end_of(max(day, self._first_day)), indexes=request.indexes)
            try:
                lock = inner._lock_tools(tools, system["requires"])
                key = digest(source.origin, source.subdirectory, self.runtime.python, self.identity, lock.text)

                def make(key: str = key, tools: Request = tools) -> Artifact:
                    inputs = self.shared.store.inputs
                    output = inputs.output_of(key, lambda: inner._run(title, source, system, tools))
                    wheel = next(inputs.path(output).glob("*.whl"))
                    file = _file(wheel.name, wheel.as_uri(), file_digest(wheel))
                    return replace(_artifact(name, file), built_from=source.origin, build=key)

                return self.shared.wheels.get(key, make)
            except (Conflict, Unavailable) as failure:
                failures.append(BuildFailed(f"its build requirements cannot be met: {failure}", log=failure.log))
            except BuildFailed as failure:
                failures.append(failure)
        raise next((failure for failure in failures if failure.log), failures[0])

    @property
    def _first_day(self) -> str:
        """By when build tools knew this Python, and knew PEP 517. An earlier cut-off would starve them."""
        return f"{max(2019, 2011 + int(self.runtime.minor.split('.')[1]))}-12-31"

    def _lock_tools(self, tools: Request, requires: Sequence[str]) -> Lock:
        target = self.runtime.target
        try:
            wanted = [r for r in map(Requirement, requires) if r.marker is None or r.marker.evaluate(target.markers)]
        except (InvalidRequirement, TypeError) as error:
            raise BuildFailed(f"a build requirement is not valid: {error}") from None
        if any(requirement.url for requirement in wanted):
            raise HarnessError(
                "a build requirement is given by URL, which is not supported; use a wheel of this package"
            )
        request = replace(tools, requirements=tuple(sorted(str(r).partition(";")[0] for r in wanted)))
        return Lock(runtime=self.runtime, packages=self.shared.resolver.resolve(request, target, self).packages)

    def _run(self, title: str, source: Source, system: dict[str, Any], tools: Request) -> str:
        """Returns the digest of the folder that holds the wheel."""
        log.info("Building %s from source, in Python %s", title, self.runtime.python)
        inputs, executor, requires = self.shared.store.inputs, self.shared.executor, list(system["requires"])
        files = inputs.add(source.folder)
        for hook in ("requires", "wheel"):
            arguments = (hook, source.subdirectory, system["build-backend"], *system.get("backend-path", ()))
            job = Job(
                step="build",
                lock=inputs.add_wheels(self._lock_tools(tools, requires)),
                base_image=self.base_image,
                apt=self.apt,
                command=("python", "$COMPATGRID_BUILDER", *arguments),
                files=files,
                timeout=BUILD_SECONDS,
                network=True,
            )
            executor.prefetch(job)
            check_build(title, job, outcome := executor.execute(job))
            output = inputs.path(str(outcome.output))
            if hook == "requires":
                requires += json.loads((output / "requires.json").read_text())
        if not any(output.glob("*.whl")):
            raise BuildFailed("its build back end made no wheel", log=outcome.log)
        return str(outcome.output)


def _file(filename: str, url: str, sha256: str | None = None) -> File:
    return File(filename, url, sha256, None, None, None, False)


def _artifact(name: str, file: File) -> Artifact:
    try:
        found, version, _, _ = parse_wheel_filename(file.filename)
    except InvalidWheelFilename:
        raise HarnessError(f"{file.filename} is not the name of a wheel") from None
    if found != canonicalize_name(name):
        raise HarnessError(f"the value for {name} holds the package {found}; name the axis {found}")
    return Artifact(name=name, version=str(version), file=file)


def _build_system(source: Source) -> dict[str, Any]:
    project = source.folder / source.subdirectory
    if not any((project / name).is_file() for name in ("pyproject.toml", "setup.py")):
        raise BuildFailed("it has neither pyproject.toml nor setup.py")
    try:
        with suppress(FileNotFoundError), (project / "pyproject.toml").open("rb") as stream:
            system = tomllib.load(stream).get("build-system", {})
            if "build-backend" in system:
                return {"requires": [], **system}
            return LEGACY | {"requires": [*LEGACY["requires"], *system.get("requires", [])]}
    except ValueError as error:
        raise BuildFailed(f"its pyproject.toml cannot be read: {error}") from None
    return LEGACY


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
