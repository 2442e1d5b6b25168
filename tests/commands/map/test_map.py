"""`map`, through the real command."""

from types import SimpleNamespace

import pytest

from compatgrid.results.record_reader import read_records
from tests.support.cli import Cli
from tests.support.index import LocalIndex

SCRIPT = """
import os, a, b
x, y = (int(module.__version__.split(".")[1]) for module in (a, b))
if x >= 9 and os.environ["MODE"] == "on":
    raise ImportError(f"gone in {a.__version__}")
assert y < 5 or x >= 3 and y < 8, "too new"
"""


def truth(x, y, mode):
    if y == 6:
        return "unavailable", None
    if x >= 6 and y < 2:
        return "conflict", None
    if x >= 9 and mode == "on":
        return "fail", "ImportError"
    return ("pass", None) if y < 5 or (x >= 3 and y < 8) else ("known", "AssertionError")


@pytest.fixture(scope="module")
def staircase(tmp_path_factory, shared_cache):
    """A map of 144 cells, with two errors, a conflict and a release that does not install."""
    index = LocalIndex()
    cli = Cli(tmp_path_factory.mktemp("project"), shared_cache, index.url)
    for minor in range(12):
        index.add("a", f"1.{minor}", requires=["b>=1.2"] * (minor >= 6))
        index.add("b", f"1.{minor}", tag="py3-none-win_amd64" if minor == 6 else "py3-none-any")
    cli.write("scenarios/s.py", SCRIPT)
    cli.write(
        "matrix.yaml",
        """
        version: 1
        scenarios: {s: {as_of: 2020-02-01, matrix: {a: [1.0..1.11], b: [1.0..1.11], env.MODE: ["on"]}}}
        known: {new-b: {match: too new}}
        """,
    )
    result = cli("map", "--json")
    index.close()
    runnable = [cell for cell in result.cells if cell["status"] not in ("conflict", "unavailable")]
    return SimpleNamespace(result=result, runnable=runnable, results=cli.folder / "results")


def test_every_cell_of_a_staircase_is_right(staircase):
    assert (staircase.result.code, len(staircase.result.cells)) == (1, 144)
    for cell in staircase.result.cells:
        x, y = (int(cell["axes"][axis][2:]) for axis in "ab")
        assert (cell["status"], (cell["error"] or {}).get("type")) == truth(x, y, "on"), cell["axes"]


def test_under_a_quarter_of_the_cells_run(staircase):
    ran = [cell for cell in staircase.runnable if not cell["inferred"]]
    assert len(ran) == staircase.result.json["runs"] <= len(staircase.runnable) / 4


def test_an_inferred_cell_has_its_own_versions(staircase):
    for cell in staircase.runnable:
        assert cell["installed"] == {axis: cell["axes"][axis] for axis in "ab"}


def test_inferred_cells_are_not_stored(staircase):
    stored = {record.id for record in read_records(staircase.results)}
    assert stored == {cell["id"] for cell in staircase.result.cells if not cell["inferred"]}


def test_nothing_is_inferred_across_a_switch_and_results_are_reused(cli, index):
    for minor in range(6):
        index.add("a", f"1.{minor}")
    cli.write("repro.py", "import os\nassert os.environ['MODE'] != '2'")
    arguments = ("map", "repro.py", "--axis", "a=1.0..1.5", "--axis", "env.MODE=1,2,3")
    first = cli(*arguments, "--json")
    assert {(cell["axes"]["env.MODE"], cell["status"]) for cell in first.cells} == {
        ("1", "pass"),
        ("2", "fail"),
        ("3", "pass"),
    }
    assert first.json["runs"] == 9  # both ends of each line, and an audit
    again = cli(*arguments)
    assert "inferred" in again.out
    assert again.out.count("repro\n") == 1, "measured and inferred cells belong in one table"
    assert "9 reused" in again.err


def test_audits_look_where_a_later_release_set_a_cap(cli, index):
    for minor in range(8):
        index.add("a", f"1.{minor}", requires=["b"] * (minor < 2) + ["b<1.5"] * (minor == 2))
    for minor in range(10):
        index.add("b", f"1.{minor}")
    cli.write("repro.py", "import a, b\nassert a.__version__ > '1.1' or b.__version__ != '1.7'")
    result = cli("map", "repro.py", "--axis", "a=1.0..1.7", "--axis", "b=1.0..1.9", "--json")
    failing = [cell for cell in result.cells if cell["status"] == "fail"]
    assert [(cell["axes"]["a"], cell["axes"]["b"]) for cell in failing] == [("1.0", "1.7"), ("1.1", "1.7")]
    assert result.json["surprises"] == 1
