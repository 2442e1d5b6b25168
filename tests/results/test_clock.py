"""Records that a wrong clock has dated in the future."""

import shutil
from dataclasses import replace
from datetime import UTC, datetime, timedelta

from compatgrid.model.record import timestamp
from compatgrid.results import clock
from compatgrid.results.history import read_histories
from compatgrid.results.record_writer import RecordWriter
from tests.support.made import record

YEAR = timedelta(days=365)


def run(folder, status, ahead=timedelta(), **more):
    writer = RecordWriter(folder)
    when = timestamp("microseconds", datetime.now(UTC) + ahead)
    writer.write(replace(record(status, **more), time=when, recorded=when))


def current(folder):
    return [history.current.status for history in read_histories(folder) if history.current.scenario == "demo"]


def test_a_later_failure_replaces_a_pass_from_the_future(tmp_path):
    run(tmp_path, "pass", YEAR)
    run(tmp_path, "fail")
    assert current(tmp_path) == ["fail"]


def test_a_later_pass_replaces_a_failure_from_the_future(tmp_path):
    run(tmp_path, "fail", YEAR)
    run(tmp_path, "pass")
    assert current(tmp_path) == ["pass"]


def test_a_clock_that_is_a_minute_ahead_hides_nothing(tmp_path):
    run(tmp_path, "pass", timedelta(minutes=1))
    run(tmp_path, "fail")
    assert current(tmp_path) == ["fail"]


def test_the_order_holds_once_that_date_has_come(tmp_path, monkeypatch):
    run(tmp_path, "pass", YEAR)
    run(tmp_path, "fail")

    class Later(datetime):
        @classmethod
        def now(cls, tz=None):
            return datetime.now(tz) + 2 * YEAR

    monkeypatch.setattr(clock, "datetime", Later)
    assert current(tmp_path) == ["fail"]


def test_a_pass_from_the_future_still_replaces_the_failure_that_it_followed(tmp_path):
    run(tmp_path, "fail")
    run(tmp_path, "pass", YEAR)
    assert current(tmp_path) == ["pass"]


def test_a_merged_pass_from_the_future_replaces_no_failure(tmp_path):
    run(tmp_path / "there", "pass", YEAR)
    run(tmp_path / "here", "fail")
    shutil.copytree(tmp_path / "there", tmp_path / "here", dirs_exist_ok=True)
    before_a_run = current(tmp_path / "here")
    run(tmp_path / "here", "pass", scenario="other")
    assert before_a_run == current(tmp_path / "here") == ["fail"]


def test_a_clock_that_is_behind_keeps_the_order_of_what_it_finds(tmp_path):
    run(tmp_path / "second", "flaky", 2 * YEAR)
    run(tmp_path / "first", "fail", YEAR)
    shutil.copytree(tmp_path / "second", tmp_path / "first", dirs_exist_ok=True)
    run(tmp_path / "first", "pass", scenario="other")
    assert current(tmp_path / "first") == ["flaky"]
