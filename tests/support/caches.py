"""Caches of a test's own, which start with what the shared one already knows of Python."""

import shutil

from compatgrid.base.cache import Cache
from compatgrid.base.run_context import RunContext
from compatgrid.model.target import host_platform
from compatgrid.resolve.runtime import RuntimeSolver
from compatgrid.store.prefixes import Prefixes
from tests.support.scripts import PYTHON


def seed(cache, shared, *, installed):
    """Spares a cache the solving of the usual Python, and with `installed` also its download and compiling."""
    with Cache(shared / "v1") as source:
        runtime = RuntimeSolver(source).python(PYTHON, host_platform(), past=False)
        shutil.copytree(source.root / "runtime-locks", cache / "v1/runtime-locks")
        if installed:
            prefix = Prefixes(source, RunContext()).on_host(runtime)
            shutil.copytree(prefix, cache / "v1/runtimes" / prefix.name, symlinks=True)
    return cache
