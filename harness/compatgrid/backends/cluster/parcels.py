"""How values and files travel between the client and a worker: as JSON, and as tar files in pieces."""

import json
import tarfile
from collections.abc import Mapping
from dataclasses import fields
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from compatgrid.backends.cluster.calls import Message
from compatgrid.base.archives import disown

PIECE_BYTES = 8 * 2**20  # so that no process holds a large file in memory
WHEEL_KEY = 16  # this much of a wheel's digest tells it from the others


def encode(value: object, data: bytes = b"") -> Message:
    """Makes a message of a value, which may hold dataclasses, and of a piece of a file."""
    return Message(json.dumps(value, default=_fields_of), data)


def _fields_of(item: Any) -> dict[str, object]:
    if isinstance(item, BaseModel):
        return item.model_dump(exclude_defaults=True)
    return {field.name: getattr(item, field.name) for field in fields(item)}


def pack(archive: Path, members: Mapping[str, Path]) -> Path:
    """Writes these files and folders into a tar file, each under its name. Returns the file's path."""
    with tarfile.open(archive, "w") as tar:
        for name, path in members.items():
            tar.add(path.resolve(), name, filter=disown)
    return archive


def unpack(archive: Path, folder: Path) -> None:
    """Unpacks a tar file. Links stay as they are, since a cell must see the same files as on one machine."""
    with tarfile.open(archive) as tar:
        tar.extraction_filter = getattr(tarfile, "tar_filter", None)
        tar.extractall(folder)


def read_piece(archive: Path, offset: int) -> bytes:
    with archive.open("rb") as stream:
        stream.seek(offset)
        return stream.read(PIECE_BYTES)
