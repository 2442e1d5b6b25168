"""Stands in for GitHub Actions. It follows a caller into grid.yml, and runs each job's steps in a clone of its own.

Conditions, variables, outputs, artifacts and caches are those that the files give. `gh` is a script that keeps a log.
"""

import fnmatch
import json
import os
import re
import shutil
import subprocess
from dataclasses import dataclass, field
from pathlib import Path

import yaml

from compatgrid.commands.init.workflow import REUSABLE, WORKFLOW
from tests.support.forking import command_path

ROOT = Path(__file__).parents[2]
GRID = yaml.safe_load((ROOT / REUSABLE).read_text())
FROM_GITHUB = {"url": "https://github.com/example/compatgrid", "vcs_info": {"vcs": "git", "commit_id": "ab" * 20}}
GH = '#!/bin/sh\necho "$@" >> "$GH_LOG"\n[ "$2" = list ] && grep -q "issue create" "$GH_LOG" && echo 7\nexit 0\n'
COMMIT = "git -c user.name=t -c user.email=t@example.test commit -q"
TOKEN = re.compile(r"'[^']*'|&&|\|\||[!=]=|!|[A-Za-z][\w.-]*\(?")


def init_workflow(cli, *arguments, origin=FROM_GITHUB):
    """Runs `init --workflow` with a copy of compatgrid that came from there."""
    metadata = cli.folder.parent / "site/compatgrid-1.2.dist-info"
    metadata.mkdir(parents=True)
    (metadata / "METADATA").write_text("Name: compatgrid\nVersion: 1.2\n")
    (metadata / "direct_url.json").write_text(json.dumps(origin))
    done = cli("init", "--workflow", *arguments, env={"PYTHONPATH": metadata.parent})
    assert done.code == 0, done.err
    return done


def evaluate(expression, contexts):
    """Evaluates the part of GitHub's expressions that our workflows use. What a context lacks is empty."""

    def look_up(path):
        value = contexts
        for name in path.split("."):
            value = value.get(name, "") if isinstance(value, dict) else ""
        return value

    def as_python(found):
        token = found[0]
        if token[0].isalpha() and not token.endswith("("):
            return f"look_up({token!r})"
        return {"&&": " and ", "||": " or ", "!": " not "}.get(token, token)

    names = {"look_up": look_up, "fromJSON": json.loads, "format": str.format}
    names |= {"always": lambda: True, "cancelled": lambda: False}
    return eval(TOKEN.sub(as_python, expression.removeprefix("${{").removesuffix("}}")).strip(), names)


def filled(value, contexts):
    """Returns the value as text, with its expressions filled in."""

    def as_text(result):
        return result if isinstance(result, str) else json.dumps(result)

    return re.sub(r"\$\{\{.*?\}\}", lambda found: as_text(evaluate(found[0], contexts)), as_text(value))


def all_filled(mapping, contexts):
    return {name: filled(value, contexts) for name, value in mapping.items()}


def is_due(part, contexts, *, all_went_well):
    """Whether a job or a step runs."""
    condition = part.get("if", "always()" if all_went_well else "!always()")
    runs_after_failure = "always()" in condition or "cancelled()" in condition
    return bool((all_went_well or runs_after_failure) and evaluate(condition, contexts))


@dataclass
class Job:
    folder: Path
    labels: list
    permissions: dict
    codes: list = field(default_factory=list)  # of the steps that failed
    outputs: dict = field(default_factory=dict)
    log: str = ""

    @property
    def summary(self):
        return (self.folder / "summary.md").read_text()


class GitHub:
    """A repository, made from the test's folder, with its caches and its Pages site."""

    def __init__(self, cli, branch="main"):
        self.folder = cli.folder.parent / "github"
        self.remote = self.folder / "remote.git"
        self.branch = branch
        self.caches = {}
        self.site = None
        self.folders_made = 0
        self.gh_log = self.folder / "gh.log"
        gh = self.folder / "bin/gh"
        gh.parent.mkdir(parents=True)
        gh.write_text(GH)
        gh.chmod(0o755)
        path = os.pathsep.join([str(gh.parent), command_path(), cli.env["PATH"]])
        self.env = cli.env | {"PATH": path, "COMPATGRID_CACHE": str(cli.cache), "GH_LOG": str(self.gh_log)}
        self.caller = yaml.safe_load((cli.folder / WORKFLOW).read_text())
        self.sh(f"git init -qb {branch} && git add . && {COMMIT} -m start", cli.folder)
        self.sh(f"git clone -q --bare . '{self.remote}'", cli.folder)

    def sh(self, command, folder):
        return subprocess.check_output(command, shell=True, cwd=folder, env=self.env, text=True).strip()

    def new_folder(self):
        self.folders_made += 1
        folder = self.folder / str(self.folders_made)
        folder.mkdir()
        return folder

    @property
    def head(self):
        return self.sh(f"git rev-parse {self.branch}", self.remote)

    def checkout(self, commit=None, folder=None):
        folder = folder or self.new_folder()
        self.sh(f"git clone -q 'file://{self.remote}' . && git reset -q --hard {commit or self.head}", folder)
        return folder

    def push(self, change):
        self.sh(f"{change} && {COMMIT} -am change && git push -q", self.checkout())

    def run(self, event="schedule", *, ref=None, lose=(), inputs=None):
        """Runs the caller. `inputs` are edits to it, and the runners of the jobs in `lose` vanish."""
        assert event in self.caller[True]  # YAML reads `on` as true
        run = WorkflowRun(self, event, ref or f"refs/heads/{self.branch}", inputs or {})
        run.attempt(lose=lose)
        return run


class WorkflowRun:
    def __init__(self, github, event, ref, edits):
        self.github = github
        self.commit = github.head
        self.jobs = {}  # by the name that GitHub shows
        self.artifacts = {}
        self._needs = {}
        caller = github.caller["jobs"]["grid"]
        self._granted = caller["permissions"]
        declared = GRID[True]["workflow_call"]["inputs"]
        given = caller["with"] | {"backend": "local"} | edits
        assert given.keys() <= declared.keys()
        self._inputs = {name: given[name] if name in given else spec["default"] for name, spec in declared.items()}
        self._context = {"event_name": event, "ref": ref, "run_id": github.new_folder().name, "run_attempt": 0}
        self._context["event"] = {"repository": {"default_branch": github.branch}}

    @property
    def failed(self):
        return {name: job.codes for name, job in self.jobs.items() if job.codes}

    @property
    def log(self):
        return "\n".join(f"--- {name}\n{job.log}" for name, job in self.jobs.items())

    def attempt(self, *, again=None, lose=()):
        """Runs every job, or else those named in `again` and the jobs that need them."""
        self._context["run_attempt"] += 1
        redone = set()
        for key, spec in GRID["jobs"].items():
            needed = spec.get("needs", [])
            needed = [needed] if isinstance(needed, str) else needed
            contexts = {"github": self._context, "inputs": self._inputs}
            contexts["needs"] = {name: self._needs[name] for name in needed}
            all_went_well = all(self._needs[name]["result"] == "success" for name in needed)
            if not is_due(spec, contexts, all_went_well=all_went_well):
                self._needs[key] = {"result": "skipped"}
                continue
            rows = evaluate(spec["strategy"]["matrix"], contexts)["include"] if "strategy" in spec else [{}]
            jobs = []
            for row in rows:
                contexts["matrix"] = row
                name = filled(spec.get("name", key), contexts)
                if again is None or name in again or redone.intersection(needed):
                    self.jobs[name] = self._run_job(spec, dict(contexts), is_lost=name in lose)
                    redone.add(key)
                jobs.append(self.jobs[name])
            result = "failure" if any(job.codes for job in jobs) else "success"
            self._needs[key] = {"result": result, "outputs": jobs[-1].outputs}

    def _run_job(self, spec, contexts, *, is_lost):
        labels = evaluate(spec["runs-on"], contexts) if "${{" in spec["runs-on"] else [spec["runs-on"]]
        job = Job(self.github.new_folder(), labels, spec.get("permissions", GRID["permissions"]))
        for scope, level in job.permissions.items():
            assert self._granted.get(scope) in (level, "write"), "GitHub refuses a job that asks for more"
        if is_lost:
            job.codes.append("lost")
            return job
        (job.folder / "checkout").mkdir()
        contexts |= {"runner": {"temp": str(job.folder)}, "steps": {}}
        contexts["env"] = all_filled(GRID["env"], contexts)
        for step in spec["steps"]:
            if not is_due(step, contexts, all_went_well=not job.codes):
                continue
            if "run" in step:
                code, outputs = self._run_script(step, job, contexts)
            else:
                code, outputs = 0, self._use(step["uses"].partition("@")[0], all_filled(step["with"], contexts), job)
            if code:
                job.codes.append(code)
            contexts["steps"][step.get("id")] = {"outputs": outputs, "outcome": "failure" if code else "success"}
        job.outputs = all_filled(spec.get("outputs", {}), contexts)
        return job

    def _run_script(self, step, job, contexts):
        if step.get("name") == "Install compatgrid":  # the copy under test is on the PATH
            return 0, {}
        output = job.folder / "output.txt"
        output.write_text("")
        env = self.github.env | contexts["env"] | all_filled(step.get("env", {}), contexts)
        env |= {"RUNNER_TEMP": str(job.folder), "GITHUB_OUTPUT": str(output)}
        env |= {"GITHUB_STEP_SUMMARY": str(job.folder / "summary.md"), "GITHUB_RUN_ID": self._context["run_id"]}
        env |= {"GITHUB_SERVER_URL": "https://example.test", "GITHUB_REPOSITORY": "some/project"}
        command = ["bash", "-ec", step["run"]]
        done = subprocess.run(command, cwd=job.folder / "checkout", env=env, capture_output=True, text=True)
        job.log += f"$ {step['run']}\n{done.stdout}{done.stderr}"
        assert f'File "{ROOT}/harness' not in done.stderr, done.stderr
        return done.returncode, dict(line.split("=", 1) for line in output.read_text().splitlines())

    def _use(self, action, given, job):
        """Does what one of GitHub's actions does, and returns its outputs."""
        match action.removeprefix("actions/"):
            case "checkout":
                self.github.checkout(self.commit, job.folder / "checkout")
            case "upload-artifact" | "upload-pages-artifact" if Path(given["path"]).exists():
                assert given["name"] not in self.artifacts or given.get("overwrite")
                self.artifacts[given["name"]] = Path(given["path"])
            case "download-artifact":
                self._download(given)
            case "deploy-pages":
                self.github.site = self.artifacts[given["artifact_name"]]
            case "cache/save":
                assert given["key"] not in self.github.caches, "a cache cannot be replaced"
                self.github.caches[given["key"]] = given["path"]
            case "cache/restore" if not given["path"].startswith("~"):  # all jobs share the tests' own cache
                return self._restore(given)
        return {}

    def _download(self, given):
        names = [given["name"]] if "name" in given else fnmatch.filter(self.artifacts, given["pattern"])
        for name in names:
            shutil.copytree(self.artifacts[name], given["path"], dirs_exist_ok=True)

    def _restore(self, given):
        keys = [key for key in self.github.caches if key.startswith(given.get("restore-keys", given["key"]))]
        if not keys:
            return {}
        if not given.get("lookup-only"):
            shutil.copytree(self.github.caches[keys[-1]], given["path"])
        return {"cache-matched-key": keys[-1]}
