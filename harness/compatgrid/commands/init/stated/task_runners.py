"""Gives the shell script of a task of make, just, Poe the Poet, taskipy or PDM, where its file states that plainly."""

import os
import re
import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from compatgrid.commands.init.stated.program_calls import UNKNOWN, Call
from compatgrid.project.file_contents import optional_ini, optional_text, optional_toml

MAKE_VARIABLE = re.compile(r"(?P<export>export +)?(?P<name>[\w.-]+) *(?P<operator>[:?+!]*)= *(?P<value>[^#]*).*")
MAKE_REFERENCE = re.compile(r"\$(?:\$|\((?:[^()]|\([^()]*\))*\)|\{[^{}]*\}|.)")
JUST_VARIABLE = re.compile(r"^(?P<export>export +)?(?P<name>[\w-]+) *:= *(?P<value>.*)", re.MULTILINE)
JUST_FOLDER = re.compile(r"(source|justfile|invocation)_dir(ectory)?\(\)")
JUST_PARAMETER = re.compile(r"""(?P<kind>[*+]?)\$?(?P<name>[\w-]+)(?:=(?P<default>"[^"]*"|'[^']*'|\S+))?""")


def script_of_task(call: Call) -> str | None:
    """Returns None if the call is of no task, or of one that cannot be found."""
    program, *arguments = call.program
    folder = Path(call.folder)
    if program == "make":
        return _make(arguments, folder, call.variables)
    if program == "just" and arguments:
        text = _first_text(folder, "justfile", "Justfile", ".justfile")
        return _just(arguments[0], arguments[1:], JUST_FOLDER.sub(lambda _: f'"{folder}"', text))
    if call.program[:2] == ["coverage", "run"] and all(
        re.fullmatch(r"-[ap]|--[\w-]+(=.*)?", word) for word in arguments[1:]
    ):
        return _coverage_command(folder)
    if program not in ("poe", "task") and call.words[0] != "pdm":
        return None
    tools = optional_toml(folder / "pyproject.toml").get("tool", {})
    if program == "poe":
        return _from_table(tools.get("poe", {}).get("tasks", {}), arguments, "poe")
    if program == "task":
        return _from_table(tools.get("taskipy", {}).get("tasks", {}), arguments, "task")
    words = arguments if program == "pdm" else call.program
    return _from_table(tools.get("pdm", {}).get("scripts", {}), words, "pdm run")


def _coverage_command(folder: Path) -> str | None:
    """Returns what a bare `coverage run` starts."""
    sections = [
        optional_ini(folder / ".coveragerc").get("run", {}),
        optional_ini(folder / "setup.cfg").get("coverage:run", {}),
        optional_ini(folder / "tox.ini").get("coverage:run", {}),
        optional_toml(folder / "pyproject.toml").get("tool", {}).get("coverage", {}).get("run", {}),
    ]
    for settings in sections:
        if settings.get("command_line"):
            return f"coverage run {settings['command_line']}"
    return None


def _first_text(folder: Path, *names: str) -> str:
    """Returns the first of these files that exists, with its continued lines joined."""
    for name in names:
        if os.path.isfile(folder / name):
            return re.sub(r"\\\n\s*", " ", optional_text(folder / name).replace("\r\n", "\n"))
    return ""


def _recipe_lines(body: str) -> list[str]:
    """Each line has a shell of its own. One that may fail is no part of the tests."""
    lines = []
    for line in body.splitlines():
        line = line.strip().lstrip("@+")
        if line and not line.startswith(("#", "-")):
            lines.append(f"( {line}\n)")
    return lines


def _make(arguments: Sequence[str], folder: Path, outer: Mapping[str, str]) -> str | None:
    if "-C" in arguments[:-1]:
        position = arguments.index("-C")
        others = [*arguments[:position], *arguments[position + 2 :]]
        return f"cd {shlex.quote(arguments[position + 1])}\nmake {shlex.join(others)}"
    text = _first_text(folder, "GNUmakefile", "makefile", "Makefile")
    given = [word for word in arguments if "=" in word and not word.startswith("-")]
    targets = [word for word in arguments if word not in given and not word.startswith("-")]
    variables, exported = _make_variables(text, {**outer, "MAKE": "make", "CURDIR": str(folder)})
    for word in given:
        name, _, value = word.partition("=")
        variables[name] = value

    lines = [f"export {name}={shlex.quote(_make_text(variables[name], variables))}" for name in exported]
    for target in targets:
        rule = _make_rule(target, text)
        if not rule:
            return None
        variables["@"] = target
        for needed in _make_text(rule["needs"], variables).split():
            if _make_rule(needed, text):
                lines.append(shlex.join(["make", needed, *given]))
        lines += _recipe_lines(_make_text(rule["body"], variables))
    return "\n".join(lines) if targets else None


def _make_rule(target: str, text: str) -> re.Match[str] | None:
    head = rf"^(?:[^\s:=#]+ +)*{re.escape(target)}(?: [^:=\n]*)?::?(?!=)(?P<needs>[^#=\n]*)(?:#.*)?$"
    return re.search(rf"{head}(?P<body>(?:\n(?:\t.*|#.*|$))*)", text, re.MULTILINE)


def _make_variables(text: str, outer: Mapping[str, str]) -> tuple[dict[str, str], list[str]]:
    """Returns a Makefile's variables, and the names that it exports. One that is set under a condition is unknown."""
    variables = dict(outer)
    exported = []
    conditions = 0
    for line in text.splitlines():
        if line.startswith(("ifeq", "ifneq", "ifdef", "ifndef")):
            conditions += 1
        elif line.startswith("endif"):
            conditions -= 1
        found = MAKE_VARIABLE.fullmatch(line.strip(" "))
        if not found:
            continue
        name = found["name"]
        value = found["value"].strip()
        if conditions or found["operator"] == "!":
            value = UNKNOWN
        elif found["operator"] == "+":
            value = f"{variables.get(name, '')} {value}"
        elif found["operator"] == "?":
            value = variables.get(name, value)
        variables[name] = value
        if found["export"]:
            exported.append(name)
    return variables, exported


def _make_text(text: str, variables: Mapping[str, str], within: tuple[str, ...] = ()) -> str:
    def value(reference: re.Match[str]) -> str:
        if reference[0] == "$$":
            return "$"
        name = reference[0][1:].strip("(){}")
        if name in within or not re.fullmatch(r"[\w.@-]+", name):  # such as a function
            return UNKNOWN
        return _make_text(variables.get(name, ""), variables, (*within, name))

    return MAKE_REFERENCE.sub(value, text)


def _just(name: str, arguments: Sequence[str], text: str) -> str | None:
    head = rf"^@?{re.escape(name)}(?P<parameters> [^:\n]*)?:(?!=)(?P<needs>[^#\n]*).*"
    recipe = re.search(rf"{head}(?P<body>(?:\n(?:[ \t].*|$))*)", text, re.MULTILINE)
    if not recipe:
        return None
    values = {}
    lines = []
    for found in JUST_VARIABLE.finditer(text):
        values[found["name"]] = _just_literal(found["value"])
        if found["export"]:
            lines.append(f"export {found['name']}={shlex.quote(values[found['name']])}")
    for position, found in enumerate(JUST_PARAMETER.finditer(recipe["parameters"] or "")):
        given = arguments[position:] if found["kind"] else arguments[position : position + 1]
        values[found["name"]] = " ".join(given) or _just_literal(found["default"] or "''")

    lines += [f"just {needed}" for needed in re.findall(r"[\w-]+", re.sub(r"\(.*\)|&&.*", "", recipe["needs"]))]
    body = re.sub(r"\{\{\s*(.*?)\s*\}\}", lambda found: values.get(found[1], _just_literal(found[1])), recipe["body"])
    if not body.strip().startswith("#!"):
        return "\n".join([*lines, *_recipe_lines(body)])
    if re.match(r"\s*#!.*\b(ba)?sh\b", body):
        return "\n".join([*lines, body])
    return None


def _just_literal(expression: str) -> str:
    found = re.fullmatch(r"""(["'])([^"']*)\1\s*(#.*)?""", expression)
    return found[2] if found else UNKNOWN


def _from_table(tasks: Mapping[str, Any], words: Sequence[str], runner: str) -> str | None:
    """Reads a task of pyproject.toml. `words` are its name and arguments, and `runner` starts another task."""
    if not words or words[0] not in tasks:
        return None
    task = tasks[words[0]]
    if isinstance(task, str):
        task = {"cmd": task}
    elif isinstance(task, list):
        task = {"sequence": task}
    lines = [f"export {name}={shlex.quote(str(value))}" for name, value in task.get("env", {}).items()]
    command = task.get("cmd") or task.get("shell")
    if command:
        line = command.strip() if isinstance(command, str) else shlex.join(command)
        if "cmd" in task:
            line = line.replace("\n", " ")
        arguments = shlex.join(words[1:])
        line, places = re.subn(r"'?\{args(?::([^}]*))?\}'?", lambda found: arguments or found[1] or "", line)
        return "\n".join([*lines, line if places else f"{line} {arguments}"])
    for step in task.get("sequence") or task.get("composite") or ():
        if isinstance(step, str):
            lines.append(f"{runner} {step}")
        else:
            lines.append(step.get("cmd") or step.get("shell") or f"{runner} {step.get('ref', UNKNOWN)}")
    return "\n".join(lines) or None
