"""Calls a function as soon as one of some modules has been imported. It imports none of them itself."""

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Container
    from typing import Any


def after_import(names: "Container[str]", callback: "Callable[[Any], None]") -> None:
    """Calls `callback` with each of these modules, once it has been imported.

    The callback gets the module before its importer does, so it may still change what the module holds.
    """
    sys.meta_path.insert(0, _WatchingFinder(names, callback))


class _WatchingFinder:
    """An import hook that lets the other finders find a module, and wraps the loader that they give."""

    def __init__(self, names: "Container[str]", callback: "Callable[[Any], None]") -> None:
        self.names = names
        self.callback = callback
        self.searching: "set[str]" = set()  # our own search comes back to this finder, which must then stand aside

    def find_spec(self, name: str, path: object = None, target: object = None) -> "Any":
        if name not in self.names or name in self.searching:
            return None
        import importlib.util

        self.searching.add(name)
        try:
            spec: "Any" = importlib.util.find_spec(name)
        finally:
            self.searching.discard(name)
        if spec is None or spec.loader is None:
            return spec
        execute = spec.loader.exec_module

        def execute_and_call(module: "Any") -> None:
            del spec.loader.exec_module  # the loader has its own method again
            execute(module)
            self.callback(module)

        spec.loader.exec_module = execute_and_call
        return spec

    def invalidate_caches(self) -> None:
        pass
