"""The shape that docs/architecture.md describes."""

import ast
from collections import Counter
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PACKAGE = ROOT / "harness/compatgrid"
STAGES = [
    *("incell", "standalone", "base", "model", "project", "matrix", "cuda", "shares", "index", "judge", "store"),
    *("backends", "resolve", "results", "pipeline", "dockerfiles", "search", "rules", "output", "grid_run", "api"),
    *("commands", "cli", "__init__", "__main__"),
]
# Each of these names means the same thing wherever it stands.
COMMON_NAMES = {"__init__", "command", "question", "result", "summary", "executor"}


def test_imports_point_one_way():
    backwards = []
    for path in PACKAGE.rglob("*.py"):
        stage = path.relative_to(PACKAGE).with_suffix("").parts[0]
        allowed = STAGES[: STAGES.index(stage) + 1]
        for node in ast.walk(ast.parse(path.read_text())):
            is_ours = isinstance(node, ast.ImportFrom) and node.module.startswith("compatgrid.")
            if is_ours and node.module.split(".")[1] not in allowed:
                backwards.append((path.name, node.module))
    assert backwards == []


def test_no_file_name_is_used_for_two_things():
    names = Counter(path.stem for path in PACKAGE.rglob("*.py"))
    assert {name for name, count in names.items() if count > 1} <= COMMON_NAMES


def test_no_class_name_is_used_twice():
    trees = (ast.parse(path.read_text()) for path in ROOT.glob("harness/**/*.py"))
    names = Counter(node.name for tree in trees for node in ast.walk(tree) if isinstance(node, ast.ClassDef))
    assert [name for name, count in names.items() if count > 1] == []


@pytest.mark.parametrize("folder", ["harness/compatgrid/incell", "scenarios"])
def test_code_for_cells_compiles_on_python_3_6(cli, folder):
    for path in (ROOT / folder).rglob("*.py"):
        cli.write(f"code/{path.name}", path.read_text())
    command = "[python, -m, compileall, code]"
    cli.write(
        "matrix.yaml", f"version: 1\nscenarios:\n  old: {{command: {command}, files: code, matrix: {{python: 3.6}}}}"
    )
    cell = cli("run", "--json").cell
    assert (cell["status"], "Compiling" in cell["log"]) == ("pass", True), cell["log"]
