"""The instructions with which uv installs a lock. It resolves nothing but a build's own tools."""

from collections.abc import Sequence

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from compatgrid.backends.docker.instructions import copy, run, wrap
from compatgrid.backends.docker.quoting import for_shell
from compatgrid.base.errors import Unrunnable
from compatgrid.dockerfiles.locked_packages import LockedPackage, required
from compatgrid.model.axes import package_of
from compatgrid.model.cell import Cell
from compatgrid.model.record import Record
from compatgrid.model.system_python import SYSTEM
from compatgrid.model.torch_builds import PUBLIC_INDEXES

HASHES = "/tmp/hashes.txt"
TOOLS = "/tmp/tools.txt"
TORCH_INDEX = "TORCH_INDEX"  # the build argument for a mirror of PyTorch's indexes


def install_packages(cell: Cell, record: Record, packages: Sequence[LockedPackage]) -> list[str]:
    """Returns the instructions. Packages that need the same options share one."""
    lines = []
    for package in packages:
        if package.path:
            lines.append(copy([package.path], package.copied_to))

    options = ["--no-deps"]
    if cell.python == SYSTEM:
        options.append('--python "$(command -v python3)" --break-system-packages')
    hashes = _write_hashes(cell, record, packages)
    if hashes:
        lines.append(run(*hashes))
        options.append(f"--constraints {HASHES}")

    groups: dict[tuple[bool, str, tuple[str, ...]], list[LockedPackage]] = {}
    for package in packages:
        index = package.index_argument or package.torch_backend or ""
        groups.setdefault((package.is_built, index, package.build_tools), []).append(package)
    for _, group in sorted(groups.items()):
        lines.append(_install_group(group, options))
    return lines


def build_arguments(packages: Sequence[LockedPackage]) -> list[str]:
    """Returns the names of the build arguments that give addresses."""
    names = ["UV_DEFAULT_INDEX", "UV_INDEX"]
    for package in packages:
        names += filter(None, [package.index_argument, package.url_argument])
    if any(package.torch_backend for package in packages):
        names.append(TORCH_INDEX)
    return names


def _install_group(packages: Sequence[LockedPackage], common_options: Sequence[str]) -> str:
    first = packages[0]
    commands = []
    options = list(common_options)
    if first.index_argument:
        options.append(f"--index {required(first.index_argument)}")
    if first.torch_backend:
        options.append(f'--index "${{{TORCH_INDEX}:-{PUBLIC_INDEXES}}}/{first.torch_backend}"')
    if first.build_tools:
        commands.append(wrap(r"printf '%s\n'", [*map(for_shell, first.build_tools), f">{TOOLS}"]))
        options.append(f"--build-constraints {TOOLS}")
    built_releases = [package.name for package in packages if package.is_built and package.is_from_index]
    if built_releases:  # the index may have got a wheel since
        options += [f"--no-binary {name}" for name in built_releases]
    if any(package.path for package in packages):  # each sibling is installed by its own path
        options.append("--no-sources")
    requirements = [package.requirement for package in packages]
    commands.append(wrap("uv pip install", [*options, *requirements]))
    return run(*commands)


def _write_hashes(cell: Cell, record: Record, packages: Sequence[LockedPackage]) -> list[str]:
    """Returns commands that write the hashes which the cell's requirements files list for its locked releases."""
    from_index = {package.name for package in packages if package.is_from_index}
    on_axes = {package_of(axis) for axis in cell.packages}
    commands = []
    for listed in cell.settings.hashes:
        requirement = Requirement(listed.requirement)
        name = canonicalize_name(requirement.name)
        if requirement.url and name not in on_axes:
            raise Unrunnable(f"a Dockerfile cannot check the --hash of {name}'s address; add #sha256= to that")
        if requirement.url or name not in from_index or not listed.covers(record.installed[name]):
            continue
        requirement.extras = set()
        words = [str(requirement), *(f"--hash={digest}" for digest in listed.digests)]
        commands.append(wrap("echo", [*map(for_shell, words), f">>{HASHES}"]))
    return commands
