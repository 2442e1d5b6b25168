"""What `--cluster` names, and whether it is safe to talk to."""

import ipaddress
import json
import os
import re
from pathlib import Path
from urllib.parse import urlsplit

from compatgrid.base.errors import UsageError
from compatgrid.base.text import visible

FORMS = "give local, slurm, an address such as tls://head:8786, or a Dask scheduler file"
INSIST = "use Dask's TLS settings, or add --allow-unencrypted on a network that you trust"


def scheduler_address(text: str, *, has_tls: bool, allow_unencrypted: bool) -> str:
    """From an address or a scheduler file. With no scheme, it is TLS if Dask has certificates."""
    address = text if re.fullmatch(r"(\w+://.*|[^/]+:\d+)", text) else _read_scheduler_file(Path(text))
    address = address if "://" in address else f"{'tls' if has_tls else 'tcp'}://{address}"
    try:
        parts = urlsplit(address)
        if not (parts.scheme in ("tcp", "tls") and parts.hostname and parts.port) or "@" in parts.netloc:
            raise ValueError
    except ValueError:
        raise UsageError(f"--cluster: that is not a scheduler's address; {FORMS}") from None
    if is_exposed(address) and not allow_unencrypted:
        raise UsageError(
            f"--cluster {visible(address)} is not encrypted, so whoever reaches it can read your secrets and run code"
            f" on its workers; {INSIST}"
        )
    if parts.scheme == "tls" and not has_tls:
        raise UsageError(
            f"--cluster {visible(address)} needs certificates; set ca-file, client.cert and client.key under"
            " distributed.comm.tls in Dask's configuration"
        )
    return address


def is_exposed(address: str) -> bool:
    """Whether it is neither encrypted nor on loopback. No name but localhost is trusted to stay on loopback."""
    parts = urlsplit(address)
    try:
        return parts.scheme != "tls" and not ipaddress.ip_address(parts.hostname or "").is_loopback
    except ValueError:
        return parts.hostname != "localhost"


def _read_scheduler_file(path: Path) -> str:
    try:
        return str(json.loads(Path(os.path.expanduser(path)).read_bytes())["address"])
    except OSError as error:
        raise UsageError(f"--cluster: cannot read {visible(str(path))!r}: {error.strerror}; {FORMS}") from None
    except (ValueError, KeyError, TypeError):
        raise UsageError(
            f"--cluster: {path} names no scheduler; `dask scheduler --scheduler-file` writes one"
        ) from None
