"""The functions that Dask calls on a worker. A scheduler imports them too, so this module loads nothing heavy."""

import asyncio
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

from compatgrid.base.digests import digest, file_digest

_PACKAGE = Path(__file__).parents[2]
_CODE = digest({str(path.relative_to(_PACKAGE)): file_digest(path) for path in _PACKAGE.rglob("*.py")})
_questions = ThreadPoolExecutor(32, "compatgrid")


@dataclass(frozen=True, repr=False)
class Message:
    """JSON, and perhaps a piece of a file. It has no repr, since Dask logs arguments and these may hold secrets."""

    text: str
    data: bytes = b""


def release() -> str:
    """Names this very code. Every release must keep this function, so that it can be told from the others."""
    return f"compatgrid {version('compatgrid')} ({_CODE[:8]})"


def run_job(request: Message) -> Message:
    """Runs a job as a Dask task, which takes one of the worker's threads."""
    return _serve(request, None)


async def ask(request: Message, dask_worker: Any) -> Message:
    """Answers any other request, on threads of our own, so that it need not wait behind a job."""
    return await asyncio.get_running_loop().run_in_executor(_questions, _serve, request, dask_worker)


def renew(session: str) -> tuple[int, int] | None:
    """Keeps a session open. Returns the bytes that it has downloaded and must download, or None if it has ended."""
    module = sys.modules.get("compatgrid.backends.cluster.session")  # an import would block Dask
    sessions = getattr(module, "SESSIONS", {})
    found = sessions.get(session)
    return found.renew() if found else None


def _serve(request: Message, dask_worker: Any) -> Message:
    from compatgrid.backends.cluster.session import serve

    return serve(request, dask_worker)
