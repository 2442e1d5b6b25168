"""The host's programs, less its Pythons and their tools, so that a local cell cannot fall back on those."""

import os
import re
from contextlib import suppress
from pathlib import Path

from harness.cache import Cache
from harness.digests import digest, file_digest

SYSTEM_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"


def software_digest() -> str:
    """Of the names of the system's programs, and of the loader's list of libraries."""
    libraries = Path("/etc/ld.so.cache")
    names = [sorted(os.listdir(folder)) for folder in SYSTEM_PATH.split(":") if os.access(folder, os.R_OK)]
    return digest(names, os.access(libraries, os.R_OK) and file_digest(libraries))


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
