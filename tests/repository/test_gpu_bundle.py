"""`nox -s gpu-bundle`, on a matrix with small stand-ins for torch, and a host with no network."""

import re
import shlex
import shutil
import subprocess
import sys
import venv
from pathlib import Path

import pytest

from tests.backends.bundle.conftest import target  # noqa: F401
from tests.backends.cards.conftest import driver, libraries  # noqa: F401
from tests.backends.cards.machine import A100, T4, WORK, Machine, write_matrix
from tests.support.forking import command_path

ROOT = Path(__file__).parents[2]


@pytest.fixture
def gpu_bundle(cli, libraries, target, tmp_path):  # noqa: F811
    """Runs the session, whose environment seems installed already, and returns what it prints."""
    system = {"python": ["system"]}  # which spares the bundle a Python
    write_matrix(
        cli,
        large=(WORK, system | {"torch": ["1.9.0", "2.11.0"]}, {"profiles": ["nightly"]}),
        on_cpu=("", system | {"device": ["cpu"]}, {"profiles": ["default"]}),
        too_much=(WORK, system, {"profiles": ["published"]}),
        small=(WORK, system, {"profiles": ["host"]}),
    )
    environment = tmp_path / "nox/gpu-bundle"
    venv.create(environment, symlinks=True)
    (environment / "pyproject.toml").write_text((ROOT / "pyproject.toml").read_text())
    (environment / "bin/compatgrid").symlink_to(shutil.which("compatgrid", path=command_path()))
    nox = [sys.executable, "-m", "nox", "--envdir", environment.parent, "-db", "venv", "-s", "gpu-bundle", "--"]

    def run(*arguments):
        command = [*nox, "-o", target.folder / "gpu.pyz", "-f", cli.folder / "matrix.yaml", *arguments]
        env = cli.env | {"COMPATGRID_CACHE": str(cli.cache), "PATH": target.env["PATH"]}
        done = subprocess.run(command, cwd=ROOT, env=env, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stderr

    return run


def printed(program, text):
    """Returns the arguments of the command that the text says to run."""
    return shlex.split(re.search(rf"run: {program} (.*)", text)[1])


def test_the_printed_commands_take_the_large_form_to_a_grid(cli, gpu_bundle, target):  # noqa: F811
    said = gpu_bundle()
    Machine(target.folder).has(A100, T4, driver="570.133.20")  # only the second can run a cell
    there = target(*printed("python3", said))
    assert there.err.splitlines()[:5] == [
        f"GPU 0: {A100[0]}, driver 570.133.20",
        f"GPU 1: {T4[0]}, driver 570.133.20",
        "1 of 2 cells can run here:",
        "  large python=system device=cuda torch=1.9.0",
        "These cannot:",
    ]
    merged = cli(*printed("compatgrid", said), "--json", cwd=target.folder)
    assert merged.by("torch") == {"1.9.0": "pass", "2.11.0": "skipped"}
    assert "1 ran on the card, and 1 was beyond" in merged.err


def test_the_small_form_asks_for_a_survey_and_then_packs_only_the_profile_host(cli, gpu_bundle, target):  # noqa: F811
    assert "python3 survey.pyz > host.json" in gpu_bundle("--small")
    gpu_bundle("--small", "--host", cli.write("host.json", target("survey.pyz").out))
    Machine(target.folder).has(T4)
    assert "1 of 1 cells can run here:\n  small " in target("gpu.pyz").err
