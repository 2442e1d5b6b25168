"""What holds for every workflow of ours, and for the caller that `init` writes. tests/commands/ci runs them."""

import json
import runpy
import shlex
import shutil

import pytest
import yaml

from compatgrid.commands.init.workflow import REUSABLE, WORKFLOW
from tests.support.actions import ROOT, init_workflow

WORKFLOWS = {path.name: yaml.safe_load(path.read_text()) for path in (ROOT / ".github/workflows").iterdir()}
CHECKERS = {
    "actionlint": "actionlint -verbose .github/workflows/*.yml",  # which runs shellcheck on each step
    "zizmor": "zizmor --offline --strict-collection --config .github/zizmor.yml .github/workflows",
}


def test_actionlint_and_zizmor_find_nothing(cli):
    shutil.copytree(ROOT / ".github", cli.folder / ".github")
    shared = {
        "files": [".github"],
        "conda": ["actionlint=1.7", "shellcheck", "zizmor=1.23"],
        "matrix": {"python": ["3.11"]},
    }
    scenarios = {name: {"command": ["sh", "-c", line], **shared} for name, line in CHECKERS.items()}
    cli.write("matrix.yaml", json.dumps({"version": 1, "scenarios": scenarios}))
    init_workflow(cli)
    for cell in cli("run", "--json").cells:
        assert cell["status"] == "pass", cell["log"]
        assert WORKFLOW in cell["log"]
        assert REUSABLE in cell["log"]


@pytest.mark.parametrize("name", ["grid.yml", "nightly.yml"])
def test_no_expression_becomes_part_of_a_script(name):
    for job in WORKFLOWS[name]["jobs"].values():
        for step in job.get("steps", ()):
            assert "${{" not in step.get("run", "")


@pytest.mark.parametrize("name", WORKFLOWS)
def test_jobs_read_by_default_and_have_a_timeout(name):
    assert WORKFLOWS[name]["permissions"] == {"contents": "read"}
    for job in WORKFLOWS[name]["jobs"].values():
        assert "timeout-minutes" in job or "uses" in job


def test_our_nightly_calls_the_reusable_workflow_and_takes_no_pull_request():
    nightly = WORKFLOWS["nightly.yml"]
    assert nightly[True].keys() == {"schedule", "workflow_dispatch"}  # YAML reads `on` as true
    assert nightly["jobs"]["grid"]["uses"] == f"./{REUSABLE}"
    assert nightly["jobs"]["grid"]["with"].keys() <= WORKFLOWS["grid.yml"][True]["workflow_call"]["inputs"].keys()


def test_our_nightly_refreshes_every_report_that_lint_checks():
    lines = WORKFLOWS["nightly.yml"]["jobs"]["grid"]["with"]["reports"].splitlines()
    checked = runpy.run_path(str(ROOT / "noxfile.py"))["DOCS"]
    assert {("report", *shlex.split(line)) for line in lines} == set(checked)
