"""When a job is sent to a worker once more."""

from dataclasses import replace

import pytest

from compatgrid.backends.cluster.attempts import TRIES, Attempts
from compatgrid.backends.cluster.worker import WorkerLost
from compatgrid.base.errors import HarnessError
from tests.judge.test_rules import SOUND

KILLED = replace(SOUND, code=-15)
LOST = WorkerLost("it was lost")


class Worker:
    def __init__(self, *, retires):
        self.name = "node"
        self.retires = retires


class Roster:
    def __init__(self, workers):
        self.everyone = workers

    def has_retired(self, worker):
        return worker.retires


def started_among(workers):
    attempts = Attempts(Roster(workers))
    attempts.note_start()
    return attempts


def lose_until_given_up(attempts, workers):
    """Gives the number of workers that were lost, and the error."""
    for count, worker in enumerate(workers, 1):
        try:
            attempts.note_loss(worker, LOST)
        except HarnessError as error:
            return count, str(error)
    return len(workers), None


def test_a_job_that_loses_three_workers_is_given_up():
    workers = [Worker(retires=False) for _ in range(9)]
    assert lose_until_given_up(started_among(workers), workers) == (TRIES, "it was lost (the last of 3 tries)")


def test_workers_that_retire_one_after_another_cost_it_no_try():
    workers = [Worker(retires=True) for _ in range(9)]
    assert lose_until_given_up(started_among(workers), workers) == (9, None)


def test_a_job_that_outlasts_three_new_workers_is_too_long_for_the_walltime():
    first, *replacements = [Worker(retires=True) for _ in range(9)]
    count, error = lose_until_given_up(started_among([first]), [first, *replacements])
    assert count == 1 + TRIES
    assert "raise `walltime`" in error


def test_a_job_that_is_killed_runs_once_more():
    worker = Worker(retires=False)
    attempts = started_among([worker])
    assert [attempts.should_repeat(worker, KILLED) for _ in range(2)] == [True, False]


def test_it_runs_again_after_each_kill_by_a_walltime():
    workers = [Worker(retires=True) for _ in range(9)]
    attempts = started_among(workers)
    assert all(attempts.should_repeat(worker, KILLED) for worker in workers)


@pytest.mark.parametrize("outcome", [SOUND, replace(SOUND, code=-9, limit="memory")])
def test_any_other_ending_stands(outcome):
    worker = Worker(retires=True)
    assert not started_among([worker]).should_repeat(worker, outcome)
