"""A run fits a disk that cannot hold all of its cells at once."""

import os
from pathlib import Path

import pytest

from compatgrid.pipeline.sharing_order import sharing_order
from tests.support.caches import seed
from tests.support.scripts import run_matrix, write_matrix
from tests.support.waiting import wait_for

MB = 10**6
WHEEL = 20 * MB  # it takes twice that while it is unpacked
READ_ALL = f"import big; assert len(open(big.__path__[0] + '/weights', 'rb').read()) == {WHEEL}"


@pytest.fixture
def leave(cli, index, small_disk):
    """Puts the cache on a small disk, and publishes four large releases. Returns a function that fills the disk."""
    disk = small_disk(400)
    cli.cache = seed(disk / "cache", cli.cache, installed=True)
    for version in "1234":
        index.add("big", version, files={"big/weights": os.urandom(WHEEL)})

    def fill(megabytes):
        free = os.statvfs(disk)
        with (disk / "ballast").open("wb") as ballast:
            os.posix_fallocate(ballast.fileno(), 0, free.f_bavail * free.f_frsize - megabytes * MB)

    return fill


def reading(*versions, code=READ_ALL, **settings):
    return {"code": code, "matrix": {"big": list(versions)}, **settings}


def downloads(index):
    """How often each release was downloaded."""
    return {version: index.count(rf"big-{version}-.*\.whl$") for version in "1234"}


def test_cells_that_do_not_fit_together_all_run_and_each_wheel_is_downloaded_once(cli, index, leave):
    leave(50)
    scenarios = {name: reading(1, 2, 3, 4, code=f"{READ_ALL}  # {name}") for name in ("first", "second")}
    result = run_matrix(cli, scenarios, "-j", "2")
    assert [cell["reason"] or cell["status"] for cell in result.cells] == ["pass"] * 8
    assert downloads(index) == {"1": 1, "2": 1, "3": 1, "4": 1}


def test_a_cell_that_cannot_fit_says_how_much_it_needs_and_costs_no_other(cli, index, leave):
    assert run_matrix(cli, {"old": reading(1)}).code == 0
    leave(10)
    index.add("huge", "1", files={"huge/weights": os.urandom(2 * WHEEL)})
    result = run_matrix(cli, {"huge": {"with": ["huge"]}, "small": "pass"})
    assert (result.code, result.by("scenario")) == (3, {"huge": "error", "small": "pass"})
    assert "more than can be had" in result.by("scenario", "reason")["huge"]
    assert index.count(r"huge-.*\.whl$") == 0


def test_what_another_run_uses_is_never_evicted(cli, index, leave, tmp_path):
    started = tmp_path / "started"
    go_on = tmp_path / "go on"
    waits = f"import os, time\nopen({str(started)!r}, 'w')\nwhile not os.path.exists({str(go_on)!r}): time.sleep(0.05)"
    write_matrix(cli, {"waits": reading(1, code=f"{waits}\n{READ_ALL}"), "others": reading(2, 3, 4)})
    other_run = cli.start("run", "waits", "--json")
    try:
        wait_for(started.exists)
        leave(50)
        assert cli("run", "others", "--json").by("big") == {"2": "pass", "3": "pass", "4": "pass"}
        assert list(cli.cache.glob("v1/wheels/*/files/lib/python/site-packages/big-1.dist-info"))
    finally:
        go_on.touch()
        result = cli.finish(other_run)
    assert result.cell["status"] == "pass"


def test_room_is_made_for_a_python_too(cli, small_disk, backend):
    disk = small_disk(400)
    cli.cache = seed(disk / "cache", cli.cache, installed=False)
    unused = cli.cache / "v1/wheels" / ("0" * 64)
    unused.mkdir(parents=True)
    with (unused / "file").open("wb") as file:
        os.posix_fallocate(file.fileno(), 0, 390 * MB)
    cell = run_matrix(cli, {"small": "pass"}).cell
    assert (cell["reason"], cell["status"]) == (None, "pass")


def test_writers_take_turns_on_the_disk_too(cli, leave):
    leave(50)
    cli.write("write.py", f"{READ_ALL}\nimport os; open(os.environ['COMPATGRID_DATA'] + '/file', 'w')")
    result = run_matrix(cli, {"reads": {"writer": {"script": "write.py"}, "matrix": {"writer.big": [1, 2, 3]}}})
    assert result.by("writer.big") == {"1": "pass", "2": "pass", "3": "pass"}


def test_each_cell_follows_the_one_that_it_shares_the_most_with():
    old_cuda, new_cuda, torch_1, torch_2, torch_3, tiny = map(Path, "abcdef")
    cells = [
        {torch_1: 10, old_cuda: 900},
        {torch_2: 10, new_cuda: 900},
        {torch_3: 10, old_cuda: 900},
        {torch_1: 10, old_cuda: 900, tiny: 1},
    ]
    assert sharing_order(cells, present=set()) == [0, 3, 2, 1]
    assert sharing_order(cells, present={new_cuda}) == [1, 0, 3, 2]
