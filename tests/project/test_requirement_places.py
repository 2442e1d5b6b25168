"""A requirement that is only a folder takes its name from the project there."""

import pytest

from compatgrid.project.requirement_places import with_name


@pytest.mark.parametrize(
    ("file", "text"),
    [
        ("pyproject.toml", "[project]\nname = 'lib'"),
        ("pyproject.toml", "[tool.poetry]\nname = 'lib'"),
        ("setup.cfg", "[plugin]\nname = other\n[metadata]\nname = lib"),
        ("setup.py", "NAME = 'lib'\nsetup(version='1', name=NAME)"),
        ("PKG-INFO", "Metadata-Version: 2.1\nName: lib"),
    ],
)
def test_the_name_comes_from_any_file_that_states_it(tmp_path, file, text):
    (tmp_path / file).write_text(text)
    assert with_name(".[fast]", tmp_path) == "lib[fast] @ ."


def test_a_name_that_only_a_build_could_tell_is_asked_for(tmp_path):
    (tmp_path / "setup.py").write_text("setup(name='lib-' + variant())")
    with pytest.raises(ValueError, match="write NAME @"):
        with_name(".", tmp_path)
