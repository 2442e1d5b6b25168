"""Gives a job its servers, and the variables that say where they are."""

import os
import shutil
from contextlib import ExitStack

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from compatgrid.incell.around import loopback, postgresql_server, redis_server, server_process
else:
    import loopback
    import postgresql_server
    import redis_server
    import server_process

KINDS = {"postgresql": postgresql_server.PostgresqlServer, "redis": redis_server.RedisServer}
SAVED = "data/.compatgrid-services"  # what `setup` left in the servers


class CellServices:
    """The servers of one job. `root` holds the cell's folders, and `folder` is for the servers' files."""

    def __init__(self, job: "dict[str, Any]", root: str, folder: str) -> None:
        self._job = job
        self._root = root
        self._folder = folder
        self._saved = f"{root}/{SAVED}"
        self._servers: "list[server_process.ServerProcess]" = []

    def start(self, cleanup: ExitStack) -> None:
        """Starts the servers, and sets this process's variables. Raises OSError if one does not start."""
        is_private = loopback.make_private()
        ports = loopback.claim_ports(self._job["services"], is_private, cleanup)
        for name in list(os.environ):
            if name.startswith("PG") and name not in self._job["pass_env"]:  # it may name a server of the host's
                del os.environ[name]

        programs = self._folder + "/bin"
        os.mkdir(programs)
        for name, options in self._job["services"].items():
            prefix = os.path.realpath(f"{self._root}/{options['folder']}")
            server = KINDS[name](prefix, f"{self._folder}/{name}", ports[name], is_private, options)
            cleanup.callback(server.stop)
            server.start(f"{self._saved}/{name}")
            server.link_programs(programs)
            os.environ.update(server.variables())
            self._servers.append(server)
        os.environ["PATH"] = os.pathsep.join([programs, *os.get_exec_path()])
        shutil.rmtree(self._saved, ignore_errors=True)

    def finish(self, *, has_failed: bool) -> None:
        """Saves what `setup` has left in the servers. Raises OSError if a job's failure may be a server's doing."""
        for server in self._servers:
            if has_failed:
                server.check()
            elif self._job["is_setup"]:
                os.makedirs(self._saved, exist_ok=True)
                server.save(f"{self._saved}/{server.name}")
