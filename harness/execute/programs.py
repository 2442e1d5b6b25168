"""The host's programs, less its Pythons and their tools, so that a local cell cannot fall back on those."""

import os
import re
import subprocess
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from harness.cache import Cache
from harness.digests import digest, file_digest

SYSTEM_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"


def software_digest() -> str:
    """Of the names of the system's programs, and of the loader's list of libraries."""
    libraries = Path("/etc/ld.so.cache")
    names = [sorted(os.listdir(folder)) for folder in SYSTEM_PATH.split(":") if os.access(folder, os.R_OK)]
    return digest(names, os.access(libraries, os.R_OK) and file_digest(libraries))


@lru_cache(1)
def debian_packages() -> frozenset[str]:
    """Those that are installed, and the names that they provide. Empty on a host without dpkg."""
    query = ["dpkg-query", "--show", "--showformat=${db:Status-Status} ${Package}, ${Provides}\\n"]
    try:
        listing = subprocess.run(query, capture_output=True, text=True, check=False, env={"PATH": SYSTEM_PATH}).stdout
    except OSError:
        return frozenset()
    installed = (line.removeprefix("installed ") for line in listing.splitlines() if line.startswith("installed "))
    return frozenset(name.split()[0] for line in installed for name in line.split(",") if name.strip())


def system_programs(cache: Cache) -> Path:
    """A folder of links, made again when a program is installed or removed."""
    folders = [folder for folder in map(Path, SYSTEM_PATH.split(":")) if folder.is_dir()]

    def fill(links: Path) -> None:
        for program in (program for folder in folders for program in folder.iterdir()):
            with suppress(OSError):  # unreadable, or found earlier on the path
                if not _is_python(program):
                    os.symlink(program, links / program.name)

    return cache.folder("programs", digest([(folder, folder.stat().st_mtime_ns) for folder in folders]), fill)


def _is_python(program: Path) -> bool:
    with program.open("rb") as stream:
        return bool(re.fullmatch(r"(python|pypy)[\d.]*t?", program.name) or re.match(rb"#!.*python", stream.read(128)))
