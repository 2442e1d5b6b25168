"""Caches of a test's own, which start with what the shared one already knows of Python."""

import shutil

from harness.cache import Cache
from harness.execute.store.prefixes import Prefixes
from harness.model.target import host_platform
from harness.resolve.runtime import RuntimeSolver
from harness.run_context import RunContext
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
