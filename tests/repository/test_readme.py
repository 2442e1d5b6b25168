"""The README's commands, as typed."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

from tests.support.cli import Result

ROOT = Path(__file__).parents[2]
README = (ROOT / "README.md").read_text()
MAIN_JOB, TESTS = re.search(r"```console\n(.*?)```", README, re.DOTALL)[1].splitlines()


def test_the_main_job_runs_in_a_fresh_copy_and_gives_the_published_grid(cli, tmp_path):
    copy = tmp_path / "copy"
    shutil.copytree(ROOT, copy, ignore=shutil.ignore_patterns(".*", "runs", "tests", "__pycache__"))
    shutil.copy(ROOT / ".gitignore", copy)
    subprocess.run("git init -q && git add --all", shell=True, cwd=copy, check=True)
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin" / "python3").symlink_to(Path(sys.base_prefix, "bin", "python3"))
    env = os.environ | {"PATH": f"{tmp_path}/bin:/usr/bin:/bin", "COMPATGRID_CACHE": str(cli.cache)}
    done = subprocess.run(
        f"{MAIN_JOB} --backend local --json", shell=True, cwd=copy, env=env, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    changed = subprocess.check_output(["git", "ls-files", "--modified", "--others", "--exclude-standard"], cwd=copy)
    assert changed == b"", "it leaves the checkout clean"
    published = json.loads(cli("report", "--profile", "quick", "--json", cwd=ROOT).out)["cells"]
    assert Result(0, done.stdout, done.stderr).by("id") == {cell["id"]: cell["status"] for cell in published}
    assert {"pass", "known"} <= {cell["status"] for cell in published}

    refused = subprocess.run(f"{MAIN_JOB} --shard 9/1", shell=True, cwd=copy, env=env, capture_output=True)
    assert refused.returncode == 2, "nox keeps the command's exit code"


def test_ci_runs_the_test_command():
    assert TESTS in (ROOT / ".ci" / "run").read_text()
