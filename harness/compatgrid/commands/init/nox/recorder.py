"""A script that has nox load a noxfile and call its sessions, and that writes down what they would install and run.

It runs in a copy of the project. Its argument is the folder that holds question.json and takes answer.json.
"""

import json
import os
import platform
import re
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import nox
import nox.command
import nox.sessions
import nox.tasks
import nox.virtualenv
from nox.manifest import Manifest

# Python's audit events for starting a program or using the network, and for changing a file.
REACHES_OUT = re.compile(r"subprocess\.Popen|os\.(system|exec|spawn|posix_spawn|kill)|socket\.(connect|getaddrinfo)")
CHANGES_FILE = re.compile(r"os\.(remove|rmdir|mkdir|rename|truncate|chmod)|shutil\.rmtree")


class SessionActed(BaseException):
    """Ends a session that acts on its own. It is no Exception, so that the session does not catch it and go on."""


class Recorder:
    def __init__(self, scratch: Path) -> None:
        self.scratch = scratch
        self.question = json.loads((scratch / "question.json").read_text(encoding="utf-8"))
        self.calls: list[dict[str, Any]] = []
        self.notified: list[str] = []
        self.written: list[str] = []
        self.unanswered: list[str] = []  # commands whose output the session may have read
        self.copy = Path.cwd()
        self.is_in_session = False
        self.uv = nox.virtualenv.UV
        self.outer_variables = dict(os.environ)
        self.filter_manifest = nox.tasks.filter_manifest

    def main(self) -> None:
        sys.path += [os.getcwd(), os.path.abspath("src")]
        platform.platform()  # it starts a program the first time, which a session may not
        sys.addaudithook(self.refuse_actions)
        self.replace(nox.command, run=self.record_call)
        self.replace(nox.tasks, filter_manifest=self.record_sessions)
        self.replace(nox.virtualenv.VirtualEnv, create=lambda venv: os.makedirs(venv.bin, exist_ok=True))
        self.replace(nox.sessions.Session, notify=lambda _, target, posargs=None: self.notified.append(str(target)))
        self.replace(nox.sessions.Session, conda_install=lambda one, *names, **_: one.run("conda", "install", *names))
        sys.argv = ["nox", "--list", "--script-mode", "none", "--force-venv-backend", "uv"]
        sys.argv += ["--envdir", str(self.scratch / "work")]
        try:
            nox.main()
        except BaseException as error:
            missing = error if isinstance(error, ModuleNotFoundError) else error.__context__
            if not isinstance(missing, ModuleNotFoundError):
                raise
            self.answer({"missing": missing.name})

    @staticmethod
    def replace(owner: object, **functions: object) -> None:
        for name, function in functions.items():
            setattr(owner, name, function)

    def answer(self, value: object) -> None:
        (self.scratch / "answer.json").write_text(json.dumps(value), encoding="utf-8")

    def refuse_actions(self, event: str, arguments: tuple[Any, ...]) -> None:
        """Keeps a session from starting programs, from the network, and from changing files outside the copy."""
        if not self.is_in_session:
            return
        if REACHES_OUT.fullmatch(event):
            raise SessionActed("it starts a program or uses the network without nox")
        is_writing = event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)
        if not (is_writing or CHANGES_FILE.fullmatch(event)):
            return
        for path in arguments[: 2 if event == "os.rename" else 1]:
            if isinstance(path, int) or path == os.devnull:
                continue
            place = Path(os.fsdecode(path)).resolve()
            if not place.is_relative_to(self.scratch):
                raise SessionActed("it changes files outside the project")
            if is_writing and place.is_relative_to(self.copy):
                self.written.append(str(place.relative_to(self.copy)))

    def record_call(self, args: Sequence[Any], **options: Any) -> str | bool:
        words = [os.fspath(word) for word in args]
        if words[0] in (self.uv, sys.executable):
            words[0] = "python" if words[0] == sys.executable else "uv"
        variables = {}
        for name, value in (options.get("env") or {}).items():
            if value is not None and value != self.outer_variables.get(name):
                variables[name] = str(value)
        call = {"words": words, "folder": os.getcwd(), "variables": variables}
        self.calls.append(call | {"may_fail": 1 in (options.get("success_codes") or ())})
        if not options.get("silent"):
            return True
        if not {"install", "sync"} & set(words):
            self.unanswered.append(" ".join(words))
        return ""

    def record_sessions(self, manifest: Manifest, global_config: Any) -> int:
        """Takes the place of nox's choice of sessions, and ends its run."""
        self.bypass_poetry()
        self.filter_manifest(manifest, global_config)
        sessions = []
        for runner, is_default in manifest.list_all_sessions():
            python = runner.func.python
            session: dict[str, Any] = {"name": runner.name, "signatures": list(runner.signatures)}
            session |= {"python": python if isinstance(python, str) else "", "is_default": is_default}
            session["tags"] = list(runner.tags)
            if not re.fullmatch(self.question["not_tests"], runner.name):
                session["plain"] = self.record_session(runner, [])
                session["marked"] = self.record_session(runner, [self.question["marker"]])
            sessions.append(session)
        self.answer({"sessions": sessions})
        return 0

    def record_session(self, runner: nox.sessions.SessionRunner, posargs: list[str]) -> dict[str, Any]:
        self.calls = []
        self.notified = []
        self.written = []
        self.unanswered = []
        ending = {}
        folder = os.getcwd()
        variables = dict(os.environ)
        runner.posargs = posargs
        try:
            runner.venv = nox.virtualenv.VirtualEnv(runner.envdir, venv_backend="uv")
            runner.venv.create()
            self.is_in_session = True
            runner.func(nox.Session(runner))
        except nox.sessions._SessionSkip as reason:
            ending["skipped"] = str(reason)
        except SessionActed as reason:
            ending["stopped"] = str(reason)
        except (Exception, SystemExit) as error:
            ending["stopped"] = f"it stops with {type(error).__name__.lstrip('_')}: {error}"
        finally:
            self.is_in_session = False
            os.chdir(folder)
            os.environ.clear()
            os.environ.update(variables)
        return {
            "calls": self.calls,
            "notified": self.notified,
            "written": self.written,
            "unanswered": self.unanswered,
            **ending,
        }

    def bypass_poetry(self) -> None:
        """nox-poetry has Poetry build the project and export its lock. A cell does both for itself."""

        def install(helper: Any, *arguments: str, **options: Any) -> None:
            helper.session.install(*arguments, **options)

        def installroot(helper: Any, *, extras: Iterable[str] = (), **_: Any) -> None:
            helper.session.install(f".[{','.join(extras)}]")

        plugin = sys.modules.get("nox_poetry.sessions")
        if plugin:
            self.replace(plugin._PoetrySession, install=install, installroot=installroot)


if __name__ == "__main__":
    Recorder(Path(sys.argv[1])).main()
