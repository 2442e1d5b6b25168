"""Narrows a suite's command and files to one test, for pytest and unittest."""

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

# pytest's options whose value may be a path of the working folder, and is then no test.
TAKE_A_PATH = ("-c", "-p", "-k", "-m", "--rootdir", "--confcutdir", "--config-file", "--cov", "--ignore", "--deselect")
TEST_MODULE = re.compile(r"(test\w*|\w+_test)\.py")


def narrow_to(test: str, command: Sequence[str], paths: Mapping[str, Path]) -> tuple[list[str], dict[str, Path]]:
    """`test` is an id as JUnit has it: `tests.test_io.TestRead::test_empty[a]`. What cannot be narrowed stays whole."""
    whole = list(command), dict(paths)
    start = next((n + 1 for n, word in enumerate(command) if word in ("pytest", "py.test", "unittest")), None)
    bare, bracket, parameters = test.partition("[")
    names = re.split(r"::|\.", bare)
    # A module that cannot be imported is listed by unittest under a class of its own.
    names = names[3:] if bare.startswith("unittest.loader.") else names
    if start is None:
        return whole
    if not (found := _find_module(names, paths)):
        by_name = command[start - 1] != "unittest" and "::" in bare  # such as an installed suite's, with --pyargs
        return [*command, *(["-k", names[-1]] if by_name else [])], dict(paths)
    file, inner = found
    program, arguments = command[:start], command[start:]
    if program[-1] == "unittest":
        # Discovery puts its top folder on the path, and names tests from there.
        top = file.removesuffix("/".join(names[: len(names) - len(inner)]) + ".py").rstrip("/")
        narrowed = [*(["env", f"PYTHONPATH={top}"] if top else []), *program, ".".join(names)]
    else:
        options = [
            word
            for before, word in zip(["", *arguments], arguments, strict=False)
            if before in TAKE_A_PATH or not (_is_test_path(word, paths) or word.endswith("=$COMPATGRID_JUNIT"))
        ]
        narrowed = [*program, *options, "::".join([file, *inner]) + bracket + parameters]
    return narrowed, _needed_by(file, paths)


def _find_module(names: Sequence[str], paths: Mapping[str, Path]) -> tuple[str, Sequence[str]] | None:
    """The test's file, and its classes and function. An id starts at the runner's root, which may be a subfolder."""
    for count in range(len(names), 0, -1):
        ending = "/".join(names[:count]) + ".py"
        files = [ending] if ending in paths else [name for name in paths if name.endswith(f"/{ending}")]
        if len(files) == 1:
            return files[0], names[count:]
    return None


def _is_test_path(word: str, paths: Mapping[str, Path]) -> bool:
    path = os.path.normpath(word.partition("::")[0])
    return bool(word) and any(Path(name).is_relative_to(path) for name in paths)


def _needed_by(file: str, paths: Mapping[str, Path]) -> dict[str, Path]:
    """All but the other test modules, unless what stays mentions one."""
    others = {name for name in paths if name != file and TEST_MODULE.fullmatch(os.path.basename(name))}
    kept = [name for name in paths if name not in others]
    for name in kept:
        words = set(re.findall(r"\w+", paths[name].read_text("utf-8", "replace"))) if name.endswith(".py") else set()
        mentioned = sorted(other for other in others if Path(other).stem in words)
        others -= set(mentioned)
        kept += mentioned
    return {name: paths[name] for name in sorted(kept)}
