"""Gives a container its cell through mounts. Nothing that it writes there reaches the store."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from compatgrid.backends.docker.engine import Engine
from compatgrid.backends.job_folder import write_job
from compatgrid.model.job import Job
from compatgrid.standalone.folders import make_folder
from compatgrid.store.prefixes import RUNTIME_PATH
from compatgrid.store.sealed import SealedFolder
from compatgrid.store.store import Store

if TYPE_CHECKING:
    from docker.types import Mount

IMAGE_USER = 1001
TRIAL_SECONDS = 60


def cell_user() -> tuple[int, int]:
    """Returns the user and group of a container with mounts. They must own the cell's files, and must not be root."""
    if os.getuid() == 0:
        return IMAGE_USER, IMAGE_USER
    return os.getuid(), os.getgid()


def cell_mounts(root: Path, job: Job, store: Store) -> list["Mount"]:
    """Lays the job out in `root`, and returns the mounts that show it at /opt."""
    from docker.types import Mount

    store.lay_out(root, job.lock, store.folders(job), RUNTIME_PATH)
    write_job(root / "job", job, store, read_only=True)
    store.rewritten.copy_to(root / "job/rewritten", job)
    make_folder(root / "kept")
    own_folders = ["kept"]
    if job.step == "build":
        make_folder(root / "data")
    own_folders += [name for name in ("data", "coverage") if (root / name).exists()]
    _close_to_others(store.packages(job.lock, store.mounted_prefixes))
    for name in ("cell", *own_folders):
        _hand_over(root / name)

    mounts = [_overlay(root / "cell", root / "layer", "/opt/cell")]
    mounts += [Mount(f"/opt/{name}", str(root / name), "bind") for name in own_folders]
    read_only = {"job": root / "job"}
    if job.stub_driver:
        read_only["stub"] = root / "stub"
    if job.lock.runtime.packages:
        read_only["runtime"] = store.mounted_prefixes.on_host(job.lock.runtime)
    for server in job.lock.servers.values():
        read_only[server.folder] = store.mounted_prefixes.on_host(server)
    mounts += [Mount(f"/opt/{name}", str(folder), "bind", read_only=True) for name, folder in read_only.items()]
    return mounts


def mounts_work(engine: Engine, image: str, root: Path) -> bool:
    """Whether a container can change a file of this host through an overlay. `root` is an empty folder.

    Raises HarnessError or OSError where the engine or the file system refuses.
    """
    make_folder(root / "cell")
    (root / "cell/file").write_text("read ")
    _hand_over(root / "cell")
    mounts = [_overlay(root / "cell", root / "layer", "/opt/cell")]
    command = ["sh", "-c", "cd /opt/cell && chmod 644 file && printf written >> file && cat file"]
    user, group = cell_user()
    with engine.container(image, command, user=f"{user}:{group}", mounts=mounts, network_disabled=True) as container:
        output, _ = engine.wait(container, TRIAL_SECONDS)
    return output == "read written"


def _overlay(shared: Path, layer: Path, target: str) -> "Mount":
    """Returns a copy-on-write view of a folder. The engine mounts it as a volume, and removes it with the container."""
    from docker.types import DriverConfig, Mount

    make_folder(layer / "upper")
    make_folder(layer / "work")
    _hand_over(layer / "upper")
    options = [
        f"lowerdir={_escaped(shared)}",
        f"upperdir={_escaped(layer / 'upper')}",
        f"workdir={_escaped(layer / 'work')}",
        "index=off",
        "redirect_dir=on",  # so that a folder can be renamed
    ]
    driver = DriverConfig("local", {"type": "overlay", "device": "overlay", "o": ",".join(options)})
    return Mount(target, None, "volume", no_copy=True, driver_config=driver)


def _escaped(path: Path) -> str:
    return str(path).replace("\\", "\\\\").replace(",", "\\,").replace(":", "\\:")


def _hand_over(folder: Path) -> None:
    """Makes the container's user the owner of all in the folder, as of a virtual environment of their own."""
    if os.getuid() != 0:
        return
    for parent, folders, files, descriptor in os.fwalk(folder):
        os.chown(parent, *cell_user())
        for name in (*folders, *files):
            os.chown(name, *cell_user(), dir_fd=descriptor, follow_symlinks=False)


def _close_to_others(entries: Iterable[SealedFolder]) -> None:
    """Closes the store's folders to all but root.

    A cell's files are hard links, so the container's user owns the store's files too. A user of this host who has the
    same id must not reach them.
    """
    if os.getuid() == 0:
        for entry in entries:
            entry.path.chmod(0o700)
