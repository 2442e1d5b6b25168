"""What this host has, and what a cell that runs as a local process gets of it."""

from __future__ import annotations

import hashlib
import os
import re
import stat
import subprocess
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

from compatgrid.incell.system_tools import packages_at_hand

SYSTEM_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
LOADER_CACHE = "/etc/ld.so.cache"
DPKG_STATUS = "/var/lib/dpkg/status"
OS_RELEASE = "/etc/os-release"
MEMORY_PER_JOB = 2 * 1024**3


def software_digest() -> str:
    """Returns a digest that changes when one of the system's programs or libraries is installed, upgraded or removed.

    It holds nothing that is peculiar to one machine, so that machines made from one image have the same.
    """
    loader_cache = _read(LOADER_CACHE)
    libraries = {os.fsdecode(path) for path in re.findall(rb"(?<=\0)/[^\0]+", loader_cache)}
    stamps = folder_stamps(SYSTEM_PATH.split(":")) + file_stamps(sorted(libraries))
    # Debian's list also covers the packages that hold only data or plugins.
    return hashlib.sha256(ascii(stamps).encode() + loader_cache + _read(DPKG_STATUS)).hexdigest()


def python_files_digest(facts: Mapping[str, Any]) -> str:
    """Returns a digest of the state of a Python's files, and of the programs and libraries that it can reach.

    Versions would not do: a file that is edited by hand changes none, nor does a library of conda's.
    """
    paths: list[str] = []
    for top in (*facts["sites"], facts["prefix"] + "/conda-meta"):
        for folder, folders, names in os.walk(top):
            folders[:] = sorted(set(folders) - {"__pycache__"})
            paths += (f"{folder}/{name}" for name in sorted(names))
    # Its cells get the user's own search paths. A relative folder would be the cell's, and not ours.
    searched = os.get_exec_path() + os.environ.get("LD_LIBRARY_PATH", "").split(os.pathsep)
    stamps = file_stamps(paths) + folder_stamps(filter(os.path.isabs, searched))
    return hashlib.sha256(ascii(stamps).encode()).hexdigest()


def folder_stamps(folders: Iterable[str]) -> list[tuple[str, int, int]]:
    """Returns the stamps of the programs and libraries that lie directly in these folders."""
    paths: list[str] = []
    for folder in folders:
        with suppress(OSError):
            paths += (os.path.join(folder, name) for name in sorted(os.listdir(folder)))
    return file_stamps(path for path in paths if ".so" in os.path.basename(path) or os.access(path, os.X_OK))


def file_stamps(paths: Iterable[str]) -> list[tuple[str, int, int]]:
    """Returns each file's path, size and time of change. Links are followed, and what is no file is left out."""
    stamps = []
    for path in paths:
        with suppress(OSError):
            found = os.stat(path)
            if stat.S_ISREG(found.st_mode):
                stamps.append((path, found.st_size, found.st_mtime_ns))
    return stamps


def distribution() -> str:
    """Returns the system's name and release, such as `debian 12`. The text is empty if it does not say."""
    text = _read(OS_RELEASE).decode(errors="replace")
    facts = dict(re.findall(r"""^(ID|VERSION_ID)=["']?([\w.-]+)""", text, re.MULTILINE))
    return " ".join(facts[name] for name in ("ID", "VERSION_ID") if name in facts)


def _read(path: str) -> bytes:
    try:
        return Path(path).read_bytes()
    except OSError:
        return b""


@lru_cache(1)
def debian_packages() -> frozenset[str]:
    """Returns the installed packages, and the names that they provide. Without dpkg, only common programs count."""
    names = packages_at_hand(SYSTEM_PATH)
    query = ["dpkg-query", "--show", "--showformat=${db:Status-Status} ${Package}, ${Provides}\\n"]
    try:
        listing = subprocess.run(query, capture_output=True, text=True, check=False, env={"PATH": SYSTEM_PATH}).stdout
    except OSError:
        return frozenset(names)
    for line in re.findall(r"^installed (.*)", listing, re.MULTILINE):
        for item in line.split(","):
            if item.strip():
                names.add(item.split()[0])  # a version may follow, as in `awk (= 1.3)`
    return frozenset(names)


def program_folders() -> list[Path]:
    return [folder for folder in map(Path, SYSTEM_PATH.split(":")) if folder.is_dir()]


def link_programs(links: Path) -> None:
    """Links the host's programs into a folder, but for its Pythons and their tools, which a cell must not use."""
    for folder in program_folders():
        for program in folder.iterdir():
            with suppress(OSError):  # unreadable, or found earlier on the path
                if not _starts_python(program):
                    os.symlink(program, links / program.name)


def _starts_python(program: Path) -> bool:
    if re.fullmatch(r"(python|pypy)[\d.]*t?", program.name):
        return True
    with program.open("rb") as stream:
        return bool(re.match(rb"#!.*python", stream.read(128)))


def host_variables() -> dict[str, str]:
    """Returns the variables that every job gets. Without them, old numpy computes wrongly on some processors."""
    return {name: value for name, value in sorted(os.environ.items()) if name.startswith("OPENBLAS_")}


def system_variables() -> dict[str, str]:
    """Returns the variables that the host's own Python gets too, as an image's gets all that the image sets."""
    names = r"HOME|PATH|LD_LIBRARY_PATH|PYTHON(PATH|USERBASE|NOUSERSITE)|CONDA_PREFIX|CU(DA|DNN)_(PATH|HOME|ROOT)"
    return {name: value for name, value in os.environ.items() if re.fullmatch(names, name)}


def driver_variables() -> dict[str, str]:
    """Returns a cuda job's library path, which has only those of the host's folders that hold its driver."""
    drivers = []
    for entry in os.environ.get("LD_LIBRARY_PATH", "").split(os.pathsep):
        folder = Path(entry)
        if entry and (folder / "libcuda.so.1").exists() and folder.name != "stubs":
            drivers.append(str(folder))
    if not drivers:
        return {}
    return {"LD_LIBRARY_PATH": os.pathsep.join(drivers)}


def default_capacity() -> int:
    """Returns how many jobs to run at once: one for each core that we may use, while memory lasts."""
    cores = len(os.sched_getaffinity(0))
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    with suppress(OSError, ValueError):  # inside a container
        quota, period = Path("/sys/fs/cgroup/cpu.max").read_text().split()
        cores = min(cores, round(int(quota) / int(period)))
    with suppress(OSError, ValueError):
        memory = min(memory, int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return max(1, min(cores, round(memory / MEMORY_PER_JOB)))
