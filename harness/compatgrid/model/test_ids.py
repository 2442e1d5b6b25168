"""A test's id is JUnit's class name and test name: `tests.test_io.TestRead::test_csv[utf-8]`."""

import re
from collections.abc import Iterable
from fnmatch import translate
from functools import lru_cache

_STANDS_FOR = re.compile(r"^unittest\.loader\.(?:_FailedTest|ModuleSkipped)\.|\.(?:setUp|tearDown)(?:Class|Module)$")


def dotted_name(test: str) -> str:
    """Returns one name for an id and for pytest's spelling of it, `tests/test_io.py::TestRead::test_csv[utf-8]`."""
    path, bracket, parameters = test.partition("[")
    return re.sub(r"\.py(?=::|$)", "", path).replace("::", ".").replace("/", ".") + bracket + parameters


def scope_of(test: str) -> str:
    """Returns the test, class or module that a result is about. One that cannot be loaded has a single result."""
    return _STANDS_FOR.sub("", dotted_name(test))


def whole_scope_of(test: str, command: Iterable[str]) -> str:
    """Returns the scope's full name. Of a module in the command, unittest reports only the part that did not import."""
    scope = scope_of(test)
    if not test.startswith("unittest.loader._FailedTest::"):
        return scope
    named = set()
    for word in command:
        parts = dotted_name(word).split(".")
        if scope in parts:
            named.add(".".join(parts[: parts.index(scope) + 1]))
    return named.pop() if len(named) == 1 else scope


def function_of(test: str) -> str:
    """Returns the id without its parameters."""
    return test.partition("[")[0]


def enclosing_scopes(test: str) -> list[str]:
    """Returns the class, module and packages that hold a test, the innermost first."""
    names = function_of(scope_of(test)).split(".")
    return [".".join(names[:end]) for end in range(len(names) - 1, 0, -1)]


def matches_test(glob: str, test: str) -> bool:
    """Whether a glob, perhaps in pytest's spelling, matches the id. Only `*` and `?` are wildcards, not brackets."""
    if _pattern(glob).match(test):
        return True
    in_pytests_spelling = re.search(r"/|\.py(::|$)", function_of(glob))
    return bool(in_pytests_spelling and _pattern(dotted_name(glob)).match(dotted_name(test)))


@lru_cache(maxsize=1024)
def _pattern(glob: str) -> re.Pattern[str]:
    return re.compile(translate(glob.replace("[", "[[]")))
