"""Picks the executor for a back end's name."""

import logging
from collections.abc import Iterable

from compatgrid.backends.docker.executor import DockerExecutor
from compatgrid.backends.local import LocalExecutor
from compatgrid.base.errors import HarnessError, UsageError
from compatgrid.store.store import Store

log = logging.getLogger(__name__)

ISOLATED = "isolated"  # takes the place of `auto` for other people's code: Docker, or nothing runs


def for_strangers(backend: str) -> str:
    """Returns the back end for other people's code, which runs outside Docker only if the user asked for `local`."""
    return ISOLATED if backend == "auto" else backend


def choose_executor(
    store: Store, backend: str, base_images: Iterable[str], *, bake: bool = False, capacity: int | None = None
) -> DockerExecutor | LocalExecutor:
    """Returns the executor of this back end.

    `auto` takes Docker where an engine answers and the base images can be had. No other name ever falls back.
    """
    local = LocalExecutor(store, capacity)  # it refuses a host on which no cell can run
    if backend == "local":
        if bake:
            raise UsageError("--bake builds Docker images, so it cannot be used with --backend local; drop one of them")
        return local
    docker = DockerExecutor(store, capacity, bake=bake)
    if backend == "docker" or bake:
        return docker
    try:
        for image in base_images:
            docker.host(image)
    except HarnessError as error:
        if backend == ISOLATED:
            raise HarnessError(
                "a dependent's tests are other people's code, which runs outside Docker only with --backend local,"
                f" and Docker cannot be used: {error}"
            ) from None
        log.warning(
            "Running locally, where scenarios can reach the network and your files, because Docker cannot be used: %s",
            error,
        )
        return LocalExecutor(store, capacity)  # anew, since the store asks the last one made how much room a job takes
    return docker
