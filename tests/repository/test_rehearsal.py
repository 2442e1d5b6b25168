"""Nights of the scheduled workflow: its own scripts in its own order, each job in a clone of its own."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml

from tests.backends.cards.conftest import driver, libraries, machine  # noqa: F401
from tests.backends.cards.machine import H100, T4, WORK
from tests.backends.cards.machine import write_matrix as write_gpu_matrix
from tests.support.forking import command_path
from tests.support.scripts import write_matrix

GITHUB = Path(__file__).parents[2] / ".github"
GH = '#!/bin/sh\necho "$@" >> "$GH_LOG"\n[ "$2" = list ] && grep -q "issue create" "$GH_LOG" && echo 7\nexit 0\n'

pytestmark = pytest.mark.skipif(not shutil.which("jq"), reason="the workflow's scripts need jq")


class Actions:
    """Stands in for GitHub: a remote, runners, artifacts and the `gh` command."""

    def __init__(self, cli, folder):
        cli.write("README.md", "# Project\n\nA line.\n\n<!-- compatgrid:start -->\n<!-- compatgrid:end -->\n")
        cli.write("docs/index.md", "")
        self.folder, self.remote, self.runners = folder, folder / "remote", 0
        (gh := folder / "bin" / "gh").parent.mkdir()
        gh.write_text(GH)
        gh.chmod(0o755)
        path = os.pathsep.join([str(gh.parent), command_path(), cli.env["PATH"]])
        self.env = cli.env | {"PATH": path, "COMPATGRID_CACHE": str(cli.cache), "GH_LOG": str(folder / "gh.log")}
        self.env |= {"PROFILES": "quick", "GITHUB_OUTPUT": "output.txt", "GITHUB_STEP_SUMMARY": "summary.md"}
        self.sh(
            "git init -qb main && git add . && git -c user.name=t -c user.email=t@example.test commit -qm start",
            cli.folder,
        )
        self.sh(f"git clone -q --bare . '{self.remote}'", cli.folder)

    def sh(self, command, folder, **env):
        return subprocess.run(command, shell=True, cwd=folder, env=self.env | env, capture_output=True, text=True)

    def checkout(self, commit=None):
        """As actions/checkout does it: one commit, on a branch."""
        self.runners += 1
        (runner := self.folder / f"runner-{self.runners}").mkdir()
        fetch = f"git fetch -q --depth 1 origin +{commit or 'main'}:refs/remotes/origin/main"
        start = f"git init -q && git remote add origin 'file://{self.remote}'"
        self.sh(f"{start} && {fetch} && git checkout -qB main origin/main", runner).check_returncode()
        return runner

    def push(self, change):
        commit = "git -c user.name=t -c user.email=t@example.test commit -qam change"
        self.sh(f"{change} && {commit} && git push -q", self.checkout()).check_returncode()

    def job(self, script, *artifacts, codes=(0,), commit=None, **env):
        runner = self.checkout(commit)
        if script == "keep":
            shutil.rmtree(runner / "results", ignore_errors=True)
        for source, name in artifacts:
            copy = (
                shutil.copy if (source / name).is_file() else lambda *paths: shutil.copytree(*paths, dirs_exist_ok=True)
            )
            copy(source / name, runner / name)
        done = self.sh(f"'{GITHUB}/nightly/{script}.sh'", runner, **env)
        assert done.returncode in codes, done.stderr
        lines = (runner / "output.txt").read_text().splitlines() if (runner / "output.txt").exists() else []
        return runner, dict(line.split("=", 1) for line in lines)

    def night(self, *, lose=None, codes=(0, 1), **variables):
        self.commit, self.shards = self.sh("git rev-parse main", self.remote).stdout.strip(), {}
        _, self.plan = self.job("plan", **{"SHARDS": "3", **variables})
        self.jobs = {job["name"]: job for job in json.loads(self.plan["jobs"])["include"]}
        return self.attempt(*(name for name in self.jobs if name != lose), codes=codes)

    def attempt(self, *names, codes=(0, 1)):
        """Runs these shards and the jobs that need them, all at the commit where the night began."""
        for name in names:
            env = {"SHARD": self.jobs[name]["shard"], "WHERE": self.jobs[name]["where"]}
            self.shards[name], _ = self.job("shard", codes=codes, commit=self.commit, **env)
            assert len(list(self.shards[name].glob("results/**/*.jsonl"))) == 1, "only its new records"
        records = [(shard, "results") for shard in self.shards.values()]
        env = {"SINCE": self.plan["since"], "WHERE": self.plan["where"]}
        merged, outputs = self.job("merge", *records, commit=self.commit, **env)
        self.keep(merged, self.commit)
        return merged, outputs

    def keep(self, merged, commit, codes=(0,)):
        self.job("keep", (merged, "results"), (merged, "docs"), (merged, "README.md"), commit=commit, codes=codes)


def statuses(cells):
    return {cell["id"]: cell["status"] for cell in cells}


def test_a_regression_is_published_bisected_and_tracked_and_a_lost_shard_shows(cli, index, tmp_path):
    for version in "123":
        index.add("app", version, requires=["lib", "bystander"], code="import lib; lib.old_name")
    index.add("lib", "1.0", code="old_name = 1")
    index.add("bystander", "1.0")
    write_matrix(cli, {"use": {"code": "import app", "profiles": ["quick"], "matrix": {"app": list("123")}}})
    actions = Actions(cli, tmp_path)
    assert actions.night()[1] == {"complete": "true", "regressions": "0", "devices": "[]"}
    first_night = actions.commit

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

    actions.push("sed -i s/Project/Renamed/ README.md")
    merged, outputs = actions.attempt("cpu-1", "cpu-2")  # "Re-run failed jobs"
    assert (outputs["complete"], outputs["regressions"]) == ("true", "3")
    actions.keep(merged, actions.commit)  # and `keep` alone, once more
    actions.keep(merged, first_night, codes=(1,))  # an older night may not replace a newer one
    assert actions.sh(f"diff -r results '{merged}/results'", kept := actions.checkout()).returncode == 0
    assert (kept / "README.md").read_text() == (merged / "README.md").read_text().replace("Project", "Renamed")

    bisected, _ = actions.job("bisect", (merged, "site"), DEVICE="cpu", BUDGET="600")
    for _ in range(2):
        tracked, _ = actions.job("track", (merged, "site"), (bisected, "culprits"), RUN_URL="https://example.test/1")
    assert "lib<2.0" in (tracked / "issue.md").read_text()
    calls = [line.split()[:3] for line in (tmp_path / "gh.log").read_text().splitlines() if "--body-file" in line]
    assert calls == [["issue", "create", "--label"], ["issue", "comment", "7"]]
    assert actions.sh("compatgrid report -o docs/compatibility.md --check", tracked).returncode == 0


def test_a_night_is_green_when_the_runner_did_all_that_its_card_can(cli, machine, tmp_path):  # noqa: F811
    tonight = {"profiles": ["quick"], "expect": ["pass"]}
    write_gpu_matrix(cli, cpu=("", {"device": ["cpu"]}, tonight), work=(WORK, {"torch": ["1.9.0", "2.11.0"]}, tonight))
    actions, runner = Actions(cli, tmp_path), {"GPU_RUNNER": '["gpu"]', "SHARDS": "1", "codes": (0,)}

    assert actions.night(codes=(0,))[1]["complete"] == "true"
    assert list(actions.jobs) == ["cpu-1"], "with no runner, no job waits for one"

    machine.has(T4, driver="570.133.20")
    assert actions.night(**runner)[1]["complete"] == "true"
    machine.has(H100, driver="580.65.06")  # it skips the cell that the T4 passed
    merged, outputs = actions.night(**runner)
    assert (outputs["complete"], outputs["regressions"]) == ("true", "0")
    cells = json.loads((merged / "site/grid.json").read_text())["cells"]
    assert {cell["axes"]["torch"]: cell["gpu"]["card"] for cell in cells if cell["gpu"]} == {
        "1.9.0": T4[0],
        "2.11.0": H100[0],
    }

    machine.has()
    actions.job("shard", codes=(3,), SHARD="1/1", WHERE="device=cuda")


def test_a_re_run_deploys_the_page_that_it_made():
    jobs = yaml.safe_load((GITHUB / "workflows/nightly.yml").read_text())["jobs"]
    (upload,) = (step for step in jobs["merge"]["steps"] if "upload-pages" in step.get("uses", ""))
    assert "github.run_attempt" in upload["with"]["name"] == jobs["merge"]["outputs"]["site"]
    assert jobs["pages"]["steps"][0]["with"]["artifact_name"] == "${{ needs.merge.outputs.site }}"


def test_gpu_runners_never_take_a_pull_request_and_every_job_has_a_timeout():
    for path in (GITHUB / "workflows").iterdir():
        workflow, text = yaml.safe_load(path.read_text()), path.read_text()
        assert workflow["permissions"] == {"contents": "read"}
        assert all("timeout-minutes" in job for job in workflow["jobs"].values())
        assert "secrets." not in text
        if "GPU_RUNNER" in text:
            assert workflow[True].keys() == {"schedule", "workflow_dispatch"}  # YAML reads `on` as true
