"""Solves a runtime that holds the conda-forge packages which a cell asks for."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

from compatgrid.base.errors import Conflict, Unavailable
from compatgrid.base.text import shorten
from compatgrid.model.axes import ValueKind, conda_name, kind_of
from compatgrid.model.cell import Cell
from compatgrid.model.dates import day_or_instant
from compatgrid.model.lock import Lock, Runtime
from compatgrid.resolve.runtime import NoRuntime, RuntimeSolver, SolveRequest, python_spec

REASON_CHARACTERS = 600
NO_VERSION = "<0.0a0"  # a constraint that no release meets, which keeps a package out


@dataclass(frozen=True)
class CondaResolver:
    solver: RuntimeSolver
    plain: Runtime  # the cell's Python alone
    cell: Cell
    cutoff: str | None
    driver_cuda: str | None  # as in a SolveRequest

    def runtime(self) -> Runtime:
        """Returns Python with the cell's conda packages. Raises Conflict or Unavailable.

        Python follows `as_of` here, since old packages need its old libraries.
        """
        axes = self.cell.conda_axes
        pins = [f"{name} =={self.version(name)}" for name, value in axes.items() if value != "none"]
        wanted = (*pins, *self.cell.conda_specs)
        keep_out = tuple(f"{name} {NO_VERSION}" for name in self._absent)
        request = replace(self._request(*wanted), constraints=(*keep_out, *self._toolkit_bounds))
        try:
            runtime = self.solver.solve_request(request)
        except NoRuntime as failure:
            raise self._diagnose(request, wanted, failure) from None
        named = {*axes, *map(conda_name, wanted)}
        return replace(runtime, requested=tuple(sorted(named)))

    def version(self, name: str) -> str:
        """Returns the version that an axis stands for. A floating one is the newest that installs on this Python."""
        value = self.cell.conda_axes[name]
        if kind_of(value) is ValueKind.EXACT:
            return value
        spec = name if value == "latest" else f"{name} {value}"
        request = replace(self._request(spec), newest=name)
        try:
            return self.solver.solve_request(request).versions[name]
        except NoRuntime as failure:
            raise self._diagnose(request, [spec], failure) from None

    @property
    def _absent(self) -> list[str]:
        return [name for name, value in self.cell.conda_axes.items() if value == "none"]

    @property
    def _toolkit_bounds(self) -> tuple[str, ...]:
        """Constraints that choose the builds for the cell's `cuda` axis. conda-forge has had two names for it."""
        cuda = self.cell.axes.get("cuda")
        if not cuda or not self.driver_cuda:
            return ()
        return f"cuda-version {cuda}.*", f"cudatoolkit {cuda}.*"

    def _request(self, *specs: str) -> SolveRequest:
        """Returns a request for these packages and the cell's Python, whose patch release is free unless written."""
        names_patch = self.cell.python.count(".") > 1
        version = self.plain.python if names_patch else self.plain.minor
        python = python_spec(version + self.plain.abi_flags, any_build=True)
        return SolveRequest(
            specs=(python, *specs),
            platform=self.plain.platform,
            cutoff=self.cutoff,
            follows_all=True,
            driver_cuda=self.driver_cuda,
        )

    def _diagnose(self, request: SolveRequest, wanted: Sequence[str], failure: NoRuntime) -> Conflict | Unavailable:
        """Returns Unavailable if one package fails alone or `as_of` is the only cause, and otherwise Conflict."""
        python = f"Python {self.cell.python} on {self.plain.platform}"
        for spec in wanted:
            own_failure = self._failure_on_any_date(self._request(spec))
            if own_failure:
                reason = f"conda-forge has no {spec} that installs with {python}: {brief_reason(own_failure)}"
                return Unavailable(reason, log=own_failure.log)

        if self.cutoff and not self._failure_on_any_date(request):
            listed = ", ".join(wanted)
            reason = f"as_of {day_or_instant(self.cutoff)} rules out {listed} with {python}, and a later date would not"
            return Unavailable(f"{reason}: {brief_reason(failure)}", log=failure.log)

        sentences = [f"conda-forge's {name} must not be installed." for name in self._absent]
        sentences.append(f"conda-forge cannot install {' with '.join(wanted)}: {brief_reason(failure)}")
        return Conflict(" ".join(sentences), log=failure.log)

    def _failure_on_any_date(self, request: SolveRequest) -> NoRuntime | None:
        """Returns why the request fails even without its cut-off, or None if it can then be solved."""
        try:
            self.solver.solve_request(replace(request, cutoff=None))
        except NoRuntime as failure:
            return failure
        return None


def check_above_conda(lock: Lock, provided: Mapping[str, Collection[str]], absent: Collection[str]) -> None:
    """Checks a lock that lies above conda's packages.

    `provided` are the Python packages that each conda package brings. Raises Conflict if one of them must be absent,
    or if a wheel would hide one that the cell names.
    """
    runtime = lock.runtime
    wheels = {package.name: package.version for package in lock.packages}
    for owner, names in provided.items():
        for name in names:
            theirs = f"conda-forge's {owner} {runtime.versions[owner]}"
            if name in absent:
                raise Conflict(f"{name} must not be installed, and {theirs} brings it", blamed=[name, owner])
            is_named = owner in runtime.requested or name in runtime.requested
            if is_named and name in wheels:
                message = f"the cell's other packages need {name} {wheels[name]}, which would hide {theirs}"
                raise Conflict(message, blamed=[name, owner])


def with_libraries(
    solver: RuntimeSolver, runtime: Runtime, libraries: Sequence[str], *, past: bool, driver_cuda: str | None
) -> Runtime:
    """Adds CUDA's libraries, and moves nothing: the cell's other packages were resolved around this runtime."""
    held = [f"{package['name']} =={package['version']} {package['build']}" for package in runtime.packages]
    try:
        solved = solver.solve([*held, *libraries], runtime.platform, past=past, driver_cuda=driver_cuda)
    except NoRuntime as failure:
        solver.solve(libraries, runtime.platform, past=past)  # which raises if they are not there at all
        reason = f"the cell's conda packages do not install with {libraries[0]}: {brief_reason(failure)}"
        raise Conflict(reason, log=failure.log) from None
    return replace(runtime, packages=solved.packages)


def brief_reason(failure: NoRuntime) -> str:
    """Returns the solver's reason on one line. The solver draws it as a tree, which the cell's log has in full."""
    tree = failure.log.partition("because of: ")[2]
    words = re.sub("[│├└─]", "", tree).split()
    return shorten(" ".join(words), REASON_CHARACTERS)
