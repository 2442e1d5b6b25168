"""Solves a runtime that holds the conda-forge packages which a cell asks for."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

from compatgrid.base.errors import Conflict, Unavailable
from compatgrid.base.text import shorten
from compatgrid.model.axes import ValueKind, conda_name, kind_of
from compatgrid.model.cell import Cell
from compatgrid.model.lock import Lock, Runtime
from compatgrid.resolve.runtime import NoRuntime, RuntimeSolver, SolveRequest, python_spec

REASON_CHARACTERS = 600


@dataclass(frozen=True)
class CondaResolver:
    solver: RuntimeSolver
    plain: Runtime  # the cell's Python alone
    cell: Cell
    cutoff: str | None

    def runtime(self) -> Runtime:
        """Raises Conflict or Unavailable. Python follows `as_of` here, since old packages need its old libraries."""
        values = self.cell.conda_axes
        pins = [f"{name} =={self.version(name)}" for name, value in values.items() if value != "none"]
        wanted = (*pins, *self.cell.settings.conda)
        request = replace(self._request(*wanted), constraints=tuple(f"{name} <0.0a0" for name in self._absent))
        try:
            runtime = self.solver.solve_request(request)
        except NoRuntime as failure:
            raise self._diagnose(request, wanted, failure) from None
        return replace(runtime, requested=tuple(sorted({*values, *map(conda_name, wanted)})))

    def version(self, name: str) -> str:
        """What an axis's value stands for. A floating one is the newest that installs alone on this Python."""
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

    def _request(self, *specs: str) -> SolveRequest:
        exact = self.cell.python.count(".") > 1
        python = python_spec((self.plain.python if exact else self.plain.minor) + self.plain.abi_flags, any_build=True)
        return SolveRequest(specs=(python, *specs), platform=self.plain.platform, cutoff=self.cutoff, follows_all=True)

    def _diagnose(self, request: SolveRequest, wanted: Sequence[str], failure: NoRuntime) -> Conflict | Unavailable:
        python = f"Python {self.cell.python} on {self.plain.platform}"
        for spec in wanted:
            if why := self._failure(replace(self._request(spec), cutoff=None)):
                reason = f"conda-forge has no {spec} that installs with {python}: {_brief(why)}"
                return Unavailable(reason, log=why.log)
        if self.cutoff and not self._failure(replace(request, cutoff=None)):
            listed = ", ".join(wanted)
            reason = f"as_of {self.cutoff[:10]} rules out {listed} with {python}, and a later date would not"
            return Unavailable(f"{reason}: {_brief(failure)}", log=failure.log)
        absent = "".join(f"conda-forge's {name} must not be installed. " for name in self._absent)
        return Conflict(
            f"{absent}conda-forge cannot install {' with '.join(wanted)}: {_brief(failure)}", log=failure.log
        )

    def _failure(self, request: SolveRequest) -> NoRuntime | None:
        try:
            self.solver.solve_request(request)
        except NoRuntime as failure:
            return failure
        return None


def above_conda(lock: Lock, provided: Mapping[str, Collection[str]], absent: Collection[str]) -> Lock:
    """`provided` are each conda package's Python packages. Raises Conflict if a wheel hides a named one."""
    runtime, wheels = lock.runtime, {package.name: package.version for package in lock.packages}
    for owner, names in provided.items():
        for name in names:
            theirs = f"conda-forge's {owner} {runtime.versions[owner]}"
            if name in absent:
                raise Conflict(f"{name} must not be installed, and {theirs} brings it", blamed=[name, owner])
            if name in wheels and {owner, name}.intersection(runtime.requested):
                message = f"the cell's other packages need {name} {wheels[name]}, which would hide {theirs}"
                raise Conflict(message, blamed=[name, owner])
    return replace(lock, notes=tuple(note.replace("the system's", "conda-forge's") for note in lock.notes))


def with_libraries(solver: RuntimeSolver, runtime: Runtime, libraries: Sequence[str], *, past: bool) -> Runtime:
    """Adds CUDA's libraries, and moves nothing: the cell's other packages were resolved around this runtime."""
    held = [f"{package['name']} =={package['version']} {package['build']}" for package in runtime.packages]
    try:
        return replace(runtime, packages=solver.solve([*held, *libraries], runtime.platform, past=past).packages)
    except NoRuntime as failure:
        solver.solve(libraries, runtime.platform, past=past)  # which raises if they are not there at all
        reason = f"the cell's conda packages do not install with {libraries[0]}: {_brief(failure)}"
        raise Conflict(reason, log=failure.log) from None


def _brief(failure: NoRuntime) -> str:
    """The solver draws a tree, which the cell's log has in full."""
    words = failure.log.partition("because of: ")[2].translate(dict.fromkeys(map(ord, "│├└─"))).split()
    return shorten(" ".join(words), REASON_CHARACTERS)
