"""The file of outcomes grows by appending, and is whole at every moment."""

import os
import shutil
import zipfile

import pytest

from compatgrid.standalone import outcomes_file as outcomes
from compatgrid.standalone.outcomes_file import KEPT, OutcomesFile, extract_kept, read_outcomes


class Killed(BaseException):
    pass


def entry(work, name):
    (work / KEPT / name).mkdir(parents=True)
    (work / KEPT / name / "log.txt").write_text(name)
    return {"cell": name, "answers": [{"kept_folder": name}]}


def cells_in(path):
    return list(read_outcomes(path)[1])


@pytest.mark.parametrize("has_links", [True, False])
def test_every_entry_is_there_as_soon_as_it_is_added(tmp_path, monkeypatch, has_links):
    if not has_links:
        monkeypatch.setattr(outcomes, "try_link", lambda *_: False)
    path = tmp_path / "outcomes.zip"
    file = OutcomesFile(path, b"manifest", tmp_path)
    for count, name in enumerate("abcd", 1):
        file.add(entry(tmp_path, name))
        assert cells_in(path) == list("abcd")[:count]
    for name in "abcd":
        extract_kept(path, name, tmp_path / name)
        assert (tmp_path / name / "log.txt").read_text() == name


def test_the_file_is_copied_once_however_many_cells_there_are(tmp_path, monkeypatch):
    copies = []
    copy = shutil.copyfile
    monkeypatch.setattr(shutil, "copyfile", lambda *paths: copies.append(copy(*paths)))
    file = OutcomesFile(tmp_path / "outcomes.zip", b"manifest", tmp_path)
    for name in "abcdef":
        file.add(entry(tmp_path, name))
    assert len(copies) == 1


@pytest.mark.parametrize(("owner", "step"), [(zipfile.ZipFile, "write"), (os, "fsync"), (os, "replace")])
def test_a_kill_while_an_entry_is_added_loses_no_earlier_one(tmp_path, monkeypatch, owner, step):
    def kill(*_):
        raise Killed

    path = tmp_path / "outcomes.zip"
    file = OutcomesFile(path, b"manifest", tmp_path)
    file.add(entry(tmp_path, "a"))
    file.add(entry(tmp_path, "b"))
    with monkeypatch.context() as patch, pytest.raises(Killed):
        patch.setattr(owner, step, kill)
        file.add(entry(tmp_path, "c"))
    assert cells_in(path) == ["a", "b"]

    OutcomesFile(path, b"manifest", tmp_path).add(entry(tmp_path, "d"))
    assert cells_in(path) == ["a", "b", "d"]


def test_a_link_among_the_kept_files_is_not_followed(tmp_path):
    (tmp_path / "private").write_text("the host's")
    added = entry(tmp_path, "a")
    (tmp_path / KEPT / "a/link").symlink_to(tmp_path / "private")
    OutcomesFile(tmp_path / "outcomes.zip", b"manifest", tmp_path).add(added)
    assert f"{KEPT}/a/link" not in zipfile.ZipFile(tmp_path / "outcomes.zip").namelist()


def test_a_host_that_cannot_run_a_cell_does_not_undo_its_outcome(tmp_path):
    file = OutcomesFile(tmp_path / "outcomes.zip", b"manifest", tmp_path)
    file.add(entry(tmp_path, "a"))
    file.add({"cell": "a", "no_card": "no nvidia-smi on PATH"})
    assert "answers" in read_outcomes(tmp_path / "outcomes.zip")[1]["a"]


@pytest.fixture
def written(tmp_path):
    """A file of outcomes with the cells a and b."""
    path = tmp_path / "outcomes.zip"
    file = OutcomesFile(path, b"manifest", tmp_path)
    for name in "ab":
        file.add(entry(tmp_path, name))
    file.close()
    return path


def test_a_later_run_of_a_cell_replaces_the_earlier(written, tmp_path):
    OutcomesFile(written, b"manifest", tmp_path).add({"cell": "a", "answers": ["later"]})
    assert read_outcomes(written)[1]["a"]["answers"] == ["later"]


def test_a_kept_folder_leaves_the_disk_once_both_copies_have_it(written, tmp_path):
    assert os.listdir(tmp_path / KEPT) == ["b"]


def test_no_spare_copy_is_left(written, tmp_path):
    assert not list(tmp_path.glob(".*"))


def test_a_file_that_is_cut_short_anywhere_is_refused(written):
    whole = written.read_bytes()
    for length in range(0, len(whole), 7):
        written.write_bytes(whole[:length])
        with pytest.raises(ValueError):
            read_outcomes(written)


def test_an_entry_with_a_changed_bit_is_refused(written):
    data = bytearray(written.read_bytes())
    name = b"outcomes/000001.json"
    data[data.index(name) + len(name) + 5] ^= 1
    written.write_bytes(data)
    with pytest.raises(ValueError):
        read_outcomes(written)


@pytest.mark.parametrize("name", ["missing", "..", ""])
def test_kept_files_that_no_bundle_wrote_are_refused(written, tmp_path, name):
    with pytest.raises(ValueError, match="no bundle wrote"):
        extract_kept(written, name, tmp_path / "target")
