"""Rewrites the assertions of the files in this folder as pytest does, into files of the same names in $COMPATGRID_DATA.

It runs as a job of its own, with -S, so that no test, plugin, conftest.py or .pth file has a say in the result.
"""

import _imp
import importlib.util
import marshal
import os
import pathlib
import sys
import warnings

NAME = "a-name-that-no-code-holds"


class Defaults:
    """Stands for pytest's configuration. A pytest that asks for more than this may rewrite each project differently."""

    def getini(self, name: str) -> bool:
        return {"enable_assertion_pass_hook": False}[name]


def rewritten(source: bytes) -> bytes:
    """Empty for a file that warns or fails, or whose code would depend on its path. Each cell rewrites that itself."""
    try:
        rewrite = importlib.import_module("_pytest.assertion.rewrite")
        pathlib.Path(NAME).write_bytes(source)
        with warnings.catch_warnings(record=True) as said:
            warnings.simplefilter("always")
            stamp, code = rewrite._rewrite_test(pathlib.Path(NAME), Defaults())
        _imp._fix_co_filename(code, "")  # type: ignore[attr-defined]
        # With the code, pytest returns the source's hash, or in older releases the file's status.
        if isinstance(stamp, os.stat_result):
            stamp = None
        elif stamp != importlib.util.source_hash(source):
            return b""
        data = marshal.dumps((source, stamp, code))
    except Exception:
        return b""
    return b"" if said or NAME.encode() in data else data


if __name__ == "__main__":
    sys.path += map(str, pathlib.Path(os.environ["VIRTUAL_ENV"]).glob("lib/python*/site-packages"))
    for name in os.listdir():
        pathlib.Path(os.environ["COMPATGRID_DATA"], name).write_bytes(rewritten(pathlib.Path(name).read_bytes()))
