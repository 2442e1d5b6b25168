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
from compatgrid.model.job import Job
from compatgrid.standalone.folders import try_link
from compatgrid.store.sealed import set_plain_modes
from compatgrid.store.store import INCELL, Store


@cache
def incell_digest() -> str:
    return digest({path.name: file_digest(path) for path in INCELL.glob("*.py")})


def write_job(folder: Path, job: Job, store: Store, *, read_only: bool = False) -> None:
    """If the cell will get the folder `read_only`, the job's files are linked rather than copied."""
    runtime = job.lock.runtime
    copy = _link_or_copy if read_only else shutil.copy2
    shutil.copytree(store.inputs.path(job.files), folder / "work", symlinks=True, copy_function=copy)
    for path in INCELL.glob("[a-z]*.py"):
        shutil.copyfile(path, folder / path.name)
    script = job.script
    if script and script.startswith("-"):  # Python would take it for an option
        script = f"./{script}"
    command = ["python", script] if script and job.step in ("scenario", "writer") else list(job.command)
    paths = _paths(job)
    if job.network and os.path.isfile(certificates := store.index.config.certificates or ""):
        shutil.copyfile(certificates, folder / "certificates.pem")
        paths |= {name: ["job/certificates.pem"] for name in (*CERTIFICATE_VARIABLES, "PIP_CERT")}
    description = {
        "command": [*command, *(job.arguments if job.step == "scenario" else ())],
        "is_script": bool(script),
        "main_file": script or (command[1] if len(command) > 1 and job.command[0] in ("python", "python3") else None),
        "is_build": job.step == "build",
        "system": runtime.is_layered and ("python" if job.step == "build" else "packages"),  # what of it the cell sees
        "conda": bool(runtime.requested),
        "pass_env": job.pass_env,
        "before": _gpu_checks(job.lock.versions) if job.device == "cuda" and job.step in ("scenario", "writer") else [],
        "env": dict(job.env),
        "paths": {name: places for name, places in paths.items() if name not in job.env or name.endswith("PATH")},
        "keep": job.keep if job.step == "scenario" else None,
        "timeout": job.timeout,
        "memory": job.memory,
    }
    (folder / "job.json").write_text(json.dumps(description, indent=1))
    set_plain_modes(folder)


def _link_or_copy(source: str, target: str) -> None:
    if not try_link(source, target):
        shutil.copy2(source, target)


def _paths(job: Job) -> dict[str, list[str]]:
    """Variables that name the folders beside this one."""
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
    return paths | ({"LD_LIBRARY_PATH": ["stub"]} if job.stub_driver else {})


def _gpu_checks(packages: Mapping[str, str]) -> list[list[str]]:
    """One operation on the GPU in each of torch and cupy, since test suites skip silently when those are broken."""
    installed = {"torch": "torch" in packages, "cupy": installed_cupy(packages)}
    return [
        ["python", "-c", (INCELL / "exercise.py").read_text(), name] for name, is_there in installed.items() if is_there
    ]
