"""The conda channel that runtimes come from."""

import os
import re
import ssl
import threading
from collections.abc import Coroutine, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from compatgrid.base.cache import Cache
from compatgrid.base.errors import HarnessError
from compatgrid.index.config import read_index_config

if TYPE_CHECKING:
    import rattler

T = TypeVar("T")
_changing_variable = threading.Lock()


def channel() -> str:
    return os.environ.get("COMPATGRID_CHANNEL") or "conda-forge"


def run_rattler(work: Coroutine[Any, Any, T], doing: str) -> T:
    """Runs one of rattler's coroutines. Any failure but the solver's own becomes a HarnessError."""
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


def conda_client(cache: Cache) -> "rattler.Client":
    """Returns a client that trusts the CA bundle in pip's or uv's settings, as well as the usual certificates."""
    import rattler

    with _trusting(read_index_config().certificates, cache):
        return rattler.Client.default_client(timeout=900)


@contextmanager
def _trusting(bundle: str | None, cache: Cache) -> Iterator[None]:
    """Adds a CA bundle to SSL_CERT_FILE for the block. rattler takes one in no other way, as it makes a client.

    The usual certificates stay, since a bundle for a private index need not vouch for conda-forge.
    """
    before = os.environ.get("SSL_CERT_FILE")
    if not bundle or bundle == before or not os.path.isfile(bundle):
        yield
        return
    from requests.utils import DEFAULT_CA_BUNDLE_PATH

    usual = ssl.get_default_verify_paths().cafile or DEFAULT_CA_BUNDLE_PATH
    joined = cache.scratch / "conda-certificates.pem"
    with _changing_variable:
        if not joined.exists():
            joined.write_bytes(Path(usual).read_bytes() + b"\n" + Path(bundle).read_bytes())
        os.putenv("SSL_CERT_FILE", joined)  # which leaves os.environ alone, since other threads read that
        try:
            yield
        finally:
            if before is None:
                os.unsetenv("SSL_CERT_FILE")
            else:
                os.putenv("SSL_CERT_FILE", before)
