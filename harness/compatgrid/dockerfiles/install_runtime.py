"""The instructions with which micromamba installs a cell's Python, and all else that comes from conda-forge."""

from compatgrid.backends.docker.instructions import run, wrap
from compatgrid.backends.docker.quoting import for_shell
from compatgrid.cuda.toolkit import stub_release, toolkit, toolkit_specs
from compatgrid.model.axes import split_python
from compatgrid.model.cell import Cell
from compatgrid.model.record import Record
from compatgrid.model.system_python import SYSTEM

CREATE = "micromamba create -y -c $CONDA_CHANNEL"
ADDED_TO_PYTHON = ("pip", "setuptools", "wheel")  # by micromamba, whatever it is told
CONDA_SUBDIR = "linux-$(uname -m | sed s/x86_//)"
FIRST_FREE_THREADED = 13


def install_runtime(cell: Cell, record: Record) -> list[str]:
    """Returns the instructions that fill /opt/runtime, and /opt/stub for a stub driver."""
    lines = []
    if cell.uses_conda:
        lines.append(_create_runtime(_every_conda_package(record), record))
    elif cell.python != SYSTEM:
        libraries = toolkit_specs(cell.device, cell.axes.get("cuda"), record.installed)
        specs = [_python_spec(str(record.interpreter)), *(spec.replace(" ", "=") for spec in libraries)]
        lines.append(_create_runtime(specs, record))
    if cell.device == "stub":
        release = stub_release(cuda_release(cell, record))
        fetch = wrap(f"{CREATE} -p /tmp/stub", [f"cuda-driver-dev_{CONDA_SUBDIR}={release}"])
        lines.append(run(fetch, "install -D /tmp/stub/targets/*/lib/stubs/libcuda.so /opt/stub/libcuda.so.1"))
    return lines


def cuda_release(cell: Cell, record: Record) -> str | None:
    """Returns the release of the toolkit that the cell uses, if any."""
    return toolkit(cell.device, cell.axes.get("cuda"), record.installed)


def _create_runtime(arguments: list[str], record: Record) -> str:
    commands = [wrap(f"{CREATE} -p /opt/runtime", map(for_shell, arguments))]
    unwanted = [name for name in ADDED_TO_PYTHON if name not in record.conda]
    if unwanted:
        commands.append(wrap("micromamba remove -y -p /opt/runtime --force", unwanted))
    return run(*commands)


def _python_spec(interpreter: str) -> str:
    """Returns the spec for a full version, such as 3.14.2t. The solver prefers CPython to PyPy by itself."""
    version, flags = split_python(interpreter)
    minor = int(version.split(".")[1])
    if minor >= FIRST_FREE_THREADED:
        return f"python={version}=*_cp3{minor}{flags}"
    return f"python=={version}"


def _every_conda_package(record: Record) -> list[str]:
    """Returns each as `name=version=build`. A writer's record has only versions, so the solver chooses its builds."""
    if record.runtime:
        return ["--no-deps", *record.runtime.splitlines()]
    return [f"{name}=={version}" for name, version in record.conda.items()]
