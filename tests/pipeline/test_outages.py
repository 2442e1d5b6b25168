"""When the index, the disk or the daemon fails, the cells that it hits are `error`, and nothing is spoilt."""

import os

import docker
import pytest

from compatgrid.index.http import ATTEMPTS
from tests.support.caches import seed
from tests.support.scripts import run_matrix, run_script

FAULTS = {"1": 429, "2": 500, "3": 503, "4": "stall", "5": "cut", "6": "corrupt"}


def test_the_index_is_retried_a_bounded_number_of_times(cli, index):
    for version, fault in FAULTS.items():
        index.add("lib", version)
        index.fail(rf"lib-{version}.*\.whl$", fault, times=ATTEMPTS + 1)
    index.add("lib", "7")
    index.fail("simple/lib", 503, times=1)
    arguments = ("import lib", "--axis", "lib=1,2,3,4,5,6,7")
    result = run_script(cli, *arguments, env={"COMPATGRID_HTTP_TIMEOUT": "1.5"})
    assert (result.by("lib"), result.code) == (dict.fromkeys(FAULTS, "error") | {"7": "pass"}, 3)
    assert [index.count(rf"lib-{version}.*\.whl$") for version in FAULTS] == [ATTEMPTS] * 6
    assert "digest" in result.by("lib", "reason")["6"]
    again = run_script(cli, *arguments, env={"COMPATGRID_HTTP_TIMEOUT": "1.5"})
    assert set(again.by("lib").values()) == {"pass"}, "one more fault each, which a retry gets past"


def test_a_full_disk_is_an_error_and_leaves_a_sound_store_and_sound_records(cli, index, small_disk):
    disk = small_disk(400)
    cli.cache = seed(disk / "cache", cli.cache, installed=True)
    index.add("small", "1.0")
    index.add("large", "1.0", files={"large/weights": os.urandom(30 * 1024**2)})
    fill = "import sys\nopen(sys.prefix + '/scratch', 'wb').write(bytes(30 * 1024**2))"
    scenarios = {"small": {"with": ["small"]}, "large": {"code": "import large", "with": ["large"]}, "writes": fill}
    arguments = ("--results", disk / "results", "-j", "1")
    assert run_matrix(cli, scenarios, "small", *arguments).code == 0

    def leave(megabytes):
        (disk / "ballast").unlink(missing_ok=True)
        free = os.statvfs(disk)
        with (disk / "ballast").open("wb") as ballast:
            os.posix_fallocate(ballast.fileno(), 0, free.f_bavail * free.f_frsize - megabytes * 1024**2)

    leave(10)
    for name, cause in {"large": "No space left", "writes": "disk is full"}.items():
        result = run_matrix(cli, scenarios, name, *arguments)
        assert (result.cell["status"], cause in result.cell["reason"], result.code) == ("error", True, 3)
    leave(0)
    result = run_matrix(cli, scenarios, *arguments)
    assert (result.code, "No space left" in result.err) == (3, True)
    (disk / "ballast").unlink()
    result = run_matrix(cli, scenarios, *arguments)
    assert (result.code, result.by("scenario", "cached")) == (0, {"small": True, "large": False, "writes": False})
    assert "damaged" not in result.err


def test_two_runs_and_a_prune_share_a_cache_and_a_results_folder(cli, index, cold_cache):
    for version in "1234":
        index.add("lib", version, requires=["built"])
    index.add("built", "1.0", sdist=True)
    cli.write("repro.py", "import built, lib, time; time.sleep(0.5); assert lib.__version__ != '2'")
    arguments = ("run", "repro.py", "--axis", "python=3.11", "--axis", "lib=1,2,3,4", "--json", "--rerun", "-j", "1")
    runs = [cli.start(*arguments) for _ in range(2)]
    while any(run.poll() is None for run in runs):
        assert cli("prune", "--all").code == 0
    for run in runs:
        assert cli.finish(run).by("lib") == {"1": "pass", "2": "fail", "3": "pass", "4": "pass"}
    assert cli("report", "--json").by("lib") == {"1": "pass", "2": "fail", "3": "pass", "4": "pass"}


@pytest.fixture
def two_releases(index):
    for version in "12":
        index.add("lib", version, files={"lib/weights": os.urandom(2 * 1024**2)})


def stored_wheels(cache):
    return [path for path in (cache / "wheels").iterdir() if path.is_dir()]


def test_prune_frees_by_age_unless_it_is_a_dry_run(cli, two_releases, own_cache):
    assert run_script(cli, "", "--axis", "lib=1,2").code == 0
    old, recent = stored_wheels(own_cache)
    os.utime(old, (0, 0))
    assert cli("prune", "--dry-run", "--json").json["entries"] == 1
    assert "Freed 2 MB: 1 in the cache" in cli("prune", "--older-than", "7d").err
    assert stored_wheels(own_cache) == [recent]


@pytest.mark.docker
def test_prune_by_size_frees_images_too_and_only_what_is_ours(cli, two_releases, cold_cache):
    assert run_script(cli, "", "--axis", "lib=1", "--backend", "docker", "--bake").code == 0
    theirs = [cold_cache.parent / "notes.txt", cold_cache / "wheels" / "notes.txt"]
    for path in theirs:
        path.write_text("not ours")
    tags = []
    for note in (cold_cache / "images").iterdir():
        tag = note.read_text().split('"')[1]
        if "/runtime:" in tag:
            note.unlink()  # the runtime's image serves the other tests too
        else:
            tags.append(tag)

    assert cli("prune", "--max-size", "0", "--json").json["images"] == len(tags)
    images = docker.from_env().images
    assert not stored_wheels(cold_cache)
    assert not any(images.list(tag) for tag in tags)
    assert images.list("debian:bookworm-slim")
    assert all(path.exists() for path in theirs)
