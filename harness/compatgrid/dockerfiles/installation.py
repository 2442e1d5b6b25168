"""What a Dockerfile that stands alone installs: conda-forge's packages with rattler, and the rest with uv."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

from compatgrid.base.errors import Unrunnable
from compatgrid.cuda.toolkit import is_split, stub_release, toolkit, toolkit_specs
from compatgrid.dockerfiles import shell_lines as shell
from compatgrid.dockerfiles.resolving_script import ResolvingScript
from compatgrid.dockerfiles.wanted_packages import Wanted, own_indexes, source_folder, wanted_packages
from compatgrid.model.axes import DIRECT, ValueKind, kind_of, split_python
from compatgrid.model.cell import Cell
from compatgrid.model.dates import last_second
from compatgrid.model.record import Record
from compatgrid.model.system_python import SYSTEM

NEWEST = "999"  # stands for a floating version, where only a table is asked
# The image is the build's own, so packages go straight into its Python. That may be called python3 only.
USE_SYSTEM = (
    'export UV_PYTHON="$(command -v python3 || echo python3)" UV_BREAK_SYSTEM_PACKAGES=1',
    "mkdir -p /opt/cell/bin",
    r"""printf '#!/bin/sh\nexec python3 "$@"\n' >/opt/cell/bin/python""",
    "chmod +x /opt/cell/bin/python",
    "(chmod a+x /root /home/* 2>/dev/null || true)",
)
# Wheels go beside the Python packages that conda brought, so that uv resolves around those.
USE_CONDA = (
    "export UV_PYTHON=/opt/runtime/bin/python PATH=/opt/runtime/bin:$PATH CONDA_PREFIX=/opt/runtime"
    " CMAKE_PREFIX_PATH=/opt/runtime PKG_CONFIG_PATH=/opt/runtime/lib/pkgconfig",
)
USE_VENV = ("uv venv --python /opt/runtime/bin/python /opt/cell",)


@dataclass(frozen=True, kw_only=True)
class Installation:
    runtime: Sequence[str]  # conda's specs; none on the system's Python
    runtime_day: str | None  # conda's packages are no newer than this instant
    not_in_runtime: Sequence[str]
    stub: str | None  # the release of the stub driver
    cuda_folder: str | None  # a pattern for the toolkit's folder
    commands: Sequence[str]  # for a shell, in order
    sources: Mapping[str, str]  # paths in the project, and where the commands expect them
    index_arguments: Sequence[str]  # the build arguments that must give the addresses of `indexes` and of wheels
    compiles: bool


def as_defined(cell: Cell) -> Installation:
    """Installs a cell that has no lock: uv resolves it during the build. Raises Unrunnable if it cannot."""
    wanted = wanted_packages(cell)
    commands = ResolvingScript(cell, wanted).write()
    versions = {package.name: package.version or NEWEST for package in wanted}
    return _installation(cell, None, versions, commands, wanted, compiles=bool(wanted))


class _InstallMethod(NamedTuple):
    """How a locked package is installed. Packages that agree in all of this share a command."""

    is_built: bool
    index_argument: str  # empty for the default index
    build_tools: list[str]


def as_locked(cell: Cell, record: Record) -> Installation:
    """Installs the record's versions, and resolves nothing. A path or a git ref is taken as it is now."""
    indexes = own_indexes(cell)
    direct = {package.name: package for package in wanted_packages(cell) if package.kind in DIRECT}
    wanted = [direct.get(name) or Wanted(name=name, text=f"{name}=={record.installed[name]}") for name in record.locked]

    def method_of(package: Wanted) -> _InstallMethod:
        tools = [f"{name}=={version}" for name, version in record.build_tools.get(package.name, {}).items()]
        return _InstallMethod(package.name in record.built_from, indexes.get(package.name, ""), tools)

    from_index = {name: version for name, version in record.installed.items() if name not in direct}
    commands = shell.hold_to_hashes(cell, {**cell.packages, **from_index})
    for method, packages in groupby(sorted(wanted, key=method_of), method_of):
        commands += _install_locked(list(packages), method, cell, record)
    return _installation(cell, record, record.installed, commands, wanted, compiles=bool(record.built_from))


def _install_locked(packages: Sequence[Wanted], method: _InstallMethod, cell: Cell, record: Record) -> list[str]:
    commands = []
    options = ["--no-deps"]
    if method.index_argument:
        options.append(shell.index_option(method.index_argument))
    as_of = cell.settings.as_of
    if method.build_tools:
        commands.append(shell.write_file("tools.txt", method.build_tools))
        options.append("--build-constraints tools.txt")
    elif method.is_built and as_of != "release":  # a record from before build tools were kept
        day = record.time[:10] if as_of == "today" else as_of
        options.append(shell.cutoff_option(day))
        options.append(shell.exempt_from_cutoff(package.name for package in packages))
    commands.append(shell.install([package.text for package in packages], options))
    return commands


def _installation(
    cell: Cell,
    record: Record | None,
    versions: Mapping[str, str],
    commands: Sequence[str],
    wanted: Sequence[Wanted],
    *,
    compiles: bool,
) -> Installation:
    """Adds the runtime to the commands that install the packages. Their `versions` choose the CUDA toolkit."""
    cuda = toolkit(cell.device, cell.axes.get("cuda"), versions)
    runtime = _runtime_specs(cell, record, versions)
    is_dated = cell.uses_conda and not record and cell.settings.as_of not in ("today", "release")
    indexes = own_indexes(cell)
    arguments = [indexes[package.name] for package in wanted if package.name in indexes]
    arguments += [package.argument for package in wanted if package.argument]
    return Installation(
        runtime=runtime,
        runtime_day=last_second(cell.settings.as_of) if is_dated else None,
        not_in_runtime=[f"{name} <0.0a0" for name, value in cell.conda_axes.items() if value == "none"],
        stub=stub_release(cuda) if cell.device == "stub" else None,
        cuda_folder=_cuda_folder(cuda) if cuda and cell.python != SYSTEM else None,
        commands=[*_choose_python(cell), *commands],
        sources={package.path: source_folder(package.name, package.path) for package in wanted if package.path},
        index_arguments=arguments,
        compiles=compiles,
    )


def _choose_python(cell: Cell) -> Sequence[str]:
    """Returns the commands after which uv installs into the right Python."""
    if cell.python == SYSTEM:
        return USE_SYSTEM
    if cell.uses_conda:
        return USE_CONDA
    return USE_VENV


def _runtime_specs(cell: Cell, record: Record | None, versions: Mapping[str, str]) -> list[str]:
    """Lists what comes from conda-forge: Python, CUDA's libraries, and the cell's own `conda` packages."""
    libraries = toolkit_specs(cell.device, cell.axes.get("cuda"), versions)
    if cell.python == SYSTEM:
        if cell.uses_conda:
            raise Unrunnable("conda-forge's packages cannot be added to `python: system`")
        return []
    if cell.uses_conda and record:
        return _recorded_specs(record)
    python = str(record.interpreter) if record else cell.python
    specs = [*_python_specs(python), *libraries]
    if cell.uses_conda:
        specs += _conda_specs(cell)
    return specs


def _cuda_folder(cuda: str) -> str:
    return "/opt/runtime/targets/*" if is_split(cuda) else "/opt/runtime"


def _python_specs(python: str) -> list[str]:
    """Writes a Python as conda's specs. The solver prefers CPython to PyPy by itself."""
    if python == "latest":
        return ["python", "python-gil"]
    version, flags = split_python(python)
    spec = f"python =={version}" if version.count(".") > 1 else f"python {version}.*"
    minor = int(version.split(".")[1])
    if minor >= 13:  # from then on, there is a free-threaded build too
        spec += f" *_cp3{minor}{flags}"
    return [spec]


def _recorded_specs(record: Record) -> list[str]:
    return ["{} =={} {}".format(*line.split("=")) for line in record.runtime.splitlines()]


def _conda_specs(cell: Cell) -> list[str]:
    forms = {ValueKind.EXACT: "{} =={}", ValueKind.WILDCARD: "{} {}", ValueKind.LATEST: "{}"}
    axes = [forms[kind_of(value)].format(name, value) for name, value in cell.conda_axes.items() if value != "none"]
    return [*axes, *cell.settings.conda]
