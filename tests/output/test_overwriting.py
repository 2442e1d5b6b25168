"""compatgrid overwrites or removes only what it wrote, under that name, and nobody has edited."""

import io
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pandas as pd
import pytest

from compatgrid.base.stamps import is_unedited
from tests.support.made import project, record, store
from tests.support.scripts import write_matrix

MINE = "# Notes\n\nAn afternoon's work.\n"
MARKERS = "<!-- compatgrid:start -->\n<!-- compatgrid:end -->\n"
CELL = record(lib="1").id
REPORTS = ["out.md", "out.html", "out.json", "out.csv", "out.xml", "out.svg", "out.txt"]
COMMANDS = [
    *(f"report -o {name}" for name in REPORTS),
    "report --format summary -o out.md",
    "diff -o out.md",
    "diff -o out.json",
    "pack --survey -o out.pyz",
    f"repro {CELL} --minimal -o out.Dockerfile",
]


@pytest.fixture(autouse=True)
def results(tmp_path, monkeypatch):
    monkeypatch.setenv("COMPATGRID_CACHE", str(tmp_path / "cache"))
    records = [record(lib="1"), record("fail", lib="2", error='ValueError: two\n"lines", here')]
    project(tmp_path, records)
    return tmp_path / "results"


def run_again(results):
    store(results, [record(lib="2", night=2)])


@pytest.mark.parametrize("command", [*COMMANDS, "downstream lib --dependent other -o out.md", "pack -o out.pyz"])
def test_a_file_of_the_users_is_refused_and_the_flag_is_named(view, command):
    path = Path(command.split()[-1])
    path.write_text(MINE)
    result = view(*command.split())
    assert (result.code, path.read_text()) == (2, MINE)
    assert "--force" in result.err


@pytest.mark.parametrize("command", COMMANDS)
def test_force_replaces_it_with_a_stamped_file(view, command):
    path = Path(command.split()[-1])
    path.write_text(MINE)
    view(*command.split(), "--force")
    assert is_unedited(path)


@pytest.mark.parametrize("name", REPORTS)
def test_a_clone_with_other_line_endings_rewrites_its_own_report(view, results, name):
    view("report", "-o", name)
    clone = Path("clone", name)
    clone.parent.mkdir()
    clone.write_bytes(Path(name).read_bytes().replace(b"\n", b"\r\n"))
    run_again(results)
    assert view("report", "-o", clone).code == 0
    assert view("report", "-o", clone, "--check").code == 0


@pytest.mark.parametrize("edit", [lambda text: text + "More.\n", lambda text: text.replace("pass", "fine", 1)])
def test_an_edited_report_is_refused(view, edit):
    view("report", "-o", "out.md")
    Path("out.md").write_text(edit(Path("out.md").read_text()))
    assert view("report", "-o", "out.md").code == 2


def test_a_copy_under_another_name_is_refused(view, results):
    view("report", "-o", "out.md")
    shutil.copy("out.md", "last-release.md")
    run_again(results)
    assert view("report", "-o", "last-release.md").code == 2


@pytest.mark.parametrize("form", ["markdown", "json", "csv"])
def test_a_file_with_the_right_text_and_no_stamp_is_current_and_gets_one(view, form):
    Path("out").write_text(view("report", "--format", form).out)
    assert view("report", "--format", form, "-o", "out", "--check").code == 0
    view("report", "--format", form, "-o", "out")
    assert is_unedited(Path("out"))


def test_an_empty_file_is_written(view):
    Path("out.md").touch()
    assert view("report", "-o", "out.md").code == 0


def test_a_link_does_not_lead_past_the_rule(view):
    Path("notes.md").write_text(MINE)
    Path("out.md").symlink_to("notes.md")
    assert (view("report", "-o", "out.md").code, Path("notes.md").read_text()) == (2, MINE)


def test_a_report_is_rewritten_through_a_link(view, results):
    Path("out.md").symlink_to("grid.md")
    view("report", "-o", "out.md")
    run_again(results)
    assert (view("report", "-o", "out.md").code, Path("out.md").is_symlink()) == (0, True)


@pytest.mark.parametrize("name", ["/dev/stdout", "/dev/fd/1"])
def test_a_file_that_the_shell_opened_is_added_to(view, name):
    Path("log").write_text(MINE)
    with Path("log").open("a") as log:
        subprocess.run([sys.executable, "-P", "-m", "compatgrid", "report", "--format", "csv", "-o", name], stdout=log)
    assert Path("log").read_text() == MINE + view("report", "--format", "csv").out


def test_a_pipe_gets_the_text_alone(view):
    os.mkfifo("pipe.md")
    with open(os.open("pipe.md", os.O_RDONLY | os.O_NONBLOCK)) as reader:
        view("report", "-o", "pipe.md")
        assert reader.read() == view("report", "--format", "markdown").out


def test_the_stamp_in_csv_is_one_more_column(view):
    view("report", "-o", "out.csv")
    printed = pd.read_csv(io.StringIO(view("report", "--format", "csv").out))
    pd.testing.assert_frame_equal(pd.read_csv("out.csv").drop(columns="stamp"), printed)


@pytest.mark.parametrize("command", ["report", "diff"])
def test_the_stamp_in_json_is_one_more_field(view, command):
    view(command, "-o", "out.json")
    written = json.loads(Path("out.json").read_text())
    del written["stamp"]
    assert written == view(command, "--json").json


@pytest.mark.parametrize("name", ["out.xml", "out.svg"])
def test_stamped_xml_is_well_formed(view, name):
    view("report", "-o", name)
    assert ElementTree.parse(name).getroot().tag.endswith(("testsuites", "svg"))


@pytest.mark.parametrize(
    ("markers", "flags"),
    [
        (MARKERS.replace("compatgrid:", "compatgrid-"), ["--compact"]),
        ("> " + MARKERS.replace("\n", "", 1), ["--compact"]),
        (MARKERS, ["--format", "summary"]),
    ],
)
def test_markers_that_are_not_used_do_not_cost_the_document(view, markers, flags):
    Path("page.md").write_text(MINE + markers)
    assert (view("report", "-o", "page.md", *flags).code, Path("page.md").read_text()) == (2, MINE + markers)


@pytest.fixture
def readme(view):
    path = Path("README.md")
    path.write_text(MINE + MARKERS)
    view("report", "-o", path)
    return path


def test_a_section_is_rewritten_after_an_edit_outside_it(view, results, readme):
    readme.write_text(readme.read_text() + "More.\n")
    run_again(results)
    assert view("report", "-o", readme).code == 0


def test_a_document_with_a_section_is_not_compatgrids_own(readme):
    assert not is_unedited(readme)


def test_an_edited_section_needs_force_which_replaces_only_the_section(view, readme):
    filled = readme.read_text()
    readme.write_text(filled.replace("start -->\n", "start -->\nA remark.\n"))
    assert (view("report", "-o", readme).code, "A remark." in readme.read_text()) == (2, True)
    assert (view("report", "-o", readme, "--force").code, readme.read_text()) == (0, filled)


@pytest.fixture
def rendered(view):
    view("render")
    return sorted(Path("images").iterdir())


@pytest.mark.parametrize("added", ["", "RUN true\n"])
def test_render_keeps_a_copy_even_with_force(view, rendered, added):
    copy = Path("images/debug.Dockerfile")
    copy.write_text(rendered[0].read_text() + added)
    assert (view("render", "--force").code, copy.exists()) == (0, True)


def test_render_removes_only_the_unedited_files_of_cells_that_are_gone(view, tmp_path, rendered):
    edited, unedited = rendered
    edited.write_text(edited.read_text() + "RUN true\n")
    project(tmp_path, [record(lib="3")])
    view("render")
    assert (edited.exists(), unedited.exists()) == (True, False)


def test_render_changes_nothing_while_an_edited_file_is_in_the_way(view, rendered):
    missing, edited = rendered
    missing.unlink()
    edited.write_text(MINE)
    assert (view("render").code, missing.exists(), edited.read_text()) == (2, False, MINE)
    assert (view("render", "--force").code, is_unedited(edited)) == (0, True)


def test_pack_replaces_its_own_program(view):
    assert [view("pack", "--survey").code, view("pack", "--survey").code] == [0, 0]


def test_init_replaces_the_matrix_file_only_with_force(view):
    Path("pyproject.toml").write_text('[project]\nname = "mine"\nversion = "1"\n')
    Path("matrix.yaml").write_text(MINE)
    assert (view("init").code, Path("matrix.yaml").read_text()) == (2, MINE)
    assert (view("init", "--force").code, "scenarios:" in Path("matrix.yaml").read_text()) == (0, True)


def test_render_removes_no_copy_that_the_user_keeps_in_another_folder(cli):
    write_matrix(cli, {"old": ""})
    cli("render")
    (copy,) = shutil.copytree(cli.folder / "images", cli.folder / "keep").iterdir()
    write_matrix(cli, {"new": ""})
    assert cli("render", "-o", "keep").code == 0
    assert copy.exists()
