"""A folder comes out of a bundle as it went in."""

import os

import pytest

from compatgrid.backends.bundle.archive import PartWriter, write_program
from compatgrid.base.cache import Cache
from compatgrid.standalone.parts import Parts


@pytest.fixture
def unpacked(tmp_path):
    (tmp_path / "private").write_text("the host's")
    folder = tmp_path / "files"
    (folder / "empty").mkdir(parents=True)
    (folder / "__pycache__").mkdir()
    (folder / "__pycache__/fixture.pyc").touch()
    (folder / "outside").symlink_to(tmp_path / "private")
    with Cache(tmp_path / "cache") as cache:
        writer = PartWriter(cache)
        writer.add("files", lambda: folder)
        write_program(tmp_path / "job.pyz", writer.files(), b"{}")
    return Parts(tmp_path / "job.pyz", writer.index(), tmp_path).get("files")


def test_a_link_stays_a_link(unpacked, tmp_path):
    assert (unpacked / "outside").readlink() == tmp_path / "private"


def test_an_empty_folder_is_kept(unpacked):
    assert os.listdir(unpacked / "empty") == []


def test_no_file_is_dropped_for_its_name(unpacked):
    assert (unpacked / "__pycache__/fixture.pyc").exists()
