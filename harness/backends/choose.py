"""Picks the back end."""

import logging
from collections.abc import Iterable

from harness.activity import Activity
from harness.backends.job import Backend
from harness.backends.local import LocalBackend
from harness.errors import HarnessError, UsageError
from harness.locks.target import host_platform
from harness.store.environment import Store

log = logging.getLogger(__name__)


def choose_backend(
    wanted: str, base_images: Iterable[str], store: Store, activity: Activity, certificates: str | None, *, bake: bool
) -> Backend:
    """`auto` takes Docker where an engine answers and the base images can be had. `docker` never falls back."""
    host_platform()
    if wanted not in ("auto", "docker", "local"):
        raise UsageError(f"{wanted!r} is no back end; choose from auto, docker, local")
    if wanted == "local":
        if bake:
            raise UsageError("--bake builds Docker images; drop it, or --backend local")
        return LocalBackend(store, activity, certificates)

    from harness.backends.docker import DockerBackend

    backend = DockerBackend(store, activity, certificates, bake=bake)
    try:
        for image in base_images if wanted == "auto" and not bake else ():
            backend.host(image)
    except HarnessError as error:
        log.warning("Running locally, with the network and your files open to scenarios: %s", error)
        return LocalBackend(store, activity, certificates)
    return backend
