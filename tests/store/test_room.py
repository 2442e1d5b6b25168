"""Which entries a claim has evicted, on a file system of 21 MB with entries of 5 MB."""

import os

import pytest

from compatgrid.base.cache import Cache
from compatgrid.base.errors import HarnessError
from compatgrid.index.wheel_archives import WheelSize
from compatgrid.store.footprints import Footprint
from compatgrid.store.room import Claim
from compatgrid.store.store import open_store

ENTRY = 5 * 10**6


@pytest.fixture
def store(small_disk, monkeypatch):
    """Its cache holds the wheels a, b and c, which were used in that order."""
    monkeypatch.setenv("COMPATGRID_CACHE", str(small_disk(20)))
    with open_store() as store:
        for time, name in enumerate("abc"):
            os.utime(use(store.cache, name), (time, time))
        yield store


def use(cache, name, kind="wheels"):
    return cache.folder(kind, name * 24, lambda folder: (folder / "file").write_bytes(bytes(ENTRY)))


def claim(store, names, copies=0):
    wheels = {store.cache.root / "wheels" / (name * 24): WheelSize(0, ENTRY) for name in names}
    return Claim(Footprint(wheels=wheels), copies=copies)


def left(store):
    return "".join(sorted(path.name[0] for path in store.cache.root.glob("wheels/*")))


def test_the_least_recently_used_goes_and_no_more_than_is_needed(store):
    store.room.grant(claim(store, "d"))
    assert left(store) == "bc"


def test_what_a_later_cell_needs_stays_while_anything_else_can_go(store):
    store.room.expect([claim(store, "a")])
    store.room.grant(claim(store, "d"))
    assert left(store) == "ac"


def test_of_what_later_cells_need_the_last_to_be_needed_goes(store):
    store.room.expect([claim(store, "a"), claim(store, "c"), claim(store, "b")])
    store.room.grant(claim(store, "de"))
    assert left(store) == "a"


def test_what_a_running_cell_has_stays(store):
    store.room.grant(claim(store, "a"))
    store.room.grant(claim(store, "d"))
    assert left(store) == "ac"


def test_a_cells_own_copy_takes_room_too(store):
    store.room.grant(claim(store, "a", copies=1))
    assert left(store) == "ac"


def test_nothing_goes_for_a_cell_that_cannot_fit(store):
    with pytest.raises(HarnessError, match="it needs about 25 MB in the cache, which is 4 MB more than can be had;"):
        store.room.grant(claim(store, "adef0"))
    assert left(store) == "abc"


def test_what_another_run_uses_stays_and_is_named_if_it_is_in_the_way(store):
    with Cache(store.cache.root) as other_run:
        for name in "ab":
            os.utime(use(other_run, name), (0, 0))
        with pytest.raises(HarnessError, match="while another run uses 10 MB"):
            store.room.grant(claim(store, "def"))
        store.room.grant(claim(store, "d"))
    assert left(store) == "ab"


def test_data_that_this_run_has_used_stays(store):
    data = use(store.cache, "0", "outputs")
    store.room.grant(claim(store, "def"))
    assert (data.exists(), left(store)) == (True, "")
