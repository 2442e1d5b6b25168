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
            raise UsageError("--bake builds Docker images, so it cannot be used with --backend local; drop one of them")
        return local
    docker = DockerExecutor(store, capacity, bake=bake)
    try:
        for image in base_images if backend == "auto" and not bake else ():
            docker.host(image)
    except HarnessError as error:
        log.warning(
            "Running locally, where scenarios can reach the network and your files, because Docker cannot be used: %s",
            error,
        )
        return local
    return docker
