"""The bundle's program: what it refuses, and how it goes on from an earlier run."""

import zipfile

import pytest

from compatgrid.standalone.bundle import (
    CannotRun,
    cells_left,
    check_platform,
    earlier_entries,
    run_cell,
    summary,
    work_folder,
)
from compatgrid.standalone.outcomes_file import OutcomesFile
from tests.standalone.made_bundle import MadeBundle, launch

PYTHON = {"version": "3.11.9", "free_threaded": False, "packages": {"vendor": {"version": "1.0"}}}
HOST = {
    "machine": "x86_64",
    "glibc": "2.28",
    "software": "a",
    "variables": {},
    "python": PYTHON,
    "debian_packages": ["git"],
    "no_card": "no nvidia-smi on PATH",
}
REUSABLE = {"inputs": "same", "answers": [{"is_reusable": True}]}


def flip(data, position):
    return data[:position] + bytes([data[position] ^ 1]) + data[position + 1 :]


def flip_in_member(data, name):
    """The first mention of a member's name is in its header, just before its content."""
    return flip(data, data.index(name, data.index(b"compatgrid/__init__.py")) + len(name) + 50)


DAMAGES = {
    "cut in the parts": lambda data: data[:1000],
    "cut in the program": lambda data: data[:-1000],
    "a changed part": lambda data: flip(data, 300),
    "changed code": lambda data: flip_in_member(data, b"standalone/bundled_cells.py"),
    "a changed manifest": lambda data: flip_in_member(data, b"manifest.json"),
}


@pytest.mark.parametrize("damage", DAMAGES)
def test_a_damaged_bundle_says_so_and_writes_nothing(tmp_path, damage):
    bundle = MadeBundle(tmp_path, {"a": launch()})
    bundle.path.write_bytes(DAMAGES[damage](bundle.path.read_bytes()))
    done = bundle.run()
    assert done.returncode
    assert "copy it again" in done.stderr.lower()
    assert not bundle.outcomes.exists()


def test_a_bundle_for_another_platform_exits_with_2(tmp_path):
    done = MadeBundle(tmp_path, {"a": launch()}, glibc="2.99").run()
    assert done.returncode == 2
    assert "with glibc 2.99, and this host is" in done.stderr


def test_a_cell_that_was_settled_by_pack_does_not_run(tmp_path):
    bundle = MadeBundle(tmp_path, {"settled": None, "open": launch()})
    assert bundle.run().returncode == 0
    assert list(bundle.entries()) == ["open"]


def test_a_second_run_repeats_only_the_cell_whose_variable_has_changed(tmp_path):
    bundle = MadeBundle(tmp_path, {"plain": launch(), "keyed": launch(passed=["KEY"])})
    bundle.run(KEY="one")
    first = bundle.entries()
    bundle.run(KEY="two")
    assert [name for name, entry in bundle.entries().items() if entry != first[name]] == ["keyed"]


@pytest.mark.parametrize("here", [{"machine": "aarch64"}, {"glibc": "2.9"}, {"glibc": None}])
def test_another_processor_or_an_older_glibc_is_refused(here):
    with pytest.raises(CannotRun, match=r"it was packed for x86_64 with glibc 2\.28"):
        check_platform(HOST, HOST | here)


def test_a_newer_glibc_will_do():
    assert check_platform(HOST, HOST | {"glibc": "2.100"}) is None


@pytest.mark.parametrize(
    ("entry", "runs_again"),
    [
        (REUSABLE, False),
        (REUSABLE | {"inputs": "other"}, True),
        (REUSABLE | {"answers": [{"is_reusable": True}, {"is_reusable": False}]}, True),
        ({"inputs": "same", "no_card": "no nvidia-smi on PATH"}, True),
        ({"inputs": "same", "problem": "the disk is full"}, True),
    ],
)
def test_which_earlier_entries_run_again(entry, runs_again):
    left = cells_left({"a": {"is_reusable": True}}, {"a": entry}, {"a": "same"})
    assert ("a" in left) == runs_again


def test_cells_that_never_ran_come_first():
    launches = {name: {"is_reusable": False} for name in "abc"}
    assert list(cells_left(launches, {"a": REUSABLE}, dict.fromkeys("abc", "same"))) == ["b", "c", "a"]


def test_the_outcomes_of_another_bundle_are_not_added_to(tmp_path):
    OutcomesFile(tmp_path / "outcomes.zip", b"another", tmp_path)
    with pytest.raises(CannotRun, match="outcomes of another bundle"):
        earlier_entries(tmp_path / "outcomes.zip", b"ours")


def test_nor_is_a_zip_of_the_users(tmp_path):
    with zipfile.ZipFile(tmp_path / "outcomes.zip", "w") as archive:
        archive.writestr("notes.txt", "mine")
    with pytest.raises(CannotRun, match="holds no outcomes"):
        earlier_entries(tmp_path / "outcomes.zip", b"ours")


def test_two_runs_cannot_write_one_file(tmp_path):
    with work_folder(tmp_path / "outcomes.zip", None) as folder:
        (folder / "in use").touch()
        with pytest.raises(CannotRun, match="another run is writing"), work_folder(tmp_path / "outcomes.zip", None):
            pass
        assert (folder / "in use").exists()


def test_what_a_killed_run_left_is_removed(tmp_path):
    (tmp_path / ".outcomes.zip.work/cell").mkdir(parents=True)
    with work_folder(tmp_path / "outcomes.zip", None) as folder:
        assert list(folder.iterdir()) == []
    assert list(tmp_path.iterdir()) == []


def test_a_link_in_place_of_the_work_folder_is_not_followed(tmp_path):
    precious = tmp_path / "mine/precious"
    precious.mkdir(parents=True)
    (tmp_path / ".outcomes.zip.work").symlink_to(precious.parent)
    with pytest.raises(CannotRun, match="is a link"), work_folder(tmp_path / "outcomes.zip", None):
        pass
    assert precious.exists()


@pytest.mark.parametrize(
    ("changes", "here", "reason"),
    [
        ({"apt": ["git", "ffmpeg"]}, {}, "this host lacks ffmpeg"),
        ({"device": "cuda"}, {}, "no nvidia-smi on PATH"),
        ({}, {"python": None, "no_python": "there is no python3"}, "survey: there is no python3;"),
        ({}, {"python": PYTHON | {"free_threaded": True}}, "survey: Python is 3.11.9t, not 3.11.9;"),
        ({}, {"python": PYTHON | {"packages": {}}}, "survey: vendor is absent, not 1.0;"),
        ({}, {"python": PYTHON | {"packages": {name: {"version": "1"} for name in "abcdef"}}}, ", and 2 more;"),
    ],
)
def test_a_cell_that_cannot_run_here_says_why(changes, here, reason):
    entry = run_cell("a", launch(**changes), None, HOST, HOST | here)
    assert summary(entry).startswith("not run: ")
    assert reason in summary(entry)
