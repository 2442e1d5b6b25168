import random
import shutil
from collections import Counter
from pathlib import Path

import pytest

from compatgrid.results.folder import RunFile, to_line
from compatgrid.results.history import histories
from compatgrid.results.record_reader import read_records
from compatgrid.results.thin import thin
from tests.support.made import record, store


def what_matters(folder):
    return {history.current.id: history.records for history in histories(read_records(folder))}


def size(folder):
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


@pytest.fixture
def nights(tmp_path):
    pick = random.Random(1).choice
    statuses = ["pass", "fail", "fail", "conflict", "error", "skipped"]
    return store(tmp_path, [record(pick(statuses), night=n, lib=f"1.{v}") for n in range(1, 21) for v in range(15)])


def test_it_changes_no_cells_history(nights):
    before = what_matters(nights)
    thin(nights)
    assert what_matters(nights) == before


def test_it_leaves_the_last_two_runs_of_each_result(nights):
    alike = Counter((one.id, one.status) for one in read_records(nights))
    thin(nights)
    assert len(list(read_records(nights))) == sum(min(count, 2) for count in alike.values())


def test_it_counts_the_records_and_bytes_that_went(nights):
    bytes_before = size(nights)
    assert thin(nights) == (300 - len(list(read_records(nights))), bytes_before - size(nights))


def test_it_leaves_no_empty_file(nights):
    thin(nights)
    assert all(path.stat().st_size for path in nights.rglob("*.jsonl"))


def test_a_second_pass_finds_nothing(nights):
    thin(nights)
    assert thin(nights) == (0, 0)


def test_a_dry_run_says_what_goes_and_changes_nothing(nights):
    bytes_before = size(nights)
    said = thin(nights, dry_run=True)
    assert size(nights) == bytes_before
    assert said == thin(nights)


@pytest.mark.parametrize(
    "other",
    [{"installed": {"lib": "0.9"}}, {"key": "other inputs"}, {"arguments": ("-k", "one")}, {"backend": "local"}],
)
def test_a_record_that_differs_from_the_later_ones_stays(tmp_path, other):
    store(tmp_path, [record(night=1, fields=other), *(record(night=night) for night in (2, 3))])
    assert thin(tmp_path) == (0, 0)


def test_records_from_the_future_push_out_no_others(tmp_path):
    ahead = [record(night=night, fields={"recorded": f"2999-01-0{night}T00:00:00Z"}) for night in (1, 2)]
    store(tmp_path, [*ahead, record(night=3)])
    assert thin(tmp_path) == (0, 0)


def test_the_last_pass_is_kept_however_old(tmp_path):
    store(tmp_path, [record("pass" if night < 3 else "fail", night=night) for night in range(1, 8)])
    thin(tmp_path)
    assert sorted(r.run for r in read_records(tmp_path)) == ["night-01", "night-02", "night-06", "night-07"]


def test_a_crash_loses_nothing(nights, monkeypatch):
    before, replace, steps = what_matters(nights), Path.replace, iter(range(2))

    def crash_on_the_third(self, target):
        if next(steps, None) is None:
            raise KeyboardInterrupt
        return replace(self, target)

    monkeypatch.setattr(Path, "replace", crash_on_the_third)
    with pytest.raises(KeyboardInterrupt):
        thin(nights)
    assert what_matters(nights) == before
    assert not list(nights.rglob(".*"))


def test_the_file_of_a_run_in_progress_is_left_alone(tmp_path):
    running = RunFile(tmp_path, "night-01")
    running.append(record(night=1))
    store(tmp_path, [record(night=2), record(night=3)])
    assert thin(tmp_path) == (0, 0)
    del running
    assert thin(tmp_path)[0] == 1


def test_newer_formats_and_other_files_are_left_alone(tmp_path):
    texts = {"night-01.jsonl": to_line(record(night=1)) + '{"version":2}\n', "data.jsonl": '{"version":1,"text":"x"}'}
    store(tmp_path, [record(night=2), record(night=3)])
    for name, text in texts.items():
        (tmp_path / "runs" / name).write_text(text)
    assert thin(tmp_path) == (0, 0)
    assert {name: (tmp_path / "runs" / name).read_text() for name in texts} == texts


@pytest.mark.parametrize("name", ["runs/keep-this.jsonl", "backup/runs/night-01.jsonl"])
def test_the_users_copy_of_a_run_is_left_alone(tmp_path, name):
    store(tmp_path, [record(night=night) for night in (1, 2, 3)])
    (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(tmp_path / "runs/night-01.jsonl", tmp_path / name)
    assert (thin(tmp_path)[0], (tmp_path / name).exists()) == (1, True)


def test_a_torn_line_goes(tmp_path):
    line = to_line(record())
    (store(tmp_path, []) / "runs/night-01.jsonl").write_text(line + line[:50])
    assert thin(tmp_path) == (1, 50)
    assert list(read_records(tmp_path)) == [record()]


def test_a_folder_that_is_not_there_is_already_thin(tmp_path):
    assert thin(tmp_path / "results") == (0, 0)
