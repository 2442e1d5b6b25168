"""The check behind `nox -s cuda-cells`, on small packages. This repository's own cells are rehearsed only there."""

import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from compatgrid.judge.known import covers
from compatgrid.judge.verdict import PENDING
from compatgrid.matrix.expand import Selection, expand
from compatgrid.matrix.load import load_matrix
from compatgrid.matrix.selectors import read_condition
from compatgrid.model.settings import Settings
from compatgrid.pipeline.cell_runner import open_runner
from compatgrid.pipeline.records import to_record
from tests.support.cli import Cli
from tests.support.index import LocalIndex
from tests.support.scripts import write_matrix

pytestmark = pytest.mark.xdist_group("cuda_cells")
ROOT = Path(__file__).parents[2]
SKIPS_THEN_IMPORTS = "import unittest\nif True: raise unittest.SkipTest('it needs a GPU')\nimport lib"


def on_cuda(code, version, **settings):
    return {"code": code, "matrix": {"device": ["cuda"], "lib": [version]}, **settings}


SCENARIOS = {
    "imports": on_cuda(SKIPS_THEN_IMPORTS, "1.0", expect=["pass"]),
    "cannot_import": on_cuda(SKIPS_THEN_IMPORTS, "2.1", expect=["pass"]),
    "gets_by": on_cuda("pass", "2.0", expect=["pass"]),
    "known_and_expected": on_cuda("import lib", "2.0"),
    "known_on_cpu_only": on_cuda("raise ValueError('no half precision')", "1.0", expect=["pass"]),
    "unknown_failure": on_cuda("raise KeyError", "1.0"),
    "no_such_release": on_cuda("import lib", "3.0"),
    "beyond_the_card": on_cuda("import lib", "1.0", **{"with": ["torch==2.6.0+cpu"]}),
}
KNOWN = {
    "broken": {"error": "ImportError", "match": "broken", "where": {"lib": "2.0"}},
    "cpu": {"error": "ValueError", "match": "no half precision", "where": {"device": "cpu"}},
}


@pytest.fixture(scope="module")
def check(tmp_path_factory, shared_cache):
    index = LocalIndex()
    index.add("lib", "1.0")
    index.add("lib", "2.0", code="raise ImportError('broken')")
    index.add("lib", "2.1", code="import absent")
    index.add("torch", "2.6.0+cpu")
    cli = Cli(tmp_path_factory.mktemp("project"), shared_cache, index.url)
    write_matrix(cli, SCENARIOS, known=KNOWN)
    command = [sys.executable, "-m", "bench.cuda_cells", "--file", cli.folder / "matrix.yaml"]
    env = cli.env | {"COMPATGRID_CACHE": str(shared_cache)}
    yield subprocess.run(command, cwd=ROOT, env=env, capture_output=True, text=True)
    index.close()


@pytest.mark.parametrize(
    ("scenario", "word", "finding"),
    [
        ("imports", "ok", "imports, and then needs a card"),
        ("cannot_import", "WRONG", "No module named 'absent'"),
        ("gets_by", "WRONG", "has the versions of the known issue broken"),
        ("known_and_expected", "ok", "gives the known issue broken"),
        ("known_on_cpu_only", "ok", "which only a CPU has"),
        ("unknown_failure", "WRONG", "KeyError"),
        ("no_such_release", "WRONG", "lib has no release 3.0"),
        ("beyond_the_card", "WRONG", "built without CUDA"),
    ],
)
def test_it_tells_the_cells_that_cannot_be_as_expected(check, scenario, word, finding):
    lines = [line for line in check.stdout.splitlines() if f" {scenario}-" in line]
    assert len(lines) == 1, check.stderr
    assert lines[0].split()[0] == word
    assert finding in lines[0]


def test_it_fails_if_there_is_such_a_cell(check):
    assert check.returncode == 1
    assert check.stdout.endswith("5 of 8 cuda cells cannot give a result that they expect.\n")


def test_no_nightly_cell_with_torch_resolves_to_versions_that_are_known_to_fail(tmp_path, shared_cache, monkeypatch):
    monkeypatch.setenv("COMPATGRID_CACHE", str(shared_cache))
    matrix = load_matrix(ROOT / "matrix.yaml")
    where = (read_condition("torch", ["latest"]),)
    selection = Selection(profiles=("nightly",), where=where, settings=Settings(as_of="2026-12-30"))
    issues = {}
    with open_runner(tmp_path, [], backend="local") as runner:
        for cell in expand(matrix, selection, runner.catalog):
            lock = runner.lock(replace(cell, axes={**cell.axes, "device": "cpu"}), build=False)
            record = to_record(cell, PENDING, lock=lock)
            issues[cell.scenario.name] = [entry.name for entry in matrix.known if covers(entry, record)]
    assert "coref_indexing" in issues
    assert {scenario: names for scenario, names in issues.items() if names} == {}
