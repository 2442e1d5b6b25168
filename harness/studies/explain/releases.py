"""Asks the index which releases exist, so that `explain` can name those that were never tried."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from harness.errors import CompatgridError, Unrunnable
from harness.model.axes import is_package
from harness.model.record import Record
from harness.results.recipes import cell_of
from harness.studies.explain.reach import Releases

log = logging.getLogger(__name__)


@contextmanager
def open_releases(*, offline: bool) -> Iterator[Releases]:
    """The rule does not depend on the index, so one that is down only causes a warning."""
    if offline:
        yield lambda name, record: None
        return
    from harness.resolve.catalog import open_catalog

    with open_catalog() as catalog:

        def releases(name: str, record: Record) -> list[str] | None:
            nonlocal offline
            if offline or not is_package(name):
                return None
            try:
                return [release.version for release in catalog.releases(name, cell_of(record, Path()))] or None
            except (Unrunnable, ValueError):  # no such build of cupy; a setting from a later release
                return None
            except CompatgridError as error:
                log.warning("%s\nThe releases that were never tried are not listed; --offline skips asking.", error)
                offline = True
                return None

        yield releases
