"""Compiles files of an unpacked wheel into another folder.

python compiler.py WHEEL_FOLDER OUTPUT_FOLDER < {"path": [size, mtime in nanoseconds, mode]}
"""

import importlib.util
import json
import marshal
import os
import struct
import sys
import warnings


def bytecode(source: bytes, name: str, mtime: int) -> bytes:
    """Empty for a file that warns or fails. Each cell then compiles it, and meets that as a fresh install would."""
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        try:
            code = compile(source, name, "exec", dont_inherit=True)
        except Exception:
            return b""
    flags = b"" if sys.hexversion < 0x03070000 else bytes(4)
    return importlib.util.MAGIC_NUMBER + flags + struct.pack("<II", mtime, len(source)) + marshal.dumps(code)


def main(wheel: str, output: str) -> None:
    for name, (size, mtime, _) in json.load(sys.stdin).items():
        with open(os.path.join(wheel, name), "rb") as stream:
            source, found = stream.read(), os.fstat(stream.fileno())
        if (found.st_size, found.st_mtime_ns) != (size, mtime):
            sys.exit(f"{name} has changed")
        target = importlib.util.cache_from_source(os.path.join(output, name))
        os.makedirs(os.path.dirname(target), exist_ok=True)
        with open(target, "wb") as compiled:
            compiled.write(bytecode(source, name, mtime // 10**9))


if __name__ == "__main__":
    main(*sys.argv[1:])
