"""What a Dockerfile that stands alone installs: conda-forge's packages with rattler, and the rest with uv."""

import os
import re
import shlex
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from urllib.parse import quote, unquote, urlsplit

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from compatgrid.base.errors import Unrunnable
from compatgrid.base.text import STAND_IN, without_credentials
from compatgrid.cuda.cupy import distribution, distributions
from compatgrid.cuda.toolkit import is_split, stub_release, toolkit, toolkit_specs
from compatgrid.model.axes import DIRECT, FLOATING, ValueKind, kind_of, package_of, split_python
from compatgrid.model.cell import Cell
from compatgrid.model.record import Record
from compatgrid.model.system_python import SYSTEM

NEWEST = "999"  # stands for a floating version, where only a table is asked
# Prints the day on which a requirement's release was first uploaded.
RELEASE_DAY = (
    'released() { echo "$1" | uv pip compile - --no-deps --universal --format pylock.toml'
    " | grep -oE 'upload-time = .{10}' | cut -c15- | sort | head -1; }"
)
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
    runtime_day: str | None  # conda's packages are of this day
    not_in_runtime: Sequence[str]
    stub: str | None  # the release of the stub driver
    cuda_folder: str | None  # a pattern for the toolkit's folder
    commands: Sequence[str]  # for a shell, in order
    sources: Mapping[str, str]  # paths in the project, and where the commands expect them
    index_arguments: Sequence[str]  # the build arguments that must give the addresses of `indexes` and of wheels
    compiles: bool


@dataclass(frozen=True, kw_only=True)
class Wanted:
    """A package on an axis or in `with`."""

    name: str
    text: str  # as uv takes it
    kind: ValueKind | None = None  # None for a requirement that pins nothing
    version: str | None = None
    path: str | None = None
    argument: str | None = None  # the build argument that gives its address, which `text` then names


def as_defined(cell: Cell) -> Installation:
    """With no lock, uv resolves the cell during the build. Raises Unrunnable for a cell that it cannot."""
    wanted, own, settings = _wanted(cell), _own_indexes(cell), cell.settings
    if settings.ignore_bounds or settings.resolution != "highest" or "oldest" in cell.packages.values():
        raise Unrunnable(
            "a Dockerfile cannot resolve `oldest`, `resolution` or `ignore_bounds`; run the cell, and use `repro`"
        )
    if settings.pins_from:  # which of them hold depends on what the axes' packages need
        raise Unrunnable("a Dockerfile cannot choose among the pins of `pins_from`; run the cell, and use `repro`")
    pinned = [package for package in wanted if package.kind is ValueKind.EXACT]
    floating = [package for package in wanted if package.kind in FLOATING]
    commands, options, cutoff = [], [], ""
    if "release" in (settings.as_of, settings.build_as_of):
        commands += [RELEASE_DAY]
    if settings.as_of not in ("today", "release"):
        cutoff = _until(settings.as_of)
    dating = [p.text for p in pinned if p.name not in own] or [p.text for p in floating if p.name not in own]
    if settings.as_of == "release" and dating:
        commands += [f'day=$(for pin in {_words(dating)}; do released "$pin"; done | sort | tail -1)']
        cutoff = _until("${day:?the index gives no upload dates}")
    commands += _hold_to_hashes(cell, cell.packages)
    if bounds := [text for texts in settings.build_constraints.values() for text in texts]:
        commands += [_write("tools.txt", bounds), "export UV_BUILD_CONSTRAINT=tools.txt"]

    # These are installed alone and then held, so that another package's cap is a conflict and does not lower them.
    early = pinned if settings.build_as_of == "release" else []
    first = [package for package in wanted if package in floating or package in early or package.name in own]
    for package in first:
        if package.name in own:
            source = _index_option(own[package.name])
        elif package in early:
            source = f"{_until(f'$(released {_words([package.text])})')} {_spare([package.name])}"
        else:
            source = cutoff
        newest = "--upgrade" if package in floating else ""
        if package.kind is ValueKind.PRE:
            newest += " --prerelease allow"
        commands += [_install("--no-deps", newest, source, [package.text])]
    installed = [package_of(axis) for axis, value in cell.packages.items() if value == "installed"]
    if installed and cell.python != SYSTEM:
        raise Unrunnable(f"`{installed[0]}: installed` needs `python: system`")
    if held := dict.fromkeys(package.name for package in first if package not in pinned):
        commands += map(_hold, held)
    if installed:
        commands += ["touch unseen.txt", *(f"({_hold(name)} || {_leave_out(name)})" for name in installed)]
        options += ["--excludes unseen.txt"]
    if held or installed:
        options += ["--requirements held.txt"]

    # No other index may serve a package of `indexes`, even one that the cell does not name.
    absent = sorted(own.keys() - {package.name for package in wanted})
    absent += [n for a, value in cell.packages.items() if value == "none" for n in distributions(package_of(a), None)]
    if absent:
        commands += [_write("absent.txt", (f"{name}<0" for name in absent))]
        options += ["--constraints absent.txt"]
    if settings.constraints:
        commands += [_write("constraints.txt", settings.constraints)]
        options += ["--constraints constraints.txt"]
    if forced := [_name(name, cell) for name in settings.override]:
        lines = (text for name in forced for text in [p.text for p in wanted if p.name == name] or [name])
        commands += [_write("overrides.txt", lines)]
        options += ["--overrides overrides.txt"]
    if wanted or installed:
        spared = _spare(package.name for package in [*pinned, *first]) if cutoff else ""
        commands += [_install(*options, cutoff, spared, [package.text for package in wanted])]
    versions = {package.name: package.version or NEWEST for package in wanted}
    return _installation(cell, None, versions, commands, wanted, compiles=bool(wanted))


def as_locked(cell: Cell, record: Record) -> Installation:
    """Every version is the record's, and nothing is resolved. A path or a git ref is taken as it is now."""
    own, as_of = _own_indexes(cell), cell.settings.as_of
    direct = {package.name: package for package in _wanted(cell) if package.kind in DIRECT}
    built = record.built_from
    wanted = [direct.get(name) or Wanted(name=name, text=f"{name}=={record.installed[name]}") for name in record.locked]

    def way(package: Wanted) -> tuple[bool, str, list[str]]:
        tools = [f"{name}=={version}" for name, version in record.build_tools.get(package.name, {}).items()]
        return package.name in built, own.get(package.name, ""), tools

    from_index = {name: version for name, version in record.installed.items() if name not in direct}
    commands = _hold_to_hashes(cell, {**cell.packages, **from_index})
    for (is_built, index, tools), group in groupby(sorted(wanted, key=way), way):
        packages, options = list(group), ["--no-deps", index and _index_option(index)]
        if tools:
            commands += [_write("tools.txt", tools)]
            options += ["--build-constraints tools.txt"]
        elif is_built and as_of != "release":  # a record from before build tools were kept
            options += [_until(record.time[:10] if as_of == "today" else as_of), _spare(p.name for p in packages)]
        commands += [_install(*options, [package.text for package in packages])]
    return _installation(cell, record, record.installed, commands, wanted, compiles=bool(built))


def _installation(
    cell: Cell,
    record: Record | None,
    versions: Mapping[str, str],
    commands: Sequence[str],
    wanted: Sequence[Wanted],
    *,
    compiles: bool,
) -> Installation:
    cuda, own = toolkit(cell.device, cell.axes.get("cuda"), versions), _own_indexes(cell)
    libraries, system = toolkit_specs(cell.device, cell.axes.get("cuda"), versions), cell.python == SYSTEM
    if system and cell.uses_conda:
        raise Unrunnable("conda-forge's packages cannot be added to `python: system`")
    specs = [] if system else [*_python_specs(str(record.interpreter) if record else cell.python), *libraries]
    if cell.uses_conda:
        specs = _recorded_specs(record) if record else [*specs, *_conda_specs(cell)]
    dated = cell.uses_conda and not record and cell.settings.as_of not in ("today", "release")
    return Installation(
        runtime=specs,
        runtime_day=cell.settings.as_of if dated else None,
        not_in_runtime=[f"{name} <0.0a0" for name, value in cell.conda_axes.items() if value == "none"],
        stub=stub_release(cuda) if cell.device == "stub" else None,
        cuda_folder=_cuda_folder(cuda) if cuda and not system else None,
        commands=[*(USE_SYSTEM if system else USE_CONDA if cell.uses_conda else USE_VENV), *commands],
        sources={package.path: _source_folder(package.name, package.path) for package in wanted if package.path},
        index_arguments=[
            *(own[package.name] for package in wanted if package.name in own),
            *(package.argument for package in wanted if package.argument),
        ],
        compiles=compiles,
    )


def _cuda_folder(cuda: str) -> str:
    return "/opt/runtime/targets/*" if is_split(cuda) else "/opt/runtime"


def _python_specs(python: str) -> list[str]:
    """The solver prefers CPython to PyPy by itself."""
    if python == "latest":
        return ["python", "python-gil"]
    version, flags = split_python(python)
    spec = f"python =={version}" if version.count(".") > 1 else f"python {version}.*"
    minor = int(version.split(".")[1])
    return [f"{spec} *_cp3{minor}{flags}" if minor >= 13 else spec]


def _recorded_specs(record: Record) -> list[str]:
    return ["{} =={} {}".format(*line.split("=")) for line in record.runtime.splitlines()]


def _conda_specs(cell: Cell) -> list[str]:
    forms = {ValueKind.EXACT: "{} =={}", ValueKind.WILDCARD: "{} {}", ValueKind.LATEST: "{}"}
    axes = [forms[kind_of(value)].format(name, value) for name, value in cell.conda_axes.items() if value != "none"]
    return [*axes, *cell.settings.conda]


def _wanted(cell: Cell) -> list[Wanted]:
    found = []
    for axis, value in cell.packages.items():
        name, extras, kind = _name(axis, cell), axis.removeprefix(package_of(axis)), kind_of(value)
        if kind in DIRECT:
            found += [_direct(name, extras, value, cell)]
        elif kind is ValueKind.INSTALLED:
            found += [Wanted(name=name, text=name + extras)] if extras else []
        elif kind is not ValueKind.NONE:
            bound = "" if kind in (ValueKind.LATEST, ValueKind.PRE) else f"=={value}"
            version = value.removesuffix(".*") if bound else None
            found += [Wanted(name=name, text=name + extras + bound, kind=kind, version=version)]
    for needed in map(Requirement, cell.settings.requirements):
        needed.name = _name(canonicalize_name(needed.name), cell)
        if needed.url:
            extras = f"[{','.join(sorted(needed.extras))}]" if needed.extras else ""
            found += [_direct(needed.name, extras, needed.url, cell, f" ; {needed.marker}" if needed.marker else "")]
        else:
            pin = next((s.version for s in needed.specifier if s.operator == "==" and "*" not in s.version), None)
            found += [Wanted(name=needed.name, text=str(needed), kind=ValueKind.EXACT if pin else None, version=pin)]
    return found


def _direct(name: str, extras: str, value: str, cell: Cell, marker: str = "") -> Wanted:
    kind, path, address = kind_of(value), None, without_credentials(value)
    if value.startswith("git+file:"):
        raise Unrunnable(f"{name} comes from a repository on this host, which a Docker build cannot reach")
    if kind is ValueKind.PATH or value.startswith("file:"):
        root = cell.scenario.root
        path = os.path.relpath(root / (value if kind is ValueKind.PATH else unquote(urlsplit(value).path)), root)
        if path.split("/")[0] == "..":
            raise Unrunnable(
                f"{name} is outside the matrix file's folder, where a Docker build cannot reach it;"
                " use `repro` without --minimal"
            )
        address = f"file://{quote(_source_folder(name, path))}"
    argument = None
    if STAND_IN.search(address):
        argument = "URL_" + name.upper().replace("-", "_")
        fragment = address.partition("#")[2]
        address = f"${{{argument}}}" + (f"#{fragment}" if fragment else "")
    return Wanted(name=name, text=f"{name}{extras} @ {address}{marker}", kind=kind, path=path, argument=argument)


def _source_folder(name: str, path: str) -> str:
    return os.path.normpath(f"/src/{name}/{os.path.basename(path)}")


def _name(axis: str, cell: Cell) -> str:
    return distribution(package_of(axis), cell.axes.get("cuda"), cell.axes.get(axis), cell.settings.as_of)


def _own_indexes(cell: Cell) -> dict[str, str]:
    """For each package of `indexes`, the build argument for its address, which no file may hold."""
    return {_name(name, cell): "INDEX_" + name.upper().replace("-", "_") for name in cell.settings.indexes}


def _index_option(argument: str) -> str:
    return f'--index "${{{argument}:?give this address with --build-arg}}"'


def _hold_to_hashes(cell: Cell, values: Mapping[str, str]) -> list[str]:
    """Commands after which uv checks the hashes of the cell's requirements files, less those that `values` replace."""
    axes = {package_of(axis): value for axis, value in values.items()}
    commands = []
    for listed in cell.settings.hashes:
        needed = Requirement(listed.requirement)
        value = axes.get(canonicalize_name(needed.name))
        if needed.url and not value:
            raise Unrunnable(f"a Dockerfile cannot check the --hash of {needed.name}'s address; add #sha256= to that")
        if not value or (not needed.url and kind_of(value) is ValueKind.EXACT and listed.covers(value)):
            needed.extras = set()
            line = " --hash=".join([str(needed), *listed.digests])
            commands.append(f"echo {_words([line])} >>hashes.txt")
    return [*commands, "export UV_CONSTRAINT=hashes.txt"] if commands else []


def _hold(name: str) -> str:
    """Pins a package to its installed version."""
    pattern = "cupy(-cuda[0-9x]+|-rocm[0-9-]+)?" if name == "cupy" else name
    return f"uv pip list --format freeze | grep -E '^{pattern}==' >>held.txt"


def _leave_out(name: str) -> str:
    """For a package that Python has and uv does not see, as with Debian's. It fails for one that is not there."""
    return f"""python3 -c 'import importlib.metadata as m; m.version("{name}"); print("{name}")' >>unseen.txt"""


def _until(day: str) -> str:
    return f"--exclude-newer {day}T23:59:59Z"


def _spare(names: Iterable[str]) -> str:
    return " ".join(f"--exclude-newer-package {name}=false" for name in dict.fromkeys(names))


def _install(*parts: str | Sequence[str]) -> str:
    """Options are for the shell as they are, and a list holds requirements."""
    return " ".join(["uv pip install", *(part if isinstance(part, str) else _words(part) for part in parts if part)])


def _write(file: str, lines: Iterable[str]) -> str:
    return f"printf '%s\\n' {_words(lines)} >{file}"


def _words(texts: Iterable[str]) -> str:
    """A line break would end the Dockerfile's instruction, and means nothing in a requirement."""
    words = shlex.join(" ".join(text.split()) for text in texts)
    # The quotes end where a build argument gives an address.
    return re.sub(r"(?<= @ )\$\{(URL_\w+)\}", r"""'"${\1:?give this address with --build-arg}"'""", words)
