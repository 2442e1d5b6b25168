"""Compiles files of unpacked wheels. Cells wait for it to start, so it imports next to nothing.

Each line of standard input is a folder to fill and a list of (name, source, earlier), and is answered when done.
A source is a path with its size and time. `earlier` is None, or the source and the bytecode of that name in another
release, whose code is taken over if the text is the same.
"""

import marshal
import os
import sys
import warnings
from importlib._bootstrap_external import MAGIC_NUMBER

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

HEADER = MAGIC_NUMBER + (b"" if sys.hexversion < 0x03070000 else bytes(4))


def read(path: str, size: int, mtime: int) -> "bytes | None":
    """None if it is not as the store left it."""
    try:
        with open(path, "rb") as stream:
            data, found = stream.read(), os.fstat(stream.fileno())
    except OSError:
        return None
    return data if (found.st_size, found.st_mtime_ns) == (size, mtime) else None


def marshalled(source: bytes, name: str) -> bytes:
    """Empty for a file that warns or fails. Each cell then compiles it, and meets that as a fresh install would."""
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        try:
            return marshal.dumps(compile(source, name, "exec", dont_inherit=True))
        except Exception:
            return b""


def fill(output: str, files: "list[Any]") -> None:
    for name, (path, size, mtime), earlier in files:
        source = read(path, size, mtime)
        if source is None:
            sys.exit(f"{name} has changed")
        old = read(*earlier[1]) if earlier and read(*earlier[0]) == source else None
        code = marshalled(source, name) if old is None else old[len(HEADER) + 8 :]
        folder, file = os.path.split(f"{output}/{name}")
        os.makedirs(f"{folder}/__pycache__", exist_ok=True)
        with open(f"{folder}/__pycache__/{file[:-3]}.{sys.implementation.cache_tag}.pyc", "wb") as stream:
            stream.write(code and HEADER + (mtime // 10**9).to_bytes(4, "little") + size.to_bytes(4, "little") + code)


if __name__ == "__main__":
    for line in sys.stdin:
        fill(*eval(line))
        print("done", flush=True)
