"""The cards that nvidia-smi lists, those of them that CUDA_VISIBLE_DEVICES leaves us, and taking turns on them."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Any

LEAST_FREE = 512  # MiB; a CUDA context alone takes most of this
FIELDS = "index,uuid,name,driver_version,memory.total,memory.free"
ROW = re.compile(
    r"^(?P<index>\d+), *(?P<uuid>GPU-[\w-]+), *(?P<name>.+?), *(?P<driver>\d+(?:\.\d+)*),"
    r" *(?P<total>[^,]+), *(?P<free>[^,\n]+)(?:, *(?:(?P<capability>\d+\.\d+)|.+))?$",
    re.MULTILINE,
)


def query_cards(run: Callable[[Sequence[str]], str]) -> list[dict[str, Any]]:
    """`run` gives all that a command prints. Raises LookupError with nvidia-smi's words if it lists no card."""
    for fields in (f"{FIELDS},compute_cap", FIELDS):  # old drivers lack the last field
        said = run(["nvidia-smi", f"--query-gpu={fields}", "--format=csv,noheader,nounits"])
        if "compute_cap" not in said:
            break
    if not (rows := list(ROW.finditer(said))):
        raise LookupError(" ".join(said.split())[:500] or "No devices were found")
    return [
        {**row.groupdict(), **{name: int(row[name]) if row[name].isdigit() else None for name in ("total", "free")}}
        for row in rows
    ]


def visible_uuids(by_index: Mapping[str, str], setting: str | None) -> list[str]:
    """As CUDA reads it: indexes or the starts of UUIDs, up to the first that names no card."""
    if setting is None:
        return list(by_index.values())
    chosen: list[str] = []
    for word in map(str.strip, setting.split(",")):
        found = [
            uuid for index, uuid in by_index.items() if word == index or (word[:4] == "GPU-" and uuid.startswith(word))
        ]
        if len(found) != 1:
            break
        chosen += found
    return list(dict.fromkeys(chosen))


@contextmanager
def take_card(uuids: Sequence[str], sleep: Callable[[float], object]) -> Iterator[str]:
    """Waits until no cell on this host has one of these cards, and holds that one. Returns its UUID.

    Runs, workers and bundles all take this lock, whatever their user, cache or TMPDIR. It ends with its process.
    """
    import fcntl  # which Windows lacks

    while True:
        for uuid in uuids:
            descriptor = _open_lock(uuid)
            try:
                try:
                    fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                except BlockingIOError:
                    continue
                yield uuid
                return
            finally:
                os.close(descriptor)
        sleep(0.05)


def _open_lock(uuid: str) -> int:
    folder = "/tmp" if os.access("/tmp", os.W_OK) else "/dev/shm"
    path = f"{folder}/compatgrid-{uuid}.lock"
    with suppress(FileExistsError):
        descriptor = os.open(path, os.O_RDONLY | os.O_CREAT | os.O_EXCL)
        os.fchmod(descriptor, 0o444)  # for every user, whatever the umask
        return descriptor
    return os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
