from itertools import permutations

from compatgrid.results.history import histories
from tests.support.made import record


def current(records):
    return [history.current for history in histories(records)]


def test_a_history_is_the_same_in_any_order_and_with_copies():
    passed, failed, conflict = record("pass", night=1), record("fail", night=2), record("conflict", night=3)
    error = record("error", night=4)
    for order in permutations([passed, failed, conflict, conflict, error]):
        [history] = histories(order)
        assert history.records == [conflict, failed, passed, error]


def test_a_host_skip_never_displaces_a_verdict_but_a_scenario_that_declines_does():
    passed, declined = record(night=1), record("skipped", night=3, fields={"executed": True})
    assert current([passed, record("skipped", night=2)]) == [passed]
    assert current([passed, declined]) == [declined]


def test_an_error_stands_only_where_there_is_no_verdict():
    error = record("error", night=1)
    [alone], [outdated] = histories([error]), histories([error, record(night=2)])
    assert (alone.current, alone.attempt) == (error, None)
    assert outdated.records == [record(night=2)] * 2


def test_each_platform_has_its_own_verdict():
    assert len(current([record(), record("fail", night=2, fields={"platform": "linux-aarch64"})])) == 2


def test_a_run_that_measures_a_cell_twice_counts_once():
    later = record("flaky", night=2, fields={"recorded": "2026-01-02T06:00:00.5Z"})
    for order in permutations([record(night=1), record("fail", night=2), later]):
        [history] = histories(order)
        assert (history.verdict, history.previous) == (later, record(night=1))
