"""A bundle resumes as `run` does."""

from dataclasses import asdict, replace

import pytest

from compatgrid.judge.environment_rules import job_to_repeat
from compatgrid.judge.rules import judge
from compatgrid.standalone.repeating import host_inputs, is_reusable, may_skip
from tests.judge.test_rules import ROWS, SCRIPT, SOUND, outcome_with, raised, suite

# These compare an outcome with its job, so they give the same verdict however often the cell runs.
STEADY_RULES = {"wrong_python", "wrong_packages", "package_is_shadowed", "another_cuda_was_loaded", "stub_has_no_gpu"}
HOSTS_DOING = [
    raised("OSError", "[Errno 98] taken"),
    raised("MemoryError"),
    raised("OperationalError", 'connection to server on socket "/tmp/.s.PGSQL.5432" failed: No such file'),
    raised("ImportError", "libGL.so.1: cannot open shared object file"),
    raised("KeyError") | {"free_disk": 10**7},
    {"code": 1, "log": "listen EADDRINUSE"},
    {"code": 1, "log": "sh: ffmpeg: not found"},
    {"code": -9},
    {"code": -7},
]
HERE = {
    "machine": "x86_64",
    "glibc": "2.36",
    "software": "a",
    "distribution": "debian 12",
    "variables": {},
    "python": {"version": "3.11.9"},
    "python_files": "a",
    "cards": [{"name": "Tesla T4", "driver": "550.54"}],
}
LAUNCH = {"passed": ["KEY"], "runtime": None, "device": "cuda", "is_reusable": True}


def answer_of(outcome):
    """What the in-cell runner would have printed."""
    results = outcome.suite or outcome.child_suite
    tests = results.tests if results else {}
    errors = {failure.test: (failure.type, failure.message) for failure in results.failures} if results else {}
    cases = [[test, result, *errors.get(test, ("KeyError", "k")), ""] for test, result in tests.items()]
    return asdict(outcome) | {"test_runs": [{"cases": cases}]}


@pytest.mark.parametrize(
    ("job", "facts"),
    [*(row[1:3] for row in ROWS if row[0] not in STEADY_RULES), *((SCRIPT, facts) for facts in HOSTS_DOING)],
)
def test_it_keeps_no_answer_that_run_would_not_reuse(job, facts):
    outcome = outcome_with(job, facts)
    assert judge(job, outcome).reusable or not is_reusable(answer_of(outcome))


@pytest.mark.parametrize("facts", [{}, raised("KeyError"), suite("passed", "failed", code=1), {"code": -11}])
def test_it_keeps_an_ordinary_pass_or_failure(facts):
    assert is_reusable(answer_of(replace(SOUND, **facts)))


@pytest.mark.parametrize(
    "facts",
    [
        raised("OSError", "[Errno 98] Address already in use"),
        raised("ServerError", causes=("OSError: [Errno 98] Address already in use",)),
        {"code": 1, "log": "listen EADDRINUSE"},
        {"log": "skipping the server: address already in use"},
    ],
)
def test_a_cell_that_found_a_port_in_use_runs_again_alone(facts):
    assert job_to_repeat(SCRIPT, outcome_with(SCRIPT, facts)).alone


@pytest.mark.parametrize(
    "change",
    [
        {"software": "b"},
        {"python_files": "b"},
        {"python": {"version": "3.11.10"}},
        {"cards": [{"name": "Tesla T4", "driver": "580.1"}]},
    ],
)
def test_another_host_is_another_input(change):
    assert host_inputs(LAUNCH, HERE | change, b"salt") != host_inputs(LAUNCH, HERE, b"salt")


@pytest.mark.parametrize("name", ["KEY", "LD_LIBRARY_PATH"])
def test_a_variable_that_the_cell_gets_is_an_input(monkeypatch, name):
    before = host_inputs(LAUNCH, HERE, b"salt")
    monkeypatch.setenv(name, "changed")
    assert host_inputs(LAUNCH, HERE, b"salt") != before


def test_a_cell_whose_inputs_cannot_be_known_is_never_skipped():
    entry = {"inputs": "same", "answers": [{"is_reusable": True}]}
    assert may_skip(LAUNCH, entry, "same")
    assert not may_skip(LAUNCH | {"is_reusable": False}, entry, "same")
