"""Solves a runtime for each of a cell's servers. They lie apart from its Python, so they change nothing in that."""

from dataclasses import dataclass, replace

from compatgrid.base.errors import Unavailable
from compatgrid.model.axes import conda_name, is_version
from compatgrid.model.cell import Cell
from compatgrid.model.dates import day_or_instant
from compatgrid.model.lock import Runtime
from compatgrid.model.servers import SERVERS
from compatgrid.model.target import Platform
from compatgrid.resolve.conda_packages import NO_VERSION, brief_reason
from compatgrid.resolve.runtime import NoRuntime, RuntimeSolver, SolveRequest


@dataclass(frozen=True)
class ServerResolver:
    solver: RuntimeSolver
    cell: Cell
    platform: Platform
    cutoff: str | None

    def runtimes(self) -> dict[str, Runtime]:
        """Returns the runtime of each service that the cell has. Raises Unavailable."""
        return {service: self._runtime(service) for service in self.cell.services}

    def _runtime(self, service: str) -> Runtime:
        server = SERVERS[service]
        names = self.cell.server_packages(service)
        written = [*self.cell.services[service].conda, *self.cell.settings.conda]
        specs = [spec for spec in written if conda_name(spec) in names]
        absent = []
        has_version = False
        for name in names:
            value = self.cell.axes.get(f"conda/{name}", "latest")
            if value == "none":
                absent.append(name)
            elif value == "latest":
                specs.append(name)
            else:
                specs.append(f"{name} {value.removesuffix('.*')}.*")  # 16 is the newest 16, as in an image's tag
                has_version |= is_version(value)

        request = SolveRequest(
            specs=tuple(spec for spec in specs if conda_name(spec) not in absent),
            platform=self.platform,
            cutoff=None if has_version else self.cutoff,
            constraints=tuple(f"{name} {NO_VERSION}" for name in absent),
            newest=server.package,
        )
        try:
            runtime = self.solver.solve_request(request, past=self.cutoff is not None)
        except NoRuntime as failure:
            when = f" as of {day_or_instant(request.cutoff)}" if request.cutoff else ""
            reason = f"conda-forge has no {' with '.join(request.specs)}{when}: {brief_reason(failure)}"
            raise Unavailable(reason, log=failure.log) from None
        return replace(runtime, requested=tuple(name for name in names if name not in absent), folder=server.folder)
