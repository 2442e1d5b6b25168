"""Opens a lab on this host, and closes it so that nothing is left running."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from harness.activity import Activity
from harness.backends.choose import choose_backend
from harness.cache import Cache, cache_root
from harness.index.client import Index
from harness.index.config import read_index_config
from harness.matrix.settings import DEFAULT_BASE_IMAGE
from harness.pipeline.lab import Lab
from harness.store.environment import Store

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
def open_lab(
    results: Path,
    *,
    backend: str = "auto",
    bake: bool = False,
    jobs: int | None = None,
    rerun: bool = False,
    base_images: Iterable[str] = (DEFAULT_BASE_IMAGE,),
) -> Iterator[Lab]:
    activity, config = Activity(), read_index_config()
    with Cache(cache_root()) as cache:
        index = Index(config, cache, activity)
        store = Store(cache, index, activity)
        try:
            chosen = choose_backend(backend, base_images, store, activity, config.certificates, bake=bake)
            jobs = jobs or default_jobs()
            yield Lab(
                store=store, index=index, backend=chosen, activity=activity, results=results, jobs=jobs, rerun=rerun
            )
        finally:
            activity.stop()
            store.wheels.close()
