"""What a scenario finds around it."""

import os
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from tests.support.caches import seed
from tests.support.overlays import written_by_cells
from tests.support.scripts import run_matrix, run_script
from tests.support.waiting import wait_for

SURROUNDINGS = """
    import getpass, importlib.metadata, os, pathlib, ssl, subprocess, sys
    assert [d.name for d in importlib.metadata.distributions()] == ["tool"], "nothing is preinstalled"
    assert sys.from_pth, ".pth files are read"
    assert subprocess.check_output(["tool"], text=True).strip() == sys.prefix, "console scripts run in the cell"
    assert ssl.create_default_context().get_ca_certs(), "the runtime finds its CA certificates"
    assert subprocess.run(["pydoc3", "len"], capture_output=True).returncode == 0, "the runtime's shebangs are right"
    assert getpass.getuser() and not list(pathlib.Path.home().iterdir())
    (pathlib.Path.home() / "writable").touch(), pathlib.Path("writable").touch()
    assert not {"LEAK", "PYTHONPATH", "PYTHONDONTWRITEBYTECODE", "UV_DEFAULT_INDEX"} & set(os.environ)
    assert os.environ["OPENBLAS_L2_SIZE"] == "512" and os.environ["COMPATGRID_DEVICE"] == "cpu"
    assert os.environ["TEXT"] == "$HOME `id` \\"q\\" {x}\\n" and os.environ["SWITCH"] == "on" and os.environ["PASSED"]
"""


def surroundings(cli, index, *arguments):
    files = {"tool.pth": "import sys; sys.from_pth = True"}
    index.add(
        "tool", "1.0", code="import sys\ndef main(): print(sys.prefix)", scripts={"tool": "tool:main"}, files=files
    )
    section = {"code": SURROUNDINGS, "matrix": {"tool": ["1.0"], "env.SWITCH": ["on"]}, "pass_env": ["PASSED"]}
    env = {"LEAK": "1", "PYTHONPATH": "/x", "PYTHONDONTWRITEBYTECODE": "1", "OPENBLAS_L2_SIZE": "512", "PASSED": "yes"}
    return run_matrix(cli, {"look": section | {"env": {"TEXT": '$HOME `id` "q" {x}\n'}}}, *arguments, env=env).cell


def test_a_cell_holds_its_lock_and_nothing_of_the_hosts(cli, index, backend):
    cell = surroundings(cli, index)
    assert (cell["status"], cell["backend"]) == ("pass", backend), cell["log"]


@pytest.mark.docker
def test_a_baked_cell_is_the_same(cli, index):
    cell = surroundings(cli, index, "--backend", "docker", "--bake")
    assert cell["status"] == "pass", cell["log"]


INSISTS = """
    import importlib.util, sys
    spec = importlib.util.spec_from_file_location("lib", "vendor/lib/__init__.py")
    sys.modules["lib"] = importlib.util.module_from_spec(spec)
"""


def test_nothing_beside_the_script_shadows_an_installed_package(cli, index, backend):
    index.add("lib", "1.0")
    for place in ("lib/__init__.py", "scenarios/lib/__init__.py", "vendor/lib/__init__.py"):
        cli.write(place, "__version__ = 'the checkout'")
    check = "import lib; assert lib.__version__ == '1.0'"
    scenarios = {
        "beside": check,
        "lib": check,
        "copied": {"code": f"import sys; sys.path.insert(0, '.'); {check}", "files": ["lib", "scenarios"]},
        "on_the_path": {"code": f"import sys; sys.path.insert(0, 'vendor'); {check}", "files": ["vendor"]},
        "insists": {"code": INSISTS, "files": ["vendor"]},
    }
    result = run_matrix(cli, scenarios, defaults={"with": ["lib==1.0"]})
    assert result.by("scenario") == {
        "beside": "pass",
        "lib": "pass",
        "copied": "pass",
        "on_the_path": "pass",
        "insists": "error",
    }
    assert "lib was imported from vendor/lib/__init__.py" in result.cells[-1]["reason"]


@pytest.fixture
def home():
    """pytest's own folders are closed to other users."""
    with tempfile.TemporaryDirectory() as folder:
        yield Path(folder)


@pytest.fixture
def become(cli, backend, home):
    """A prefix for a command that is then not root's. It may read what root can: our Python may be in root's home."""
    if os.geteuid():
        return []
    cli.cache = seed(home / "cache", cli.cache, installed=False)
    for path in (home, *home.rglob("*"), cli.folder):
        os.chown(path, 4242, 4242)
    group = os.stat("/var/run/docker.sock").st_gid if backend == "docker" else 4242
    prefix = ["setpriv", "--reuid=4242", "--regid=4242", f"--groups={group}"]
    prefix += ["--inh-caps=+dac_read_search", "--ambient-caps=+dac_read_search"]
    if subprocess.run([*prefix, sys.executable, "-c", ""]).returncode:
        pytest.skip("setpriv cannot change the user here")
    return prefix


def test_a_user_who_is_not_root(cli, index, become):
    """With no name, no home and a strict umask. Even after Ctrl-C, no folder of the container's user is left."""
    index.add("lib", "1.0")
    options = {"prefix": become, "umask": 0o077, "env": {"HOME": "/nonexistent"}}
    code = "import getpass, lib, os; assert os.getuid() and getpass.getuser(); open(lib.__file__, 'a').write('#')"
    cell = run_script(cli, code, "--axis", "lib=1.0", **options).cell
    assert cell["status"] == "pass", cell["reason"] or cell["log"]

    cli.write("slow.py", "import os, sys, time; os.makedirs(sys.prefix + '/left/behind'); time.sleep(200)")
    process = cli.start("run", "slow.py", **options)
    wait_for(lambda: process.poll() is not None or written_by_cells(cli.cache / "v1", "left/behind"))
    left = written_by_cells(cli.cache / "v1", "left")
    process.send_signal(signal.SIGINT)
    assert (cli.finish(process).code, list(map(os.path.exists, left))) == (130, [False])
