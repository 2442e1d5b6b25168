"""Notes each test's result as pytest, unittest or doctest runs it. It is no plugin, and in a whole run sets no option.

Only the outermost run counts: a test may itself run tests that are meant to fail. While a run lasts, the file
running-PID says so. When it ends, its cases go into a file suite-PID-TIME.
"""

import marshal
import os
import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

MOST_TEXT = 4000
ONLY_TEST = "COMPATGRID_ONLY_TEST"  # `bisect` sets it. A run that holds the test with this id runs no other
_open, _getpid, _unlink, _access, _now = open, os.getpid, os.unlink, os.access, time.time  # tests may mock these


class SuiteRun:
    def __init__(self, folder: str) -> None:
        self.folder, self.pid = folder, _getpid()
        self.cases: "list[list[str]]" = []  # id, result, and of a failure its type, message and text
        self.counts = not self._is_inside_another()
        if self.counts:
            _open(f"{folder}/running-{self.pid}", "w").close()

    def add(self, test: str, result: str, kind: str = "", message: str = "", text: str = "") -> None:
        self.cases.append([str(test), result, kind, str(message)[:MOST_TEXT], text[-MOST_TEXT:]])

    def finish(self, ran_tests: bool = True) -> None:
        if self.counts and self.pid == _getpid():
            if ran_tests:
                with _open(f"{self.folder}/suite-{self.pid}-{_now()}", "wb") as stream:
                    stream.write(marshal.dumps(self.cases))
            _unlink(f"{self.folder}/running-{self.pid}")

    def _is_inside_another(self) -> bool:
        pid = self.pid
        try:
            while pid and not _access(f"{self.folder}/running-{pid}", os.F_OK):
                with _open(f"/proc/{pid}/stat", "rb") as stream:
                    pid = int(stream.read().rpartition(b")")[2].split()[1])
        except (OSError, ValueError, IndexError):
            pid = 0
        return bool(pid) or not _access(self.folder, os.W_OK)


def watch(module: "Any", folder: str, message_of: "Callable[[BaseException], str]") -> None:
    if module.__name__ == "_pytest.main":
        watch_pytest(module, folder)
    elif module.__name__ == "doctest":
        watch_doctest(module.DocTestRunner, folder, message_of)
    else:
        watch_unittest(module.TextTestRunner, folder, message_of)


def watch_pytest(module: "Any", folder: str) -> None:
    """Adds hooks to the module, which is one of pytest's own plugins."""
    hooks = PytestHooks(folder, getattr(module, "pytest_collection_modifyitems", None))
    for name in dir(hooks):
        if name.startswith("pytest_"):
            setattr(module, name, getattr(hooks, name))
    if hooks.only:
        module.pytest_collection_modifyitems = hooks.select_tests


class PytestHooks:
    def __init__(self, folder: str, deselect: "Any") -> None:
        """`deselect` is pytest's own hook for -k and --deselect, if the module has one."""
        self.folder = folder
        self.deselect = deselect
        self.only = os.environ.get(ONLY_TEST)
        self.runs: "list[SuiteRun]" = []  # the innermost is last
        self.running: "str | None" = None  # the test that has started, and has not ended

    def select_tests(self, items: "Any", config: "Any") -> None:
        if self.deselect:
            self.deselect(items=items, config=config)
        chosen = [item for item in items if pytest_id(item.nodeid) == self.only]
        if chosen:
            items[:] = chosen

    def pytest_sessionstart(self, session: "Any") -> None:
        run = SuiteRun(self.folder)
        self.runs.append(run)
        if self.only and run.counts:  # another module that does not import must not keep the test from running
            session.config.option.continue_on_collection_errors = True
            session.config.option.maxfail = 0

    def pytest_collectreport(self, report: "Any") -> None:
        if not self.runs:
            return
        if report.outcome == "failed":
            self.runs[-1].add(pytest_id(report.nodeid), "failed", "", "collection failure", str(report.longrepr))
        elif report.outcome == "skipped":
            self.runs[-1].add(pytest_id(report.nodeid), "skipped")

    def pytest_runtest_logstart(self, nodeid: str) -> None:
        self.running = nodeid

    def pytest_runtest_logreport(self, report: "Any") -> None:
        if not self.runs:
            return
        test = pytest_id(report.nodeid)
        if report.outcome == "failed":
            text = str(report.longrepr)
            crash = getattr(report.longrepr, "reprcrash", None)
            self.runs[-1].add(test, "failed", "", crash.message if crash else text, text)
        elif report.outcome == "skipped" or (report.outcome == "passed" and report.when == "call"):
            self.runs[-1].add(test, report.outcome)

    def pytest_runtest_logfinish(self) -> None:
        self.running = None

    def pytest_keyboard_interrupt(self, excinfo: "Any") -> None:
        """Fails the test that was stopped, also by pytest.exit(). Beside another failure it would go unseen."""
        if not self.runs or self.running is None:
            return
        if excinfo.typename != "Interrupted" and getattr(excinfo.value, "returncode", 2) != 0:
            self.runs[-1].add(pytest_id(self.running), "failed", excinfo.typename, str(excinfo.value))
            self.running = None

    def pytest_sessionfinish(self, session: "Any") -> None:
        options = ("collectonly", "showfixtures", "show_fixtures_per_test", "setuponly", "cacheshow")
        only_lists = any(getattr(session.config.option, name, None) for name in options)
        if self.runs:
            self.runs.pop().finish(ran_tests=bool(session.testsfailed) or not only_lists)


def pytest_id(node: str) -> str:
    """As in its JUnit."""
    path, bracket, parameters = node.partition("[")
    names = path.split("::")
    names[0] = (names[0][:-3] if names[0].endswith(".py") else names[0]).replace("/", ".")
    names = [name for name in names if name != "()"]
    return "::".join(filter(None, [".".join(names[:-1]), names[-1] + bracket + parameters]))


def watch_unittest(runner_class: "Any", folder: str, message_of: "Callable[[BaseException], str]") -> None:
    run_tests, only = runner_class.run, os.environ.get(ONLY_TEST)
    methods = ("Success", "Skip", "ExpectedFailure", "Error", "Failure", "SubTest", "UnexpectedSuccess")

    def watched(suite: SuiteRun, result: "Any", name: str) -> "Any":
        method = getattr(result, name)

        def call(test: "Any", *details: "Any", **more: "Any") -> "Any":
            # A project's own result class may drop an event or turn it into another, so what it keeps decides.
            before, returned, after = tally(result), method(test, *details, **more), tally(result)
            error = next((item for item in (*details, *more.values()) if isinstance(item, tuple)), None)
            if after[0] > before[0] and error:
                suite.add(unittest_id(test), "failed", error[0].__name__, message_of(error[1]))
            elif after[0] > before[0]:
                suite.add(unittest_id(test), "failed", message="unexpected success" if "Unexpected" in name else "")
            elif after[1] > before[1]:
                suite.add(unittest_id(test), "skipped")
            elif name == "addSuccess":
                suite.add(unittest_id(test), "passed")
            return returned

        return call

    def run(self: "Any", test: "Any") -> "Any":
        suite, make_result = SuiteRun(folder), self._makeResult
        if not suite.counts:
            return run_tests(self, test)

        def make_watched_result() -> "Any":
            result = make_result()
            for name in (f"add{method}" for method in methods if hasattr(result, f"add{method}")):
                setattr(result, name, watched(suite, result, name))
            return result

        self._makeResult = make_watched_result
        try:
            return run_tests(self, single_out(test, only) if only else test)
        finally:
            self._makeResult = make_result
            suite.finish()

    runner_class.run = run


def watch_doctest(runner_class: "Any", folder: str, message_of: "Callable[[BaseException], str]") -> None:
    """Each docstring is a run of its own. `doctest.testmod()` prints its failures, and leaves the exit code at 0."""
    run_docstring = runner_class.run

    def run(self: "Any", test: "Any", *arguments: "Any", **options: "Any") -> "Any":
        suite = SuiteRun(folder)
        if not suite.counts:
            return run_docstring(self, test, *arguments, **options)
        report_failure, report_exception = self.report_failure, self.report_unexpected_exception
        errors = []

        def note_failure(out: object, test: object, example: "Any", got: str) -> "Any":
            errors.append(("DocTestFailure", f"{example.source.strip()} gave {got!r}, not {example.want!r}"))
            return report_failure(out, test, example, got)

        def note_exception(out: object, test: object, example: object, raised: "Any") -> "Any":
            errors.append((raised[0].__name__, message_of(raised[1])))
            return report_exception(out, test, example, raised)

        self.report_failure, self.report_unexpected_exception = note_failure, note_exception
        try:
            result = run_docstring(self, test, *arguments, **options)
            name = "::".join(test.name.rsplit(".", 1))
            if result.failed:
                kind, message = errors[0] if errors else ("DocTestFailure", "")
                suite.add(name, "failed", kind, message)
            elif result.attempted:
                suite.add(name, "passed")
            return result
        finally:
            self.report_failure, self.report_unexpected_exception = report_failure, report_exception
            suite.finish(ran_tests=bool(suite.cases))

    runner_class.run = run


def single_out(tests: "Any", only: str) -> "Any":
    """A unittest suite of that test alone, or else all of them."""
    from unittest import BaseTestSuite, TestSuite

    found = [tests]
    for test in found:
        found += test if isinstance(test, BaseTestSuite) else ()
    chosen = [test for test in found if not isinstance(test, BaseTestSuite) and unittest_id(test) == only]
    return TestSuite(chosen) if chosen else tests


def tally(result: "Any") -> "list[int]":
    """How many failures, and how many skips, a unittest result holds. Some keep a count in place of a list."""
    kinds = (("failures", "errors", "unexpectedSuccesses"), ("skipped", "expectedFailures"))
    held = ([getattr(result, name, None) or 0 for name in names] for names in kinds)
    return [sum(item if isinstance(item, int) else len(item) for item in items) for items in held]


def unittest_id(test: "Any") -> str:
    case = test.test_case if type(test).__name__ == "_SubTest" else test
    name = str(case.id() if hasattr(case, "id") else case)
    fixture, _, owner = name.partition(" (")
    if fixture in ("setUpClass", "tearDownClass", "setUpModule", "tearDownModule"):
        return f"{owner[:-1]}::{fixture}"
    return "::".join(name.rsplit(".", 1))
