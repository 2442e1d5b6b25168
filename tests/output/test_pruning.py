"""`prune` changes no answer, and removes nothing of the user's."""

import random
from dataclasses import replace
from pathlib import Path

import pytest

from compatgrid.base.cache import Cache
from tests.support.made import project, record
from tests.support.scripts import run_script


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("COMPATGRID_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache/v1"


def nightly_records(seed):
    """Two cells whose unpinned dependency moves about. Its release 1.1 is broken."""
    pick = random.Random(seed).choice
    for night in range(1, 21):
        for lib in ("1", "2"):
            dep = pick(["1.0", "1.1", "1.2"])
            status = pick(["fail" if dep == "1.1" else "pass"] * 5 + ["error", "conflict"])
            yield record(status, night=night, lib=lib, also={"dep": dep})


def answers(view):
    commands = [["explain", "--offline"], ["report", "--offline"], ["diff"], ["show", record(lib="1").id]]
    for dep in ("1.0", "1.1", "1.2", "1.3"):
        for lib in ("1", "3"):
            Path(f"{lib}-{dep}.txt").write_text(f"lib=={lib}\ndep=={dep}\n")
            commands.append(["check", f"{lib}-{dep}.txt", "--python", "3.11"])
    results = [view(*command, "--json") for command in commands]
    return [(result.code, result.json) for result in results]


@pytest.mark.parametrize("seed", [5, 14, 18, 31, 35])
def test_every_command_answers_as_before(view, tmp_path, seed):
    project(tmp_path, list(nightly_records(seed)), {"demo": {"matrix": {"lib": [1, 2]}}})
    before = answers(view)
    assert view("prune", "--records", "--json").json["records"]
    assert answers(view) == before


def test_real_runs_of_an_unchanged_cell_repeat_each_other(cli, tmp_path):
    """A field that differs in every run must be among the incidental ones, or nothing is ever dropped."""
    cli.cache = tmp_path / "cache"  # the shared one must not be pruned
    for _ in range(3):
        run_script(cli, "", python="system")
    assert cli("prune", "--records", "--json").json["records"] == 1


def test_commits_of_results_alone_do_not_keep_a_projects_own_records(view, tmp_path):
    trees = {1: "tree:old", 2: "tree:new", 3: "tree:new", 4: "tree:new"}
    nights = []
    for night, tree in trees.items():
        checkout = {"commits": {"lib": str(night) * 40}, "built_from": {"lib": tree}}
        nights.append(replace(record(night=night, lib="1"), key=f"key-{night}", **checkout))
    project(tmp_path, nights)
    view("prune", "--records")
    assert sorted(path.stem for path in tmp_path.glob("results/runs/*")) == ["night-01", "night-03", "night-04"]


def test_a_dry_run_gives_the_figures_of_the_real_one(view, tmp_path):
    project(tmp_path, [record(night=night, lib="1") for night in range(1, 6)])
    said = view("prune", "--records", "--dry-run", "--json").json
    assert said["records"] == 3
    assert said == view("prune", "--records", "--json").json


@pytest.mark.parametrize("old", ["night-01", "results/runs/night-01.jsonl"])
def test_diff_refuses_a_thinned_run_and_does_not_call_its_regression_new(view, tmp_path, old):
    passes = [record(night=night, lib="1") for night in (1, 2, 3)]
    project(tmp_path, [*passes, record(night=1, lib="2"), record("fail", night=4, lib="1")])
    view("prune", "--records")
    result = view("diff", old, "night-04")
    assert (result.code, "prune --records" in result.err) == (2, True)


def put(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("mine")
    return path


def test_a_folder_that_was_never_a_cache_is_not_pruned(view, cache):
    theirs = put(cache / "builds" / ("a" * 40))
    view("prune", "--all")
    assert theirs.exists()


def test_other_files_in_the_caches_folders_stay(view, cache):
    names = ("conda/env/notes.txt", "repodata/notes.json", "scratch/paper.lock", "scratch/paper/draft.txt")
    theirs = [put(cache / name) for name in names]
    with Cache(cache):
        ours = [
            put(cache / name) for name in ("conda/a-1-0/info/index.json", "conda/a-1-0.lock", "repodata/0123abcd.json")
        ]
    view("prune", "--all")
    assert [path for path in (*theirs, *ours) if path.exists()] == theirs


def test_a_dry_run_does_not_count_what_a_run_is_using(view, cache):
    with Cache(cache) as running:
        running.write("locks", "a" * 64, b"in use")
        assert view("prune", "--all", "--dry-run", "--json").json["entries"] == 0
