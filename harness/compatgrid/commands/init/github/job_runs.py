"""Follows each job of a repository's workflows through its steps, once for each combination of its matrix."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from compatgrid.commands.init.github import job_servers
from compatgrid.commands.init.github.documents import combinations, load_document, table, tables
from compatgrid.commands.init.github.expressions import as_text, filled, holds
from compatgrid.commands.init.stated.environments import StatedService
from compatgrid.commands.init.stated.program_calls import UNKNOWN, Call, option_values, split_launcher
from compatgrid.commands.init.stated.shell_reading import ASSIGNMENT, Shell

RUNNER_FOLDER = "/github-runner"  # stands for the runner's own folders, laid out as `ToolFolders.scratch` is
RUNNER_TEMP = f"{RUNNER_FOLDER}/work/job/tmp"
RUNNER_VARIABLES = {"CI": "true", "GITHUB_ACTIONS": "true", "RUNNER_OS": "Linux", "RUNNER_TEMP": RUNNER_TEMP}
RUNNER_FILES = ("GITHUB_ENV", "GITHUB_OUTPUT", "GITHUB_PATH", "GITHUB_STEP_SUMMARY")
EVENTS = ("pull_request", "push")  # on which the usual tests run
OTHER_SYSTEM = re.compile(r"windows|macos|\bwin|\bmac|osx", re.IGNORECASE)
PYTHON_KEY = re.compile(r"py(thon)?([-_]?ver(sion)?s?)?", re.IGNORECASE)
# Actions that bring nothing which tests use, or only what a cell has anyway.
NEEDLESS_ACTION = re.compile(
    r"checkout|cache|artifact|codecov|coveralls|python|\buv\b|poetry|pdm|hatch|nox|tox|just|harden|pre-commit|ruff"
    r"|base-setup|annotat|matcher|install-action|tmate"
)
DEEPEST = 4  # workflows or actions that call others


@dataclass(kw_only=True)
class JobRun:
    """One job with one combination of its matrix. It is filled in step by step."""

    file: str
    job: str
    values: Mapping[str, Any] = field(default_factory=dict)  # of its matrix
    python: str = ""
    calls: list[Call] = field(default_factory=list)
    services: list[StatedService] = field(default_factory=list)
    apt: list[str] = field(default_factory=list)
    lost: list[str] = field(default_factory=list)
    unknown_matrix: str = ""  # names its matrix, if that could not be expanded in full
    left_out: str = ""
    is_usual: bool = True  # whether it runs for each change
    is_unreadable: bool = False


def calls_of(program: str, jobs: Sequence[JobRun]) -> list[Call]:
    """Returns the calls of a program in the jobs that a cell can stand for."""
    calls = []
    for job in jobs:
        if job.is_usual and not job.left_out:
            calls += [call for call in job.calls if call.program[0] == program]
    return calls


def read_jobs(root: Path) -> list[JobRun]:
    """Returns the jobs of the repository that holds this project. Nothing is run."""
    root = root.resolve()
    repository = next((folder for folder in (root, *root.parents) if (folder / ".git").exists()), root)
    jobs = []
    for path in sorted(repository.glob(".github/workflows/*.y*ml")):
        try:
            jobs += _jobs_of_file(path, repository, None, depth=0)
        except (AttributeError, TypeError) as error:
            jobs.append(
                _unreadable(path, repository, f"it, or a task that it runs, has a field of the wrong type: {error}")
            )
    return jobs


def _unreadable(path: Path, repository: Path, reason: str) -> JobRun:
    return JobRun(file=os.path.relpath(path, repository), job=path.name, left_out=reason, is_unreadable=True)


def _jobs_of_file(path: Path, repository: Path, given: Mapping[str, Any] | None, depth: int) -> list[JobRun]:
    """`given` are the inputs from the workflow that calls this one, if one does."""
    file = os.path.relpath(path, repository)
    try:
        workflow = load_document(path)
    except ValueError as error:
        return [_unreadable(path, repository, f"it cannot be read: {error}")]
    declared = table(table(table(workflow.get("on")).get("workflow_call")).get("inputs"))
    contexts = _first_contexts(repository, {} if given is None else _with_defaults(given, declared))
    contexts["env"] = _texts(filled(workflow.get("env"), contexts))
    is_usual = given is not None or _runs_for_each_change(workflow.get("on"))

    runs = []
    for name, job in table(workflow.get("jobs")).items():
        job = {"defaults": workflow.get("defaults"), **table(job)}
        is_job_usual = is_usual and _is_wanted(job.get("if", True), contexts)
        for run in _runs_of_job(JobRun(file=file, job=name), job, contexts, repository, depth):
            runs.append(replace(run, is_usual=run.is_usual and is_job_usual))
    return runs


def _first_contexts(repository: Path, inputs: Mapping[str, Any]) -> dict[str, Any]:
    return {
        "github": {"workspace": str(repository), "event_name": EVENTS[0], "event": {}, UNKNOWN: UNKNOWN},
        "runner": {"os": "Linux", "arch": "X64", "temp": RUNNER_TEMP, "debug": "", UNKNOWN: UNKNOWN},
        "steps": {UNKNOWN: {"outputs": {"cache-hit": "", UNKNOWN: UNKNOWN}, UNKNOWN: "success"}},
        "inputs": inputs,
        "matrix": {},
    }


def _with_defaults(given: Mapping[str, Any], declared: Mapping[str, Any]) -> dict[str, Any]:
    return {name: table(about).get("default") for name, about in declared.items()} | dict(given)


def _texts(variables: Any) -> dict[str, str]:
    return {name: as_text(value) for name, value in table(variables).items()}


def _runs_for_each_change(triggers: Any) -> bool:
    if not isinstance(triggers, dict):
        triggers = dict.fromkeys(map(as_text, triggers if isinstance(triggers, list) else [triggers]))
    is_for_tags = table(triggers.get("push")).keys() == {"tags"}
    return "pull_request" in triggers or "merge_group" in triggers or ("push" in triggers and not is_for_tags)


def _is_wanted(condition: Any, contexts: Mapping[str, Any]) -> bool:
    """Whether a job's `if` may hold for a push or a pull request."""
    for event in EVENTS:
        github = {**contexts["github"], "event_name": event, "event": UNKNOWN}
        if holds(condition, {**contexts, "github": github}) is not False:
            return True
    return False


def _runs_of_job(
    blank: JobRun, job: Mapping[str, Any], contexts: Mapping[str, Any], repository: Path, depth: int
) -> Iterator[JobRun]:
    matrix = filled(table(job.get("strategy")).get("matrix"), contexts)
    unknown_matrix = ""
    all_values: Sequence[Mapping[str, Any]] = [{}]
    try:
        if isinstance(matrix, dict):
            all_values = combinations(_with_known_axes(matrix))
        if UNKNOWN in str(matrix):
            raise ValueError("only a real run can tell all of it")
    except ValueError as error:
        unknown_matrix = f"the matrix of {blank.job} ({error})"
        all_values = [{**values, UNKNOWN: UNKNOWN} for values in all_values]

    for values in all_values:
        run = JobRun(file=blank.file, job=blank.job, values=values, unknown_matrix=unknown_matrix)
        own_contexts = {**contexts, "matrix": values}
        called = as_text(job.get("uses"))
        if called.startswith("./") and depth < DEEPEST:
            inputs = table(filled(job.get("with"), own_contexts))
            for inner in _jobs_of_file(repository / called, repository, inputs, depth + 1):
                yield replace(inner, values={**values, **inner.values})
        else:
            _JobFollower(run, job, own_contexts, repository).follow()
            yield run


def _with_known_axes(matrix: Mapping[str, Any]) -> dict[str, Any]:
    """An axis that an earlier job works out has one value, which is unknown."""
    return {name: [UNKNOWN] if values == UNKNOWN else values for name, values in matrix.items() if values is not None}


class _JobFollower:
    def __init__(self, run: JobRun, job: Mapping[str, Any], contexts: Mapping[str, Any], repository: Path) -> None:
        self._run = run
        self._job = job
        self._contexts = dict(contexts)
        self._repository = repository
        self._hosts: list[str] = []  # the names by which a job in a container reaches its services
        self._hidden = RUNNER_VARIABLES | {name: name for name in RUNNER_FILES}
        self._hidden |= {"GITHUB_WORKSPACE": str(repository), "HOME": f"{RUNNER_FOLDER}/home"}

    def follow(self) -> None:
        run = self._run
        if OTHER_SYSTEM.search(as_text(self._filled(self._job.get("runs-on")))):
            run.left_out = "not for Linux"
        elif holds(self._job.get("continue-on-error", False), self._contexts):
            run.left_out = "allowed to fail"
        self._add_variables(self._filled(self._job.get("env")))
        self._start_services()
        self._add_variables(self._filled(self._job.get("env")))  # which may name a service's port
        self._follow_steps(self._job.get("steps"), depth=0)
        if not run.python:
            named = [value for key, value in run.values.items() if PYTHON_KEY.fullmatch(key)]
            run.python = as_text(named[0]) if named else ""
        run.python = _plain_python(run.python)

    def _filled(self, value: Any) -> Any:
        return filled(value, self._contexts)

    def _add_variables(self, variables: Any) -> None:
        self._contexts["env"] = {**self._contexts["env"], **_texts(variables)}

    def _start_services(self) -> None:
        for host, container in table(self._filled(self._job.get("services"))).items():
            service = job_servers.from_container(container if isinstance(container, dict) else {"image": container})
            if service:
                self._run.services.append(service)
                self._hosts.append(host)
        ports = {str(port): port for port in job_servers.PORTS.values()}
        for service in self._run.services:
            if "port" in service.options and service.name in job_servers.PORTS:
                ports[str(job_servers.PORTS[service.name])] = int(str(service.options["port"]))
        self._contexts["job"] = {"services": {UNKNOWN: {"ports": ports | {UNKNOWN: UNKNOWN}}}, "status": "success"}

    def _follow_steps(self, steps: Any, depth: int) -> None:
        for written in tables(steps):
            runs = holds(written.get("if", True), self._contexts)
            if runs is False:
                continue
            outer = self._contexts["env"]
            variables = {**outer, **_texts(self._filled(written.get("env")))}
            step = filled(written, {**self._contexts, "env": variables})
            if "run" in step:
                self._follow_script(step, variables, is_sure=bool(runs))
            else:
                self._follow_action(step, variables, depth)

    def _follow_script(self, step: Mapping[str, Any], variables: Mapping[str, str], *, is_sure: bool) -> None:
        settings = {**table(table(self._filled(self._job.get("defaults"))).get("run")), **step}
        shell = as_text(settings.get("shell")) or "bash"
        if shell.startswith("python"):
            self._lose("a step that is written in Python")
            return
        folder = os.path.normpath(self._repository / as_text(settings.get("working-directory")))
        may_fail = step.get("continue-on-error") is True
        for call in Shell(folder, variables, self._hidden).run(as_text(step["run"])):
            self._take(replace(call, is_sure=call.is_sure and is_sure, may_fail=may_fail))

    def _take(self, call: Call) -> None:
        """Adds a call to the job, unless it only sets the job's variables, Python, servers or Debian packages."""
        run = self._run
        program = call.program
        services = job_servers.from_call(call)
        self._note_python(call)
        if call.writes_to in RUNNER_FILES:
            found = ASSIGNMENT.fullmatch(call.words[-1])
            if found and call.writes_to == "GITHUB_ENV":
                self._add_variables({found["name"]: found["value"] if call.is_sure else UNKNOWN})
        elif services:
            run.services += services
        elif program[0] in ("apt", "apt-get") and "install" in program:
            self._add_packages(program[program.index("install") + 1 :])
        elif program[:2] == ["git", "clone"]:
            self._lose(f"`{' '.join(program)}`")
        else:
            run.calls.append(self._on_loopback(call))

    def _add_packages(self, words: Sequence[str]) -> None:
        for word in words:
            if re.fullmatch(r"[a-z0-9][a-z0-9.+-]+", word):
                self._run.apt.append(word)
            elif not word.startswith("-"):
                self._lose(f"the Debian package {word}")

    def _note_python(self, call: Call) -> None:
        """Keeps the Python that uv or Poetry is told to use."""
        if any(earlier.runs_tests for earlier in self._run.calls):
            return
        named = [call.variables.get("UV_PYTHON", "")]
        if call.words[0] in ("uv", "uvx"):
            own_words = split_launcher(call.words)[0] or call.words
            if "tool" not in own_words:
                named += option_values(own_words, "-p", "--python")
            if list(own_words[1:3]) in (["python", "install"], ["python", "pin"]):
                named += own_words[3:]
        for python in named:
            if re.match(r"(pypy|c?python)?[-@]?\d", python):
                self._run.python = python

    def _on_loopback(self, call: Call) -> Call:
        """A job in a container reaches a service by its name, and a cell reaches it as localhost."""
        if not self._job.get("container"):
            return call
        variables = dict(call.variables)
        for name, value in call.variables.items():
            for host in self._hosts:
                if value == host and "HOST" in name.upper():
                    variables[name] = "localhost"
                variables[name] = re.sub(rf"(@|//){re.escape(host)}(?=(:\d+)?(/|$))", r"\1localhost", variables[name])
        return replace(call, variables=variables)

    def _follow_action(self, step: Mapping[str, Any], variables: Mapping[str, str], depth: int) -> None:
        action = as_text(step.get("uses")).partition("@")[0]
        inputs = table(step.get("with"))
        service = job_servers.from_action(action, inputs)
        python = as_text(inputs.get("python-version") or inputs.get("python_version"))
        if python.strip():
            self._run.python = python.split()[-1]
        if action.startswith("./") and depth < DEEPEST:
            self._follow_own_action(action, inputs, depth)
        elif service:
            self._run.services.append(service)
        elif action == "actions/checkout" and inputs.get("repository"):
            self._run.left_out = self._run.left_out or "it checks out another repository"
        elif "apt" in re.split(r"\W", action) and "packages" in inputs:
            self._add_packages(as_text(inputs["packages"]).split())
        elif re.search(r"retry|xvfb|headless", action):  # these run the command that they are given
            self._follow_script({"run": inputs.get("command") or inputs.get("run")}, variables, is_sure=True)
        elif not NEEDLESS_ACTION.search(action.lower()):
            self._lose(f"the action {action}")

    def _follow_own_action(self, action: str, inputs: Mapping[str, Any], depth: int) -> None:
        files = sorted((self._repository / action).glob("action.y*ml"))
        try:
            document = load_document(files[0]) if files else {}
        except ValueError:
            document = {}
        steps = table(document.get("runs")).get("steps")
        if not steps:
            self._lose(f"the action {action}")
        outer = self._contexts["inputs"]
        self._contexts["inputs"] = _texts(_with_defaults(inputs, table(document.get("inputs"))))
        self._follow_steps(steps, depth + 1)
        self._contexts["inputs"] = outer

    def _lose(self, what: str) -> None:
        """Names a part of the job that a cell lacks. What comes after the tests does not bear on them."""
        for call in self._run.calls:
            if call.runs_tests or call.program[0] in ("tox", "nox", "hatch"):
                return
        self._run.lost.append(what)


def _plain_python(text: str) -> str:
    """Returns `3.13` for `3.13-dev` or `3.13.x`, and nothing where the job takes whichever is the newest."""
    found = re.match(r"(?:c?python[-@]?|[~^])?(\d\.\d+)(?:\.\w+)?(t?)", text)
    if found:
        return found[1] + ("t" if found[2] or re.fullmatch(r"[\d.]+t", text) else "")
    return text if re.match(r"pypy|graalpy", text) else ""
