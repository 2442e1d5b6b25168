"""Picks the back end."""

import logging
from collections.abc import Iterable

from harness.errors import HarnessError, UsageError
from harness.execute.cell_folder import Backend
from harness.execute.local import LocalExecutor
from harness.execute.store.environment import Store
from harness.model.target import host_platform
from harness.run_context import RunContext

log = logging.getLogger(__name__)


def choose_backend(
    wanted: str, base_images: Iterable[str], store: Store, context: RunContext, certificates: str | None, *, bake: bool
) -> Backend:
    """`auto` takes Docker where an engine answers and the base images can be had. `docker` never falls back."""
    host_platform()
    if wanted not in ("auto", "docker", "local"):
        raise UsageError(f"{wanted!r} is no back end; choose from auto, docker, local")
    if wanted == "local":
        if bake:
            raise UsageError("--bake builds Docker images; drop it, or --backend local")
        return LocalExecutor(store, context, certificates)

    from harness.execute.docker.executor import DockerExecutor

    backend = DockerExecutor(store, context, certificates, bake=bake)
    try:
        for image in base_images if wanted == "auto" and not bake else ():
            backend.host(image)
    except HarnessError as error:
        log.warning("Running locally, with the network and your files open to scenarios: %s", error)
        return LocalExecutor(store, context, certificates)
    return backend
