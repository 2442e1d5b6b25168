"""The conda channel that runtimes come from."""

import os
import re
from collections.abc import Coroutine
from typing import TYPE_CHECKING, Any, TypeVar

from compatgrid.base.errors import HarnessError

if TYPE_CHECKING:
    import rattler

T = TypeVar("T")


def channel() -> str:
    return os.environ.get("COMPATGRID_CHANNEL") or "conda-forge"


def run_rattler(work: Coroutine[Any, Any, T], doing: str) -> T:
    import asyncio

    from rattler.exceptions import SolverError

    try:
        return asyncio.run(work)
    except SolverError:
        raise
    except Exception as error:  # its errors have no base class
        cause = re.sub(r"\w+://\S+", "the channel", " ".join(str(error).split()))
        raise HarnessError(
            f"{doing} failed: {cause}", way_out="check the network, the disk and COMPATGRID_CHANNEL"
        ) from None


def conda_client() -> "rattler.Client":
    import rattler

    return rattler.Client.default_client(timeout=900)
