"""Lays out a cell and starts it as a process of this user, for the local back end and for bundles alike.

No cell can write to a file that another cell reads. Where the kernel allows, a cell sees the shared files through
overlays of its own. Elsewhere it gets copies.
"""

from __future__ import annotations

import os
import subprocess
import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path

from compatgrid.incell.around import loopback
from compatgrid.incell.venvs import make_venv, point_scripts_at
from compatgrid.standalone import overlays
from compatgrid.standalone.answers import OnLive
from compatgrid.standalone.folders import make_folder, merge_into
from compatgrid.standalone.relocate import files_naming, relocate
from compatgrid.standalone.runner_process import OnStop, runner_command, scratch_folder, supervise


@dataclass(frozen=True)
class Contents:
    """What a cell is made of. The cell never changes any of it."""

    packages: Sequence[Path]  # unpacked wheels, and their bytecode
    site: str  # the path of site-packages within the cell's environment
    folders: Mapping[str, Path]  # those beside the environment, such as `data`, by name
    runtime: Path | None = None  # its path must be no shorter than that of `runtime` in the cell's folder
    programs: Path | None = None  # links to the host's programs, which are then the cell's PATH
    system_python: str | None = None  # for `python: system`
    system_sites: Sequence[str] = ()  # where that Python has its packages
    servers: Mapping[str, Path] = field(default_factory=dict)  # their runtimes, by their folders in the cell
    uses_network: bool = False


@dataclass(frozen=True)
class LaidOutCell:
    """A cell that is ready to start."""

    root: Path
    command: Sequence[str]
    env: Mapping[str, str]
    places: Mapping[str, str]  # this host's paths, and what a container calls them

    def run(self, kept: Path, seconds: float, on_stop: OnStop, on_live: OnLive | None = None) -> tuple[str, str]:
        """Runs the cell, and returns the runner's standard output and error. What the cell keeps is put at `kept`."""
        with scratch_folder() as scratch:
            env = {**self.env, "COMPATGRID_SCRATCH": str(scratch), "COMPATGRID_KEPT": str(kept)}
            return supervise(self.command, env, seconds, on_stop, on_live)

    def shell(self) -> int:
        """Opens a shell in the cell, and returns its exit code."""
        with scratch_folder() as scratch:
            env = {**self.env, "COMPATGRID_SCRATCH": str(scratch), "TERM": os.environ.get("TERM", "dumb")}
            return subprocess.call([*self.command, "--shell"], env=env)


class Launcher:
    """Lays out cells. Threads may share it. `work` is on the file system where the cells' folders will be."""

    def __init__(self, work: Path) -> None:
        self._work = work
        self._lock = threading.Lock()
        self._has_tried = False
        self._options: str | None = None
        self._coverable: dict[str, bool] = {}

    def lay_out(self, root: Path, contents: Contents, env: Mapping[str, str]) -> LaidOutCell:
        """Fills `root`, which already holds `job`, as /opt is filled in a container."""
        options = self._overlay_options()
        copy = options is None
        covered = [root / "cell"]
        places = {}

        fill_environment(root, contents.packages, contents.site, contents.folders, copy=copy)
        make_folder(root / "data")
        point_scripts_at(f"{root}/cell/bin", f"{root}/cell/bin/python")

        python = contents.system_python
        if contents.runtime:
            runtime = _provide_runtime(contents.runtime, root / "runtime", copy=copy)
            covered.append(runtime)
            places[str(runtime)] = "/opt/runtime"
            if not python:
                python = f"{runtime}/bin/{Path(contents.site).parent.name}"
                make_venv(f"{root}/cell", f"{root}/cell/{contents.site}", python, f"{runtime}/bin", f"{root}/job")
        if contents.programs:
            merge_into(contents.programs, root / "programs", copy=False)  # a link itself cannot be written to
            env = {"PATH": f"{root}/programs", **env}

        for name, shared in contents.servers.items():
            server = _provide_runtime(shared, root / name, copy=copy)
            covered.append(server)
            places[str(server)] = f"/opt/{name}"
        if contents.servers:  # which are safest in a network of their own
            must_stay = contents.uses_network or overlays.are_turned_off()
            env = {**env, loopback.NETWORK_VARIABLE: loopback.STAY if must_stay else loopback.LEAVE}

        command = runner_command(python, root, around=(root / "job/around").exists())
        if options:
            covered += [Path(site) for site in contents.system_sites if self._can_cover(site, options)]
            overlay = [str(python), "-IBS", f"{root}/job/overlay.py", options, f"{root}/layers"]
            command = [*overlay, *map(str, covered), "--", *command]
        return LaidOutCell(root, command, env, {**places, str(root): "/opt"})

    def makes_copies(self) -> bool:
        """Whether each cell gets its own copy of the packages and the runtime."""
        return self._overlay_options() is None

    def _overlay_options(self) -> str | None:
        """Returns the mount options that work on this host, or None if cells must get copies."""
        with self._lock:
            if not self._has_tried:
                self._options = overlays.working_options(self._work)
                self._has_tried = True
            return self._options

    def _can_cover(self, site: str, options: str) -> bool:
        """Whether a system's folder of packages needs an overlay, and takes one."""
        with self._lock:
            if site not in self._coverable:
                self._coverable[site] = os.access(site, os.W_OK) and overlays.succeeds(options, Path(site), self._work)
            return self._coverable[site]


def fill_environment(
    root: Path, packages: Sequence[Path], site: str, folders: Mapping[str, Path], *, copy: bool
) -> None:
    """Puts the packages into `root/cell`, and copies of the other folders beside that.

    Without `copy` the packages are hard links, which a cell must see only through an overlay or an image.
    """
    make_folder(root / "cell/bin")
    make_folder(root / "cell" / site)
    for package in packages:
        merge_into(package, root / "cell", copy=copy, site=site)
    for name, folder in folders.items():
        merge_into(folder, root / name, copy=True)


def _provide_runtime(shared: Path, place: Path, *, copy: bool) -> Path:
    """Gives the cell a link to the shared runtime, or a copy. Returns the path by which the cell uses it."""
    if not copy:
        place.symlink_to(shared)
        return shared
    merge_into(shared, place, copy=True)
    # Or the copy would still use the original's libraries, certificates and settings.
    relocate(place, str(shared), _files_naming_their_runtime(shared))
    return place


@lru_cache(None)
def _files_naming_their_runtime(runtime: Path) -> list[str]:
    return files_naming(runtime, str(runtime))
