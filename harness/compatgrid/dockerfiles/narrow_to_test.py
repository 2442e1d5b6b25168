"""Narrows a suite's command and files to one test, for pytest and unittest."""

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

# pytest's options whose value may be a path of the working folder, and is then no test.
TAKE_A_PATH = ("-c", "-p", "-k", "-m", "--rootdir", "--confcutdir", "--config-file", "--cov", "--ignore", "--deselect")
RUNNERS = ("pytest", "py.test", "unittest")
TEST_MODULE = re.compile(r"(test\w*|\w+_test)\.py")


def narrow_to(test: str, command: Sequence[str], paths: Mapping[str, Path]) -> tuple[list[str], dict[str, Path]]:
    """Returns the command and the files for one test. What cannot be narrowed stays whole.

    `test` is an id as JUnit has it: `tests.test_io.TestRead::test_empty[a]`.
    """
    runners = [word for word in command if word in RUNNERS]
    if not runners:
        return list(command), dict(paths)
    runner_at = command.index(runners[0])
    program = command[: runner_at + 1]
    arguments = command[runner_at + 1 :]
    is_unittest = command[runner_at] == "unittest"

    bare_id, bracket, parameters = test.partition("[")
    names = re.split(r"::|\.", bare_id)
    if bare_id.startswith("unittest.loader."):  # it lists a module that cannot be imported under a class of its own
        names = names[3:]
    found = _find_module(names, paths)
    if not found:
        if not is_unittest and "::" in bare_id:  # such as an installed suite's, with --pyargs
            return [*command, "-k", names[-1]], dict(paths)
        return list(command), dict(paths)

    file, inner_names = found
    if is_unittest:
        narrowed = _unittest_command(program, file, names, inner_names)
    else:
        node_id = "::".join([file, *inner_names]) + bracket + parameters
        narrowed = [*program, *_pytest_options(arguments, paths), node_id]
    return narrowed, _needed_by(file, paths)


def _unittest_command(program: Sequence[str], file: str, names: list[str], inner_names: Sequence[str]) -> list[str]:
    """Names the test as discovery did, which puts its top folder on the path and names tests from there."""
    module_names = names[: len(names) - len(inner_names)]
    top_folder = file.removesuffix("/".join(module_names) + ".py").rstrip("/")
    command = [*program, ".".join(names)]
    if top_folder:
        return ["env", f"PYTHONPATH={top_folder}", *command]
    return command


def _pytest_options(arguments: Sequence[str], paths: Mapping[str, Path]) -> list[str]:
    """Returns pytest's arguments without those that select tests, and without its report."""
    options = []
    previous = ""
    for word in arguments:
        is_dropped = _is_test_path(word, paths) or word.endswith("=$COMPATGRID_JUNIT")
        if previous in TAKE_A_PATH or not is_dropped:
            options.append(word)
        previous = word
    return options


def _find_module(names: Sequence[str], paths: Mapping[str, Path]) -> tuple[str, Sequence[str]] | None:
    """Returns the test's file, and the names of its classes and function."""
    for count in range(len(names), 0, -1):
        ending = "/".join(names[:count]) + ".py"
        if ending in paths:
            return ending, names[count:]
        # An id starts at the runner's root, which may be a subfolder.
        files = [name for name in paths if name.endswith(f"/{ending}")]
        if len(files) == 1:
            return files[0], names[count:]
    return None


def _is_test_path(word: str, paths: Mapping[str, Path]) -> bool:
    path = os.path.normpath(word.partition("::")[0])
    return bool(word) and any(Path(name).is_relative_to(path) for name in paths)


def _needed_by(file: str, paths: Mapping[str, Path]) -> dict[str, Path]:
    """Returns the files without the other test modules. One of those stays if a file that stays mentions it."""
    others = {name for name in paths if name != file and TEST_MODULE.fullmatch(os.path.basename(name))}
    kept = [name for name in paths if name not in others]
    to_read = [name for name in kept if name.endswith(".py")]
    while to_read:
        text = paths[to_read.pop()].read_text("utf-8", "replace")
        words = set(re.findall(r"\w+", text))
        mentioned = {other for other in others if Path(other).stem in words}
        others -= mentioned
        kept += mentioned
        to_read += mentioned
    return {name: paths[name] for name in sorted(kept)}
