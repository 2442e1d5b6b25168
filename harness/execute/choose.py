"""Picks the executor for a back end's name."""

import logging
from collections.abc import Iterable

from harness.errors import HarnessError, UsageError
from harness.execute.docker.executor import DockerExecutor
from harness.execute.local import LocalExecutor
from harness.execute.store.environment import Store

log = logging.getLogger(__name__)


def choose_executor(
    store: Store, backend: str, base_images: Iterable[str], *, bake: bool = False, capacity: int | None = None
) -> DockerExecutor | LocalExecutor:
    """`auto` takes Docker where an engine answers and the base images can be had. `docker` never falls back."""
    local = LocalExecutor(store, capacity)  # it refuses a host on which no cell can run
    if backend == "local":
        if bake:
            raise UsageError("--bake builds Docker images; drop it, or --backend local")
        return local
    docker = DockerExecutor(store, capacity, bake=bake)
    try:
        for image in base_images if backend == "auto" and not bake else ():
            docker.host(image)
    except HarnessError as error:
        log.warning("Running locally, with the network and your files open to scenarios: %s", error)
        return local
    return docker
