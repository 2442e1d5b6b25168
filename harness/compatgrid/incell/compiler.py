"""Compiles files of unpacked wheels. Cells wait for it to start, so it imports next to nothing.

Each line of standard input is a folder to fill and a list of (name, path, size, time), and is answered when done.
"""

import marshal
import os
import sys
import warnings
from importlib._bootstrap_external import MAGIC_NUMBER

FLAGS = bytes(4) if sys.hexversion >= 0x03070000 else b""  # none set: the source's time and size vouch for the code


def read(path: str, size: int, mtime: int) -> "bytes | None":
    """Returns a file's content, or None if it is not as the store left it."""
    try:
        with open(path, "rb") as stream:
            data = stream.read()
            found = os.fstat(stream.fileno())
    except OSError:
        return None
    if found.st_size != size or found.st_mtime_ns != mtime:
        return None
    return data


def marshalled(source: bytes, name: str) -> bytes:
    """Compiles a file. The result is empty if that warns or fails, which each cell must then meet for itself."""
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        try:
            return marshal.dumps(compile(source, name, "exec", dont_inherit=True))
        except Exception:
            return b""


def header(size: int, mtime: int) -> bytes:
    """Returns the start of the .pyc file for a source of this size, and this time in nanoseconds."""
    seconds = mtime // 10**9
    return MAGIC_NUMBER + FLAGS + seconds.to_bytes(4, "little") + size.to_bytes(4, "little")


def fill(output: str, files: "list[tuple[str, str, int, int]]") -> None:
    for name, path, size, mtime in files:
        source = read(path, size, mtime)
        if source is None:
            sys.exit(f"{name} has changed")
        code = marshalled(source, name)
        folder, file = os.path.split(f"{output}/{name}")
        module = file[: -len(".py")]
        os.makedirs(f"{folder}/__pycache__", exist_ok=True)
        with open(f"{folder}/__pycache__/{module}.{sys.implementation.cache_tag}.pyc", "wb") as stream:
            if code:  # an empty file marks it as done, and Python ignores that
                stream.write(header(size, mtime) + code)


if __name__ == "__main__":
    for line in sys.stdin:
        fill(*eval(line))
        print("done", flush=True)
