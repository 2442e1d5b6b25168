"""The stages of a Dockerfile that stands alone, in the order in which it has them.

- `tools` fetches uv and micromamba.
- `system` is the base image with the cell's `apt`. Plain Debian needs no such stage.
- `build` installs the runtime and the packages.
- `cell` takes only those, so that the scenario finds neither uv nor a compiler. It adds the scenario's files.
- `setup` runs whatever fills $COMPATGRID_DATA.

A writer has stages of its own, whose names start with `writer-`.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from compatgrid.backends.docker import steps
from compatgrid.backends.docker.instructions import run, without_shell, wrap
from compatgrid.backends.docker.quoting import for_env
from compatgrid.cuda.toolkit import is_split
from compatgrid.dockerfiles.checkouts import replace_checkouts
from compatgrid.dockerfiles.install_packages import build_arguments, install_packages
from compatgrid.dockerfiles.install_runtime import CONDA_SUBDIR, cuda_release, install_runtime
from compatgrid.dockerfiles.locked_packages import LockedPackage
from compatgrid.dockerfiles.working_folder import fill_working_folder
from compatgrid.dockerfiles.workload import DATA, Workload
from compatgrid.model.cell import Cell
from compatgrid.model.record import Record
from compatgrid.model.settings import DEFAULT_BASE_IMAGE
from compatgrid.model.system_python import SYSTEM

CERTIFICATES = "/etc/ssl/certs/ca-certificates.crt"
CONDA_CHANNEL = "CONDA_CHANNEL=https://conda.anaconda.org/conda-forge"
USE_APT_MIRROR = (
    'RUN [ -z "$APT_MIRROR" ] || sed -Ei "s|https?://[^/]+|$APT_MIRROR|" $(find /etc/apt/sources.list* -type f)'
)
UV_VARIABLES = f"ARG SSL_CERT_FILE={CERTIFICATES} UV_NO_CACHE=1"
FETCH_MICROMAMBA = f"""RUN curl -fsSL $CONDA_CHANNEL/{CONDA_SUBDIR}/micromamba-2.9.0-0.tar.bz2 \\
  | tar -xjC /usr/local bin/micromamba"""
ADD_USER = "RUN echo cell1001:x:1001:1001::/tmp/cell/home:/bin/sh >>/etc/passwd && echo cell1001:x:1001: >>/etc/group"
# The image's own Python may be called python3 only.
ADD_PYTHON_COMMAND = run(
    "mkdir -p /opt/cell/bin",
    r"""printf '#!/bin/sh\nexec python3 "$@"\n' >/opt/cell/bin/python""",
    "chmod +x /opt/cell/bin/python",
)
# Wheels go beside the Python packages that conda brought, and a build finds conda's libraries.
USE_CONDA = [
    "ENV UV_PYTHON=/opt/runtime/bin/python PATH=/opt/runtime/bin:$PATH CONDA_PREFIX=/opt/runtime",
    "ENV CMAKE_PREFIX_PATH=/opt/runtime PKG_CONFIG_PATH=/opt/runtime/lib/pkgconfig",
]
USE_VENV = ["RUN uv venv --python /opt/runtime/bin/python /opt/cell", "ENV VIRTUAL_ENV=/opt/cell"]


@dataclass(frozen=True, kw_only=True)
class Image:
    """What one environment holds and runs: a cell's, or its writer's."""

    cell: Cell
    record: Record  # for its lock
    packages: Sequence[LockedPackage]
    work: Workload
    is_writer: bool = False

    def stage(self, name: str) -> str:
        return f"writer-{name}" if self.is_writer else name

    @property
    def uses_system_python(self) -> bool:
        return self.cell.python == SYSTEM

    @property
    def is_plain_debian(self) -> bool:
        settings = self.cell.settings
        return settings.base_image == DEFAULT_BASE_IMAGE and not settings.apt and not self.uses_system_python

    @property
    def needs_conda_forge(self) -> bool:
        return not self.uses_system_python or self.cell.device == "stub"


def all_stages(image: Image, writer: Image | None) -> list[list[str]]:
    """Returns the instructions of each stage."""
    needs_micromamba = image.needs_conda_forge or bool(writer and writer.needs_conda_forge)
    stages = [_tools_stage(with_micromamba=needs_micromamba)]
    if writer:
        stages += _environment_stages(writer)
        stages.append(_setup_stage(writer, [writer.work.setup, writer.work.command]))
    stages += _environment_stages(image)
    if writer:
        stages[-1].append(_take_data_from(writer))
    if image.work.setup:
        stages.append(_setup_stage(image, [image.work.setup]))
        stages.append(["FROM cell", _take_data_from(image)])
    stages[-1].append(without_shell("CMD", image.work.command))
    return stages


def _environment_stages(image: Image) -> list[list[str]]:
    if image.is_plain_debian:
        return [_build_stage(image), _cell_stage(image)]
    return [_system_stage(image), _build_stage(image), _cell_stage(image)]


def _tools_stage(*, with_micromamba: bool) -> list[str]:
    lines = [
        f"FROM {DEFAULT_BASE_IMAGE} AS tools",
        f"ARG APT_MIRROR CA_CERTIFICATE PIP_INDEX_URL {CONDA_CHANNEL}",
        USE_APT_MIRROR,
        f"RUN apt-get update && {steps.APT_INSTALL} bzip2 curl python3-pip",
        f'RUN echo "$CA_CERTIFICATE" >>{CERTIFICATES}',
        "RUN pip install --break-system-packages 'uv==0.13.*'",
    ]
    if with_micromamba:
        lines.append(FETCH_MICROMAMBA)
    return lines


def _system_stage(image: Image) -> list[str]:
    settings = image.cell.settings
    lines = [f"FROM {settings.base_image} AS {image.stage('system')}"]
    if settings.base_image != DEFAULT_BASE_IMAGE:
        lines += [steps.AS_ROOT, "ENTRYPOINT []"]
        if not image.uses_system_python:
            lines.append("ENV PYTHONHOME= PYTHONPATH=")
    if settings.apt or _compiles(image):
        lines += ["ARG APT_MIRROR", USE_APT_MIRROR]
    if settings.apt:
        lines.append(steps.install_with_apt(settings.apt))
    return lines


def _compiles(image: Image) -> bool:
    return any(package.is_built for package in image.packages)


def _build_stage(image: Image) -> list[str]:
    if image.is_plain_debian:
        lines = [f"FROM tools AS {image.stage('build')}"]
        if _compiles(image):
            lines.append(f"RUN apt-get update && {steps.APT_INSTALL} {steps.COMPILER_PACKAGES}")
    else:
        lines = [f"FROM {image.stage('system')} AS {image.stage('build')}"]
        if _compiles(image):
            lines.append(steps.INSTALL_COMPILERS)
        programs = "/usr/local/bin/uv /usr/local/bin/micromamba" if image.needs_conda_forge else "/usr/local/bin/uv"
        lines += [f"COPY --from=tools {programs} /usr/local/bin/", f"COPY --from=tools {CERTIFICATES} /etc/ssl/certs/"]

    lines.append(wrap("ARG", [*build_arguments(image.packages), CONDA_CHANNEL]))
    lines.append(UV_VARIABLES)
    lines += install_runtime(image.cell, image.record)
    if image.cell.uses_conda:
        lines += USE_CONDA
    elif not image.uses_system_python:
        lines += USE_VENV
    return lines + install_packages(image.cell, image.record, image.packages)


def _cell_stage(image: Image) -> list[str]:
    folder = image.work.folder
    if image.uses_system_python:  # the packages are in the image's own Python, and cannot be taken out
        lines = [f"FROM {image.stage('build')} AS {image.stage('cell')}", ADD_PYTHON_COMMAND, steps.OPEN_HOMES]
    else:
        base = DEFAULT_BASE_IMAGE if image.is_plain_debian else image.stage("system")
        lines = [f"FROM {base} AS {image.stage('cell')}", *_take_environment(image)]
    if _has_split_toolkit(image):
        lines.append("RUN ln -s /opt/runtime/targets/* /opt/cuda")
    lines += [ADD_USER, wrap("ENV", _variables(image)), "WORKDIR /tmp/cell/work"]
    lines += fill_working_folder(image.work)
    lines += replace_checkouts(folder.files, folder.script, image.record.installed)
    return [*lines, steps.AS_CELL_USER]


def _take_environment(image: Image) -> list[str]:
    """Returns the instructions that copy what the build has installed. The cell's user owns it, as in a cell."""
    take = f"COPY --from={image.stage('build')} --chown=1001:1001"
    if image.is_plain_debian:
        return [f"{take} /opt /opt"]
    folders = ["/opt/runtime"]  # and no more, since the base image may have an /opt of its own
    if not image.cell.uses_conda:
        folders.append("/opt/cell")
    if image.cell.device == "stub":
        folders.append("/opt/stub")
    return [f"{take} {folder} {folder}" for folder in folders]


def _has_toolkit(image: Image) -> bool:
    return not image.uses_system_python and cuda_release(image.cell, image.record) is not None


def _has_split_toolkit(image: Image) -> bool:
    """Whether the runtime has CUDA in a folder of its own, as the newer releases are laid out."""
    return _has_toolkit(image) and is_split(str(cuda_release(image.cell, image.record)))


def _variables(image: Image) -> list[str]:
    """Returns the words for ENV. The scenario's own variables win, or in a search path come after the cell's."""
    own = {name: for_env(value) for name, value in image.work.env.items()}
    variables = {"HOME": "/tmp/cell/home", "USER": "cell1001", "LANG": "C.UTF-8", "PYTHONUNBUFFERED": "1"}
    if _has_toolkit(image):
        variables["CUDA_PATH"] = "/opt/cuda" if _has_split_toolkit(image) else "/opt/runtime"
    variables |= own

    if image.cell.uses_conda:
        variables["CONDA_PREFIX"] = "/opt/runtime"
        programs = ["/opt/runtime/bin"]
    elif image.uses_system_python:
        programs = ["/opt/cell/bin"]
    else:
        variables["VIRTUAL_ENV"] = "/opt/cell"
        programs = ["/opt/cell/bin", "/opt/runtime/bin"]
    if "PATH" in own:
        programs.append(own["PATH"])
    variables["PATH"] = ":".join([*programs, "$PATH"])

    if image.cell.device == "stub" and "LD_LIBRARY_PATH" in own:
        variables["LD_LIBRARY_PATH"] = f"/opt/stub:{own['LD_LIBRARY_PATH']}"
    elif image.cell.device == "stub":
        variables["LD_LIBRARY_PATH"] = "/opt/stub${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
    return [f"{name}={value}" for name, value in variables.items()]


def _setup_stage(image: Image, commands: Sequence[Sequence[str]]) -> list[str]:
    """Returns a stage that runs those of the commands that are not empty. Nothing but its data is kept."""
    arguments = [f"SSL_CERT_FILE={CERTIFICATES}", f"REQUESTS_CA_BUNDLE={CERTIFICATES}"]
    arguments += image.cell.settings.pass_env
    lines = [
        f"FROM {image.stage('cell')} AS {image.stage('setup')}",
        f"COPY --from=tools {CERTIFICATES} /etc/ssl/certs/",
        wrap("ARG", arguments),
    ]
    return lines + [without_shell("RUN", command) for command in commands if command]


def _take_data_from(image: Image) -> str:
    return f"COPY --from={image.stage('setup')} --chown=1001:1001 {DATA} {DATA}"
