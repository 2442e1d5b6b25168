"""Data that one environment writes and another reads."""

from unittest.mock import Mock

import pytest

from compatgrid.base.errors import UsageError
from compatgrid.matrix.expand import Selection, expand
from compatgrid.matrix.load import load_matrix
from compatgrid.matrix.selectors import read_where
from tests.support.scripts import PYTHON, write_matrix

SAVE = """
import os, secrets, lib
with open(os.environ["COMPATGRID_DATA"] + "/saved", "w") as file:
    file.write(f"{lib.FORMAT} {secrets.token_hex()}")
"""
LOAD = """
import os, lib
with open(os.environ["COMPATGRID_DATA"] + "/saved", "r+") as file:
    format, token = file.read().split()
    file.write(" spoiled")
print(token)
if int(format) > lib.FORMAT:
    raise ValueError("the file is too new")
"""


@pytest.fixture
def grid(cli, index):
    """lib 1.3 changes the format. Each run of a writer leaves another token, which its readers print."""
    for minor in range(5):
        index.add("lib", f"1.{minor}", code=f"FORMAT = {1 + (minor >= 3)}", released=f"2020-01-{10 + minor}")
    cli.write("save.py", SAVE)

    def write(matrix, writer=None, known=None, **settings):
        section = {"code": LOAD, "writer": {"script": "save.py", **(writer or {})}, "matrix": matrix, **settings}
        write_matrix(cli, {"files": section}, known=known or {})

    return write


def by_pair(result):
    return {(cell["axes"]["writer.lib"], cell["axes"]["lib"]): cell for cell in result.cells}


def test_each_writer_runs_once_and_no_reader_spoils_its_data(cli, grid, backend):
    grid({"writer.lib": ["1.2", "1.3"], "lib": ["1.2", "1.3"]})
    cells = by_pair(cli("run", "--json"))
    assert {pair for pair, cell in cells.items() if cell["status"] != "pass"} == {("1.3", "1.2")}
    assert cells["1.3", "1.2"]["error"]["message"] == "the file is too new"
    assert len({(pair[0], cell["log"].split()[0]) for pair, cell in cells.items()}) == 2
    assert [cells["1.3", "1.2"][key] for key in ("installed", "cached")] == [{"lib": "1.2"}, False]
    assert cells["1.3", "1.2"]["writer"]["installed"] == {"lib": "1.3"}


def test_a_link_within_the_data_still_leads_there(cli, grid, backend):
    grid({"writer.lib": ["1.2"], "lib": ["1.2"]})
    link = 'os.symlink(file.name, os.environ["COMPATGRID_DATA"] + "/saved")'
    cli.write("save.py", SAVE.replace("/saved", "/real") + link)
    assert cli("run", "--json").cell["status"] == "pass"


@pytest.fixture
def first_run(cli, grid):
    grid({"writer.lib": ["1.2"], "lib": ["1.2"]})
    return cli("run", "--json").cell


def outlook(cli):
    return cli("plan", "--json").cell["outlook"]


def test_a_plan_says_that_a_reader_will_run_however_often_it_is_made(cli, grid):
    grid({"writer.lib": ["1.2"], "lib": ["1.2"]})
    assert [outlook(cli), outlook(cli)] == ["run", "run"]


def test_a_reader_is_reused_until_its_writer_is_edited(cli, first_run):
    assert outlook(cli) == "reuse"
    assert cli("run", "--json").cell["cached"]
    cli.write("save.py", SAVE + "# edited")
    assert cli("report", "--json").cell["edited"] == ["writer"]
    assert outlook(cli) == "run"


def test_a_shell_has_the_data_that_the_cell_read(cli, first_run):
    saved = cli("shell", first_run["id"], stdin='cat "$COMPATGRID_DATA/saved"').out
    assert saved.split() == ["1", first_run["log"].strip()]


def test_new_data_from_the_same_writer_changes_the_key_and_makes_nothing_stale(cli, first_run):
    again = cli("run", "--rerun", "--json").cell
    assert again["writer"]["output"] != first_run["writer"]["output"]
    assert again["key"] != first_run["key"]
    assert not cli("report", "--json").cell["stale"]


def test_a_writer_that_gives_no_data_fails_no_reader(cli, grid, index):
    index.add("lib", "2.0", code="import secrets; raise OSError(secrets.token_hex())")
    index.add("lib", "2.1", code="import unittest; raise unittest.SkipTest('not today')")
    index.add("lib", "2.2", code="raise SystemExit(0)")
    index.add("lib", "2.3", requires=["other>1"])
    for version in ("1", "2"):
        index.add("other", version)
    grid({"writer.lib": ["2.0", "2.1", "2.2", "2.3", "9"], "lib": ["1.0", "1.1"]}, {"with": ["other==1"]})
    cells = by_pair(cli("run", "--json"))
    expected = {
        "2.0": ("unavailable", "it failed with OSError"),
        "2.1": ("skipped", "not today"),
        "2.2": ("error", "no file in $COMPATGRID_DATA"),
        "2.3": ("conflict", "other"),
        "9": ("unavailable", "lib"),
    }
    for (writer, _), cell in cells.items():
        status, words = expected[writer]
        assert (cell["status"], words in cell["reason"], "its writer" in cell["reason"]) == (status, True, True), cell
    assert cells["2.0", "1.0"]["reason"] == cells["2.0", "1.1"]["reason"]


@pytest.mark.parametrize(("version", "code"), [("2.0", 1), ("9", 0)])
def test_a_writer_that_crashes_is_news_and_one_that_does_not_install_is_not(cli, grid, index, version, code):
    index.add("lib", "2.0", code="raise OSError")
    grid({"writer.lib": ["1.0", version], "lib": ["1.0"]})
    assert cli("run").code == code


def test_both_may_have_a_setup(cli, backend):
    def appending(word):
        return ["sh", "-c", f'echo {word} >> "$COMPATGRID_DATA/words"']

    writer = {"setup": appending("one"), "command": appending("two")}
    reading = ["sh", "-c", 'cat "$COMPATGRID_DATA/words"']
    write_matrix(cli, {"words": {"writer": writer, "setup": appending("three"), "command": reading}})
    assert cli("run", "--json").cell["log"].split() == ["one", "two", "three"]


def test_map_explain_and_known_see_the_writers_axes(cli, grid):
    known = {"new-format": {"error": "ValueError", "where": {"writer.lib": ">=1.3", "lib": "<1.3"}}}
    grid({"writer.lib": ["1.2..1.4"], "lib": ["1.2", "1.3"]}, known=known)
    cells = by_pair(cli("map", "--json"))
    assert {pair for pair, cell in cells.items() if cell["status"] != "pass"} == {("1.3", "1.2"), ("1.4", "1.2")}
    assert cli("run", "--where", "writer.lib>1.3", "--where", "lib=1.2", "--json").cell["known"] == "new-format"
    assert "writer.lib>=1.3 and lib<1.3" in cli("explain", "--offline").out


@pytest.mark.parametrize("ends", [("writer.lib", "1.0", "1.4"), ("date", "2020-01-11", "2020-01-20")])
def test_bisect_names_the_writers_release(cli, grid, ends):
    cli.write("load.py", LOAD)
    question = (word for pair in zip(("--over", "--good", "--bad"), ends, strict=True) for word in pair)
    cell = ("load.py", "--writer", "save.py", "--axis", f"python={PYTHON}", "--axis", "lib=1.0", "--with", "lib")
    result = cli("bisect", *cell, *question, "--confirm", "0", "--json")
    assert [(c["package"], c["good"], c["bad"]) for c in result.json["culprits"]] == [("writer.lib", "1.2", "1.3")]


def cells_of(tmp_path, section):
    (tmp_path / "s.py").touch()
    (tmp_path / "matrix.yaml").write_text(f"version: 1\nscenarios:\n  s: {{script: s.py, {section}}}")
    return expand(load_matrix(tmp_path / "matrix.yaml"), Selection(), Mock())


@pytest.fixture
def reader(tmp_path):
    matrix = "matrix: {python: 3.9, lib: 1, env.A: a, writer.My_Lib: 2, writer.env.B: b}"
    (cell,) = cells_of(tmp_path, f"writer: {{script: s.py}}, as_of: 2020-01-01, with: x, env: {{C: c}}, {matrix}")
    return cell


def test_a_writer_inherits_python_and_no_other_axis(reader):
    assert reader.writer.axes == {"python": "3.9", "my-lib": "2", "env.B": "b"}


def test_a_writer_inherits_the_date_and_the_requirements_but_no_variable(reader):
    assert reader.writer.settings.as_written() == {"as_of": "2020-01-01", "with": ["x"]}


def test_a_search_that_pins_the_readers_packages_leaves_the_writer_alone(reader):
    assert reader.vary(requirements=("x==1",)).writer == reader.writer


def test_a_writers_own_python_and_requirements_win(tmp_path):
    (cell,) = cells_of(tmp_path, "writer: {script: s.py, with: []}, with: x, matrix: {writer.python: 3.10}")
    assert cell.writer.python == "3.10"
    assert cell.writer.settings.requirements == ()


def test_a_writers_python_is_compared_at_the_precision_written():
    assert read_where("writer.python<=3.10").holds({"writer.python": "3.10.4"})


def test_a_writers_axis_needs_a_writer(tmp_path):
    with pytest.raises(UsageError, match=r"writer\.python needs a writer"):
        cells_of(tmp_path, "matrix: {writer.python: 3.9}")


def test_a_package_may_be_named_like_a_writer(tmp_path):
    (cell,) = cells_of(tmp_path, "matrix: {writer-python: 1.0, writer: 2}")
    assert cell.packages == {"writer-python": "1.0", "writer": "2"}
    assert not read_where("writer.python=1.0").holds(cell.values)


@pytest.mark.parametrize(
    ("writer", "message"),
    [
        ("s.py", "such as {script: save.py}"),
        ("{}", "needs either `script` or `command`"),
        ("{script: gone.py}", "there is no file gone.py"),
        ("{script: s.py, matrix: {lib: 1}}", "as writer.python or writer.numpy"),
        ("{script: s.py, repeat: 2}", "does not apply to a writer"),
        ("{scirpt: s.py}", "did you mean 'script'"),
    ],
)
def test_a_bad_writer_is_refused(tmp_path, writer, message):
    with pytest.raises(UsageError) as raised:
        cells_of(tmp_path, f"writer: {writer}")
    assert message in str(raised.value)
