"""Two nights of the scheduled workflow: its own scripts in its own order, each job in a clone of its own."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from tests.support.scripts import write_matrix

GITHUB = Path(__file__).parents[2] / ".github"
GH = '#!/bin/sh\necho "$@" >> "$GH_LOG"\n[ "$2" = list ] && grep -q "issue create" "$GH_LOG" && echo 7\nexit 0\n'

pytestmark = pytest.mark.skipif(not shutil.which("jq"), reason="the workflow's scripts need jq")


class Actions:
    """Stands in for GitHub: a remote, runners, artifacts and the `gh` command."""

    def __init__(self, cli, folder):
        self.folder, self.remote, self.runners = folder, folder / "remote", 0
        (gh := folder / "bin" / "gh").parent.mkdir()
        gh.write_text(GH)
        gh.chmod(0o755)
        path = os.pathsep.join([str(gh.parent), str(Path(sys.executable).parent), os.environ["PATH"]])
        self.env = cli.env | {"PATH": path, "COMPATGRID_CACHE": str(cli.cache), "GH_LOG": str(folder / "gh.log")}
        self.env |= {"PROFILES": "quick", "GITHUB_OUTPUT": "output.txt", "GITHUB_STEP_SUMMARY": "summary.md"}
        self.sh(
            "git init -qb main && git add . && git -c user.name=t -c user.email=t@example.test commit -qm start",
            cli.folder,
        )
        self.sh(f"git clone -q --bare . '{self.remote}'", cli.folder)

    def sh(self, command, folder, **env):
        return subprocess.run(command, shell=True, cwd=folder, env=self.env | env, capture_output=True, text=True)

    def job(self, script, *artifacts, codes=(0,), **env):
        self.runners += 1
        runner = self.folder / f"runner-{self.runners}"
        self.sh(f"git clone -q remote {runner.name}", self.folder)
        for source, name in artifacts:
            copy = (
                shutil.copy if (source / name).is_file() else lambda *paths: shutil.copytree(*paths, dirs_exist_ok=True)
            )
            copy(source / name, runner / name)
        done = self.sh(f"'{GITHUB}/nightly/{script}.sh'", runner, **env)
        assert done.returncode in codes, done.stderr
        lines = (runner / "output.txt").read_text().splitlines() if (runner / "output.txt").exists() else []
        return runner, dict(line.split("=", 1) for line in lines)

    def night(self, *, lose=None):
        _, plan = self.job("plan", SHARDS="3")
        jobs = [job for job in json.loads(plan["jobs"])["include"] if job["name"] != lose]
        shards = [self.job("shard", codes=(0, 1), SHARD=job["shard"], WHERE=job["where"])[0] for job in jobs]
        assert all(len(list(shard.glob("results/**/*.jsonl"))) == 1 for shard in shards), "only its new records"
        merged, outputs = self.job("merge", *((shard, "results") for shard in shards), SINCE=plan["since"])
        self.job("keep", (merged, "results"), (merged, "docs"), (merged, "README.md"))
        return merged, outputs


def statuses(cells):
    return {cell["id"]: cell["status"] for cell in cells}


def test_a_regression_is_published_bisected_and_tracked_and_a_lost_shard_shows(cli, index, tmp_path):
    for version in "123":
        index.add("app", version, requires=["lib", "bystander"], code="import lib; lib.old_name")
    index.add("lib", "1.0", code="old_name = 1")
    index.add("bystander", "1.0")
    write_matrix(cli, {"use": {"code": "import app", "profiles": ["quick"], "matrix": {"app": list("123")}}})
    cli.write("README.md", "# Project\n<!-- compatgrid:start -->\n<!-- compatgrid:end -->\n")
    cli.write("docs/index.md", "")
    actions = Actions(cli, tmp_path)
    assert actions.night()[1] == {"complete": "true", "regressions": "0", "devices": "[]"}

    index.add("lib", "1.1", code="old_name = 1")
    index.add("lib", "2.0")
    index.add("bystander", "2.0")
    merged, outputs = actions.night(lose="cpu-2")
    assert outputs == {"complete": "false", "regressions": "2", "devices": '["cpu"]'}
    published = statuses(json.loads((merged / "site/grid.json").read_text())["cells"])
    unsharded = statuses(cli("run", "--profile", "quick", "--json").cells)
    assert published.keys() == unsharded.keys()
    assert sorted(published.values()) == ["fail", "fail", "pass"], "the lost shard's cell keeps last night's verdict"
    assert "stale" in (merged / "summary.md").read_text()

    bisected, _ = actions.job("bisect", (merged, "site"), DEVICE="cpu", BUDGET="600")
    for _ in range(2):
        tracked, _ = actions.job("track", (merged, "site"), (bisected, "culprits"), RUN_URL="https://example.test/1")
    assert "lib<2.0" in (tracked / "issue.md").read_text()
    calls = [line.split()[:3] for line in (tmp_path / "gh.log").read_text().splitlines() if "--body-file" in line]
    assert calls == [["issue", "create", "--label"], ["issue", "comment", "7"]]
    assert actions.sh("compatgrid report -o docs/compatibility.md --check", tracked).returncode == 0


def test_gpu_runners_never_take_a_pull_request_and_every_job_has_a_timeout():
    for path in (GITHUB / "workflows").iterdir():
        workflow, text = yaml.safe_load(path.read_text()), path.read_text()
        assert workflow["permissions"] == {"contents": "read"}
        assert all("timeout-minutes" in job for job in workflow["jobs"].values())
        assert "secrets." not in text
        if "GPU_RUNNER" in text:
            assert workflow[True].keys() == {"schedule", "workflow_dispatch"}  # YAML reads `on` as true
