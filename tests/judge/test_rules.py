"""A row for each rule that gives a status."""

from dataclasses import asdict, replace

import pytest
from pydantic import TypeAdapter

from compatgrid.base.errors import BuildFailed, CompatgridError, Conflict, HarnessError, Skipped, Unavailable
from compatgrid.judge.gpu_rules import check_device, choose_card
from compatgrid.judge.notes import host_suspicions
from compatgrid.judge.preparation_rules import check_build, check_image, check_setup, judge_exception
from compatgrid.judge.rules import RULES, combine, judge
from compatgrid.model.cell import Cell, Scenario
from compatgrid.model.host import Card, CardSurvey, Diagnosis, HostFacts
from compatgrid.model.job import Job
from compatgrid.model.lock import Artifact, Lock, Runtime
from compatgrid.model.outcome import Outcome, Raised, SuiteResults
from compatgrid.model.record import Failure
from compatgrid.model.releases import File
from compatgrid.model.settings import Services, Settings
from compatgrid.model.target import Platform
from compatgrid.standalone.answers import clean_answer
from compatgrid.standalone.signs import read_signs

PLATFORM = Platform("x86_64", "2.36")
RUNTIME = Runtime(platform=PLATFORM, packages=({"name": "python", "version": "3.11.9"},))
T4 = Card(index="0", uuid="GPU-0", name="Tesla T4", driver="550.54", capability="7.5", total=16000, free=15800)


def lock(**versions):
    file = File("any.whl", "", "0" * 64, None, None, None, False)
    return Lock(runtime=RUNTIME, packages=tuple(Artifact(name=n, version=v, file=file) for n, v in versions.items()))


SCRIPT = Job(lock=lock(lib="1.0"), base_image="base", script="s.py", files="0" * 64, timeout=3, memory=2**27)
COMMAND = replace(SCRIPT, script=None, command=("pytest",))
JUNIT = replace(COMMAND, command=("pytest", "--junitxml=$COMPATGRID_JUNIT"))
CUDA, STUB = replace(SCRIPT, device="cuda"), replace(SCRIPT, device="stub")
ONLINE, REFUSED = replace(SCRIPT, network=True), "ConnectionRefusedError: [Errno 111] Connection refused"
HOST = HostFacts(backend="local", platform=PLATFORM, system="any")
SOUND = Outcome(host=HOST, code=0, reached_exit=True, python="3.11.9", installed={"Lib": "1.0.0"}, free_disk=10**10)
ON_CARD = {"card_before": T4, "card_after": T4}
WORKED, ON_13 = ON_CARD | {"used_gpu": True}, replace(CUDA, cuda="13.0", cuda_axis="13.0")


def raised(kind, message="", **more):
    return {"code": 1, "exception": Raised(type=kind, message=message, **more)}


def suite(*results, code=0, from_junit=True):
    tests = {f"t{n}": result for n, result in enumerate(results)}
    failures = (Failure(type="KeyError", message="k", test=test) for test in tests if tests[test] == "failed")
    return {"code": code, "suite": SuiteResults(tests=tests, failures=tuple(failures), from_junit=from_junit)}


def outcome_with(job, facts):
    """A sound outcome but for these facts, with the signs that are read from them."""
    outcome = replace(SOUND, **facts)
    failures = outcome.suite.failures if outcome.suite else ()
    cases = [[failure.test, "failed", failure.type, failure.message, ""] for failure in failures]
    signs = read_signs(asdict(outcome) | {"junit": cases}, is_script=bool(job.script))
    return replace(outcome, signs=tuple(signs))


def in_docker(*errors):
    """A suite in a container, with a failed test for each `Type: message`."""
    failures = []
    for number, error in enumerate(errors):
        kind, _, message = error.partition(": ")
        failures.append(Failure(type=kind, message=message, test=f"t{number}"))
    results = SuiteResults(tests={failure.test: "failed" for failure in failures}, failures=tuple(failures))
    return {"code": 1, "suite": results, "host": replace(HOST, backend="docker")}


NO_PG = 'OperationalError: connection to server at "localhost" (127.0.0.1), port 5432 failed: Connection refused'
NO_REDIS = "ConnectionError: Error 111 connecting to localhost:6379. Connection refused."
NEEDS_GIT = suite("failed", code=1) | {"needed_apt": ("git",)}
NO_NAME = "gaierror: [Errno -3] Temporary failure in name resolution"

# The deciding rule, the job, how its outcome differs from a sound one, the status, and words of the error or reason.
ROWS = [
    ("stub_has_no_gpu", STUB, raised("E", "cudaErrorStubLibrary"), "skipped", "use device: cuda"),
    ("raised_exception", SCRIPT, raised("E", "cudaErrorStubLibrary"), "fail", "E: cudaErrorStubLibrary"),
    ("card_was_lost", CUDA, ON_CARD | raised("E", "No CUDA GPUs are available"), "error", "lost access"),
    ("card_was_lost", CUDA, raised("E") | {"card_before": T4}, "error", "Tesla T4 stopped responding"),
    ("card_is_unsupported", CUDA, ON_CARD | raised("E", "no kernel image is available"), "skipped", "no code for"),
    ("card_was_filled", CUDA, ON_CARD | raised("E", "CUDA out of memory") | {"in_gpu_check": True}, "error", "filled"),
    (
        "card_was_filled",
        CUDA,
        raised("E", "CUDA out of memory") | {"card_before": T4, "card_after": replace(T4, free=9)},
        "error",
        "filled",
    ),
    ("raised_exception", CUDA, ON_CARD | raised("E", "CUDA out of memory"), "fail", "CUDA out of memory"),
    ("card_was_not_used", CUDA, ON_CARD, "error", "ran on the CPU"),
    ("passed", CUDA, ON_CARD | {"used_gpu": True, "log": "No CUDA GPUs are available"}, "pass", ""),
    ("another_cuda_was_loaded", ON_13, WORKED | {"cuda": ("13.2",)}, "error", "loaded CUDA 13.2"),
    (
        "another_cuda_was_loaded",
        ON_13,
        WORKED | raised("E") | {"cuda": ("13.0", "13.2")},
        "error",
        "set the axis to 13.2",
    ),
    ("another_cuda_was_loaded", ON_13, WORKED | {"cuda": ("12.8",)}, "error", "axis says 13.0"),
    ("passed", ON_13, WORKED | {"cuda": ("12.8", "13.0")}, "pass", ""),
    ("passed", ON_13, WORKED, "pass", ""),
    ("passed", replace(ON_13, cuda_axis=None), WORKED | {"cuda": ("13.2",)}, "pass", ""),
    ("disk_is_full", SCRIPT, raised("E") | {"free_disk": 0}, "error", "disk is full"),
    ("passed", SCRIPT, {"free_disk": 0}, "pass", ""),
    ("system_package_is_missing", COMMAND, NEEDS_GIT, "error", "add `apt: [git]`"),
    ("system_package_is_missing", replace(COMMAND, apt=("make",)), NEEDS_GIT, "error", "`apt: [git, make]`"),
    ("system_package_is_missing", COMMAND, {"code": 127, "missing_program": "gcc"}, "error", "`apt: [g++]`"),
    ("some_tests_failed", replace(COMMAND, is_dependent=True), NEEDS_GIT, "fail", "KeyError"),
    ("some_tests_failed", replace(COMMAND, apt=("git",)), NEEDS_GIT, "fail", "KeyError"),
    ("passed", COMMAND, {"needed_apt": ("git",)}, "pass", ""),
    ("service_is_missing", COMMAND, in_docker(NO_PG, NO_REDIS), "error", "`services: [postgresql, redis]`"),
    ("service_is_missing", COMMAND, raised("OperationalError", NO_PG), "error", "`services: [postgresql]`"),
    ("some_tests_failed", COMMAND, in_docker(NO_PG, "KeyError: k"), "fail", "OperationalError"),
    ("some_tests_failed", replace(COMMAND, services=Services(redis={})), in_docker(NO_REDIS), "fail", "6379"),
    ("network_is_off", COMMAND, in_docker(NO_NAME), "error", "t0 needs the network"),
    ("some_tests_failed", COMMAND, in_docker(NO_NAME, "KeyError: k"), "fail", "gaierror"),
    ("some_tests_failed", COMMAND, in_docker(REFUSED), "fail", "refused"),
    ("some_tests_failed", replace(COMMAND, is_dependent=True), in_docker(NO_NAME), "fail", "gaierror"),
    ("program_is_missing", COMMAND, {"code": 127, "log": "sh: tox: not found"}, "error", "add its package"),
    ("program_is_missing", COMMAND, {"code": 127, "missing_program": "tox"}, "error", "no program tox"),
    ("program_is_missing", COMMAND, {"code": 127, "missing_program": "lib"}, "fail", "installs no program"),
    (
        "disk_is_full",
        SCRIPT,
        raised("OperationalError", "database or disk is full") | {"free_disk": 10**7},
        "error",
        "full",
    ),
    ("disk_is_full", SCRIPT, {"reached_exit": False, "free_disk": 0}, "error", "full"),
    ("raised_exception", SCRIPT, raised("OSError", "[Errno 28] No space left on device"), "fail", "Errno 28"),
    ("network_is_down", ONLINE, raised("E", causes=(REFUSED,)), "error", "Errno 111"),
    ("network_is_down", ONLINE, raised("HTTPError", "HTTP Error 503: Busy"), "error", "503"),
    ("raised_exception", ONLINE, raised("HTTPError", "HTTP Error 404: Not Found"), "fail", "404"),
    ("raised_exception", ONLINE, raised("AssertionError", REFUSED), "fail", "AssertionError"),
    ("raised_exception", SCRIPT, raised("E", causes=(REFUSED,)), "fail", "E"),
    (
        "raised_exception",
        ONLINE,
        raised("E", causes=(REFUSED,)) | {"child_exceptions": (Raised(type="ImportError", message=""),)},
        "fail",
        "E",
    ),
    ("packages_were_replaced", COMMAND, {"changed_packages": {"Lib": "2.0"}}, "error", "Lib 2.0 in place of 1.0.0"),
    ("packages_were_replaced", COMMAND, {"changed_packages": {"Lib": None}}, "error", "removed Lib"),
    ("passed", COMMAND, {"changed_packages": {"other": "1.0"}}, "pass", ""),
    ("tests_were_not_called", SCRIPT, {"uncalled_tests": ("test_a",)}, "error", "never calls it"),
    ("passed", SCRIPT, {"uncalled_tests": ("Cases",)} | suite("passed", from_junit=False), "pass", ""),
    ("some_tests_failed", SCRIPT, suite("failed", from_junit=False), "fail", "KeyError"),
    ("failures_were_ignored", SCRIPT, {"child_suite": suite("failed")["suite"]}, "error", "exited with code 0"),
    ("passed", SCRIPT, {"child_suite": suite("passed")["suite"]}, "pass", ""),
    ("some_tests_failed", SCRIPT, suite("failed") | raised("SkipTest", is_skip=True), "fail", "KeyError"),
    ("exited_early", COMMAND, {"tests_were_cut_short": True}, "fail", "in the middle"),
    ("passed", COMMAND, {"log": "Ran 0 tests in 0.000s"}, "pass", ""),
    ("wrong_python", SCRIPT, {"python": "3.11.8"}, "error", "ran Python 3.11.8, not 3.11.9"),
    ("wrong_packages", SCRIPT, {"installed": {"lib": "2.0"}}, "error", "lib is 2, not 1"),
    ("wrong_packages", SCRIPT, {"installed": {}}, "error", "lib is None"),
    ("wrong_packages", SCRIPT, {"installed": {"lib": "1.0", "pip": "24"}}, "error", "pip is 24"),
    ("passed", SCRIPT, {"installed": {"lib": "1.0+cpu"}}, "pass", ""),
    ("package_is_shadowed", SCRIPT, {"shadowed": {"lib": "vendor/lib.py"}}, "error", "from vendor/lib.py"),
    ("timed_out", SCRIPT, {"code": -9, "limit": "timeout"}, "fail", "Timeout: still running after 3 s"),
    ("ran_out_of_memory", SCRIPT, {"code": -9, "limit": "memory", "python": ""}, "fail", "its 128 MiB"),
    ("declined", SCRIPT, raised("SkipTest", "no such API", is_skip=True), "skipped", "no such API"),
    ("declined", COMMAND, {"code": 77, "log": "too old\n"}, "skipped", "too old"),
    ("exited_with_error", COMMAND, raised("SkipTest", is_skip=True) | {"log": "1 failed"}, "fail", "Exit"),
    ("every_test_was_skipped", JUNIT, suite("skipped", "skipped"), "skipped", "every test"),
    ("killed_by_signal", SCRIPT, {"code": -11}, "fail", "Signal: killed by SIGSEGV"),
    ("some_tests_failed", JUNIT, suite("passed", "failed", code=1), "fail", "KeyError: k"),
    ("some_tests_failed", JUNIT, suite("failed"), "fail", "KeyError: k"),
    ("exited_with_error", SCRIPT, {"code": 2, "log": "gave up\n"}, "fail", "Exit: exit code 2: gave up"),
    ("exited_early", SCRIPT, {"reached_exit": False}, "fail", "native code"),
    ("exited_early", JUNIT, {}, "fail", "before it wrote its JUnit"),
    ("no_test_ran", JUNIT, suite(), "fail", "no test was collected"),
    ("no_test_ran", JUNIT, {"suite": SuiteResults(readable=False)}, "fail", "not XML"),
    ("passed", JUNIT, suite("passed", "skipped"), "pass", ""),
]


@pytest.mark.parametrize(("rule", "job", "facts", "status", "words"), ROWS, ids=[row[0] for row in ROWS])
def test_an_outcome_gets_its_status(rule, job, facts, status, words):
    outcome = outcome_with(job, facts)
    verdict = judge(job, outcome)
    assert (next(found.__name__ for found in RULES if found(job, outcome)), verdict.status) == (rule, status)
    assert words in str(verdict.error or verdict.reason)


def test_every_rule_has_a_row():
    assert {rule.__name__ for rule in RULES} == {row[0] for row in ROWS}


@pytest.mark.parametrize(
    ("facts", "reusable"),
    [
        ({}, True),
        (raised("ValueError"), True),
        ({"code": -11}, True),
        (raised("MemoryError"), False),
        (raised("OSError", "[Errno 24] Too many open files"), False),
        (raised("ValueError") | {"free_disk": 10**8}, False),
        (raised("ValueError") | {"log": "handled: Connection refused"}, True),
        ({"code": -9}, False),
        ({"code": 143}, False),
        ({"code": -9, "limit": "timeout"}, False),
        ({"code": 77}, False),
        ({"python": "3.6.1"}, False),
    ],
)
def test_only_what_the_inputs_decide_is_reusable(facts, reusable):
    assert judge(SCRIPT, outcome := outcome_with(SCRIPT, facts)).reusable is reusable
    assert judge(SCRIPT, outcome).host_suspicions == tuple(host_suspicions(SCRIPT, outcome))


@pytest.mark.parametrize(
    ("runs", "status"),
    [
        ([{}, {}], "pass"),
        ([raised("A", "one"), raised("A", "other")], "fail"),
        ([{}, raised("A")], "flaky"),
        ([raised("A"), raised("B")], "flaky"),
        ([{}, raised("A"), {"python": "3.6.1"}], "error"),
        ([suite("failed", "passed", code=1), suite("failed", "failed", code=1)], "flaky"),
        ([suite("failed", "passed", code=1), suite("failed", "passed", code=1)], "fail"),
    ],
)
def test_runs_with_identical_inputs_give_one_verdict(runs, status):
    assert combine([judge(SCRIPT, outcome_with(SCRIPT, facts)) for facts in runs]).status == status


def status_after(check, *arguments):
    """None if the cell goes on."""
    try:
        check(*arguments)
    except CompatgridError as error:
        return judge_exception(error).status
    return None


@pytest.mark.parametrize(
    ("error", "status"),
    [
        (Conflict, "conflict"),
        (Unavailable, "unavailable"),
        (Skipped, "skipped"),
        (BuildFailed, "fail"),
        (HarnessError, "error"),
    ],
)
def test_what_stops_a_cell_before_it_runs(error, status):
    verdict = judge_exception(error("why"))
    assert (verdict.status, verdict.reusable) == (status, False)


@pytest.mark.parametrize(
    ("facts", "status"),
    [
        ({}, None),
        ({"code": 1, "log": "lib.c:3: error: no such member"}, "fail"),
        ({"code": -9}, "error"),
        ({"code": 1, "log": "virtual memory exhausted"}, "error"),
        ({"code": 1, "free_disk": 0}, "error"),
        ({"code": 1, "log": "sh: gcc: not found"}, "error"),
        ({"code": 1, "log": "Could not resolve host"}, "error"),
    ],
)
def test_a_build_fails_only_for_a_reason_of_its_own(facts, status):
    assert status_after(check_build, "lib", COMMAND, outcome_with(COMMAND, facts)) == status


@pytest.mark.parametrize(
    ("facts", "status"),
    [
        ({}, None),
        ({"code": 1}, "error"),
        (raised("HTTPError", "HTTP Error 404: Not Found", is_os_error=True), "error"),
        (raised("ValueError", causes=(REFUSED,)), "error"),
        (raised("ValueError") | {"free_disk": 0}, "error"),
        (raised("ImportError", phase="import"), "fail"),
        (raised("TypeError"), "fail"),
        ({"code": -11}, "fail"),
        ({"code": 77}, "skipped"),
    ],
)
def test_setup_fails_only_where_the_packages_broke_it(facts, status):
    assert (
        status_after(check_setup, replace(COMMAND, step="setup", network=True), outcome_with(COMMAND, facts)) == status
    )


@pytest.mark.parametrize(
    ("backend", "settings", "status"),
    [("local", {}, None), ("docker", {"base_image": "a"}, None), ("local", {"base_image": "a"}, "skipped")],
)
def test_an_image_needs_docker(backend, settings, status):
    assert (
        status_after(check_image, replace(cell(), settings=Settings(**settings)), replace(HOST, backend=backend))
        == status
    )


def cell(**axes):
    return Cell(id="s-0", scenario=Scenario(name="s", root=None), axes=axes, settings=Settings())


@pytest.mark.parametrize(
    ("axes", "survey", "status"),
    [
        ({}, None, None),
        ({"device": "cuda"}, CardSurvey(cards=(T4,)), None),
        ({"device": "cuda"}, CardSurvey(problem=Diagnosis("", "no driver", "install it")), "skipped"),
        ({"env.CUDA_VISIBLE_DEVICES": "0"}, None, "error"),
        ({"env.CUDA_VISIBLE_DEVICES": "-1"}, None, None),
    ],
)
def test_a_device_that_the_host_lacks(axes, survey, status):
    assert status_after(check_device, cell(**axes), survey) == status


@pytest.mark.parametrize(("torch", "status"), [("2.5.0", None), ("2.11.0", "skipped"), ("2.5.0+cpu", "skipped")])
def test_a_card_that_cannot_run_the_lock(torch, status):
    assert status_after(choose_card, cell(device="cuda"), lock(torch=torch), None, CardSurvey(cards=(T4,))) == status


@pytest.mark.parametrize(("job", "facts"), [row[1:3] for row in ROWS])
def test_a_verdict_is_the_same_with_every_word_masked(job, facts):
    outcome = outcome_with(job, facts)
    adapter = TypeAdapter(Outcome)
    masked = clean_answer(adapter.dump_python(outcome, mode="json"), lambda text: "***", str)
    plain, hidden = judge(job, outcome), judge(job, adapter.validate_python(masked))
    assert (hidden.status, hidden.reusable) == (plain.status, plain.reusable)
