import pytest

from tests.support.cli import Cli
from tests.support.index import LocalIndex


@pytest.fixture(scope="module")
def new_project(tmp_path_factory, shared_cache):
    """Makes a command and its index, for a search that several tests of a module look at."""
    indexes = []

    def make():
        index = LocalIndex()
        indexes.append(index)
        return Cli(tmp_path_factory.mktemp("project"), shared_cache, index.url), index

    yield make
    for index in indexes:
        index.close()
