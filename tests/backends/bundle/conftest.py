import os
import shutil
import subprocess

import pytest

from compatgrid.model.target import host_platform
from compatgrid.resolve.runtime import RuntimeSolver
from compatgrid.store.store import open_store


class Target:
    """A host with no network, whose only Python is a venv of 3.8 that knows nothing of compatgrid."""

    def __init__(self, folder, cli):
        self.folder, self.venv, self._cli = folder, folder / "venv", cli
        self.env = {"PATH": f"{self.venv}/bin:{folder}:/usr/bin:/bin", "HOME": str(folder)}

    def start(self, *arguments, **env):
        command = ["unshare", "--net", *["--map-root-user"] * bool(os.getuid()), "python3", *map(str, arguments)]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        return subprocess.Popen(command, cwd=self.folder, env=self.env | env, **pipes)

    def __call__(self, *arguments, **env):
        result = self._cli.finish(self.start(*arguments, **env))
        assert "Traceback" not in result.err, result.err
        return result

    def pack(self, *arguments):
        """Surveys it, and leaves job.pyz there."""
        assert self._cli("pack", "--survey", "-o", self.folder / "survey.pyz").code == 0
        self._cli.write("host.json", self("survey.pyz").out)
        return self._cli("pack", "--host", "host.json", "-o", self.folder / "job.pyz", "--json", *arguments)

    def ingest(self, *arguments):
        return self._cli("ingest", self.folder / "outcomes.zip", "--json", *arguments)


@pytest.fixture
def target(cli, tmp_path):
    return make_target(cli, tmp_path)


def make_target(cli, tmp_path):
    isolate = ["unshare", "--net", *["--map-root-user"] * bool(os.getuid()), "true"]
    if not shutil.which("unshare") or subprocess.run(isolate, capture_output=True).returncode:
        pytest.skip("this user cannot make a network namespace")
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setenv("COMPATGRID_CACHE", str(cli.cache))
        with open_store() as store:
            prefix = store.prefixes.on_host(RuntimeSolver(store.cache).python("3.8", host_platform(), past=True))
    made = Target(tmp_path / "the target", cli)
    subprocess.run([prefix / "bin/python", "-m", "venv", "--without-pip", made.venv], check=True)
    return made
