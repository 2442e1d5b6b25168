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
    """Returns the cards that nvidia-smi lists. Raises LookupError with its words if it lists none.

    `run` runs a command, and returns all that it prints.
    """
    output = run(_query(f"{FIELDS},compute_cap"))
    if "compute_cap" in output:  # an old driver objects to that field
        output = run(_query(FIELDS))
    cards = [_read_row(row) for row in ROW.finditer(output)]
    if not cards:
        complaint = " ".join(output.split())[:500]
        raise LookupError(complaint or "No devices were found")
    return cards


def _query(fields: str) -> list[str]:
    return ["nvidia-smi", f"--query-gpu={fields}", "--format=csv,noheader,nounits"]


def _read_row(row: re.Match[str]) -> dict[str, Any]:
    card: dict[str, Any] = row.groupdict()
    for name in ("total", "free"):
        card[name] = int(row[name]) if row[name].isdigit() else None  # some cards say [N/A]
    return card


def visible_uuids(by_index: Mapping[str, str], setting: str | None) -> list[str]:
    """Returns the cards that this value of CUDA_VISIBLE_DEVICES leaves.

    CUDA reads it as indexes or the starts of UUIDs, and stops at the first that does not name one card.
    """
    if setting is None:
        return list(by_index.values())
    chosen: list[str] = []
    for word in setting.split(","):
        named = _cards_named(word.strip(), by_index)
        if len(named) != 1:
            break
        if named[0] not in chosen:
            chosen.append(named[0])
    return chosen


def _cards_named(word: str, by_index: Mapping[str, str]) -> list[str]:
    if word.startswith("GPU-"):
        return [uuid for uuid in by_index.values() if uuid.startswith(word)]
    if word in by_index:
        return [by_index[word]]
    return []


@contextmanager
def take_card(uuids: Sequence[str], sleep: Callable[[float], object]) -> Iterator[str]:
    """Waits until no cell on this host has one of these cards, and holds that one. Yields its UUID.

    Runs, workers and bundles all take this lock, whatever their user, cache or TMPDIR. It ends with its process.
    """
    while True:
        for uuid in uuids:
            descriptor = _open_lock(uuid)
            try:
                if _try_lock(descriptor):
                    yield uuid
                    return
            finally:
                os.close(descriptor)
        sleep(0.05)


def _try_lock(descriptor: int) -> bool:
    import fcntl  # which Windows lacks

    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def _open_lock(uuid: str) -> int:
    """Opens the card's lock file, which another user may have made."""
    folder = "/tmp" if os.access("/tmp", os.W_OK) else "/dev/shm"
    path = f"{folder}/compatgrid-{uuid}.lock"
    with suppress(FileExistsError):
        descriptor = os.open(path, os.O_RDONLY | os.O_CREAT | os.O_EXCL)
        os.fchmod(descriptor, 0o444)  # for every user, whatever the umask
        return descriptor
    return os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
