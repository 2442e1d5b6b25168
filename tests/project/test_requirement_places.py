"""A requirement that is only a folder takes its name from the project there."""

import pytest
from packaging.requirements import Requirement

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


@pytest.mark.parametrize("semicolon", [";", "; ", " ; "])
@pytest.mark.parametrize("name", ["", "lib @ "])
def test_a_marker_needs_no_space_after_an_address(tmp_path, name, semicolon):
    address = "https://example.test/a;b/lib-1.0.zip"
    requirement = Requirement(with_name(f"{name}{address}{semicolon}os_name == 'posix'", tmp_path))
    assert (requirement.name, requirement.url, str(requirement.marker)) == ("lib", address, 'os_name == "posix"')


def test_a_name_that_only_a_build_could_tell_is_asked_for(tmp_path):
    (tmp_path / "setup.py").write_text("setup(name='lib-' + variant())")
    with pytest.raises(ValueError, match="write NAME @"):
        with_name(".", tmp_path)
