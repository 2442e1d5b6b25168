"""Cells with the same Python and pytest share the rewriting of assertions, through a clean job."""

import secrets

from compatgrid.store.rewritten import LEAST_BYTES
from tests.support.scripts import run_matrix

SUITE = """
import os
def test_it():
    print("rewritten here:", str(os.listdir(os.environ["COMPATGRID_REPORTS"])).count("rewritten-"))
    assert [1, 2] == [1, 3]
"""


def test_the_second_cell_takes_the_code_and_fails_in_the_same_words(cli, backend):
    cli.add_public_index()
    cli.write("test_it.py", f"{SUITE}# {secrets.token_hex(LEAST_BYTES // 2)}")  # which no earlier run has stored
    suite = {"command": "pytest", "files": ["test_it.py"], "with": ["pytest"], "matrix": {"env.N": ["1", "2"]}}
    cells = run_matrix(cli, {"suite": suite}, "-j", 1).cells
    assert sorted(cell["log"].partition("rewritten here: ")[2][0] for cell in cells) == ["0", "1"]
    assert cells[0]["error"] == cells[1]["error"]
    for cell in cells:
        assert ">       assert [1, 2] == [1, 3]" in cell["log"]
        assert "test_it.py:4: AssertionError" in cell["log"]
