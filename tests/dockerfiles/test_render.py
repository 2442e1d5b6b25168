"""Where `render` takes a lock from, and when `render --check` finds a file out of date."""

import shutil

import pytest

from tests.support.scripts import run_matrix, write_matrix

FLOATING = {"bug": {"matrix": {"lib": ["latest"]}}}


def rendered_text(cli):
    """Renders a matrix of one cell, and returns its Dockerfile."""
    (name,) = cli("render", "--json").json["files"]
    return (cli.folder / name).read_text()


@pytest.fixture(autouse=True)
def releases(index):
    index.add("lib", "1.0", requires=["below"])
    index.add("below", "1.0")
    index.add("below", "2.0")


def test_a_file_installs_what_its_cell_had_and_needs_no_index_for_that(cli, index):
    run_matrix(cli, FLOATING)
    index.close()
    assert "uv pip install --no-deps below==2.0 lib==1.0\n" in rendered_text(cli)


def test_a_cell_that_has_not_run_is_resolved_once(cli, index):
    write_matrix(cli, FLOATING)
    first = rendered_text(cli)
    index.close()
    assert "below==2.0 lib==1.0\n" in first
    assert rendered_text(cli) == first
    assert not (cli.folder / "results").exists()


def test_a_run_on_a_new_release_leaves_the_check_green_and_is_then_rendered(cli, index):
    run_matrix(cli, FLOATING)
    cli("render")
    index.add("lib", "2.0")
    assert cli("run", "--rerun", "--json").cell["installed"] == {"lib": "2.0"}
    assert cli("render", "--check").code == 0
    assert "--no-deps lib==2.0\n" in rendered_text(cli)


def test_the_check_needs_neither_records_nor_an_index_nor_the_same_folder(cli, index, tmp_path):
    cli.write("r.txt", "-e ./mine")
    cli.write("mine/pyproject.toml", "[project]\nname = 'mine'\nversion = '1'")
    write_matrix(cli, {"bug": {"with": ["-r r.txt"]}})
    cli("render")
    index.close()
    clone = shutil.copytree(cli.folder, tmp_path / "clone")
    assert cli("render", "--check", cwd=clone).code == 0


def test_the_record_of_other_settings_is_not_used(cli):
    run_matrix(cli, FLOATING)
    write_matrix(cli, {"bug": FLOATING["bug"] | {"constraints": ["below<2"]}})
    assert "below==1.0 lib==1.0\n" in rendered_text(cli)


@pytest.mark.parametrize(
    "section",
    [{"matrix": {"lib": ["1.0"], "below": ["oldest"]}}, {"with": ["lib"], "pins_from": ["pins.txt"]}],
    ids=["oldest", "pins_from"],
)
def test_a_cell_renders_however_its_versions_are_chosen(cli, section):
    cli.write("pins.txt", "below==1.0")
    write_matrix(cli, {"bug": section})
    assert "below==1.0 lib==1.0\n" in rendered_text(cli)


def test_the_file_of_a_conflict_says_so(cli):
    write_matrix(cli, {"bug": {"matrix": {"lib": ["1.0"], "below": ["none"]}}})
    assert "status is conflict" in rendered_text(cli)


def test_nothing_is_written_if_an_index_fails(cli, index):
    write_matrix(cli, FLOATING)
    index.fail("lib", 403)
    assert cli("render").code == 3
    assert not (cli.folder / "images").exists()


def test_an_edited_file_is_out_of_date(cli):
    write_matrix(cli, {"bug": ""})
    (name,) = cli("render", "--json").json["files"]
    cli.write(name, (cli.folder / name).read_text().replace("CMD", "RUN true\nCMD"))
    assert cli("render", "--check").code == 1


def test_the_file_of_a_cell_that_is_gone_is_out_of_date(cli):
    write_matrix(cli, {"bug": {"matrix": {"below": ["1.0", "2.0"]}}})
    cli("render")
    write_matrix(cli, {"bug": {"matrix": {"below": ["2.0"]}}})
    assert len(cli("render", "--check", "--json").json["stale"]) == 1


def test_a_new_release_in_a_range_leaves_the_check_green_and_a_wider_range_does_not(cli, index, own_cache):
    write_matrix(cli, {"bug": {"matrix": {"below": [{"range": ">=2"}]}}})
    cli("render")
    index.add("below", "3.0")
    checked = cli("render", "--check", "--json")
    assert (len(checked.json["files"]), checked.code) == (2, 0)
    write_matrix(cli, {"bug": {"matrix": {"below": [{"range": ">=1"}]}}})
    assert cli("render", "--check").code == 1


RANGE = {"bug": {"matrix": {"below": [{"range": ">=1"}]}}}


def test_a_deleted_file_of_a_range_is_out_of_date_even_that_of_the_newest_release(cli, index, own_cache):
    write_matrix(cli, RANGE)
    cli("render")
    index.add("below", "3.0")
    *_, newest = cli("render", "--json").json["files"]
    assert "below==3.0" in (cli.folder / newest).read_text()
    (cli.folder / newest).unlink()
    assert cli("render", "--check", "--json").json["stale"] == [newest]


def test_a_range_that_was_rendered_in_part_is_up_to_date_only_for_that_part(cli):
    write_matrix(cli, RANGE)
    cli("render", "--where", "below=1.0")
    assert cli("render", "--check", "--where", "below=1.0").code == 0
    assert cli("render", "--check").code == 1
