"""The workflow of `init --workflow`."""

import json
import os
import re
import shutil
import subprocess

import pytest
import yaml

from compatgrid.commands.init.workflow import WORKFLOW, requirement_for
from tests.support.forking import command_path
from tests.support.scripts import write_matrix

GIT = {"vcs_info": {"vcs": "git", "commit_id": "abc123", "requested_revision": "main"}}
ARCHIVE = {"archive_info": {"hashes": {"sha256": "ff"}}}


@pytest.mark.parametrize(
    ("origin", "wanted", "warning"),
    [
        ({"url": "https://x.test/c.git", **GIT}, "git+https://x.test/c.git@abc123", None),
        ({"url": "https://x.test/c", "subdirectory": "a", **GIT}, "git+https://x.test/c@abc123#subdirectory=a", None),
        ({"url": "https://me:hunter2@x.test/c.git", **GIT}, "git+https://x.test/c.git@abc123", "login"),
        ({"url": "ssh://git@x.test/c.git", **GIT}, "git+ssh://git@x.test/c.git@abc123", "key"),
        ({"url": "https://x.test/c.whl", **ARCHIVE}, "https://x.test/c.whl#sha256=ff", None),
        ({"url": "https://x.test/c.whl?token=hunter2", "archive_info": {}}, "https://x.test/c.whl", "login"),
        ({"url": "https://x.test/${{ a }}\n.zip"}, "https://x.test/%24%7B%7B%20a%20%7D%7D%0A.zip", None),
        ({"url": "file:///home/me/c", "dir_info": {}}, None, "PLACEHOLDER"),
        ({"url": "file:///home/me/c", **GIT}, None, "PLACEHOLDER"),
        ({"url": "http://127.0.0.1:8000/c.whl", **ARCHIVE}, None, "PLACEHOLDER"),
    ],
)
def test_it_installs_from_where_this_copy_came_from(origin, wanted, warning):
    requirement, said = requirement_for(origin, "1.2")
    assert requirement == (wanted and f"compatgrid @ {wanted}")
    assert warning in said if warning else said is None


def test_a_copy_from_an_index_is_pinned():
    assert requirement_for({}, "1.2")[0] == "compatgrid==1.2"


def init(cli, tmp_path, origin, *arguments):
    """With a copy of compatgrid that came from there."""
    (metadata := tmp_path / "site/compatgrid-1.2.dist-info").mkdir(parents=True)
    (metadata / "METADATA").write_text("Name: compatgrid\nVersion: 1.2\n")
    (metadata / "direct_url.json").write_text(json.dumps(origin))
    done = cli("init", "--workflow", *arguments, env={"PYTHONPATH": metadata.parent})
    if shutil.which("actionlint"):
        subprocess.run(["actionlint", WORKFLOW], cwd=cli.folder, check=True)
    return done, yaml.safe_load((cli.folder / WORKFLOW).read_text())


def test_a_local_copy_gives_a_warning_and_a_step_that_says_what_to_edit(cli, tmp_path):
    cli.write("matrix.yaml", "")
    done, workflow = init(cli, tmp_path, {"url": "file:///home/me/c", "dir_info": {}})
    assert (done.code, "PLACEHOLDER" in done.err, "/home/me" in str(workflow)) == (0, True, False)
    (script,) = (step["run"] for step in workflow["jobs"]["grid"]["steps"] if step.get("id") == "install")
    ran = subprocess.run(["bash", "-ec", script], capture_output=True, text=True)
    assert (ran.returncode, ran.stdout.startswith("::error::"), WORKFLOW in ran.stdout) == (1, True, True)


def matches(folder, patterns):
    return [found for pattern in patterns.splitlines() for found in folder.glob(pattern)]


class Runner:
    """Stands in for GitHub: each run has a new clone and home, and only caches and artifacts outlive it."""

    def __init__(self, cli, workflow, folder):
        self.cli, self.workflow, self.folder, self.runs, self.caches = cli, workflow, folder, 0, {}

    def run(self, event):
        """Returns the names of the steps that failed, and all that the steps printed."""
        self.runs += 1
        self.home = home = self.folder / f"run-{self.runs}"
        subprocess.run(["git", "clone", "-q", self.cli.folder, clone := home / "clone"], check=True)
        values = {"github.run_id": self.runs, "github.run_attempt": 1, "runner.temp": home}
        values |= {f"env.{name}": value for name, value in self.workflow["env"].items()}
        env = self.cli.env | {"PATH": f"{command_path()}{os.pathsep}{self.cli.env['PATH']}"}
        env |= {"RUNNER_TEMP": str(home), "GITHUB_STEP_SUMMARY": str(home / "summary.md")}
        failed, log = [], ""
        for step in self.workflow["jobs"]["grid"]["steps"]:
            condition, action = step.get("if", ""), step.get("uses", "").partition("@")[0]
            if (failed and "!cancelled()" not in condition) or f"event_name != '{event}'" in condition:
                continue
            given = {
                k: re.sub(r"\$\{\{ (\S+) \}\}", lambda m: str(values[m[1]]), str(v))
                for k, v in step.get("with", {}).items()
            }
            if "run" in step and step.get("id") != "install":
                # The tests' cache spares each run the download of a Python, and must not be pruned.
                script = step["run"]
                env["COMPATGRID_CACHE"] = str(home / "cache" if "prune" in script else self.cli.cache)
                done = subprocess.run(["bash", "-ec", script], cwd=clone, env=env, capture_output=True, text=True)
                failed, log = failed + [step["name"]] * bool(done.returncode), log + done.stdout + done.stderr
            elif given.get("path") == self.workflow["env"]["COMPATGRID_CACHE"]:
                continue
            elif action == "actions/cache/restore":
                for key in [key for key in self.caches if key.startswith(given["restore-keys"])][-1:]:
                    for name, folder in self.caches[key].items():
                        shutil.copytree(folder, clone / name)
            elif action == "actions/cache/save":
                assert given["key"] not in self.caches, "a cache cannot be replaced"
                self.caches[given["key"]] = {found.relative_to(clone): found for found in matches(clone, given["path"])}
            elif action == "actions/upload-artifact" and given["path"].startswith("/"):
                shutil.copy(given["path"], home / given["name"])
            elif action == "actions/upload-artifact":  # of several paths, it keeps the names below their common folder
                for found in matches(clone, given["path"]):
                    shutil.copytree(found, home / given["name"] / found.name)
        return failed, log


def test_a_later_run_finds_the_regression_and_its_artifact_can_be_bisected(cli, index, tmp_path):
    index.add("lib", "1.0", code="name = 1")
    write_matrix(cli, {"use": {"code": "import lib; lib.name", "matrix": {"lib": ["latest"]}}})
    (project := cli.folder / "it's [a]").mkdir()
    for name in ("matrix.yaml", "scenarios"):
        (cli.folder / name).rename(project / name)
    commit = "git init -qb trunk && git add . && git -c user.name=t -c user.email=t@example.test commit -qm start"
    head = "git symbolic-ref refs/remotes/origin/HEAD refs/remotes/origin/trunk"
    subprocess.run(f"{commit} && {head}", shell=True, cwd=cli.folder, check=True)
    done, workflow = init(cli, tmp_path, {"url": "https://x.test/c.git", **GIT}, "-f", "it's [a]/matrix.yaml")
    assert "Check the step" not in done.err
    assert "pip install 'compatgrid @ git+https://x.test/c.git@abc123'\n" in (cli.folder / WORKFLOW).read_text()
    triggers = workflow[True]  # YAML reads `on` as true
    assert ("pull_request" in triggers, triggers["push"]["branches"]) == (True, ["trunk"])
    assert workflow["permissions"] == {"contents": "read"}

    runner = Runner(cli, workflow, tmp_path)
    failed, log = runner.run("push")
    assert (failed, len(runner.caches)) == ([], 1), log

    index.add("lib", "2.0")
    failed, log = runner.run("pull_request")
    assert (failed, "1 regression" in log, len(runner.caches)) == (["Run the grid"], True, 1), log
    assert "regression" in (runner.home / "summary.md").read_text()
    assert "<html" in (runner.home / "compatgrid-page").read_text()

    shutil.copytree(runner.home / "compatgrid-results", project / "results")  # as `gh run download` does
    cell = re.search(r"compatgrid bisect (use-\w+)", log)[1]
    assert "lib<2.0" in cli("bisect", cell, cwd=project).out
