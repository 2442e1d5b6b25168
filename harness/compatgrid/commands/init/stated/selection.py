"""Decides which of the environments run tests, and on which Python."""

import re

from compatgrid.commands.init.stated.commands import Steps, sort_commands
from compatgrid.commands.init.stated.environments import LeftOut, StatedEnvironment

NOT_TESTS = re.compile(
    r"lint.*|docs?|style|format|fmt|typ(e|es|ing|echeck|e_check)|mypy|pyright|flake8|pep8|release|packaging|pkg_.*"
)
PYTHON = re.compile(r"(?:py|c?python)?(?P<major>[23])\.?(?P<minor>\d\d?)(\.\d+)?(?P<build>t?)")
ANY_PYTHON = re.compile(r"(py|c?python)?3?")


def steps_of(environment: StatedEnvironment) -> Steps:
    """Returns an environment's commands. Raises LeftOut unless they are tests that a cell can stand for."""
    if not environment.suite and any(NOT_TESTS.fullmatch(factor) for factor in environment.name.split("-")):
        raise LeftOut("not tests")
    if environment.left_out:
        raise LeftOut(environment.left_out)
    steps = sort_commands(environment.commands)
    if environment.suite and steps.kept:
        return steps
    # An unknown command counts as tests if it runs on a named Python, with the project installed.
    is_named_after_python = re.match(r"py\d*\b|\d", environment.name)
    may_test = steps.kept and is_named_after_python and environment.installs_project
    if not (steps.run_tests or may_test):
        raise LeftOut("not tests")
    return steps


def python_of(environment: StatedEnvironment) -> str | None:
    """Returns an environment's Python, such as `3.13t`, or None if any will do. Raises LeftOut."""
    if ANY_PYTHON.fullmatch(environment.python):
        return None
    found = PYTHON.fullmatch(environment.python)
    if not found:
        raise LeftOut("not CPython")
    return f"{found['major']}.{found['minor']}{found['build']}"
