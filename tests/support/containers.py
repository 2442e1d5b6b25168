import docker

from compatgrid.backends.docker.engine import CACHE_LABEL, OWNER_LABEL, Engine
from compatgrid.base.cache import Cache
from compatgrid.base.run_context import RunContext


def containers_of(cli, *, finished=False):
    """The containers of runs with this cache; with `finished`, only of runs that have ended."""
    cache = Cache(cli.cache.resolve() / "v1")
    label = f"{CACHE_LABEL}={Engine(cache, RunContext()).labels[CACHE_LABEL]}"
    living = cache.living_owners() if finished else set()
    found = docker.from_env().api.containers(all=True, filters={"label": label})
    living |= cache.living_owners() if finished else set()
    return [item for item in found if item["Labels"][OWNER_LABEL] not in living]
