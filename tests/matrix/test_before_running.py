"""What is said about a matrix only when its cells are to be run."""

import pytest

from compatgrid.base.errors import UsageError
from compatgrid.matrix.adhoc import adhoc_matrix, read_selection
from compatgrid.matrix.expand import expand
from compatgrid.matrix.load import load_matrix
from compatgrid.model.settings import Settings
from tests.matrix.files import Catalog
from tests.support.scripts import run_matrix

CODE = "print('café')\r\n"


@pytest.mark.parametrize("data", [*map(CODE.encode, ("utf-16", "cp1252")), "1\n".encode("utf-16-le"), b"# coding: x\n"])
def test_a_script_that_python_cannot_decode_is_refused(tmp_path, data):
    (tmp_path / "s.py").write_bytes(data)
    with pytest.raises(UsageError, match="save it as UTF-8"):
        adhoc_matrix(tmp_path / "s.py", (), Settings())


@pytest.mark.parametrize("data", [CODE.encode("utf-8-sig"), f"# coding: cp1252\n{CODE}".encode("cp1252"), b"", b"1 +"])
def test_any_other_is_left_to_its_cells(tmp_path, data):
    (tmp_path / "s.py").write_bytes(data)
    assert adhoc_matrix(tmp_path / "s.py", (), Settings()).blocks


def test_such_a_script_stops_only_its_own_scenario_and_no_report(cli):
    assert run_matrix(cli, {"one": "", "two": ""}).code == 0
    (cli.folder / "scenarios/two.py").write_text(CODE, "utf-16")
    refused = cli("run")
    assert (refused.code, "scenarios/two.py" in refused.err) == (2, True)
    assert (cli("run", "one").code, len(cli("report", "--json").cells)) == (0, 2)


def test_only_an_exclude_that_matches_no_cell_is_warned_of(tmp_path, caplog):
    (tmp_path / "matrix.yaml").write_text("""
        version: 1
        scenarios:
          s:
            command: x
            matrix: {lib: [1, 2, 3]}
            exclude: [{lib: '<2'}, {lib: 1}, {lib: 4, device: cpu}]
            blocks: [{profiles: slow, matrix: {lib: [5, 6]}, exclude: [{lib: 5}]}]
    """)
    cells = expand(load_matrix(tmp_path / "matrix.yaml"), read_selection((), ["default"], ["lib=3"], {}), Catalog())
    assert len(cells) == 1
    assert caplog.messages == ["s: the `exclude` of lib=4 and device=cpu matches no cell; correct it, or remove it"]
