"""Sentences on what probably caused a failure, and on how a cell differs from a user's environment."""

import re
import signal
from collections.abc import Iterator
from dataclasses import dataclass

from compatgrid.base.text import plural, shorten, size
from compatgrid.judge import symptoms
from compatgrid.judge.environment_rules import apt_line, missing_services, services_line
from compatgrid.model.job import Job
from compatgrid.model.outcome import Outcome
from compatgrid.model.record import Failure
from compatgrid.standalone.signs import Sign
from compatgrid.standalone.symptom_patterns import KILLED, LOW_DISK, NO_LIBRARY, NO_NETWORK, NO_PROGRAM

INSTALL = "add its Debian package to `apt`"
VENV_TOOLS = {"pkg_resources": "setuptools", "setuptools": "setuptools", "distutils": "setuptools", "pip": "pip"}
MOST_FRAMES = 3
LONGEST_CAUSE = 1000
SHORTEST_CAUSE = 100  # what is kept of an exception, however long the id of its test
_EXCEPTION = re.compile(r"(?P<type>[\w.]+)(?:: (?P<message>.*))?")


def host_suspicions(job: Job, outcome: Outcome) -> Iterator[str]:
    """Yields notes that the host may be the cause. A fixed host may pass, so such a failure is never reused."""
    signs = outcome.signs
    said = symptoms.exceptions_and_log(outcome)
    if outcome.free_disk is not None and outcome.free_disk < LOW_DISK:
        yield f"The disk had only {size(outcome.free_disk)} free. Free some space, and run again."
    elif Sign.BLAMES_DISK in signs:
        yield "It reports a full disk, though its own folders had room. Check quotas, and any other place it writes to."
    missing = missing_services(job, outcome)
    if missing:
        yield f"It could not reach {' or '.join(missing)}. To give it a server, add {services_line(job, missing)}."
    elif Sign.BLAMES_NETWORK in signs:
        words = symptoms.quote_whole(NO_NETWORK.words, said)
        cure = "Check the network, and run again." if job.network else "If it needs the network, set `network: true`."
        yield f"A connection failed ({words.removesuffix(' [')}). {cure}"
    if Sign.BLAMES_PORT in signs:
        yield "A port was in use, though not by another cell of this run. Free it, or have the scenario bind port 0."
    if Sign.BLAMES_RESOURCES in signs:
        yield "It ran out of memory, threads or open files. Raise the host's limits, or lower -j."
    if Sign.BLAMES_LIBRARY in signs:
        name = symptoms.quote(NO_LIBRARY.words, said)
        yield f"The library {name} is missing. If it is a system library, {INSTALL}."
    if Sign.BLAMES_PROGRAM in signs:
        name = symptoms.quote(NO_PROGRAM.words, said)
        yield f"The cell has no {name}. If that is a program, {INSTALL}. If it is your file, add it to `files`."
    elif Sign.BLAMES_UNNAMED_PROGRAM in signs:
        yield f"Exit status 127 usually means a missing program: {INSTALL}."
    if outcome.code in KILLED and not outcome.limit:
        yield "It was killed, perhaps by the kernel because memory ran out."
    if -outcome.code in (signal.SIGILL, signal.SIGBUS):
        yield "This signal often comes from a processor that lacks an instruction, or from full shared memory."


@dataclass(frozen=True)
class DeepestCause:
    """The exception that lies behind the error that a record shows."""

    exception: str  # as Python prints it: `Type: message`
    test: str | None = None  # the test that it failed, if a child process ran tests
    in_child: bool = False

    def as_note(self) -> str:
        text = _on_one_line(self._place + self.exception)
        return f"Caused by {shorten(text, LONGEST_CAUSE)}"

    def as_failure(self) -> Failure | None:
        """Returns as much of it as the note has. None if it does not start with an exception's name."""
        room = max(LONGEST_CAUSE - len(self._place), SHORTEST_CAUSE)
        found = _EXCEPTION.fullmatch(shorten(_on_one_line(self.exception), room))
        if not found:
            return None
        return Failure(type=found["type"], message=found["message"] or "", test=self.test)

    @property
    def _place(self) -> str:
        if self.test:
            return f"the test {self.test}: "
        if self.in_child:
            return "an exception in a child process: "
        return ""


def deepest_cause(job: Job, outcome: Outcome) -> DeepestCause | None:
    """Finds the underlying cause of the error that the record shows, such as an exception in a child process."""
    if _last_frames(outcome):  # the time ran out, so where it stood says more than an earlier exception
        return None
    failures = outcome.suite.failures if outcome.suite else ()
    if failures and not any(failure.type == "CalledProcessError" for failure in failures):
        return None
    if outcome.child_suite and outcome.child_suite.failures:
        first = outcome.child_suite.failures[0]
        return DeepestCause(str(first), test=first.test)
    if outcome.child_exceptions:
        # A parent that fails because of its child ends after it.
        own = [raised for raised in outcome.child_exceptions if raised.type != "CalledProcessError"]
        last = (own or outcome.child_exceptions)[-1]
        return DeepestCause(last.chain[-1], in_child=True)
    # multiprocessing prints a worker's exception, and does not let it end the process.
    of_workers = re.findall(r"^Process \S+:\nTraceback .*\n(?: .*\n)+(.*)", outcome.log, re.MULTILINE)
    if of_workers:
        return DeepestCause(of_workers[-1], in_child=True)
    # So does pytest with that of a conftest.py, after which it runs no test.
    of_conftest = re.search(r"while loading conftest .*\n(?:(?!E ).*\n)*E +(.*)", outcome.log)
    if of_conftest:
        return DeepestCause(of_conftest[1]) if of_conftest[1] else None
    if outcome.exception and not failures and (outcome.exception.causes or not job.script):
        return DeepestCause(outcome.exception.chain[-1])
    return None


def failure_notes(job: Job, outcome: Outcome, cause: DeepestCause | None) -> Iterator[str]:
    """Yields notes on where it failed, and on what the cell lacked."""
    frames = _last_frames(outcome)
    if frames:
        yield f"When the time ran out it was in {', called from '.join(frames)}. The log has the stack of every thread."
    if cause:
        yield cause.as_note()
    said = f"{symptoms.exceptions_and_log(outcome)}\n{outcome.missing_program}: not found"
    for tool in sorted(_missing_tools(said) - job.lock.versions.keys()):
        yield (
            f"{tool} is not installed in this cell, though a user's environment often has it."
            f" To install it, add `with: [{tool}]`."
        )
    if outcome.links_out:
        link = outcome.links_out[0]
        yield (
            f"The link {link} leads out of the project, to nothing that the cell has."
            f" To copy a folder that it leads to, add {link}/* to `files` in place of the link."
        )
    if "not a git repository" in said:
        yield "The cell has no .git folder. If the tests read the project's history, add .git to `files`."
    missing_file = re.search(r"FileNotFoundError: .*: '(?!/)([^']*[./][^']*)'", said)
    if missing_file:
        yield f"The cell has no {missing_file[1]}. If that is your file, add it to `files`, or give it with --files."


def _missing_tools(said: str) -> set[str]:
    """Returns the packages that it did not find, among those that a virtual environment often starts with."""
    tools = set()
    for module, program in re.findall(r"No module named '?(\w+)|\b(pip)3?: (?:command )?not found", said):
        name = module or program
        if name in VENV_TOOLS:
            tools.add(VENV_TOOLS[name])
    return tools


def difference_notes(job: Job, outcome: Outcome) -> Iterator[str]:
    """Yields notes on how the cell differed from what a user would have."""
    by_owners: dict[tuple[str, ...], list[str]] = {}
    for path, owners in outcome.overlaps.items():
        by_owners.setdefault(owners, []).append(path)
    for owners, (path, *others) in by_owners.items():
        more = f" and {plural(len(others), 'other module')}" if others else ""
        yield (
            f"{' and '.join(owners)} each install {path}{more}."
            f" This cell has the copy from {owners[-1]}, but pip or uv may give a user either one."
        )
    if outcome.borrowed_libraries and not job.cuda:
        yield (
            f"A package loaded {', '.join(outcome.borrowed_libraries)} from compatgrid's Python runtime."
            " With a plain Python on this system it would be missing."
        )
    if outcome.unversioned:
        yield (
            f"The system's Python has {', '.join(outcome.unversioned)} from a source folder,"
            " such as an editable install. Such code can change without a new version, so this result is not reused."
        )
    if outcome.wanted_apt:
        yield (
            f"It looked for {' and '.join(outcome.wanted_apt)}, which the cell lacks, and skipped some tests."
            f" If those need it, add {apt_line(job, outcome.wanted_apt)}."
        )
    if outcome.enabled_gil:
        yield (
            "The GIL was on. Python turns it on when it imports an extension that does not declare support for free"
            " threading. To keep it off, set `env: {PYTHON_GIL: 0}`."
        )
    added = []
    for name, version in sorted(outcome.changed_packages.items()):
        if name not in outcome.installed:
            added.append(f"{name} {version}")
    if added:
        yield f"The scenario itself installed {', '.join(added)}, which the cell's lock does not include."


def _innermost_thread(stacks: str) -> str:
    """Returns the stack of the main thread of the last process that answered. faulthandler lists that one last."""
    for stack in reversed(stacks.split("(most recent call first)")):
        if 'File "' in stack:
            return stack
    return ""


def _last_frames(outcome: Outcome) -> list[str]:
    """Returns where it stood when the time ran out, the innermost call first. Empty if it ended in time."""
    frames = []
    for file, line, function in re.findall(r'File "(.+)", line (\d+) in (\S+)', _innermost_thread(outcome.stacks)):
        short_name = file.rpartition("site-packages/")[2]
        frames.append(f"{function} ({short_name}:{line})")
    return frames[:MOST_FRAMES]


def _on_one_line(text: str) -> str:
    return " ".join(text.split())
