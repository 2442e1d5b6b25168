"""Writes the folder that carries a job into a cell: the in-cell runner, job.json, and the working folder."""

import json
import os
import shutil
from collections.abc import Mapping
from functools import cache
from pathlib import Path

from compatgrid.base.digests import digest, file_digest
from compatgrid.cuda.cupy import installed_cupy
from compatgrid.cuda.facts import TOOLKIT_FOLDERS
from compatgrid.cuda.toolkit import is_split
from compatgrid.index.config import CERTIFICATE_VARIABLES
from compatgrid.model.arguments import command_line
from compatgrid.model.job import Job
from compatgrid.model.servers import ANY_PORT, SERVERS
from compatgrid.standalone.folders import try_link
from compatgrid.store.sealed import set_plain_modes
from compatgrid.store.store import INCELL, Store
from compatgrid.store.wheels import SITE


@cache
def incell_digest() -> str:
    """Returns a digest of the code that runs inside cells. A result is not reused once that has changed."""
    return digest({path.name: file_digest(path) for path in INCELL.glob("*.py")})


@cache
def around_digest() -> str:
    """Returns the same for the code that only some jobs get."""
    return digest({path.name: file_digest(path) for path in INCELL.glob("around/*.py")})


def needs_around(job: Job) -> bool:
    """Whether the job is started by the program in incell/around, and not by the runner itself."""
    return bool(job.lock.servers or job.coverage)


def write_job(folder: Path, job: Job, store: Store, *, read_only: bool = False) -> None:
    """Fills the job's folder. If the cell will get it `read_only`, the job's files are linked rather than copied."""
    copy = _link_or_copy if read_only else shutil.copy2
    shutil.copytree(store.inputs.path(job.files), folder / "work", symlinks=True, copy_function=copy)
    for path in INCELL.glob("[a-z]*.py"):
        shutil.copyfile(path, folder / path.name)
    if needs_around(job):
        shutil.copytree(INCELL / "around", folder / "around", ignore=shutil.ignore_patterns("__*"))

    paths = _paths(job)
    certificates = store.index.config.certificates
    if job.network and certificates and os.path.isfile(certificates):
        shutil.copyfile(certificates, folder / "certificates.pem")
        for name in (*CERTIFICATE_VARIABLES, "PIP_CERT"):
            paths[name] = ["job/certificates.pem"]

    (folder / "job.json").write_text(json.dumps(_describe(job, paths), indent=1))
    set_plain_modes(folder)


def _describe(job: Job, paths: dict[str, list[str]]) -> dict[str, object]:
    """Returns the content of job.json, which incell/runner.py reads."""
    runs_users_code = job.step in ("scenario", "writer")
    script = job.script
    if script and script.startswith("-"):  # Python would take it for an option
        script = f"./{script}"
    arguments = job.arguments if job.step == "scenario" else ()
    command = command_line(job.command, arguments)
    if script and runs_users_code:
        command = ("python", script, *arguments)

    main_file = script or None
    if not script and len(command) > 1 and command[0] in ("python", "python3"):
        main_file = command[1]

    gpu_checks = []
    if job.device == "cuda" and runs_users_code:
        gpu_checks = _gpu_checks(job.lock.versions)
    return {
        "command": command,
        "only_tests": job.only_tests if job.step == "scenario" else (),
        "is_script": bool(script),
        "main_file": main_file,
        "is_build": job.step == "build",
        "system": _seen_of_system(job),
        "conda": bool(job.lock.runtime.requested),
        "pass_env": job.pass_env,
        "before": gpu_checks,
        "env": dict(job.env),
        # The user's own value replaces ours, except where the name ends in PATH.
        "paths": {name: places for name, places in paths.items() if name not in job.env or name.endswith("PATH")},
        "keep": job.keep if job.step == "scenario" else None,
        "timeout": job.timeout,
        "memory": job.memory,
        "is_setup": job.step == "setup",
        "services": _describe_services(job),
        "coverage": _describe_coverage(job),
    }


def _describe_services(job: Job) -> dict[str, object]:
    described: dict[str, object] = {}
    for name, server in job.lock.servers.items():
        service = job.services.by_name[name]
        port = int(service.port) if service.port.isdigit() else SERVERS[name].port
        place = {"folder": server.folder, "port": port, "takes_any_port": service.port == ANY_PORT}
        described[name] = service.model_dump() | place
    return described


def _describe_coverage(job: Job) -> dict[str, object] | None:
    request = job.coverage
    if not request:
        return None
    return {
        "tool": f"coverage/{SITE}",
        "site": f"{job.lock.runtime.library}/site-packages",
        "modules": request.modules,
        "branch": request.branch,
        "concurrency": request.concurrency,
        "sigterm": request.sigterm,
    }


def _seen_of_system(job: Job) -> str | bool:
    """Returns what the cell sees of the Python below it: nothing, only that Python, or its packages too."""
    if not job.lock.runtime.is_layered:
        return False
    return "python" if job.step == "build" else "packages"


def _link_or_copy(source: str, target: str) -> None:
    if not try_link(source, target):
        shutil.copy2(source, target)


def _paths(job: Job) -> dict[str, list[str]]:
    """Returns the variables that name the folders beside the job's, each with its folders."""
    paths = {"PATH": ["cell/bin"], "VIRTUAL_ENV": ["cell"]}
    if job.lock.runtime.packages:
        paths["PATH"].append("runtime/bin")
    if job.data or job.step != "scenario":
        paths["COMPATGRID_DATA"] = ["data"]
    if job.step == "build":
        paths["COMPATGRID_BUILDER"] = ["job/builder.py"]
    if job.lock.runtime.requested:
        paths |= {
            "CONDA_PREFIX": ["runtime"],
            "CMAKE_PREFIX_PATH": ["runtime"],
            "PKG_CONFIG_PATH": ["runtime/lib/pkgconfig"],
        }
    if job.cuda and job.lock.runtime.packages:
        inner = f"/{TOOLKIT_FOLDERS[job.lock.runtime.platform.machine]}" if is_split(job.cuda) else ""
        paths["CUDA_PATH"] = [f"runtime{inner}"]
    if job.stub_driver:
        paths["LD_LIBRARY_PATH"] = ["stub"]
    return paths


def _gpu_checks(packages: Mapping[str, str]) -> list[list[str]]:
    """Returns commands that use the GPU through torch and cupy, since suites skip silently when those are broken."""
    libraries = []
    if "torch" in packages:
        libraries.append("torch")
    if installed_cupy(packages):
        libraries.append("cupy")
    return [["python", "-c", (INCELL / "exercise.py").read_text(), library] for library in libraries]
