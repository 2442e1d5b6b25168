"""The connection to a Dask scheduler. Every call is a future that any thread may wait for, or cancel."""

import asyncio
import logging
import re
import secrets
import time
import warnings
from collections.abc import Callable, Coroutine, Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager, suppress
from typing import Any

import dask
from dask.utils import parse_timedelta
from distributed import Client, Security
from distributed.versions import VersionMismatchWarning

from compatgrid.backends.cluster import calls
from compatgrid.base.errors import HarnessError, Interrupted, UsageError

LEAST_PATIENCE = 11  # with less, Dask opens no connection


class _Client(Client):  # type: ignore[misc]
    """A client that gives up in time.

    Dask's own waits for ever at a port that accepts and is silent, and for a minute at exit if it has failed.
    """

    def start(self, **options: Any) -> None:
        try:
            super().start(callback_timeout=self._timeout + 1, **options)
        except BaseException:
            self.end()
            raise

    def end(self) -> None:
        with suppress(Exception):
            self.close(timeout=2)
        self.status = "closed"


class Link:
    def __init__(self, client: Client, address: str, patience: float) -> None:
        self._client = client
        self.address = address
        self.patience = patience

    def workers(self) -> dict[str, Any]:
        """Returns the running workers' facts, by address. Raises OSError if the scheduler is lost."""

        async def ask() -> Any:
            return await self._client.scheduler.identity(n_workers=-1)

        answer = self._start(ask())
        deadline = time.monotonic() + self.patience
        while not wait([answer], 0.2).done:
            if self._client.status != "running" or time.monotonic() >= deadline:
                break
        is_unanswered = answer.cancel()
        if is_unanswered or answer.exception() or self._client.status != "running":
            raise OSError
        found = answer.result()["workers"]
        return {address: facts for address, facts in found.items() if facts["status"] == "running"}

    def call(self, worker: str, function: Callable[..., object], *arguments: object) -> Future[Any]:
        """Calls a function on a worker at once, outside of Dask's tasks."""

        async def call() -> Any:
            return (await self._client.run(function, *arguments, workers=[worker]))[worker]

        return self._start(call())

    def submit(self, worker: str, request: calls.Message) -> Future[Any]:
        """Runs a job on this worker, as a Dask task."""

        async def submit() -> Any:
            key = f"compatgrid-{secrets.token_hex(16)}"
            task = self._client.submit(calls.run_job, request, key=key, workers=[worker])
            try:
                return await task
            finally:
                task.release()

        return self._start(submit())

    def check_scheduler(self) -> None:
        """Raises HarnessError unless the scheduler can import compatgrid, which it needs to unpickle each task."""

        async def call() -> Any:
            return await self._client.run_on_scheduler(calls.release)

        try:
            self._start(call()).result(self.patience)
        except ImportError:
            raise HarnessError(
                f"the scheduler at {self.address} cannot import compatgrid; install compatgrid[cluster] there too"
            ) from None
        except Exception as error:
            raise HarnessError(f"the scheduler at {self.address} could not run compatgrid's code: {error!r}") from None

    def _start(self, work: Coroutine[Any, Any, Any]) -> Future[Any]:
        try:
            return asyncio.run_coroutine_threadsafe(work, self._client.loop.asyncio_loop)
        except RuntimeError:  # the run has ended, and closed the loop
            work.close()
            raise Interrupted from None


def read_patience() -> float:
    """Returns the seconds of silence after which the other side counts as lost."""
    with suppress(ValueError, KeyError, TypeError):
        seconds = float(parse_timedelta(dask.config.get("distributed.comm.timeouts.tcp")))
        if seconds >= LEAST_PATIENCE:
            return seconds
    raise UsageError(f"Dask's setting distributed.comm.timeouts.tcp must be {LEAST_PATIENCE}s or more")


def read_security() -> Security:
    try:
        return Security()
    except (TypeError, ValueError) as error:
        raise _bad_tls(error) from None


def _bad_tls(error: Exception) -> UsageError:
    return UsageError(f"Dask's settings under distributed.comm.tls cannot be used: {error}")


@contextmanager
def connect(address: str, security: Security, patience: float) -> Iterator[Link]:
    try:
        context = security.get_connection_args("client")["ssl_context"]
        if address.startswith("tls:") and not context:
            raise ValueError("set client.cert and client.key, as well as ca-file")
    except (OSError, TypeError, ValueError) as error:
        raise _bad_tls(error) from None
    try:
        client = _Client(address, security=security, set_as_default=False, direct_to_workers=False, name="compatgrid")
    except Exception as error:  # for bad settings, Dask raises all kinds
        cause = _why_not_connected(error)
        fix = "check the address, and that both sides use the same TLS settings"
        raise HarnessError(f"cannot connect to a Dask scheduler at {address}: {cause}; {fix}") from None
    try:
        link = Link(client, address, patience)
        link.check_scheduler()
        yield link
    finally:
        client.end()


def _why_not_connected(error: Exception) -> str:
    if isinstance(error, TimeoutError):
        return "it does not answer"
    cause = error.__cause__ or error
    if isinstance(cause, MemoryError):  # Dask took the first bytes for a message's length
        return "another kind of server answers there"
    return re.sub(r"^in <.*?>: ", "", str(cause))


@contextmanager
def quiet_dask() -> Iterator[None]:
    """Silences Dask, which logs a traceback for each lost connection, and warns of the different Pythons we allow."""
    loggers = [logging.getLogger(name) for name in ("distributed", "distributed.client", "tornado.application")]
    levels = [logger.level for logger in loggers]
    warnings.filterwarnings("ignore", category=VersionMismatchWarning)
    for logger in loggers:
        logger.setLevel(logging.CRITICAL + 1)
    try:
        yield
    finally:
        for logger, level in zip(loggers, levels, strict=True):
            logger.setLevel(level)
