"""The servers that `services` can start."""

from typing import NamedTuple


class Server(NamedTuple):
    package: str  # on conda-forge
    port: int  # the usual one
    folder: str  # beside the cell's `runtime`. A longer name than nine letters would not fit into a bundle's binaries


SERVERS = {
    "postgresql": Server(package="postgresql", port=5432, folder="svc-pg"),
    "redis": Server(package="redis-server", port=6379, folder="svc-redis"),
}
SERVER_AXES = tuple(f"conda/{server.package}" for server in SERVERS.values())
ANY_PORT = "any"
