"""A job, the folder that carries it into a cell, and the protocol of whatever executes it."""

import json
import os
import shutil
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any, Protocol

from harness.digests import digest, file_digest
from harness.execute.outcome import Outcome
from harness.execute.store.sealed import SealedFolder
from harness.index.config import CERTIFICATE_VARIABLES, PROXY_VARIABLES
from harness.model.lock import Lock
from harness.model.target import Platform

INCELL = Path(__file__).parents[1] / "incell"


@dataclass(frozen=True, kw_only=True)
class Job:
    lock: Lock
    base_image: str
    command: tuple[str, ...]
    before: tuple[tuple[str, ...], ...] = ()  # commands that must succeed first, each in a fresh process
    files: Mapping[str, Path] = field(default_factory=dict)  # the working folder, by relative path
    folders: Mapping[str, SealedFolder] = field(default_factory=dict)  # laid beside `runtime` and `cell`
    env: Mapping[str, str] = field(default_factory=dict)
    paths: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # variables that name those: runtime/lib
    outer_env: Mapping[str, str] = field(default_factory=dict)  # set on the container itself, and never written down
    secrets: tuple[str, ...] = ()  # struck from the outcome
    timeout: float = 300
    memory: int | None = None
    network: bool = False
    compiler: bool = False
    private: bool = False  # the packages are copies that it may write to
    collect: Path | None = None  # receives what it leaves in $COMPATGRID_DATA
    container: Mapping[str, Any] = field(default_factory=dict)  # further arguments for Docker's `create`

    def process_env(self) -> dict[str, str]:
        proxies = {name: os.environ[name] for name in PROXY_VARIABLES if self.network and name in os.environ}
        return {**proxies, **self.outer_env}


@dataclass(frozen=True)
class Host:
    platform: Platform
    identity: str  # changes when the same job could behave differently


class Backend(Protocol):
    name: str

    def host(self, base_image: str) -> Host: ...

    def fetch(self, job: Job) -> None:
        """Gets all that the job needs, so that `execute` only computes."""

    def execute(self, job: Job) -> Outcome:
        """Raises HarnessError if the job could not be run. A job that fails is an outcome."""

    def shell(self, job: Job) -> int:
        """An interactive shell in the job's place."""


@cache
def incell_digest() -> str:
    return digest({path.name: file_digest(path) for path in INCELL.glob("*.py")})


def write_job(folder: Path, job: Job, *, certificates: str | None = None) -> None:
    (folder / "work").mkdir(parents=True)
    for name in ("runner.py", "supervisor.py"):
        shutil.copyfile(INCELL / name, folder / name)
    for name, source in job.files.items():
        target = folder / "work" / name
        target.parent.mkdir(parents=True, exist_ok=True)
        if source.is_dir():
            shutil.copytree(source, target, symlinks=True)
        else:
            shutil.copy(source, target)
    paths = {"PATH": ("cell/bin", "runtime/bin"), "VIRTUAL_ENV": ("cell",), **job.paths}
    if job.collect or "data" in job.folders:
        paths["COMPATGRID_DATA"] = ("data",)
    if job.network and certificates and os.path.isfile(certificates):
        shutil.copyfile(certificates, folder / "certificates.pem")
        paths |= dict.fromkeys((*CERTIFICATE_VARIABLES, "PIP_CERT"), ("job/certificates.pem",))
    paths = {name: places for name, places in paths.items() if name not in job.env or name.endswith("PATH")}
    limits = {"timeout": job.timeout, "memory": job.memory}
    description = {"command": job.command, "before": job.before, "env": dict(job.env), "paths": paths, **limits}
    (folder / "job.json").write_text(json.dumps(description, indent=1))
    for path in (folder, *folder.rglob("*")):  # for the container's user, whatever the umask
        if not path.is_symlink():
            path.chmod(0o755 if path.stat().st_mode & 0o100 else 0o644)
