import gc
import os
import shutil
import subprocess
from functools import cache
from pathlib import Path

import docker
import pytest
from hypothesis import settings
from typer.testing import CliRunner

from compatgrid.base.errors import CompatgridError
from compatgrid.cli import build_app
from compatgrid.model.settings import DEFAULT_BASE_IMAGE
from tests.support.caches import seed
from tests.support.cli import Cli, Result
from tests.support.index import LocalIndex

os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # or each process that a test starts would compile its imports anew
settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption(
        "--require",
        action="append",
        default=[],
        choices=["docker", "browser", "gpu"],
        help="fail, not skip, without this",
    )
    parser.addoption("--slow", action="store_true", help="also run the tests that take minutes")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Sends the tests that share a module's fixture to one worker, so that it is made once."""
    for item in items:
        fixtures = [definitions[-1] for definitions in item._fixtureinfo.name2fixturedefs.values()]
        shares_one = any(fixture.scope == "module" for fixture in fixtures)
        if shares_one and not item.get_closest_marker("xdist_group"):
            item.add_marker(pytest.mark.xdist_group(item.module.__name__))


@cache
def lack(marker):
    """Why the tests with this marker cannot run here, if they cannot."""
    if marker == "browser":
        return None if shutil.which("chromium") and shutil.which("chromedriver") else "no chromium and chromedriver"
    if marker == "gpu":
        return None if shutil.which("nvidia-smi") else "no NVIDIA card"
    try:
        images = docker.from_env().api.images(DEFAULT_BASE_IMAGE)
    except docker.errors.DockerException:
        return "no Docker engine answers"
    return None if images else f"no {DEFAULT_BASE_IMAGE} image: pull it, or run `nox -s base-image`"


def pytest_runtest_setup(item):
    if item.get_closest_marker("slow") and not item.config.getoption("slow"):
        pytest.skip("it takes minutes; add --slow")
    for marker in ("docker", "browser", "gpu"):
        if item.get_closest_marker(marker) and (reason := lack(marker)):
            (pytest.fail if marker in item.config.getoption("require") else pytest.skip)(reason)


@pytest.fixture(scope="session")
def shared_cache(tmp_path_factory):
    """Tests share it for its runtimes. COMPATGRID_TEST_CACHE keeps those from one test run to the next."""
    base = tmp_path_factory.getbasetemp()
    everyone = base.parent if "PYTEST_XDIST_WORKER" in os.environ else base
    return Path(os.environ.get("COMPATGRID_TEST_CACHE") or everyone / "cache")


@pytest.fixture
def index():
    served = LocalIndex()
    yield served
    served.close()


@pytest.fixture
def cli(tmp_path, shared_cache, index):
    (tmp_path / "project").mkdir()
    return Cli(tmp_path / "project", shared_cache, index.url)


@pytest.fixture
def view(tmp_path, monkeypatch):
    """Runs a command in tmp_path, and in this process, which saves starting one."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "120")
    monkeypatch.delenv("FORCE_COLOR", raising=False)
    app = build_app()

    def run(*arguments):
        try:
            result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
        except CompatgridError as error:
            return Result(error.exit_code, "", str(error))
        finally:
            gc.enable()
        return Result(result.exit_code, result.stdout, result.stderr)

    return run


@pytest.fixture
def own_cache(cli, tmp_path):
    """For tests that damage, fill or prune a cache."""
    cli.cache = seed(tmp_path / "own cache", cli.cache, installed=True)
    return cli.cache / "v1"


@pytest.fixture
def cold_cache(cli, tmp_path):
    """The same, with no Python installed."""
    cli.cache = seed(tmp_path / "own cache", cli.cache, installed=False)
    return cli.cache / "v1"


@pytest.fixture
def small_disk(tmp_path):
    """Mounts a file system of so many megabytes, or resizes it."""
    folder = tmp_path / "disk"
    folder.mkdir()

    def mount(megabytes):
        options = f"{'remount,' if folder.is_mount() else ''}size={megabytes}m"
        if subprocess.run(["mount", "-t", "tmpfs", "-o", options, "tmpfs", folder], capture_output=True).returncode:
            pytest.skip("this user cannot mount a file system")
        return folder

    yield mount
    if folder.is_mount():
        subprocess.run(["umount", "--lazy", folder], check=True)


@pytest.fixture(params=["local", pytest.param("docker", marks=pytest.mark.docker)])
def backend(request, cli):
    cli.env["COMPATGRID_BACKEND"] = request.param
    return request.param
