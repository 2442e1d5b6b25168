"""Unpacks tar files that came from elsewhere, and prepares the members of those that go elsewhere."""

import os
import stat
import tarfile
from pathlib import Path


def extract_tar(archive: Path, folder: Path, *, packed_at: str | None = None) -> None:
    """Unpacks a tar file. Raises tarfile.TarError for a member that would land, or point, outside the folder.

    `packed_at` is the path that the folder had. With it, absolute links within the folder are made relative.
    """
    with tarfile.open(archive) as tar:
        if packed_at:
            for member in tar:
                if member.issym() and Path(member.linkname).is_relative_to(packed_at):
                    member.linkname = os.path.relpath(member.linkname, Path(packed_at, member.name).parent)
        if hasattr(tarfile, "data_filter"):
            tar.extractall(folder, filter="data")
        else:
            _extract_without_filter(tar, folder.resolve())


def _extract_without_filter(tar: tarfile.TarFile, root: Path) -> None:
    """Does the work of tarfile's `data` filter on Python before 3.11.4, which Debian 12 has."""
    for member in tar:
        place = root / member.name
        link_base = place.parent if member.issym() else root
        link_target = link_base / member.linkname
        stays_inside = place.resolve().is_relative_to(root) and link_target.resolve().is_relative_to(root)
        if member.isdev() or not stays_inside:
            raise tarfile.TarError(f"{member.name} leaves its folder")
        disown(member)
        set_plain_mode(member)
        member.uid = os.getuid()
        member.gid = os.getgid()
        tar.extract(member, root)


def disown(member: tarfile.TarInfo) -> tarfile.TarInfo:
    """Takes the owner's ids and names out of a member, and returns it."""
    member.uid = member.gid = 0
    member.uname = member.gname = ""
    return member


def set_plain_mode(member: tarfile.TarInfo) -> None:
    """Makes a member readable for all, and keeps only whether it is executable."""
    is_executable = member.isdir() or member.mode & stat.S_IXUSR
    member.mode = 0o755 if is_executable else 0o644
