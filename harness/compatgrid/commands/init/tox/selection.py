"""Decides which of tox's environments run tests, and on which Python."""

import os
import re
from collections.abc import Mapping
from typing import Any

from compatgrid.commands.init.tox.commands import Steps, sort_commands

NOT_TESTS = re.compile(
    r"lint.*|docs?|style|format|fmt|typ(e|es|ing|echeck|e_check)|mypy|pyright|flake8|pep8|release|packaging|pkg_.*"
)
PYTHON = re.compile(r"(?:py|c?python)?(?P<major>[23])\.?(?P<minor>\d\d?)(\.\d+)?(?P<build>t?)")
ANY_PYTHON = re.compile(r"(py|c?python)?3?")


class LeftOut(Exception):
    """Holds why an environment has no cell."""


def steps_of(name: str, settings: Mapping[str, Any]) -> Steps:
    """Returns an environment's commands. Raises LeftOut unless they are tests that must pass on Linux."""
    if any(NOT_TESTS.fullmatch(factor) for factor in name.split("-")):
        raise LeftOut("not tests")
    if "error" in settings:
        raise LeftOut(f"tox cannot read it: {settings['error']}")
    steps = sort_commands([*settings["commands_pre"], *settings["commands"]])
    # An unknown command counts as tests if it runs on a named Python, with the project installed.
    is_named_after_python = re.match(r"py\d*\b|\d", name)
    may_test = steps.kept and is_named_after_python and not settings.get("skip_install")
    if not (steps.run_tests or may_test):
        raise LeftOut("not tests")
    if settings["platform"] and not re.fullmatch(settings["platform"], "linux"):
        raise LeftOut("not for Linux")
    if settings["ignore_outcome"]:
        raise LeftOut("allowed to fail")
    return steps


def python_of(settings: Mapping[str, Any]) -> str | None:
    """Returns an environment's Python, such as `3.13t`, or None where tox would take whichever Python runs it."""
    names = [os.path.basename(text) for text in settings["base_python"] if not os.path.isabs(text)]
    if not names or ANY_PYTHON.fullmatch(names[0]):
        return None
    found = PYTHON.fullmatch(names[0])
    if not found:
        raise LeftOut("not CPython")
    return f"{found['major']}.{found['minor']}{found['build']}"
