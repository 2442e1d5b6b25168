"""Runs uv's resolver over a view, and reads what it prints. No other code reads uv's text."""

import json
import os
import re
import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import NamedTuple

from packaging.version import Version
from uv import find_uv_bin

from compatgrid.base.cache import Cache
from compatgrid.base.digests import digest
from compatgrid.base.errors import CompatgridError, HarnessError
from compatgrid.base.run_context import RunContext, in_parallel
from compatgrid.model.lock import Artifact
from compatgrid.model.settings import name_in
from compatgrid.model.target import Target
from compatgrid.resolve.uv_server import answer, fingerprint, serve
from compatgrid.resolve.view import IndexView
from compatgrid.resolve.wheel_requirements import required_names

FETCHES = 8


class NoSolution(Exception):
    """uv found no solution. The message is its reason, and `blamed` is as for `Unrunnable`."""

    def __init__(self, reason: str, blamed: frozenset[str]) -> None:
        super().__init__(reason)
        self.blamed = blamed


@dataclass(frozen=True)
class Choice:
    artifact: Artifact
    dependents: tuple[str, ...]


class _UvRun(NamedTuple):
    solved: bool
    output: str  # or else its reason
    served: dict[str, str]  # a fingerprint of each answer that the view gave it, by path


class Uv:
    def __init__(self, cache: Cache, context: RunContext) -> None:
        self._cache = cache
        self._context = context

    def solve(self, view: IndexView, *, hold: Sequence[str] = (), lowest: bool = False) -> dict[str, Choice]:
        """Returns uv's choice for each package, or raises NoSolution. `hold` are further constraints.

        uv runs unless it has answered this question before, and the view would tell it all the same again.
        """
        if not view.request.requirements:
            return {}
        constraints = [*view.request.constraints, *hold]
        preferred = [] if lowest else _preferred_pins(view)
        key = _question_key(view, constraints, preferred, lowest)
        run = None if view.index.refresh else self._recall(key, view)
        if run is None:
            run = self._compile(view, constraints, preferred, lowest)
            self._cache.write("locks", key, json.dumps([digest(run), *run]).encode())
        if not run.solved:
            raise NoSolution(run.output, _blamed_packages(run, view, constraints))
        return _read_choices(run.output, view)

    def _recall(self, key: str, view: IndexView) -> _UvRun | None:
        """Returns the stored run, if it is whole and the view still gives every answer that it gave then."""

        def fingerprint_now(path: str) -> str:
            return fingerprint(path, answer(path, view))

        try:
            seal, *fields = json.loads(self._cache.read("locks", key) or b"")
            run = _UvRun(*fields)
            if seal != digest(run):
                return None
            pages = [path for path in run.served if path.endswith("/")]
            metadata = [path for path in run.served if not path.endswith("/")]
            # Only while the pages are the same is it sure that the releases are there to be asked about.
            for paths in (pages, metadata):
                if in_parallel(fingerprint_now, paths, FETCHES) != [run.served[path] for path in paths]:
                    return None
        except (ValueError, TypeError, CompatgridError):  # uv may have no need of a page that fails
            return None
        return run

    def _compile(self, view: IndexView, constraints: Sequence[str], preferred: Sequence[str], lowest: bool) -> _UvRun:
        """Runs `uv pip compile` against the view."""
        with serve(view) as server, self._cache.temporary() as folder:
            (folder / "hold").write_text("\n".join(constraints))
            # uv keeps the versions that it finds in its output file, where it can.
            (folder / "output").write_text("\n".join(preferred))
            command = self._command(folder, view.target, server.url, lowest)
            # Nothing of the user's environment: UV_EXCLUDE_NEWER, for one, survives --no-config.
            env = {"UV_HTTP_RETRIES": "0", "UV_HTTP_TIMEOUT": "3600", "UV_NO_WRAP": "1", "NO_COLOR": "1"}
            done = self._context.run_tool(command, env=env, stdin="\n".join(view.request.requirements))
        if done.returncode == 0:
            return _UvRun(True, done.stdout, dict(server.served))
        if server.failures:
            raise server.failures[0]
        return _UvRun(False, _read_reason(done.stderr, done.returncode), dict(server.served))

    def _command(self, folder: Path, target: Target, index_url: str, lowest: bool) -> list[str]:
        command = [find_uv_bin(), "pip", "compile", "-", "--directory", str(folder), "--no-config", "--no-header"]
        command += ["--constraints", "hold", "--annotation-style", "line", "--no-build"]
        command += ["--python", sys.executable, "--python-version", target.python, "--no-python-downloads"]
        command += ["--python-platform", f"{target.platform.machine}-unknown-linux-gnu"]
        command += ["--default-index", index_url]
        command += ["--cache-dir", str(self._cache.scratch / "uv"), "--output-file", "output"]
        command += ["--resolution", "lowest-direct" if lowest else "highest"]
        return command


def _preferred_pins(view: IndexView) -> list[str]:
    """Returns the versions to keep where possible: the system's, and those of `pins_from`."""
    installed = []
    for name in view.replaceable:
        if package := view.installed(name):
            installed.append(f"{package.name}=={package.version}")
    return [*sorted(installed), *view.request.preferred]


def _question_key(view: IndexView, constraints: list[str], preferred: list[str], lowest: bool) -> str:
    request = replace(view.request, direct=(), hashes={})
    question = (repr(request), constraints, preferred, lowest, str(view.target))
    variant = (
        view.ignore_as_of,
        sorted(view.built),
        sorted(view.ignore_guessed_requirements_of),
        sorted(view.wheels_only),
        view.index.urls,
    )
    return digest(_uv_identity(), question, variant)


@cache
def _uv_identity() -> tuple[str, int, int]:
    found = os.stat(find_uv_bin())
    return sys.version, found.st_size, found.st_mtime_ns


def _read_reason(stderr: str, exit_code: int) -> str:
    """Returns uv's reason why there is no solution, on one line. Raises HarnessError if it failed in another way."""
    message = re.sub(r"http://127\.0\.0\.1:\d+/\w+/", "", stderr)
    no_solution = re.search(r"No solution found.*?cause: (.*?)(\n\n|$)", message, re.DOTALL)
    if exit_code == 1 and no_solution:
        return " ".join(no_solution[1].split())
    error = " ".join(message.partition("error:")[2].split())
    raise HarnessError(f"uv failed: {error or exit_code}")


def _blamed_packages(run: _UvRun, view: IndexView, constraints: Sequence[str]) -> frozenset[str]:
    """Returns the packages that uv's reason names. It lists them in no other way than in its sentences.

    A word of the reason is a package if the request names it, or if a release that uv looked at requires it.
    """
    words = {word.rstrip(".") for word in re.findall(r"[\w.-]+", run.output)}
    packages = set(map(name_in, [*view.request.requirements, *constraints]))
    for path in run.served:
        name, version, *_ = path.split("/")
        packages.add(name)
        if version and name in words:
            packages |= required_names(answer(path, view))
    return frozenset(words & packages)


def _read_choices(output: str, view: IndexView) -> dict[str, Choice]:
    """Reads lines such as `numpy==2.0.0  # via pandas, scipy`."""
    choices = {}
    for name, version, via in re.findall(r"^([\w.-]+)==(\S+)(?:.*# via (.*))?", output, re.MULTILINE):
        offers = view.offers(name)
        artifact = offers.get(version)
        if artifact is None:  # uv spells the version differently
            artifact = next(offer for offer in offers.values() if Version(offer.version) == Version(version))
        dependents = tuple(part for part in via.split(", ") if re.fullmatch(r"[\w.-]+", part))
        choices[name] = Choice(artifact, dependents)
    return choices
