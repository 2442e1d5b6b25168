"""Makes the default base image with debootstrap, for hosts that reach no registry."""

import os
import shutil
import subprocess

from compatgrid.backends.docker.engine import Engine
from compatgrid.base.cache import Cache
from compatgrid.base.errors import HarnessError
from compatgrid.model.settings import DEFAULT_BASE_IMAGE

LEFT_OUT = (
    "var/cache/apt/archives/*.deb",
    "var/lib/apt/lists/*_*",
    "usr/share/doc/*",
    "usr/share/locale/*",
    "usr/share/man/*",
)


def make_base_image(engine: Engine, cache: Cache, mirror: str | None) -> bool:
    """Makes the image. Returns False if it was there already."""
    with engine.doing("listing images"):
        if engine.client.api.images(DEFAULT_BASE_IMAGE, quiet=True):
            return False
    debootstrap = shutil.which("debootstrap", path=f"{os.environ.get('PATH', '')}:/usr/sbin")
    if debootstrap is None or os.geteuid() != 0:
        raise HarnessError("this needs root and debootstrap: `apt-get install debootstrap`, then run it with sudo")
    with cache.temporary() as folder:
        root = folder / "root"
        archive = folder / "root.tar"
        bootstrap = [debootstrap, "--variant=minbase", "bookworm", str(root)]
        if mirror:
            bootstrap.append(mirror)
        _run(bootstrap)
        exclusions = [f"--exclude=./{pattern}" for pattern in LEFT_OUT]
        _run(["tar", "-C", str(root), *exclusions, "-cf", str(archive), "."])
        with engine.doing("importing the image"):
            repository, _, tag = DEFAULT_BASE_IMAGE.partition(":")
            engine.client.api.import_image_from_file(str(archive), repository, tag)
    return True


def _run(command: list[str]) -> None:
    done = subprocess.run(command, capture_output=True, text=True, errors="replace")
    if done.returncode:
        output = done.stderr.strip() or done.stdout.strip()
        last_line = output.rpartition("\n")[2]
        raise HarnessError(f"{os.path.basename(command[0])} failed: {last_line}; try another --mirror")
