"""What `--write` and `--save` do to a user's files, and the commands that are printed."""

from pathlib import Path
from types import SimpleNamespace

import pytest

from compatgrid.base.errors import UsageError
from compatgrid.commands.fix.file_edits import file_to_edit, pinned_pyproject, write_pins
from compatgrid.commands.fix.guesses import target_for
from compatgrid.commands.fix.install_commands import commands_for, python_commands
from compatgrid.commands.fix.saving import with_entry
from compatgrid.commands.fix.statement import Statement
from compatgrid.project.pasted.reader import parse_text
from compatgrid.project.pasted.reading import Reading, Tool

TARGET = target_for("3.11")
PINS = {"my-lib": "2.0", "old": None, "new": "1.0"}


@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n")])
def test_a_requirements_file_keeps_its_comments_markers_and_encoding(tmp_path, encoding, newline):
    before = "My_Lib[fast] >= 1, < 2  # why\nmy-lib==0.1; python_version < '3.8'\n# top\nold==1  # a note\nother"
    after = "My_Lib[fast] == 2.0  # why\nmy-lib==0.1; python_version < '3.8'\n# top\n# a note\nother\nnew==1.0\n"
    path = tmp_path / "requirements.txt"
    path.write_text(before, encoding=encoding, newline=newline)
    write_pins(path, PINS, TARGET)
    assert path.read_bytes() == after.replace("\n", newline).encode(encoding)


def test_a_pin_is_changed_in_the_included_file_that_has_it(tmp_path):
    (tmp_path / "requirements.txt").write_text("-r base.txt\n")
    (tmp_path / "base.txt").write_text("my-lib==1.0\n-r requirements.txt\n")
    diff = write_pins(tmp_path / "requirements.txt", {"my-lib": "2.0"}, TARGET)
    assert (tmp_path / "requirements.txt").read_text() == "-r base.txt\n"
    assert "-my-lib==1.0\n+my-lib==2.0" in diff


def test_a_file_with_hashes_is_refused_before_the_search(tmp_path):
    (tmp_path / "requirements.txt").write_text("lib==1.0 --hash=sha256:00\n")
    with pytest.raises(UsageError, match="has hashes"):
        file_to_edit(str(tmp_path / "requirements.txt"))


def test_pyproject_keeps_its_comments():
    before = "[project]\ndependencies = [\n  'my-lib>=1',  # why\n  'old',\n]\n"
    after = "[project]\ndependencies = [\n  'my-lib==2.0',  # why\n  \"new==1.0\",\n]\n"
    assert pinned_pyproject(before, PINS, TARGET) == after


def test_poetrys_table_is_edited_in_its_own_terms():
    before = '[tool.poetry.dependencies]\nMy_Lib = {version = "^1", extras = ["x"]}  # why\nold = "*"\n'
    after = '[tool.poetry.dependencies]\nMy_Lib = {version = "2.0", extras = ["x"]}  # why\nnew = "1.0"\n'
    assert pinned_pyproject(before, PINS, TARGET) == after


def test_an_entry_goes_at_the_end_of_its_section_in_the_files_own_indentation():
    before = "version: 1\nscenarios:\n    a: {script: a.py}  # mine\n\n# Issues\nknown:\n"
    after = with_entry(with_entry(before, "scenarios", {"b": {"script": "b.py"}}), "known", {"b": {"error": "E"}})
    assert after == (
        "version: 1\nscenarios:\n    a: {script: a.py}  # mine\n    b: {script: b.py}\n"
        "\n# Issues\nknown:\n  b: {error: E}\n"
    )


@pytest.mark.parametrize(
    ("tool", "file", "expected"),
    [
        (None, "report.md", ["pip uninstall old", "pip install torch==2.0"]),
        (Tool.UV, "list.txt", ["uv pip uninstall old", "uv pip install torch==2.0"]),
        (Tool.UV, "uv.lock", ["uv remove old", "uv add torch==2.0"]),
        (Tool.POETRY, "poetry.lock", ["poetry remove old", "poetry add torch==2.0"]),
        (Tool.CONDA, "paths-of-a-traceback.md", ["pip uninstall old", "pip install torch==2.0"]),
    ],
)
def test_the_command_is_for_the_users_own_tool(tool, file, expected):
    statement = Statement(reading=Reading(source=file, tool=tool), file=Path(file))
    assert commands_for(statement, {"torch": "2.0"}, ["old"]) == expected


def test_conda_changes_only_what_conda_installed_and_by_its_own_names():
    text = "# Name Version Build Channel\npytorch 1.0 py3.11_cpu_0 pytorch\nold 1.0 pyhd8_0\nlib 1.0 pypi_0 pypi\n"
    catalogue = SimpleNamespace(has=lambda *_: True, requires=lambda *_: ())
    statement = Statement(reading=parse_text(text, "list.txt", catalogue))
    assert commands_for(statement, {"torch": "2.0", "lib": "2.0"}, ["old"]) == [
        "conda remove old",
        "conda install -c conda-forge pytorch==2.0",
        "pip install lib==2.0",
    ]


@pytest.mark.parametrize(
    ("tool", "file", "expected"),
    [
        (None, "report.md", ["python3.12 -m venv .venv-3.12", ". .venv-3.12/bin/activate"]),
        (Tool.UV, "uv.lock", ["uv python pin 3.12"]),
        (Tool.CONDA, "list.txt", ["conda install -c conda-forge python=3.12"]),
    ],
)
def test_a_change_of_python_has_its_commands(tool, file, expected):
    statement = Statement(reading=Reading(source=file, tool=tool), file=Path(file))
    assert python_commands(statement, "3.13.1", "3.12.9") == expected
