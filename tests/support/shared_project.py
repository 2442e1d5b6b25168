"""For a costly run that several tests share through a module-scoped fixture.

Mark such tests with `xdist_group`, or each worker makes the run anew.
"""

from contextlib import closing, contextmanager

from tests.support.cli import Cli
from tests.support.index import LocalIndex


@contextmanager
def shared_project(tmp_path_factory, shared_cache):
    """Yields what the fixtures `cli` and `index` give to a single test."""
    with closing(LocalIndex()) as index:
        yield Cli(tmp_path_factory.mktemp("project"), shared_cache, index.url), index
