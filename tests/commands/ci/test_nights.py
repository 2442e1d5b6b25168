"""Whole runs of the reusable workflow, from the caller that `init` wrote."""

import json
import re
from types import SimpleNamespace

import pytest

from tests.backends.cards.conftest import driver, libraries, machine  # noqa: F401
from tests.backends.cards.machine import H100, T4, WORK
from tests.backends.cards.machine import write_matrix as write_gpu_matrix
from tests.support.actions import GitHub, init_workflow
from tests.support.cli import Cli
from tests.support.index import LocalIndex
from tests.support.scripts import write_matrix

HOSTED = ["ubuntu-latest"]
OWN_RUNNERS = {"cpu-runner": '["own"]', "gpu-runner": '["own", "gpu"]'}
shares_the_nights = pytest.mark.xdist_group("nights")


def published_cells(github):
    return json.loads((github.site / "grid.json").read_text())["cells"]


@pytest.fixture(scope="module")
def nights(tmp_path_factory, shared_cache):
    """A good night; then a night with a bad release that loses a shard; then "Re-run failed jobs"."""
    index = LocalIndex()
    cli = Cli(tmp_path_factory.mktemp("nights") / "project", shared_cache, index.url)
    for version in "12":
        index.add("app", version, requires=["lib", "bystander"], code="import lib; lib.old_name")
    index.add("lib", "1.0", code="old_name = 1")
    index.add("bystander", "1.0")
    write_matrix(cli, {"use": {"code": "import app", "matrix": {"app": ["1", "2"]}}})
    cli.write("README.md", "# Project\n\nA line.\n\n<!-- compatgrid:start -->\n<!-- compatgrid:end -->\n")
    cli.write(".gitignore", "results/\n")
    init_workflow(cli)
    github = GitHub(cli)
    seen = SimpleNamespace(github=github)
    reports = {"reports": "-o README.md --compact\n"}

    seen.first = github.run(inputs=reports)
    seen.first_site = sorted(path.name for path in github.site.iterdir())
    seen.first_commit = github.sh("git show --name-only --format=%s main", github.remote).splitlines()

    index.add("lib", "2.0")
    index.add("bystander", "2.0")
    seen.second = github.run(inputs=reports, lose=["cpu-2"])
    seen.lossy_merge = seen.second.jobs["merge"]
    seen.lossy_cells = published_cells(github)

    github.push("sed -i s/Project/Renamed/ README.md")
    seen.second.attempt(again=["cpu-1", "cpu-2"])
    yield seen
    index.close()


@shares_the_nights
def test_a_good_night_ends_in_a_site_and_a_commit(nights):
    assert nights.first.failed == {}, nights.first.log
    assert nights.first_site == ["badge.svg", "diff.json", "diff.md", "grid.csv", "grid.json", "index.html"]
    subject, _, *files = nights.first_commit
    assert subject == "Refresh the compatibility grid"
    assert [re.sub(r"[\w-]+\.jsonl", "RUN", file) for file in files] == ["README.md", *["results/runs/RUN"] * 2]


@shares_the_nights
def test_a_shard_hands_over_only_its_new_records(nights):
    assert len(list(nights.second.artifacts["compatgrid-shard-cpu-1"].rglob("*.jsonl"))) == 1


@shares_the_nights
def test_a_lost_shard_fails_the_night_and_its_cell_keeps_its_verdict(nights):
    assert nights.lossy_merge.codes == [3]
    assert "no record of 1 cell" in nights.lossy_merge.summary
    assert "stale" in nights.lossy_merge.summary
    assert sorted(cell["status"] for cell in nights.lossy_cells) == ["fail", "pass"]


@shares_the_nights
def test_a_re_run_is_compared_with_the_night_before_and_deploys_its_own_page(nights):
    assert nights.second.failed == {"cpu-1": [1], "cpu-2": [1], "merge": [1]}, nights.second.log
    assert nights.second.jobs["merge"].outputs["regressions"] == "2"
    assert [cell["status"] for cell in published_cells(nights.github)] == ["fail", "fail"]


@shares_the_nights
def test_a_re_run_replaces_its_first_commit_and_keeps_what_others_pushed(nights):
    kept = nights.github.checkout()
    nights.github.sh(f"diff -r results '{nights.second.artifacts['compatgrid-results']}'", kept)
    nights.github.sh("compatgrid report -o README.md --compact --check", kept)
    assert (kept / "README.md").read_text().startswith("# Renamed")


@shares_the_nights
def test_committing_once_more_changes_nothing(nights):
    head = nights.github.head
    nights.second.attempt(again=["commit"])
    assert (nights.second.jobs["commit"].codes, nights.github.head) == ([], head)


@shares_the_nights
def test_an_older_night_does_not_replace_a_newer_one(nights):
    head = nights.github.head
    good = nights.first.jobs["commit"]
    nights.first.attempt(again=["commit"])
    late, nights.first.jobs["commit"] = nights.first.jobs["commit"], good
    assert (late.codes, nights.github.head) == ([3], head)
    assert "start a new run" in late.log


@shares_the_nights
def test_regressions_are_bisected_once_for_each_cause_and_tracked_in_one_issue(nights):
    assert len(list(nights.second.artifacts["compatgrid-culprits-cpu"].iterdir())) == 1
    assert "lib<2.0" in (nights.second.jobs["track"].folder / "compatgrid/issue.md").read_text()
    calls = [line.split()[:3] for line in nights.github.gh_log.read_text().splitlines() if "--body-file" in line]
    assert calls == [["issue", "create", "--label"], ["issue", "comment", "7"]]


def test_each_night_runs_the_next_share_and_answers_only_for_that(cli, index):
    for version in "12":
        index.add("app", version, requires=["lib"], code="import lib; lib.old_name")
    index.add("lib", "1.0", code="old_name = 1")
    write_matrix(cli, {"use": {"code": "import app", "matrix": {"app": ["1", "2"]}}})
    init_workflow(cli)
    github = GitHub(cli)
    inputs = {"nights": 2, "shards": 1}

    first = github.run(inputs=inputs)
    assert first.failed == {}, first.log
    assert "Night 1 of 2 runs 1 of the 2 cells" in first.jobs["plan"].summary

    index.add("lib", "2.0")
    second = github.run(inputs=inputs, lose=["commit"])
    assert second.jobs["merge"].codes == [1], second.log  # the other share's cell fails, and is no regression
    assert second.jobs["merge"].outputs["regressions"] == "0"
    assert sorted(cell["status"] for cell in published_cells(github)) == ["fail", "pass"]
    assert "stale" not in second.jobs["merge"].summary

    # The second night's results were never stored, so its share is still next.
    third = github.run(inputs=inputs, lose=["cpu-1"])
    assert third.jobs["plan"].outputs["night"] == "2/2"
    assert (third.jobs["merge"].codes, "no record of 1 cell" in third.jobs["merge"].summary) == ([3], True)
    assert github.sh("git show main:results/run-details/last-night.txt", github.remote) == "2"


@pytest.mark.slow
def test_without_publishing_the_cache_says_whose_turn_it_is_and_a_pull_request_takes_no_turn(cli):
    write_matrix(cli, {"use": {"matrix": {"env.N": ["1", "2"]}}})
    init_workflow(cli)
    github = GitHub(cli)
    shares = []
    for event in ("schedule", "pull_request", "schedule", "schedule"):
        run = github.run(event, inputs={"nights": 2, "publish": False})
        assert run.failed == {}, run.log
        shares.append(run.jobs["plan"].outputs["night"])
    assert shares == ["1/2", "2/2", "2/2", "1/2"]


@pytest.mark.slow
@pytest.mark.parametrize(("every_night", "failed"), [("", {}), ("old", {"merge": [3]})])
def test_a_share_may_be_beyond_the_card_unless_it_is_tried_every_night(cli, machine, every_night, failed):  # noqa: F811
    write_gpu_matrix(cli, work=(WORK, {"torch": ["1.9.0"]}, {"profiles": ["default", "old"]}))
    init_workflow(cli)
    machine.has(H100, driver="570.133.20")
    night = GitHub(cli).run(inputs=OWN_RUNNERS | {"nights": 2, "every-night": every_night})
    assert night.failed == failed, night.log
    assert "0 ran on the card, and 1 was beyond" in night.jobs["merge"].summary


@pytest.mark.slow
def test_with_fail_on_regression_a_pull_request_passes_over_a_cell_that_was_red_already(cli):
    write_matrix(cli, {"red": "assert False", "green": "pass"})
    init_workflow(cli)
    github = GitHub(cli)
    inputs = {"fail-on": "regression", "shards": 1}
    assert github.run(inputs=inputs).failed == {"cpu-1": [1], "merge": [1]}
    request = github.run("pull_request", inputs=inputs)
    assert request.failed == {}, request.log

    github.push("echo 1/0 > scenarios/green.py")
    request = github.run("pull_request", inputs=inputs)
    assert request.failed == {"cpu-1": [1], "merge": [1]}, request.log


def test_without_publishing_a_pull_request_is_compared_with_the_cached_results(cli, index):
    index.add("lib", "1.0", code="name = 1")
    write_matrix(cli, {"use": {"code": "import lib; lib.name", "matrix": {"lib": ["latest"]}}})
    project = cli.folder / "it's [a] $(name)"
    project.mkdir()
    for name in ("matrix.yaml", "scenarios"):
        (cli.folder / name).rename(project / name)
    (cli.folder / ".git").mkdir()
    init_workflow(cli, "-f", project / "matrix.yaml")
    github = GitHub(cli)
    start = github.head
    night = github.run(inputs={"publish": False})
    assert (night.failed, github.head, github.site) == ({}, start, None), night.log
    caches = dict(github.caches)

    index.add("lib", "2.0")
    request = github.run("pull_request", inputs={"publish": False})
    assert request.jobs["merge"].outputs["regressions"] == "1", request.log
    assert github.caches == caches

    cell = re.search(r"compatgrid bisect (use-\w+)", request.jobs["merge"].summary)[1]
    assert "lib<2.0" in cli("bisect", cell, "--results", request.artifacts["compatgrid-results"], cwd=project).out


@pytest.fixture
def gpu_project(cli, machine):  # noqa: F811
    """One cell for the CPU, one that only a T4 can run, and one that needs driver 580."""
    passes = {"expect": ["pass"]}
    write_gpu_matrix(cli, cpu=("", {"device": ["cpu"]}, passes), work=(WORK, {"torch": ["1.9.0", "2.11.0"]}, passes))
    init_workflow(cli)
    return GitHub(cli)


def test_a_pull_request_gets_only_hosted_runners_that_read_and_publishes_nothing(gpu_project):
    start = gpu_project.head
    run = gpu_project.run("pull_request", inputs=OWN_RUNNERS)
    assert (list(run.jobs), run.failed) == (["plan", "cpu-1", "merge"], {}), run.log
    for job in run.jobs.values():
        assert (job.labels, job.permissions) == (HOSTED, {"contents": "read"})
    assert (gpu_project.head, gpu_project.site, gpu_project.caches) == (start, None, {})


def test_a_manual_run_on_another_branch_publishes_nothing_and_waits_for_no_gpu(gpu_project):
    run = gpu_project.run("workflow_dispatch", ref="refs/heads/topic")
    assert (list(run.jobs), run.failed) == (["plan", "cpu-1", "merge"], {}), run.log


def test_if_every_cell_needs_a_gpu_a_pull_request_passes_and_a_night_without_one_fails(cli):
    write_matrix(cli, {"work": {"matrix": {"device": ["cuda"]}}})
    init_workflow(cli)
    github = GitHub(cli)
    request = github.run("pull_request", inputs=OWN_RUNNERS)
    assert (list(request.jobs), request.failed) == (["plan"], {}), request.log
    assert "No cell ran" in request.jobs["plan"].summary
    assert github.run().failed == {"plan": [2]}


def test_a_night_is_green_only_if_something_ran_on_the_card(gpu_project, machine):  # noqa: F811
    machine.has(T4, driver="570.133.20")
    night = gpu_project.run(inputs=OWN_RUNNERS)
    assert night.failed == {}, night.log
    assert [night.jobs[name].labels for name in ("cpu-1", "gpu-2", "merge")] == [["own"], ["own", "gpu"], HOSTED]
    assert "1 ran on the card, and 1 was beyond" in night.jobs["merge"].summary

    machine.has(H100, driver="570.133.20")  # last night's verdict is in the results, and must not count
    night = gpu_project.run(inputs=OWN_RUNNERS)
    assert night.failed == {"merge": [3]}, night.log
    assert "0 ran on the card, and 2 were beyond" in night.jobs["merge"].summary
    assert [
        cell["gpu"]["card"] for cell in published_cells(gpu_project) if cell["status"] == "pass" and cell["gpu"]
    ] == [T4[0]]
