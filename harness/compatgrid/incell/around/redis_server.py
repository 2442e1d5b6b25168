"""A cell's Redis."""

import os
import shutil
import signal

TYPE_CHECKING = False
if TYPE_CHECKING:
    from compatgrid.incell.around import loopback, server_process
else:
    import loopback
    import server_process


class RedisServer(server_process.ServerProcess):
    name = "redis"
    programs = ("redis-*",)
    stop_signal = signal.SIGKILL
    ready_words = "ready to accept connections"

    def start(self, saved: str) -> None:
        if os.path.exists(saved):
            shutil.copyfile(saved, self.folder + "/dump.rdb")
        self.launch("redis-server", "--port", str(self.port), "--bind", *loopback.addresses(), "--save", "")

    def save(self, saved: str) -> None:
        self.run_tool("could not save the data of `setup`", "redis-cli", "-p", str(self.port), "--rdb", saved)

    def variables(self) -> "dict[str, str]":
        return {"REDIS_URL": f"redis://127.0.0.1:{self.port}/0"}
