"""Follows a shell script without running it, and lists the programs that it would call.

It goes into the project's own shell scripts, and into the tasks of make and its like. A condition is True, False, or
None if only a real run could tell.
"""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from pathlib import Path

from compatgrid.commands.init.stated.program_calls import UNKNOWN, Call, split_launcher
from compatgrid.commands.init.stated.shell_syntax import ShellStatement, WordExpander, statements_in
from compatgrid.commands.init.stated.task_runners import script_of_task
from compatgrid.project.file_contents import optional_text

ASSIGNMENT = re.compile(r"(?P<name>[A-Za-z_]\w*)=(?P<value>.*)", re.DOTALL)
PREFIXES = ("sudo", "env", "time", "exec", "nice", "timeout")  # each starts the command that follows its options
WITHOUT_EFFECT = (":", "true", "set", "shopt", "trap", "shift", "ulimit", "umask", "wait", "sleep", "deactivate")
KEYWORDS = ("if", "then", "elif", "else", "fi", "for", "while", "until", "case", "do", "done", "esac", "{", "}")
DEEPEST = 10  # scripts within scripts


@dataclass(kw_only=True)
class _Branch:
    runs: bool | None = True
    is_taken: bool | None = False  # whether an earlier branch of this `if` ran
    is_condition: bool = False
    subject: str | None = None  # of a `case`


class Shell:
    """`variables` are those that programs get, and `hidden` are others that a script can read."""

    def __init__(self, folder: str, variables: Mapping[str, str], hidden: Mapping[str, str], depth: int = 0) -> None:
        self.calls: list[Call] = []
        self._folder = folder
        self._values = {**hidden, **variables}
        self._exported = set(variables)
        self._depth = depth
        self._arguments: Sequence[str] = ("sh",)
        self._branches: list[_Branch] = []
        self._earlier_folders: list[str] = []
        self._succeeded: bool | None = True  # the last command
        self._runs: bool | None = True  # the present statement
        self._has_exited = False

    def run(self, script: str) -> list[Call]:
        for statement in statements_in(script):
            if not self._has_exited:
                self._follow(statement)
        return self.calls

    def _expander(self) -> WordExpander:
        return WordExpander(variables=self._values, arguments=self._arguments, folder=self._folder)

    def _follow(self, statement: ShellStatement) -> None:
        words = list(statement.words)
        while words and words[0] in KEYWORDS:
            words = self._keyword(words, statement)
        if words and statement.end == "(":  # the name of a function
            return
        if self._branches and self._branches[-1].subject is not None and statement.end in (")", "|"):
            self._case_pattern(words, statement)
            return

        conditions = [branch.runs for branch in self._branches]
        if statement.after == "&&":
            conditions.append(self._succeeded)
        elif statement.after == "||":
            conditions.append(_negated(self._succeeded))
        elif statement.after == "|":
            conditions.append(self._runs and None)  # its input is not known
        self._runs = _all_hold(conditions)
        if words and self._runs is not False:
            succeeded = self._command(words, statement)
            self._succeeded = succeeded if self._runs else None

        if statement.end == "(":
            self._earlier_folders.append(self._folder)
        elif statement.end == ")" and self._earlier_folders:
            self._folder = self._earlier_folders.pop()

    def _keyword(self, words: list[str], statement: ShellStatement) -> list[str]:
        """Opens, turns or closes a branch. Returns the rest of the statement."""
        keyword = words[0]
        if keyword == "if":
            self._branches.append(_Branch(is_condition=True))
        elif keyword in ("for", "while", "until"):
            self._branches.append(_Branch(runs=None))
            self._values[words[1] if keyword == "for" and words[1:] else "REPLY"] = UNKNOWN
            return []
        elif keyword == "case":
            self._branches.append(_Branch(runs=False, subject=self._expander().text("".join(words[1:2]))))
            return words[3:]
        elif keyword == "{":
            is_function = statement.after == ")"
            is_skipped = statement.after == "||" and self._succeeded
            self._branches.append(_Branch(runs=not (is_function or is_skipped)))
        elif self._branches and keyword in ("fi", "done", "esac", "}"):
            self._branches.pop()
        elif self._branches and keyword != "do":
            self._turn(self._branches[-1], keyword)
        return words[1:]

    def _turn(self, branch: _Branch, keyword: str) -> None:
        """Goes on to the part of an `if` that follows `then`, `elif` or `else`."""
        branch.is_condition = keyword == "elif"
        branch.runs = _negated(branch.is_taken)
        if keyword == "then":
            branch.runs = _all_hold([branch.runs, self._succeeded])
            branch.is_taken = _any_holds([branch.is_taken, self._succeeded])

    def _case_pattern(self, words: list[str], statement: ShellStatement) -> None:
        branch = self._branches[-1]
        subject = branch.subject or ""
        matches = None if UNKNOWN in subject else fnmatchcase(subject, self._expander().text("".join(words)))
        runs = _all_hold([_negated(branch.is_taken), matches])
        branch.runs = _any_holds([branch.runs, runs]) if statement.after == "|" else runs
        branch.is_taken = _any_holds([branch.is_taken, matches])

    def _command(self, written: list[str], statement: ShellStatement) -> bool | None:
        """Follows one command, and returns whether it succeeds."""
        expander = self._expander()
        is_export = written[0] == "export"
        if written[0] in ("export", "local", "readonly"):
            written = written[1:]
        assigned = {}
        while written and (found := ASSIGNMENT.fullmatch(written[0])):
            assigned[found["name"]] = expander.text(found["value"]) if self._runs else UNKNOWN
            written = written[1:]
        words = _without_prefixes(expander.words(written), assigned)
        if is_export:
            self._exported.update(assigned, words)
        if is_export or not words:
            self._values.update(assigned)
            return True

        if words[0] in ("[", "[[", "test") or statement.words[-1] == "]]":
            return self._test([word for word in words if word not in ("[", "[[", "test", "]", "]]")])
        if self._builtin(words):
            return True
        if self._branches and self._branches[-1].is_condition:
            return None
        variables = {name: value for name, value in self._values.items() if name in self._exported}
        call = Call(
            words=words,
            folder=self._folder,
            variables=variables | assigned,
            is_sure=bool(self._runs) and not statement.reads_input,
            writes_to=expander.text(statement.writes_to),
        )
        self.calls += self.within(call)
        return True

    def _builtin(self, words: list[str]) -> bool:
        """Follows one of the shell's own commands. Returns False for any other."""
        match words:
            case ["cd" | "pushd" as command, folder]:
                if command == "pushd":
                    self._earlier_folders.append(self._folder)
                if folder == "-":
                    folder = self._values.get("OLDPWD", ".")
                self._values["OLDPWD"] = self._folder
                self._folder = os.path.normpath(os.path.join(self._folder, folder if self._runs else UNKNOWN))
            case ["popd"] if self._earlier_folders:
                self._folder = self._earlier_folders.pop()
            case ["unset", *names]:
                self._values = {name: value for name, value in self._values.items() if name not in names}
            case ["exit", *_]:
                self._has_exited = bool(self._runs)
            case ["source" | ".", file, *_]:
                path = Path(self._folder, file)
                if self._depth < DEEPEST and path.is_file() and "activate" not in path.name:
                    self._depth += 1
                    self.run(optional_text(path))
            case _:
                return words[0] in WITHOUT_EFFECT or words[0] in ("source", ".")
        return True

    def _test(self, words: list[str]) -> bool | None:
        if any(UNKNOWN in word for word in words):
            return None
        match words:
            case ["!", *rest]:
                return _negated(self._test(rest))
            case [] | [_]:
                return any(words)
            case ["-z" | "-n" as option, text]:
                return bool(text) == (option == "-n")
            case ["-d" | "-f" | "-e" | "-x", path]:
                return os.path.exists(os.path.join(self._folder, path))
            case [left, "=" | "==" | "-eq", right]:
                return fnmatchcase(left, right)
            case [left, "!=" | "-ne", right]:
                return not fnmatchcase(left, right)
        return None

    def within(self, call: Call) -> list[Call]:
        """Returns the calls of the script or the task that a call starts. If it starts neither, returns the call."""
        launcher, words = split_launcher(call.words)
        if not words or self._depth >= DEEPEST:
            return [call]
        script = script_of_task(call)
        arguments = words[:1]
        if script is None:
            script, arguments = _shell_script(words, Path(call.folder))
        if script is None:
            return [call]
        shell = Shell(call.folder, call.variables, self._values, self._depth + 1)
        shell._arguments = arguments
        calls = []
        for inner in shell.run(script):
            inner = replace(inner, is_sure=inner.is_sure and call.is_sure, may_fail=call.may_fail)
            if launcher and inner.runs_tests and not split_launcher(inner.words)[0]:
                inner = replace(inner, words=[*launcher, *inner.words])
            calls.append(inner)
        return calls


def _without_prefixes(words: list[str], assigned: dict[str, str]) -> list[str]:
    """Drops `sudo`, `env` and the like. The variables that they set go into `assigned`."""
    while words and words[0] in PREFIXES:
        words = words[1:]
        while words and re.fullmatch(r"-.*|\d+[smh]?|\w+=.*", words[0]):
            if found := ASSIGNMENT.fullmatch(words[0]):
                assigned[found["name"]] = found["value"]
            words = words[2:] if words[0] == "-u" else words[1:]
    return words


def _shell_script(words: list[str], folder: Path) -> tuple[str | None, list[str]]:
    """Returns the text of the shell script that a command runs, if it is one, and its arguments from `$0` on."""
    names_shell = os.path.basename(words[0]) in ("sh", "bash")
    if names_shell:
        words = words[1:]
        while words and words[0].startswith("-"):
            if re.fullmatch(r"-\w*c", words[0]) and words[1:]:
                return words[1], words[2:] or ["sh"]
            words = words[1:]
    if not words or not (names_shell or "/" in words[0]) or not os.path.isfile(folder / words[0]):
        return None, []
    text = optional_text(folder / words[0]).replace("\r\n", "\n")
    if names_shell or words[0].endswith(".sh") or re.match(r"#!.*\b(ba)?sh\b", text):
        return text, words
    return None, []


def _negated(condition: bool | None) -> bool | None:
    return None if condition is None else not condition


def _all_hold(conditions: Sequence[bool | None]) -> bool | None:
    if False in conditions:
        return False
    return None if None in conditions else True


def _any_holds(conditions: Sequence[bool | None]) -> bool | None:
    return _negated(_all_hold([_negated(condition) for condition in conditions]))
