"""Guards the host against packages that the user has not named, since installing one runs its code."""

import logging
from collections.abc import Iterable

from compatgrid.base.errors import HarnessError
from compatgrid.base.text import first_few

log = logging.getLogger(__name__)


def may_install_strangers(*, asked_for: str, in_use: str) -> bool:
    """Takes two back ends. Such packages are allowed in Docker, and where the user has asked for the local one."""
    return in_use == "docker" or asked_for == "local"


class Strangers:
    def __init__(self, *, are_allowed: bool) -> None:
        self.are_allowed = are_allowed
        self._known: set[str] = set()

    def trust(self, names: Iterable[str]) -> None:
        """Notes packages that the user has named, or that those depend on."""
        self._known.update(names)

    def admit(self, names: Iterable[str], named_by: str) -> None:
        """Shows the packages that are about to be installed. Raises HarnessError if that would not be safe."""
        new = sorted(set(names) - self._known)
        if not new:
            return
        if not self.are_allowed:
            raise HarnessError(
                f"Only {named_by} names {first_few(new, 10)}. Such packages are installed only in Docker, which cannot"
                " be used here. If you trust them, add --backend local, or name them with --with."
            )
        log.info("Installing what only %s names: %s", named_by, ", ".join(new))
        self._known.update(new)
