import pytest

from compatgrid.base.cache import Cache
from compatgrid.base.run_context import RunContext
from compatgrid.index.client import Index
from compatgrid.index.config import read_index_config
from compatgrid.model.target import Platform, Target
from compatgrid.resolve.request import Request
from compatgrid.resolve.resolver import Resolver
from tests.support.cli import INDEX_VARIABLES
from tests.support.index import LocalIndex

TARGET = Target("3.11.9", Platform("x86_64", "2.36"))


class BuildsNothing:
    def from_release(self, source, request):
        return source


@pytest.fixture
def extra():
    served = LocalIndex()
    yield served
    served.close()


@pytest.fixture
def open_index(tmp_path, monkeypatch, index):
    """Each call is a new run on the same cache, with `index` as the main index. Retries do not wait."""
    for name in INDEX_VARIABLES:
        monkeypatch.delenv(name, raising=False)
    for name, value in {"PIP_INDEX_URL": index.url, "PIP_CONFIG_FILE": "/dev/null", "UV_NO_CONFIG": "1"}.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr(RunContext, "sleep", lambda *_: None)
    with Cache(tmp_path / "index cache") as cache:

        def opened(*, refresh=False):
            return Index(read_index_config(), cache, RunContext(), refresh=refresh)

        opened.cache = cache
        yield opened


@pytest.fixture
def resolve(open_index):
    """The real resolver and uv, without a runtime. Gives the versions and the notes."""

    def resolved(*requirements, as_of=None, refresh=False, **more):
        request = Request(requirements=requirements, cutoff=as_of and f"{as_of}T23:59:59Z", **more)
        resolver = Resolver(open_index(refresh=refresh), open_index.cache, RunContext())
        found = resolver.resolve(request, TARGET, BuildsNothing())
        return {package.name: package.version for package in found.packages}, " ".join(found.notes)

    return resolved
