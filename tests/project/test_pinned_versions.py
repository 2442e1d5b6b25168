"""The files that `pins_from` takes."""

import pytest

from compatgrid.project.pinned_versions import read_pins

PIPENV = '{"_meta": {}, "default": {"A": {"version": "==1"}, "g": {"git": "x"}}, "develop": {"b": {"version": "==2"}}}'
PYLOCK = "[[packages]]\nname = 'a'\nversion = '1'\n[[packages]]\nname = 'b'\nversion = '2'"


@pytest.mark.parametrize(
    ("name", "text"), [("Pipfile.lock", PIPENV), ("locked.txt", PYLOCK), ("dev.lock", "a==1\n-e .\nb==2\nc>3")]
)
def test_a_file_is_known_by_its_content(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    assert read_pins(tmp_path / name) == ["a==1", "b==2"]


@pytest.mark.parametrize(("name", "text"), [("Pipfile.lock", PIPENV[:-9]), ("uv.lock", "<<<<<<< HEAD")])
def test_a_damaged_lock_is_refused(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    with pytest.raises(ValueError, match=name):
        read_pins(tmp_path / name)
