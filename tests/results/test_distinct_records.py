"""Each distinct result is read once."""

import json

import pytest

from compatgrid.results.distinct_records import read_distinct_records
from compatgrid.results.folder import NewerFormat, to_line
from tests.support.made import record, store


def runs(folder):
    return sorted(one.run for one in read_distinct_records(folder))


def test_only_the_newest_of_equal_results_is_read_whatever_their_files_are_called(tmp_path):
    names = {1: "c", 2: "a", 3: "b"}
    store(tmp_path, [record(night=night, fields={"run": name, "seconds": night}) for night, name in names.items()])
    assert runs(tmp_path) == ["b"]


@pytest.mark.parametrize(
    "other",
    [
        {"installed": {"dep": "0.9"}},
        {"python": "3.11.1"},
        {"backend": "local"},
        {"script_digest": "edited"},
        {"recipe": {"script": "other.py"}},
    ],
)
def test_an_older_record_that_differs_is_read_too(tmp_path, other):
    store(tmp_path, [record(night=1, fields=other), record(night=2)])
    assert runs(tmp_path) == ["night-01", "night-02"]


def test_a_record_from_the_future_is_no_newer_than_its_run_was_seen_to_be(tmp_path):
    ahead = {"recorded": "2999-01-01T00:00:00Z", "not_before": "2026-01-01T00:00:00Z"}
    store(tmp_path, [record(night=1), record(night=2), record(night=3, fields=ahead)])
    assert runs(tmp_path) == ["night-02"]


def test_a_partial_run_is_left_out(tmp_path):
    store(tmp_path, [record(night=1), record(night=2, fields={"arguments": ("-k", "one")})])
    assert runs(tmp_path) == ["night-01"]


def test_only_a_cell_that_did_not_pass_keeps_its_log(tmp_path):
    store(tmp_path, [record(status, lib=lib, fields={"log": status}) for lib, status in (("1", "pass"), ("2", "fail"))])
    assert sorted(one.log for one in read_distinct_records(tmp_path)) == ["", "fail"]


def test_a_damaged_line_does_not_hide_an_older_one_with_its_result(tmp_path):
    store(tmp_path, [record(night=1)])
    damaged = json.loads(to_line(record(night=2))) | {"seconds": "slow"}
    (tmp_path / "runs/night-02.jsonl").write_text(json.dumps(damaged, separators=(",", ":")))
    assert runs(tmp_path) == ["night-01"]


def test_a_newer_format_is_refused(tmp_path):
    store(tmp_path, [record(night=2)])
    (tmp_path / "runs/night-01.jsonl").write_text(to_line(record()).replace('"version":1', '"version":2'))
    with pytest.raises(NewerFormat):
        read_distinct_records(tmp_path)
