"""The index as the reader's source of names."""

import pytest

from compatgrid.base.cache import Cache
from compatgrid.base.run_context import RunContext
from compatgrid.index.catalogue import IndexCatalogue
from compatgrid.index.client import Index
from compatgrid.index.config import read_index_config
from compatgrid.project.pasted.reader import parse_text
from tests.support.cli import INDEX_VARIABLES


@pytest.fixture
def catalogue(index, tmp_path, monkeypatch):
    index.add("app", "1.2.3", requires=["dep", "extra; python_version < '3'"])
    index.add("dep", "1.0")
    for name in INDEX_VARIABLES:
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("UV_DEFAULT_INDEX", index.url)
    with Cache(tmp_path / "cache") as cache:
        yield IndexCatalogue(Index(read_index_config(), cache, RunContext()))


def test_a_word_counts_only_with_a_release_that_the_index_has(catalogue):
    assert parse_text("I have app 1.2, dep 9.9 and Ubuntu 22.04", "it", catalogue).versions == {"app": "1.2"}


@pytest.mark.parametrize(("text", "complete"), [("app==1.2.3", False), ("app==1.2.3\ndep==1.0", True)])
def test_a_few_pins_are_complete_if_they_hold_what_they_always_need(catalogue, text, complete):
    assert parse_text(text, "it", catalogue).complete is complete
