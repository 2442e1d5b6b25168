import random
from pathlib import Path

import pytest

from harness.results.folder import RunFile, read_records, to_line
from harness.results.history import histories
from harness.results.thin import thin
from tests.views.made import record, store


def what_matters(folder):
    return {history.current.id: history.records for history in histories(read_records(folder))}


def size(folder):
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


@pytest.fixture
def nights(tmp_path):
    pick = random.Random(1).choice
    statuses = ["pass", "fail", "fail", "conflict", "error", "skipped"]
    return store(tmp_path, [record(pick(statuses), night=n, lib=f"1.{v}") for n in range(1, 21) for v in range(15)])


def test_it_drops_all_that_nothing_reads_and_no_more(nights):
    before, bytes_before = what_matters(nights), size(nights)
    dropped, freed = thin(nights)
    assert what_matters(nights) == before
    assert 300 - dropped == len(list(read_records(nights))) == sum(len({r.run for r in h}) for h in before.values())
    assert freed == bytes_before - size(nights)
    assert all(path.stat().st_size for path in nights.rglob("*.jsonl"))
    assert thin(nights) == (0, 0)


def test_the_last_pass_is_kept_however_old(tmp_path):
    store(tmp_path, [record("pass" if night < 3 else "fail", night=night) for night in range(1, 8)])
    thin(tmp_path)
    assert sorted(r.run for r in read_records(tmp_path)) == ["night-02", "night-06", "night-07"]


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
    running = RunFile(tmp_path, "slow")
    running.append(record(night=1))
    store(tmp_path, [record(night=2), record(night=3)])
    assert thin(tmp_path) == (0, 0)
    del running
    assert thin(tmp_path)[0] == 1


def test_newer_formats_and_other_files_are_left_alone(tmp_path):
    texts = {"newer.jsonl": to_line(record(night=1)) + '{"version":2}\n', "data.jsonl": '{"version":1,"text":"x"}'}
    for name, text in texts.items():
        (tmp_path / name).write_text(text)
    store(tmp_path, [record(night=2), record(night=3)])
    assert thin(tmp_path) == (0, 0)
    assert {name: (tmp_path / name).read_text() for name in texts} == texts


def test_copies_and_torn_lines_go(tmp_path):
    line = to_line(record())
    (tmp_path / "a.jsonl").write_text(line + line[:50])
    (tmp_path / "b.jsonl").write_text(line)
    assert thin(tmp_path) == (2, len(line) + 50)
    assert list(read_records(tmp_path)) == [record()]


def test_a_folder_that_is_not_there_is_already_thin(tmp_path):
    assert thin(tmp_path / "results") == (0, 0)
