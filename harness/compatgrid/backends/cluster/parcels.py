"""How values and files travel between the client and a worker: as JSON, and as tar files in pieces."""

import json
import tarfile
from collections.abc import Mapping
from dataclasses import fields
from pathlib import Path

from compatgrid.backends.cluster.calls import Message

PIECE_BYTES = 8 * 2**20  # so that no process holds a large file in memory
WHEEL_KEY = 16  # this much of a wheel's digest tells it from the others


def encode(value: object, data: bytes = b"") -> Message:
    return Message(json.dumps(value, default=lambda item: {f.name: getattr(item, f.name) for f in fields(item)}), data)


def pack(archive: Path, members: Mapping[str, Path]) -> Path:
    def disown(member: tarfile.TarInfo) -> tarfile.TarInfo:
        member.uid, member.gid, member.uname, member.gname = 0, 0, "", ""
        return member

    with tarfile.open(archive, "w") as tar:
        for name, path in members.items():
            tar.add(path.resolve(), name, filter=disown)
    return archive


def unpack(archive: Path, folder: Path) -> None:
    """Links stay as they are, wherever they point: a cell must see the same files as on one machine."""
    with tarfile.open(archive) as tar:
        tar.extraction_filter = getattr(tarfile, "tar_filter", None)
        tar.extractall(folder)


def read_piece(archive: Path, offset: int) -> bytes:
    with archive.open("rb") as stream:
        stream.seek(offset)
        return stream.read(PIECE_BYTES)
