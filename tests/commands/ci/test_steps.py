"""What single steps refuse, and what they leave alone."""

import subprocess

import pytest

from compatgrid.commands.ci.handover import mirror_results
from compatgrid.commands.ci.tracking import LONGEST_BODY, issue_body
from compatgrid.commands.ci.turns import LAST_NIGHT, next_turns, note_turn


def write(path, text=""):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


@pytest.fixture
def handed(tmp_path_factory, monkeypatch):
    temp = tmp_path_factory.mktemp("runner")
    monkeypatch.setenv("RUNNER_TEMP", str(temp))
    return temp / "compatgrid"


def test_a_step_outside_a_job_names_the_variable_that_it_lacks(view, monkeypatch):
    monkeypatch.delenv("RUNNER_TEMP", raising=False)
    done = view("ci", "restore")
    assert (done.code, "RUNNER_TEMP" in done.err) == (2, True)


def test_commit_never_takes_or_drops_the_changes_in_a_checkout(view, handed, tmp_path):
    write(handed / "results/runs/a.jsonl")
    subprocess.run(["git", "init", "--quiet"], check=True)
    write(tmp_path / "draft.txt", "mine")
    done = view("ci", "commit")
    assert (done.code, "the checkout has changes" in done.err) == (2, True)
    assert sorted(path.name for path in tmp_path.iterdir()) == [".git", "draft.txt"]


def test_commit_without_merged_results_removes_none(view, handed, tmp_path):
    write(tmp_path / "results/runs/a.jsonl")
    assert view("ci", "commit").code == 2
    assert (tmp_path / "results/runs/a.jsonl").exists()


def test_only_stored_results_come_from_an_artifact_and_the_users_files_stay(tmp_path):
    for name in ("runs/new.jsonl", "run-details/tests/a", "../README.md", "script.py"):
        write(tmp_path / "artifact/results" / name)
    results = tmp_path / "checkout/results"
    for name in ("runs/thinned.jsonl", "runs/notes.txt", "grid.csv"):
        write(results / name)
    mirror_results(tmp_path / "artifact/results", results)
    files = {str(path.relative_to(results)) for path in results.parent.rglob("*") if path.is_file()}
    assert files == {"runs/new.jsonl", "run-details/tests/a", "runs/notes.txt", "grid.csv"}


@pytest.mark.parametrize(
    ("last", "turns"),
    [("1", [2, 3, 1]), ("3", [1, 2, 3]), ("7", [1, 2, 3]), ("\ufeff2\r\n", [3, 1, 2]), ("?", [1, 2, 3])],
)
def test_the_share_after_the_last_is_next(handed, tmp_path, last, turns):
    write(tmp_path / LAST_NIGHT, last)
    assert next_turns(tmp_path, 3) == turns


def test_the_cached_turn_counts_before_one_that_was_once_committed(handed, tmp_path):
    note_turn(tmp_path, 1)
    note_turn(handed / "results", 2)
    assert next_turns(tmp_path, 3)[0] == 3


def test_plan_passes_over_a_share_with_no_cell(view, handed, tmp_path, monkeypatch):
    write(tmp_path / "matrix.yaml", "version: 1\nscenarios: {only: {command: [ls], matrix: {python: [3.11]}}}")
    for name in ("GITHUB_OUTPUT", "GITHUB_STEP_SUMMARY"):
        monkeypatch.setenv(name, str(tmp_path / name))
    for last in (1, 2, 3):
        note_turn(tmp_path / "results", last)
        assert "runs 1 of the 1 cell" in view("ci", "plan", "--nights", "3").err


def test_an_issue_leaves_out_the_culprits_that_do_not_fit(handed, monkeypatch):
    for name in ("GITHUB_SERVER_URL", "GITHUB_REPOSITORY", "GITHUB_RUN_ID"):
        monkeypatch.setenv(name, "x")
    write(handed / "site/diff.md", "the diff")
    write(handed / "culprits/a.md", "a" * LONGEST_BODY)
    write(handed / "culprits/b.md", "a short one")
    assert issue_body() == "From x/x/actions/runs/x\n\nthe diff\na short one"
