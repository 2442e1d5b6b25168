"""Unpacks tar files that came from elsewhere."""

import os
import tarfile
from pathlib import Path


def extract_tar(archive: Path, folder: Path, *, packed_at: str | None = None) -> None:
    """Raises tarfile.TarError for a member that would land, or point, outside the folder.

    With the path that the folder had, absolute links within it are made relative.
    """
    with tarfile.open(archive) as tar:
        if packed_at:
            for member in tar:
                if member.issym() and Path(member.linkname).is_relative_to(packed_at):
                    member.linkname = os.path.relpath(member.linkname, Path(packed_at, member.name).parent)
        if hasattr(tarfile, "data_filter"):
            tar.extractall(folder, filter="data")
            return
        root = folder.resolve()
        for member in tar:  # Python before 3.11.4, which Debian 12 has
            place = root / member.name
            link = (place.parent if member.issym() else root) / member.linkname
            if member.isdev() or not all(path.resolve().is_relative_to(root) for path in (place, link)):
                raise tarfile.TarError(f"{member.name} leaves its folder")
            member.mode = 0o755 if member.isdir() or member.mode & 0o100 else 0o644
            member.uid, member.gid, member.uname, member.gname = os.getuid(), os.getgid(), "", ""
            tar.extract(member, root)
