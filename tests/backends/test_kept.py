"""What comes out of a cell: its whole log, its JUnit file, and what `keep` names."""

import os
from pathlib import Path

import pytest

from compatgrid.incell import job_log, kept
from tests.support.kept import KEEPING, SECRET, check_kept
from tests.support.scripts import run_matrix, run_script


@pytest.mark.parametrize(
    "flags",
    [
        ["--backend=local"],
        pytest.param(["--backend=docker"], marks=pytest.mark.docker),
        pytest.param(["--backend=docker", "--bake"], marks=pytest.mark.docker),
    ],
    ids=" ".join,
)
def test_the_log_the_junit_file_and_kept_files_come_out(cli, flags):
    cell = run_matrix(cli, {"keeping": KEEPING}, *flags, env={"KEY": SECRET}).cell
    check_kept(cli, cell)


def test_a_reused_result_has_its_files_and_runs_again_once_they_are_pruned(cli):
    def run():
        return run_script(cli, "print('said'); open('out.txt', 'w')", "--keep", "out.txt").cell

    first, second = run(), run()
    paths = cli("show", second["id"], "--json").json["kept_paths"]
    assert (second["cached"], second["kept"]) == (True, first["kept"])
    assert (Path(paths["log"]).read_text(), paths["junit"], os.listdir(paths["files"])) == ("said\n", None, ["out.txt"])
    assert f"whole log   {paths['log']}\nkept files  {paths['files']}\n" in cli("show", second["id"]).out

    shared, cli.cache = cli.cache, cli.folder.parent / "small"  # the shared cache must not be pruned
    (cli.cache / "v1/guards").mkdir(parents=True)
    os.renames(shared / "v1/kept" / first["kept"], cli.cache / "v1/kept" / first["kept"])
    assert cli("prune", "--max-size", "1b", "--json").json["entries"] == 1
    assert "not in this host's cache" in cli("show", second["id"]).out
    cli.cache = shared
    assert run()["cached"] is False


def test_a_capitalised_keep_is_a_package_and_its_patterns_stay_inside(cli, index):
    index.add("keep", "1.0")
    assert run_matrix(cli, {"s": {"code": "import keep", "matrix": {"Keep": ["1.0"]}}}).cell["status"] == "pass"
    refused = run_matrix(cli, {"s": {"keep": ["/etc/passwd", "a/../../b"]}})
    assert (refused.code, refused.err.count("is not within the cell's working folder")) == (2, 2)


@pytest.mark.parametrize(
    ("pattern", "names"),
    [
        ("*.png", ["a.png", "alias.png"]),
        ("**/*.png", ["a.png", "alias.png", "plots/b.png", "plots/deep/c.png"]),
        ("./plots/", ["plots/b.png", "plots/deep/c.png"]),
        ("[x].txt", ["[x].txt"]),
        ("away/*", []),
        ("away/**/secret.png", []),
        ("pipe", []),
    ],
)
def test_patterns(tmp_path, pattern, names):
    for name in ("work/a.png", "work/[x].txt", "work/plots/b.png", "work/plots/deep/c.png", "workshop/secret.png"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    work = tmp_path / "work"
    for link, target in {"alias.png": "a.png", "away": "../workshop", "plots/loop": ".."}.items():
        (work / link).symlink_to(target)
    os.mkfifo(work / "pipe")
    selection = kept.FileSelection(str(work), "/no/site")
    selection.add_matches(pattern)
    assert sorted(selection.files) == [f"files/{name}" for name in names]
    assert len(selection.notes) == (not names)


def test_files_beyond_the_limit_are_left_out_with_a_note(tmp_path):
    for name, size in {"huge": kept.MOST_BYTES + 1, "small": 1}.items():
        with (tmp_path / name).open("wb") as stream:
            stream.truncate(size)
    selection = kept.FileSelection(str(tmp_path), "/no/site")
    selection.add_matches("*")
    assert list(selection.files) == ["files/small"]
    assert selection.notes == ["`keep` left out huge: a cell keeps at most 256 MiB and 5,000 files."]


@pytest.mark.parametrize("lines", [0, 5000, 160_000, 400_000])
def test_only_the_middle_of_an_endless_log_is_lost(tmp_path, lines):
    whole, log = b"".join(b"%099d\n" % n for n in range(lines)), job_log.Log(str(tmp_path))
    for start in range(0, len(whole), 65_000):
        log.add(whole[start : start + 65_000])
    log.save(tmp_path / "saved")
    saved = (tmp_path / "saved").read_bytes()
    if lines < 400_000:
        assert saved == whole
        return
    head, _, rest = saved.partition(b"[compatgrid left out ")
    count, _, tail = rest.partition(b" bytes here]\n")
    assert whole.startswith(head) and whole.endswith(tail) and len(head) % 100 == len(tail) % 100 == 0
    assert 15 << 20 < len(saved) < 17 << 20 and len(head) + int(count.replace(b",", b"")) + len(tail) == len(whole)
