"""The results that come with the package, and the compact report that holds them."""

import json
import os
import subprocess
import sys
from pathlib import Path

import jsonschema
import pytest
from uv import find_uv_bin

from compatgrid.rules.evidence_sources import SHIPPED_REPORT
from tests.support.made import project, record, store

ROOT = Path(__file__).parents[3]
SCHEMA = ROOT / "harness/compatgrid/output/report.schema.json"
CELLS = json.loads(SHIPPED_REPORT.read_text())["cells"]
BROKEN = next(cell for cell in CELLS if cell["known"] and not cell["probe"] and "device" not in cell["axes"])


def freeze(cell):
    return "".join(f"{name}=={version}\n" for name, version in cell["installed"].items())


def test_a_wheel_in_a_clean_venv_answers_from_them_and_says_their_date(tmp_path):
    uv = find_uv_bin()
    subprocess.run([uv, "build", "-q", "--out-dir", tmp_path / "dist", ROOT], check=True)  # by way of the sdist
    subprocess.run([uv, "venv", "-q", "--python", sys.executable, tmp_path / "venv"], check=True)
    [wheel] = tmp_path.glob("dist/*.whl")
    subprocess.run([uv, "pip", "install", "-q", "--python", tmp_path / "venv", wheel], check=True)

    command = [tmp_path / "venv/bin/compatgrid", "check", "-", "--python", BROKEN["python"]]
    env = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    done = subprocess.run(command, input=freeze(BROKEN), cwd=tmp_path, env=env, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (1, "")
    assert f"Known issue {BROKEN['known']}" in done.stdout
    [line] = [line for line in done.stdout.splitlines() if "results that come with compatgrid" in line]
    assert max(cell["time"] for cell in CELLS if cell.get("executed"))[:10] in line


@pytest.fixture
def source(view, tmp_path):
    (tmp_path / "mine.txt").write_text(f"{freeze(BROKEN)}lib==1\n")
    return lambda *flags: view("check", "mine.txt", "--json", *flags).json["results"]


def test_a_projects_own_results_come_first(source, tmp_path):
    store(tmp_path / "results", [record(lib="1"), record(lib="2", night=3)])
    assert source() == {"source": "project", "first_day": "2026-01-01", "last_day": "2026-01-03"}


def test_a_report_that_is_named_comes_first_and_gives_its_date_and_titles(view, source, tmp_path):
    (tmp_path / "theirs").mkdir()
    demo = {"title": "Train a model", "matrix": {"lib": [1]}}
    project(tmp_path / "theirs", [record("fail", lib="1")], {"demo": demo}, {"boom": {"match": "boom", "title": "Old"}})
    view("report", "-f", "theirs/matrix.yaml", "-o", "theirs.json", "--compact")
    assert source("--report", "theirs.json")["source"] == "report"
    for form in ("terminal", "markdown"):
        said = view("check", "mine.txt", "--report", "theirs.json", "--format", form).out
        assert all(
            words in said for words in ("published report, measured on 2026-01-01 (linux-64).", "Train a model", "Old")
        )


def test_a_project_with_no_results_is_not_answered_from_ours(view, source, tmp_path):
    assert "nothing is recorded in elsewhere" in view("check", "mine.txt", "--results", "elsewhere").err
    project(tmp_path, [], {"demo": {"matrix": {"lib": [1]}}})
    assert "nothing is recorded in results" in view("check", "mine.txt").err


@pytest.mark.parametrize("name", ["results", "results/runs/losses.jsonl"])
def test_results_of_another_kind_make_no_project(source, tmp_path, name):
    (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / name).write_text('{"loss": 0.25}\n')
    assert source()["source"] == "shipped"


def test_a_compact_report_is_smaller_and_gives_the_same_answers(view, tmp_path):
    stored = ("-f", ROOT / "tests/golden/stored/matrix.yaml", "--offline")
    view("report", *stored, "-o", "whole.json")
    view("report", *stored, "-o", "compact.json", "--compact")
    assert view("report", *stored, "-o", "compact.json", "--compact", "--check").code == 0
    whole, compact = ((tmp_path / name).read_text() for name in ("whole.json", "compact.json"))
    assert len(compact) < 0.8 * len(whole)
    jsonschema.validate(json.loads(compact), json.loads(SCHEMA.read_text()))

    answers = set()
    for cell in filter(lambda cell: cell["installed"], json.loads(whole)["cells"]):
        (tmp_path / "mine.txt").write_text(freeze(cell))
        first, second = (
            view("check", "mine.txt", "--json", "--report", name) for name in ("whole.json", "compact.json")
        )
        assert first == second
        answers.add(first.json["answer"])
    assert {"affected", "passes"} <= answers
