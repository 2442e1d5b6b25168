"""Opens a runner on this host, and closes it so that nothing is left running."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from harness.cache import Cache, cache_root
from harness.execute.choose import choose_backend
from harness.execute.store.environment import Store
from harness.index.client import Index
from harness.index.config import read_index_config
from harness.model.settings import DEFAULT_BASE_IMAGE
from harness.pipeline.runner import CellRunner
from harness.run_context import RunContext

MEMORY_PER_JOB = 2 * 1024**3


def default_jobs() -> int:
    """A job for each core that we may use, while memory lasts. Cards have a queue of their own."""
    cores = len(os.sched_getaffinity(0))
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    with suppress(OSError, ValueError):  # inside a container
        quota, period = Path("/sys/fs/cgroup/cpu.max").read_text().split()
        cores = min(cores, round(int(quota) / int(period)))
    with suppress(OSError, ValueError):
        memory = min(memory, int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return max(1, min(cores, round(memory / MEMORY_PER_JOB)))


@contextmanager
def open_runner(
    results: Path,
    *,
    backend: str = "auto",
    bake: bool = False,
    jobs: int | None = None,
    rerun: bool = False,
    base_images: Iterable[str] = (DEFAULT_BASE_IMAGE,),
) -> Iterator[CellRunner]:
    context, config = RunContext(), read_index_config()
    with Cache(cache_root()) as cache:
        index = Index(config, cache, context)
        store = Store(cache, index, context)
        try:
            chosen = choose_backend(backend, base_images, store, context, config.certificates, bake=bake)
            jobs = jobs or default_jobs()
            yield CellRunner(
                store=store, index=index, backend=chosen, context=context, results=results, jobs=jobs, rerun=rerun
            )
        finally:
            context.stop()
            store.wheels.close()
