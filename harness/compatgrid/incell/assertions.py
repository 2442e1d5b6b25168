"""Spares pytest the rewriting of a file's assertions, where a clean job has done that to the same text.

In a cell, process_report.py calls `watch`. The clean job runs this file, among texts that are named by their digests.
Whatever is at all unusual is left to pytest: another interface, a patched rewriter, -O, or a file that warns.
"""

import ast
import builtins
import marshal
import os
import sys
import types
from hashlib import sha256

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

PASS_HOOK = "enable_assertion_pass_hook"  # the one setting that the rewriter reads
CODE_SUFFIX = ".code"
TEXT_SUFFIX = ".text"

# The real function, since a test may leave it mocked.
_open = open


def is_supported(module: "Any") -> bool:
    """Whether `_pytest.assertion.rewrite` has the function that this file knows, as it does from pytest 5."""
    function = getattr(module, "_rewrite_test", None)
    if not function or sys.version_info < (3, 8) or sys.flags.optimize:
        return False
    code = function.__code__
    takes_file_and_config = code.co_varnames[: code.co_argcount] == ("fn", "config")
    return takes_file_and_config and {"ast", "rewrite_asserts", "compile"} <= set(code.co_names)


def watch(module: "Any", stored: str, reports: str) -> None:
    """Has pytest take code from the folder `stored`, and notes in `reports` each text that was not there."""
    if not is_supported(module):
        return
    rewrite = module._rewrite_test
    rewriter = file_digest(module.__file__)

    def rewrite_or_take(fn: "Any", config: "Any") -> "Any":
        __tracebackhide__ = True  # from the report of a syntax error
        code = None
        try:
            if rewriting_functions(module) == unpatched and not config.getini(PASS_HOOK):
                code = stored_code(str(fn), rewriter, stored, reports)
        except (OSError, ValueError, EOFError, TypeError):
            pass
        if code is None:
            return rewrite(fn, config)
        return with_result(rewrite, code)(fn, config)

    module._rewrite_test = rewrite_or_take
    unpatched = rewriting_functions(module)


def rewriting_functions(module: "Any") -> "list[object]":
    """Returns all that a plugin could replace, to have files rewritten otherwise."""
    values = [*vars(module).values(), *vars(module.AssertionRewriter).values(), ast.parse, builtins.compile]
    return [value for value in values if callable(value)]


def stored_code(path: str, rewriter: str, stored: str, reports: str) -> "types.CodeType | None":
    """Returns what the rewriter with this digest made of a file's text. If nothing is stored, it notes the text."""
    digest = file_digest(path)
    try:
        with _open(f"{stored}/{digest}{CODE_SUFFIX}", "rb") as stream:
            made_by, code = marshal.loads(stream.read())
    except FileNotFoundError:
        with _open(f"{reports}/rewritten-{digest}", "wb"):
            return None
    return at_path(code, path) if made_by == rewriter else None


def file_digest(path: str) -> str:
    with _open(path, "rb") as stream:
        return sha256(stream.read()).hexdigest()


def at_path(code: types.CodeType, path: str) -> types.CodeType:
    """Returns the code as it would be if it had been compiled from this path."""
    constants = []
    for constant in code.co_consts:
        constants.append(at_path(constant, path) if isinstance(constant, types.CodeType) else constant)
    return code.replace(co_filename=path, co_consts=tuple(constants))


def with_result(rewrite: "Any", code: types.CodeType) -> "Any":
    """Returns a copy of pytest's function that skips parsing, rewriting and compiling, and takes this code.

    The function also returns what vouches for its cached file, which differs between pytest's releases.
    """
    skipped = {
        "ast": types.SimpleNamespace(parse=lambda *_, **__: None),
        "rewrite_asserts": lambda *_, **__: None,
        "compile": lambda *_, **__: code,
    }
    return types.FunctionType(rewrite.__code__, {**rewrite.__globals__, **skipped})


class DefaultConfig:
    """Stands for pytest's configuration in the clean job. A release that asks for more than this gets an error."""

    def getini(self, name: str) -> bool:
        return {PASS_HOOK: False}[name]


def rewrite_all(folder: str, output: str) -> None:
    """Writes the code of each text in the folder. One that warns or fails gets none, so each cell meets that itself."""
    import warnings
    from importlib import import_module
    from pathlib import Path

    module = import_module("_pytest.assertion.rewrite")
    if not is_supported(module):
        return
    rewriter = file_digest(str(module.__file__))
    warnings.simplefilter("error")
    for text in Path(folder).glob(f"*{TEXT_SUFFIX}"):
        try:
            _, code = module._rewrite_test(text, DefaultConfig())
        except Exception:
            continue
        data = marshal.dumps((rewriter, at_path(code, "")))
        if text.stem.encode() not in data:  # or else the code depends on its file's name
            Path(output, text.stem + CODE_SUFFIX).write_bytes(data)


if __name__ == "__main__":
    rewrite_all(os.getcwd(), os.environ["COMPATGRID_DATA"])
