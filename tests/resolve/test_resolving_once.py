"""uv runs only when its answer may have changed."""

import json
import time

import pytest

from compatgrid.base.cache import Cache
from compatgrid.base.run_context import RunContext
from compatgrid.index.client import DAY
from compatgrid.model.lock import Artifact
from compatgrid.model.releases import File
from compatgrid.resolve import runtime, uv_server
from compatgrid.resolve.request import Request
from compatgrid.resolve.resolver import Resolver
from tests.resolve.conftest import TARGET, BuildsNothing


@pytest.fixture
def uv_runs(monkeypatch):
    runs, run_tool = [], RunContext.run_tool
    monkeypatch.setattr(RunContext, "run_tool", lambda *given, **more: runs.append(1) or run_tool(*given, **more))
    return runs


@pytest.mark.parametrize("cutoff", ["2021-01-01T23:59:59Z", None])
def test_an_edit_resolves_again_only_if_it_changes_the_requirements(
    index, extra, open_index, uv_runs, tmp_path, cutoff
):
    index.add("lib", "1.0")
    index.add("lib", "2.0")

    def resolve(code, *requires):
        name = extra.add("mine", "1.0", code=code, requires=requires)
        (tmp_path / name).write_bytes(extra.files[name])
        file = File(name, (tmp_path / name).as_uri(), extra.pages["mine"][-1]["hashes"]["sha256"], *[None] * 3, False)
        mine = Artifact(name="mine", version="1.0", file=file, build=code)
        request = Request(requirements=("mine==1.0",), direct=(mine,), cutoff=cutoff)
        resolver = Resolver(open_index(), open_index.cache, RunContext())
        lib, found = resolver.resolve(request, TARGET, BuildsNothing()).packages
        assert found == mine, "the wheel of this edit"
        return lib.version, len(uv_runs)

    assert resolve("A = 1", "lib") == ("2.0", 1)
    assert resolve("A = 2", "lib") == ("2.0", 1)
    assert resolve("A = 3", "lib<2") == ("1.0", 2)


@pytest.fixture
def resolved_once(index, resolve):
    index.add("app", "1.0", requires=["lib"])
    index.add("lib", "1.0")
    resolve("app")


def test_uv_does_not_run_again_while_the_index_is_the_same(resolved_once, resolve, uv_runs):
    assert resolve("app")[0] == {"app": "1.0", "lib": "1.0"}
    assert not uv_runs


def test_as_of_today_follows_a_new_release_and_its_yank(resolved_once, index, resolve):
    index.add("lib", "2.0")
    assert resolve("app")[0]["lib"] == "2.0"
    index.pages["lib"][-1]["yanked"] = True
    assert resolve("app")[0]["lib"] == "1.0"


@pytest.fixture
def a_day_after_a_lock(index, resolve, monkeypatch):
    """A lock as of 2021 was stored with lib 2.0, and the clock has moved on."""
    for version in ("1.0", "2.0"):
        index.add("lib", version)
    assert resolve("lib", as_of="2021-01-01")[0] == {"lib": "2.0"}
    now = time.time
    monkeypatch.setattr(time, "time", lambda: now() + DAY + 1)


def test_a_stored_answer_does_not_hide_a_later_yank(a_day_after_a_lock, index, resolve):
    index.pages["lib"][-1]["yanked"] = True
    assert resolve("lib", as_of="2021-01-01")[0] == {"lib": "1.0"}


def test_the_past_still_resolves_while_the_index_is_down(a_day_after_a_lock, index, resolve):
    index.fail("", 503)
    assert resolve("lib", as_of="2021-01-01")[0] == {"lib": "2.0"}


@pytest.mark.parametrize(("absent", "installed"), [("other", {"app", "lib"}), ("lib", {"app"})])
def test_an_ignored_requirement_is_dropped_only_if_its_package_must_be_absent(
    resolved_once, resolve, absent, installed
):
    assert resolve("app", absent=(absent,), ignore_bounds={"app": ("lib",)})[0].keys() == installed


def test_the_channel_is_read_once_for_the_pythons_of_a_run(tmp_path, monkeypatch):
    for subdir in ("linux-64", "noarch"):
        builds = [
            {"name": "python", "version": v, "build": "0_cpython", "build_number": 0} for v in ("3.9.1", "3.10.1")
        ]
        packages = {f"python-{b['version']}-0_cpython.conda": b | {"subdir": subdir, "depends": []} for b in builds}
        (tmp_path / subdir).mkdir()
        (tmp_path / subdir / "repodata.json").write_text(json.dumps({"packages.conda": packages}))
    monkeypatch.setenv("COMPATGRID_CHANNEL", tmp_path.as_uri())
    opened, connect = [], runtime.conda_client
    monkeypatch.setattr(runtime, "conda_client", lambda cache: opened.append(1) or connect(cache))
    with Cache(tmp_path / "cache") as cache:
        solver = runtime.RuntimeSolver(cache)
        solver.expect(["3.9", "3.10", "3.11", "system", "latest"])
        found = [solver.python(minor, TARGET.platform, past=False).python for minor in ("3.9", "3.10")]
    assert (found, len(opened)) == (["3.9.1", "3.10.1"], 1)


def test_the_server_that_uv_reads_ends_with_it(index, resolve, monkeypatch):
    servers = []
    monkeypatch.setattr(
        uv_server.ViewServer, "server_activate", lambda server: (servers.append(server), server.socket.listen())
    )
    index.add("lib", "1.0")
    resolve("lib")
    assert {server.fileno() for server in servers} == {-1}
