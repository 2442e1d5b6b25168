"""The connection to a Docker engine, and the containers that this run has in it."""

import os
import secrets
import socket
import threading
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import cached_property
from typing import TYPE_CHECKING, Any

from compatgrid.base.cache import Cache
from compatgrid.base.digests import digest
from compatgrid.base.errors import HarnessError
from compatgrid.base.run_context import Once, RunContext
from compatgrid.base.text import without_credentials
from compatgrid.index.config import PROXY_VARIABLES
from compatgrid.standalone.answers import OnLive, without_live_output

if TYPE_CHECKING:
    import docker
    from docker.models.containers import Container

CACHE_LABEL = "compatgrid.cache"
OWNER_LABEL = "compatgrid.owner"
GRACE_SECONDS = 4  # for a container with a `stop_signal` of its own
# The SDK goes back to the user's configuration if it is given an empty one.
NO_LOGINS = '{"auths": {"registry.invalid": {}}}'


def network_mode() -> str | None:
    """Returns the user's network for builds and networked jobs. `host` suits a proxy that containers cannot reach."""
    return os.environ.get("COMPATGRID_DOCKER_NETWORK") or None


def proxy_variables() -> dict[str, str]:
    """Returns this host's settings for a proxy, which apt needs within Docker too."""
    return {name: os.environ[name] for name in PROXY_VARIABLES if name in os.environ}


class Engine:
    def __init__(self, cache: Cache, context: RunContext) -> None:
        self._cache = cache
        self._context = context
        self.labels = {CACHE_LABEL: digest(socket.gethostname(), cache.root)[:16]}
        self._threads = threading.local()
        self._cleared: Once[None] = Once()

    @property
    def client(self) -> "docker.DockerClient":
        """This thread's client. Each has its own, since the SDK's client is not safe to share."""
        import docker

        if not hasattr(self._threads, "client"):
            try:
                self._threads.client = docker.from_env(timeout=120)
            except (docker.errors.DockerException, OSError) as error:
                if "Permission" in str(error):
                    raise HarnessError(
                        "this user has no permission to use Docker",
                        way_out="join the docker group, or use rootless Docker",
                    ) from None
                raise HarnessError("no Docker engine answers", way_out="start one, or set DOCKER_HOST") from None
        client: docker.DockerClient = self._threads.client
        return client

    @property
    def is_remote(self) -> bool:
        return self.client.api.base_url != "http+docker://localhost"

    @cached_property
    def title(self) -> str:
        """The engine's name and version, such as `Podman 4.3.1`."""
        with self.doing("asking for its version"):
            version = self.client.version()
        components = version.get("Components") or ()
        is_podman = any("Podman" in component["Name"] for component in components)
        name = "Podman" if is_podman else "Docker"
        return f"{name} {version['Version']}"

    @cached_property
    def has_selinux(self) -> bool:
        with self.doing("asking about its security"):
            security_options = self.client.info().get("SecurityOptions") or ()
        return any("name=selinux" in option for option in security_options)

    @contextmanager
    def without_logins(self) -> Iterator[None]:
        """Hides the user's registry logins from this thread's client.

        For every build the SDK asks each credential helper, and fails if one is gone. Ours pull nothing.
        """
        with self._cache.temporary() as folder:
            (folder / "config.json").write_text(NO_LOGINS)
            self.client.api.reload_config(str(folder / "config.json"))
        try:
            yield
        finally:
            self.client.api.reload_config()

    @contextmanager
    def doing(self, what: str) -> Iterator[None]:
        """Turns the engine's errors in the block into a HarnessError that says what was being done."""
        import docker
        import requests
        import urllib3

        try:
            yield
        except docker.errors.APIError as error:
            cause = without_credentials(str(error.explanation or error.status_code))
            raise HarnessError(f"Docker failed {what}: {cause}") from None
        except (
            docker.errors.DockerException,
            requests.RequestException,
            urllib3.exceptions.HTTPError,
            ConnectionError,
        ):
            raise HarnessError(f"the Docker engine stopped answering while {what}") from None

    @contextmanager
    def container(self, image: str, command: Sequence[str], **options: Any) -> Iterator["Container"]:
        """Creates a container without starting it, and removes it whatever happens."""
        from docker.types import LogConfig

        self._cleared.get(None, self.clear_orphans)
        labels = self.labels | {OWNER_LABEL: self._cache.owner}
        name = f"compatgrid-{secrets.token_hex(8)}"
        options = {"name": name, "stop_signal": "SIGKILL", **options}
        # SELinux denies mounts and cards. Relabelling instead would change files that the cache shares by links.
        reaches_host = any(options.get(option) for option in ("mounts", "runtime", "device_requests"))
        if reaches_host and self.has_selinux:
            options["security_opt"] = [*options.get("security_opt", ()), "label=disable"]
        with self._context.on_stop(lambda: self._stop(name)), self.doing("running a container"):
            container = self.client.containers.create(
                image, list(command), entrypoint=[""], labels=labels, log_config=LogConfig(type="json-file"), **options
            )
            try:
                self._context.check()
                yield container
            finally:
                self._remove(str(container.id))

    def wait(self, container: "Container", seconds: float, on_live: OnLive | None = None) -> tuple[str, str]:
        """Runs the container. Returns its standard output, and its standard error if it failed.

        `on_live` gets the job's output as it comes, from a runner that was given --live.
        """
        following = _follow(container, on_live) if on_live else None
        container.start()
        code = container.wait(timeout=seconds)["StatusCode"]
        if following:
            output = following.result()
        else:
            output = container.logs(stderr=False).decode(errors="replace")
        if code == 0:
            return output, ""
        errors = container.logs(stdout=False).decode(errors="replace")
        return output, f"{errors} (the container ended with code {code})"

    def clear_orphans(self) -> None:
        """Removes the containers of runs that were killed. Those of another cache cannot be told dead, and stay."""
        with self.doing("listing containers"):
            found = self.client.api.containers(all=True, filters={"label": f"{CACHE_LABEL}={self.labels[CACHE_LABEL]}"})
        living = self._cache.living_owners()
        for item in found:
            owner = item["Labels"].get(OWNER_LABEL)
            if owner and owner not in living:
                self._remove(item["Id"])

    def _stop(self, container: str) -> None:
        with suppress(HarnessError), self.doing("stopping"):
            self.client.api.stop(container, timeout=GRACE_SECONDS)
        self._remove(container)

    def _remove(self, container: str) -> None:
        with suppress(HarnessError), self.doing("removing a container"):  # if this fails, the next run does it
            self.client.api.remove_container(container, force=True, v=True)


def _follow(container: "Container", on_live: OnLive) -> Future[str]:
    """Starts to read the output of a container that is about to start. The result is what was not live output."""
    chunks = container.attach(stream=True, stderr=False)
    reader = ThreadPoolExecutor(1, "live")
    rest = reader.submit(without_live_output, _lines_of(chunks), on_live)
    reader.shutdown(wait=False)
    return rest


def _lines_of(chunks: Iterable[bytes]) -> Iterator[str]:
    line = bytearray()
    for chunk in chunks:
        for piece in chunk.splitlines(keepends=True):
            line += piece
            if piece.endswith(b"\n"):
                yield line.decode(errors="replace")
                line.clear()
    yield line.decode(errors="replace")
