"""Gives pytest the code that rewriter.py has made for a file, where pytest would make exactly that code again."""

import _imp
import marshal
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_open, _stat = open, os.stat  # tests may mock these


def compiles_as_usual() -> bool:
    ast = sys.modules["ast"]
    own_parser = getattr(ast.parse, "__globals__", None) is vars(ast)
    return own_parser and isinstance(compile, type(_imp.lock_held)) and not sys.flags.optimize


def watch(module: "Any", work: str, site: str, noted: "list[str]") -> None:
    """The module is pytest's rewriter. `noted` gets the names of the files that it is asked for."""
    rewrite, rewriter = getattr(module, "_rewrite_test", None), getattr(module, "AssertionRewriter", None)
    if not (rewrite and rewriter) or getattr(rewrite, "__code__", watch.__code__).co_varnames[:2] != ("fn", "config"):
        return
    folder = os.path.normpath(f"{site}/../../../../job/rewritten")

    def rewrite_or_load(fn: "Any", config: "Any") -> "Any":
        path = str(fn)
        names = [top + path[len(at) :] for top, at in (("work", work), ("site", site)) if path.startswith(at + "/")]
        # A plugin or a .pth file may have changed how pytest rewrites, or how Python compiles.
        if names and (vars(module), dict(vars(rewriter))) == untouched and compiles_as_usual():
            try:
                if not config.getini("enable_assertion_pass_hook"):
                    noted.append(names[0])
                    with _open(f"{folder}/{names[0]}", "rb") as shared, _open(path, "rb") as own:
                        source, stamp, code = marshal.loads(shared.read())
                        if own.read() == source:
                            _imp._fix_co_filename(code, path)  # type: ignore[attr-defined]
                            return stamp or _stat(path), code
            except Exception:
                pass  # there is none
        return rewrite(fn, config)

    module._rewrite_test = rewrite_or_load
    untouched = dict(vars(module)), dict(vars(rewriter))
