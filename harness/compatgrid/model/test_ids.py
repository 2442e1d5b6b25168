"""A test's id is JUnit's class name and test name: `tests.test_io.TestRead::test_csv[utf-8]`."""

import re
from collections.abc import Iterable
from fnmatch import translate
from functools import lru_cache

_STANDS_FOR = re.compile(r"^unittest\.loader\.(?:_FailedTest|ModuleSkipped)\.|\.(?:setUp|tearDown)(?:Class|Module)$")


def dotted_name(test: str) -> str:
    """The same for an id and for pytest's spelling of it, `tests/test_io.py::TestRead::test_csv[utf-8]`."""
    path, bracket, parameters = test.partition("[")
    return re.sub(r"\.py(?=::|$)", "", path).replace("::", ".").replace("/", ".") + bracket + parameters


def scope_of(test: str) -> str:
    """What a result is about. A module or class that could not be loaded has one result in place of its tests'."""
    return _STANDS_FOR.sub("", dotted_name(test))


def whole_scope_of(test: str, command: Iterable[str]) -> str:
    """The scope in full. Of a module that its command names, unittest reports only the part that did not import."""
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
    """The id without its parameters."""
    return test.partition("[")[0]


def enclosing_scopes(test: str) -> list[str]:
    """The class, module and packages that hold a test, the innermost first."""
    names = function_of(scope_of(test)).split(".")
    return [".".join(names[:end]) for end in range(len(names) - 1, 0, -1)]


def matches_test(glob: str, test: str) -> bool:
    """Only `*` and `?` are wildcards, since ids hold brackets. The glob may be in pytest's spelling."""
    is_path = re.search(r"/|\.py(::|$)", glob.partition("[")[0])
    return bool(_pattern(glob).match(test) or (is_path and _pattern(dotted_name(glob)).match(dotted_name(test))))


@lru_cache(maxsize=1024)
def _pattern(glob: str) -> re.Pattern[str]:
    return re.compile(translate(glob.replace("[", "[[]")))
