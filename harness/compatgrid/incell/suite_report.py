"""Notes each test's result as pytest, unittest or doctest runs it. It is no plugin, and in a whole run sets no option.

Only the outermost run counts: a test may itself run tests that are meant to fail. While a run lasts, the file
running-PID says so. When it ends, its cases go into a file suite-PID-TIME. In a partial run, the file only-tests
names the tests to run.
"""

import marshal
import os
import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

MOST_TEXT = 4000
NO_TESTS_COLLECTED = 5  # pytest's exit code
UNITTEST_EVENTS = (
    "addSuccess",
    "addSkip",
    "addExpectedFailure",
    "addError",
    "addFailure",
    "addSubTest",
    "addUnexpectedSuccess",
)

# The real functions, since a test may leave them mocked.
_open = open
_getpid = os.getpid
_unlink = os.unlink
_access = os.access
_now = time.time


class SuiteRun:
    """The cases of one run of a test runner. It `counts` unless it is inside another, or cannot write its report."""

    def __init__(self, folder: str) -> None:
        self.folder = folder
        self.pid = _getpid()
        self.cases: "list[list[str]]" = []  # id, result, and of a failure its type, message and text
        self.counts = not self._is_inside_another() and _access(folder, os.W_OK)
        if self.counts:
            _open(f"{folder}/running-{self.pid}", "w").close()

    def add(self, test: str, result: str, kind: str = "", message: str = "", text: str = "") -> None:
        self.cases.append([str(test), result, kind, str(message)[:MOST_TEXT], text[-MOST_TEXT:]])

    def finish(self, ran_tests: bool = True) -> None:
        """Marks the run as ended, and writes its cases if it ran tests. A forked child does neither."""
        if not self.counts or self.pid != _getpid():
            return
        if ran_tests:
            with _open(f"{self.folder}/suite-{self.pid}-{_now()}", "wb") as stream:
                stream.write(marshal.dumps(self.cases))
        _unlink(f"{self.folder}/running-{self.pid}")

    def _is_inside_another(self) -> bool:
        """Whether this process, or one of its ancestors, is in the middle of a run."""
        pid = self.pid
        try:
            while pid:
                if _access(f"{self.folder}/running-{pid}", os.F_OK):
                    return True
                pid = parent_of(pid)
        except (OSError, ValueError, IndexError):
            pass
        return False


def parent_of(pid: int) -> int:
    with _open(f"/proc/{pid}/stat", "rb") as stream:
        fields_after_name = stream.read().rpartition(b")")[2].split()
    return int(fields_after_name[1])


class WantedTests:
    """The tests, classes and modules that a partial run is for. It is false in a whole run."""

    def __init__(self, folder: str) -> None:
        ids = []
        if _access(f"{folder}/only-tests", os.F_OK):
            with _open(f"{folder}/only-tests", "rb") as stream:
                ids = marshal.loads(stream.read())
        self.names = {dotted(test) for test in ids}
        self.holders: "set[str]" = set()  # the modules and classes around them
        for name in self.names:
            self.holders.update(scopes_of(name))

    def __bool__(self) -> bool:
        return bool(self.names)

    def includes(self, test: str) -> bool:
        """Whether this id is wanted, or lies within a module or class that is."""
        name = dotted(test)
        return name in self.names or not self.names.isdisjoint(scopes_of(name))

    def needs(self, module: str) -> bool:
        """Whether a wanted test may be in the module with this id."""
        return module in self.holders or self.includes(module)

    def has_file_in(self, root: str) -> bool:
        """Whether the file of a wanted test is in this folder, from which ids are counted."""
        return any(_access(f"{root}/{name.replace('.', '/')}.py", os.F_OK) for name in self.holders)


def dotted(test: str) -> str:
    """Returns `a.B.c[x::y]` for the id `a.B::c[x::y]`."""
    path, bracket, parameters = test.partition("[")
    return path.replace("::", ".") + bracket + parameters


def scopes_of(name: str) -> "list[str]":
    """Returns `a`, `a.B` and `a.B.c` for `a.B.c[1]`."""
    parts = name.partition("[")[0].split(".")
    return [".".join(parts[: end + 1]) for end in range(len(parts))]


def watch(module: "Any", folder: str, message_of: "Callable[[BaseException], str]") -> None:
    """Patches a test runner's module, which has just been imported."""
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
        module.pytest_collectstart = hooks.pass_over_file
        module.pytest_collection_modifyitems = hooks.select_tests


class PytestHooks:
    """The hooks that note pytest's results. pytest finds them by their names."""

    def __init__(self, folder: str, deselect: "Any") -> None:
        """`deselect` is pytest's own hook for -k and --deselect, if the module has one."""
        self.folder = folder
        self.deselect = deselect
        self.only = WantedTests(folder)
        self.narrowed: "dict[Any, bool]" = {}  # by pytest's configuration, of which each run has its own
        self.runs: "list[SuiteRun]" = []  # the innermost is last
        self.running: "str | None" = None  # the test that has started, and has not ended

    def is_narrowed(self, config: "Any") -> bool:
        """Whether this run is in the project of the wanted tests. One that a test starts in another folder is not."""
        if config not in self.narrowed:
            root = getattr(config, "rootpath", None) or config.rootdir
            self.narrowed[config] = self.only.has_file_in(str(root))
        return self.narrowed[config]

    def pass_over_file(self, collector: "Any") -> None:
        """Keeps pytest from importing a file that holds no wanted test, which is most of a short run's time."""
        node = collector.nodeid
        is_module = node.endswith(".py") and "::" not in node and not node.endswith("__init__.py")
        if is_module and self.is_narrowed(collector.config) and not self.only.needs(pytest_id(node)):
            collector.collect = list

    def select_tests(self, items: "Any", config: "Any") -> None:
        """Narrows the collected tests to those that are wanted, if any is among them."""
        if self.deselect:
            self.deselect(items=items, config=config)
        chosen = []
        others = []
        for item in items:
            if self.only.includes(pytest_id(item.nodeid)):
                chosen.append(item)
            else:
                others.append(item)
        if chosen:
            config.hook.pytest_deselected(items=others)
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
            self.runs[-1].add(
                pytest_id(report.nodeid), "failed", message="collection failure", text=str(report.longrepr)
            )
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
            message = crash.message if crash else text
            self.runs[-1].add(test, "failed", message=message, text=text)
        elif report.outcome == "skipped" or (report.outcome == "passed" and report.when == "call"):
            self.runs[-1].add(test, report.outcome)

    def pytest_runtest_logfinish(self) -> None:
        self.running = None

    def pytest_keyboard_interrupt(self, excinfo: "Any") -> None:
        """Fails the test that was stopped, also by pytest.exit(). Beside another failure it would go unseen."""
        if not self.runs or self.running is None:
            return
        exits_with_success = getattr(excinfo.value, "returncode", None) == 0
        if excinfo.typename != "Interrupted" and not exits_with_success:
            self.runs[-1].add(pytest_id(self.running), "failed", excinfo.typename, str(excinfo.value))
            self.running = None

    def pytest_sessionfinish(self, session: "Any") -> None:
        options = ("collectonly", "showfixtures", "show_fixtures_per_test", "setuponly", "cacheshow")
        only_lists = any(getattr(session.config.option, name, None) for name in options)
        if not self.runs:
            return
        run = self.runs.pop()
        found_none = session.exitstatus == NO_TESTS_COLLECTED
        if self.only and run.counts and found_none and self.is_narrowed(session.config):
            session.exitstatus = 0  # a later run of the command may hold them, as in `pytest a && pytest b`
        run.finish(ran_tests=bool(session.testsfailed) or not only_lists)


def pytest_id(node: str) -> str:
    """Returns a test's id as pytest's JUnit has it: `tests.test_io.Reading::test_a[1]`."""
    path, bracket, parameters = node.partition("[")
    file, *inner_names = path.split("::")
    if file.endswith(".py"):
        file = file[: -len(".py")]
    names = [file.replace("/", "."), *inner_names]
    names = [name for name in names if name != "()"]  # old releases name a class's instance so
    owner = ".".join(names[:-1])
    test = names[-1] + bracket + parameters
    return "::".join(part for part in (owner, test) if part)


def watch_unittest(runner_class: "Any", folder: str, message_of: "Callable[[BaseException], str]") -> None:
    """Wraps the `run` of unittest's runner, so that the result object that it makes is watched."""
    run_tests = runner_class.run
    only = WantedTests(folder)

    def run(self: "Any", test: "Any") -> "Any":
        suite = SuiteRun(folder)
        make_result = self._makeResult
        if not suite.counts:
            return run_tests(self, test)

        def make_watched_result() -> "Any":
            result = make_result()
            for event in UNITTEST_EVENTS:
                if hasattr(result, event):
                    watch_event(result, event, suite, message_of)
            return result

        self._makeResult = make_watched_result
        try:
            if only:
                test = single_out(test, only)
            return run_tests(self, test)
        finally:
            self._makeResult = make_result
            suite.finish()

    runner_class.run = run


def watch_event(result: "Any", event: str, suite: SuiteRun, message_of: "Callable[[BaseException], str]") -> None:
    """Wraps one method of a unittest result, such as `addError`, so that each call adds a case to the suite.

    A project's own result class may drop an event or turn it into another, so what the result keeps decides.
    """
    method = getattr(result, event)

    def call(test: "Any", *details: "Any", **more: "Any") -> "Any":
        failures_before = count_failures(result)
        skips_before = count_skips(result)
        returned = method(test, *details, **more)

        if count_failures(result) > failures_before:
            # An exception comes as the tuple of sys.exc_info().
            raised = next((item for item in (*details, *more.values()) if isinstance(item, tuple)), None)
            if raised:
                suite.add(unittest_id(test), "failed", raised[0].__name__, message_of(raised[1]))
            elif event == "addUnexpectedSuccess":
                suite.add(unittest_id(test), "failed", message="unexpected success")
            else:
                suite.add(unittest_id(test), "failed")
        elif count_skips(result) > skips_before:
            suite.add(unittest_id(test), "skipped")
        elif event == "addSuccess":
            suite.add(unittest_id(test), "passed")
        return returned

    setattr(result, event, call)


def watch_doctest(runner_class: "Any", folder: str, message_of: "Callable[[BaseException], str]") -> None:
    """Wraps the `run` of doctest's runner.

    Each docstring is a run of its own. `doctest.testmod()` prints its failures, and leaves the exit code at 0.
    """
    run_docstring = runner_class.run

    def run(self: "Any", test: "Any", *arguments: "Any", **options: "Any") -> "Any":
        suite = SuiteRun(folder)
        if not suite.counts:
            return run_docstring(self, test, *arguments, **options)
        report_failure = self.report_failure
        report_exception = self.report_unexpected_exception
        errors = []  # the type and the message of each

        def note_failure(out: object, test: object, example: "Any", got: str) -> "Any":
            errors.append(("DocTestFailure", f"{example.source.strip()} gave {got!r}, not {example.want!r}"))
            return report_failure(out, test, example, got)

        def note_exception(out: object, test: object, example: object, raised: "Any") -> "Any":
            errors.append((raised[0].__name__, message_of(raised[1])))
            return report_exception(out, test, example, raised)

        self.report_failure = note_failure
        self.report_unexpected_exception = note_exception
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
            self.report_failure = report_failure
            self.report_unexpected_exception = report_exception
            suite.finish(ran_tests=bool(suite.cases))

    runner_class.run = run


def single_out(tests: "Any", only: WantedTests) -> "Any":
    """Returns a unittest suite of the wanted tests, or all the tests if none is among them."""
    from unittest import BaseTestSuite, TestSuite

    chosen = []
    waiting = [tests]  # the next is last
    while waiting:
        test = waiting.pop()
        if isinstance(test, BaseTestSuite):
            waiting.extend(reversed(list(test)))
        elif only.includes(unittest_id(test)):
            chosen.append(test)
    return TestSuite(chosen) if chosen else tests


def count_failures(result: "Any") -> int:
    return count_entries(result, ("failures", "errors", "unexpectedSuccesses"))


def count_skips(result: "Any") -> int:
    return count_entries(result, ("skipped", "expectedFailures"))


def count_entries(result: "Any", lists: "tuple[str, ...]") -> int:
    """Returns how many entries a unittest result has in these lists. Some keep a count in place of a list."""
    total = 0
    for name in lists:
        entries = getattr(result, name, None) or 0
        total += entries if isinstance(entries, int) else len(entries)
    return total


def unittest_id(test: "Any") -> str:
    """Returns `module.Class::test`. A subtest has the id of its test, and a failed fixture stands for a test."""
    case = test.test_case if type(test).__name__ == "_SubTest" else test
    name = str(case.id() if hasattr(case, "id") else case)
    fixture, _, owner = name.partition(" (")  # as in `setUpClass (module.Class)`
    if fixture in ("setUpClass", "tearDownClass", "setUpModule", "tearDownModule"):
        return f"{owner[:-1]}::{fixture}"
    return "::".join(name.rsplit(".", 1))
