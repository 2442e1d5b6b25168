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
    """Reads and checks an address, or a scheduler file's. With no scheme, it is TLS if Dask has certificates."""
    is_address = re.fullmatch(r"(\w+://.*|[^/]+:\d+)", text)
    address = text if is_address else _read_scheduler_file(Path(text))
    if "://" not in address:
        scheme = "tls" if has_tls else "tcp"
        address = f"{scheme}://{address}"

    if not _is_well_formed(address):
        raise UsageError(f"--cluster: that is not a scheduler's address; {FORMS}")
    if is_exposed(address) and not allow_unencrypted:
        raise UsageError(
            f"--cluster {visible(address)} is not encrypted, so whoever reaches it can read your secrets and run code"
            f" on its workers; {INSIST}"
        )
    if urlsplit(address).scheme == "tls" and not has_tls:
        raise UsageError(
            f"--cluster {visible(address)} needs certificates; set ca-file, client.cert and client.key under"
            " distributed.comm.tls in Dask's configuration"
        )
    return address


def _is_well_formed(address: str) -> bool:
    """Whether it is TCP or TLS, with a host and a port, and without a login."""
    try:
        parts = urlsplit(address)
        has_host_and_port = bool(parts.hostname and parts.port)
    except ValueError:
        return False
    return parts.scheme in ("tcp", "tls") and has_host_and_port and "@" not in parts.netloc


def is_exposed(address: str) -> bool:
    """Whether it is neither encrypted nor on loopback. No name but localhost is trusted to stay on loopback."""
    parts = urlsplit(address)
    if parts.scheme == "tls":
        return False
    try:
        return not ipaddress.ip_address(parts.hostname or "").is_loopback
    except ValueError:  # it is a name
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
