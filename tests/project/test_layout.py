"""The shape that docs/architecture.md describes."""

import ast
from collections import Counter
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PIPELINE = [
    *("incell", "standalone", "top level"),
    *("model", "matrix", "cuda", "index", "judge", "execute", "cluster", "resolve", "results", "pipeline", "bundles"),
    *("doctor", "adopt", "studies", "views", "api", "cli"),
]


def stage(module):
    name = module.split(".")[1]
    return PIPELINE.index(name if name in PIPELINE else "top level")


def test_imports_point_one_way():
    assert {path.name for path in ROOT.glob("harness/[a-z]*/")} <= set(PIPELINE)
    backwards = []
    for path in set(ROOT.glob("harness/**/*.py")) - {ROOT / "harness/__init__.py", ROOT / "harness/__main__.py"}:
        module = ".".join(path.relative_to(ROOT).with_suffix("").parts)
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("harness."):
                backwards += [(module, node.module)] * (stage(node.module) > stage(module))
    assert backwards == []


def test_no_class_name_is_used_twice():
    trees = (ast.parse(path.read_text()) for path in ROOT.glob("harness/**/*.py"))
    names = Counter(node.name for tree in trees for node in ast.walk(tree) if isinstance(node, ast.ClassDef))
    assert [name for name, count in names.items() if count > 1] == []


@pytest.mark.parametrize("folder", ["harness/incell", "scenarios"])
def test_code_for_cells_compiles_on_python_3_6(cli, folder):
    for path in (ROOT / folder).glob("*.py"):
        cli.write(f"code/{path.name}", path.read_text())
    command = "[python, -m, compileall, code]"
    cli.write(
        "matrix.yaml", f"version: 1\nscenarios:\n  old: {{command: {command}, files: code, matrix: {{python: 3.6}}}}"
    )
    cell = cli("run", "--json").cell
    assert (cell["status"], "Compiling" in cell["log"]) == ("pass", True), cell["log"]
