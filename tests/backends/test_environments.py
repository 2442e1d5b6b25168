"""`apt`, `conda`, `base_image` as an axis, and free-threaded Pythons."""

import io

import docker
import pytest

from compatgrid.backends.docker.apt import read_simulation
from compatgrid.base.cache import Cache
from compatgrid.base.errors import HarnessError, NoSystemPackage
from compatgrid.model.releases import File
from compatgrid.model.settings import DEFAULT_BASE_IMAGE
from compatgrid.model.target import Platform, Target, host_platform
from compatgrid.output.changes import DiffContext, compare
from compatgrid.resolve.runtime import RuntimeSolver, SolveRequest
from compatgrid.rules.shortest import fit_rule
from tests.matrix.files import Files, one
from tests.support.index import source_tree
from tests.support.made import record
from tests.support.scripts import run_matrix, run_script

CONDA = {"as_of": "2024-06-01", "conda": ["jq>=1.7", "pygments"]}  # one runtime serves these tests


def test_a_local_cell_is_skipped_for_the_debian_packages_that_the_host_lacks(cli):
    found = run_matrix(cli, {"has": {"apt": ["dpkg", "awk"]}, "lacks": {"apt": ["dpkg", "no-such-package"]}})
    assert found.by("scenario") == {"has": "pass", "lacks": "skipped"}
    assert "lists no-such-package, which this host lacks" in found.by("scenario", "reason")["lacks"]


@pytest.mark.docker
def test_setup_and_scenarios_get_debian_packages(cli):
    hello = "import subprocess; subprocess.run(['hello'], check=True)"
    scenarios = {
        "without": hello,
        "with": {"code": hello, "apt": ["hello"], "setup": ["hello"]},
        "unknown": {"apt": ["h.llo"], "matrix": {"own": ["./own"]}},  # a pattern to apt, and met first by a build
    }
    for name, text in source_tree("own", "1.0").items():
        cli.write(f"own/{name}", text)
    cells = run_matrix(cli, scenarios, "--backend", "docker").by("scenario", None)
    assert [cell["status"] for cell in cells.values()] == ["fail", "pass", "unavailable"]
    assert "`apt`" in cells["without"]["notes"][0]
    assert "apt has no package h.llo" in cells["unknown"]["reason"]


@pytest.mark.parametrize(
    ("output", "kind", "words"),
    [
        ("E: Package 'mail' has no installation candidate", NoSystemPackage, "no package mail"),
        ("The following packages have unmet dependencies:\n a : Conflicts: b\nE: Unable", NoSystemPackage, "Conflicts"),
        ("W: Failed to fetch http://u:secret@m.test/x\nE: Unable to locate package git", HarnessError, "//m.test/x"),
        ("/bin/sh: 1: apt-get: not found", HarnessError, "has no apt"),
    ],
)
def test_only_a_package_that_apt_lacks_is_a_verdict(output, kind, words):
    with pytest.raises(kind, match=words):
        read_simulation("", output)


@pytest.mark.docker
def test_each_base_image_is_a_cell(cli):
    text = f"FROM {DEFAULT_BASE_IMAGE}\nENV MARK=1\n"
    docker.from_env().images.build(fileobj=io.BytesIO(text.encode()), tag="compatgrid-test/marked:1", rm=True)
    axis = ("--axis", f"base_image={DEFAULT_BASE_IMAGE},compatgrid-test/marked:1")
    found = run_script(cli, "import os; assert 'MARK' not in os.environ", *axis, "--backend", "docker")
    assert found.by("base_image") == {DEFAULT_BASE_IMAGE: "pass", "compatgrid-test/marked:1": "fail"}
    assert "base_image=compatgrid-test/marked:1" in cli("explain", "repro.py", "--offline").out
    assert {cell["status"] for cell in run_script(cli, "", *axis).cells} == {"skipped"}


def test_a_cell_has_the_programs_libraries_and_modules_of_conda_packages(cli, index, backend):
    index.add("pygments", "99.0")
    index.add("lib", "1.0", requires=["pygments"], code="import pygments")
    code = """
        import ctypes.util, os, shutil, subprocess, lib
        assert shutil.which("jq").startswith(os.environ["CONDA_PREFIX"])
        ctypes.CDLL(ctypes.util.find_library("onig"))
        print(lib.pygments.__version__, subprocess.check_output(["pygmentize", "-V"], text=True).split()[2])
    """
    cell = run_matrix(cli, {"s": {"code": code, "with": ["lib"], **CONDA}}).cell
    assert (cell["status"], cell["log"]) == ("pass", "2.18.0 2.18.0,\n")
    assert (cell["conda"]["jq"], cell["installed"]) == ("1.7.1", {"lib": "1.0", "pygments": "2.18.0"})


def test_conda_packages_that_cannot_be_had(cli, index):
    index.add("pygments", "99.0")
    scenarios = {
        "hidden": {**CONDA, "matrix": {"pygments": ["99.0"]}},
        "together": {**CONDA, "matrix": {"conda/oniguruma": ["none"]}},
        "no_release": {"matrix": {"conda/jq": ["0.0.1"]}},
        "too_new": {"as_of": "2023-01-01", "conda": ["jq>=1.7"]},
    }
    found = run_matrix(cli, scenarios)
    assert list(found.by("scenario").values()) == ["conflict", "conflict", "unavailable", "unavailable"]
    assert "would hide conda-forge's pygments 2.18.0" in found.by("scenario", "reason")["hidden"]
    assert "as_of 2023-01-01 rules out" in found.by("scenario", "reason")["too_new"]


def test_a_conda_axis_follows_as_of_unless_it_is_pinned(cli):
    code = "import six; assert six.__version__ < '1.17'"
    found = run_script(cli, code, "--axis", "conda/six=latest,1.17.0", "--as-of", "2024-06-01")
    assert {cell["conda"]["six"]: cell["status"] for cell in found.cells} == {"1.16.0": "pass", "1.17.0": "fail"}
    assert "latest (1.16.0)" in cli("report", "repro.py").out


def test_a_package_from_before_its_library_was_split_off_is_avoided(shared_cache):
    platform = host_platform()
    request = SolveRequest(specs=("sqlite <3.33|==3.45.1", "libsqlite 3.45.*"), platform=platform, follows_all=True)
    with Cache(shared_cache / "v1") as cache:
        solver = RuntimeSolver(cache)
        old = solver.solve(["sqlite 3.32.*", "libsqlite 3.45.*"], platform, past=True)
        assert [bound.split()[0] for bound in solver._bounds_past_splits(old)] == ["sqlite"]
        assert solver.solve_request(request).versions["sqlite"] == "3.45.1"


def test_a_diff_names_the_conda_package_that_moved():
    old, new = (
        record(status, axes={"conda/gdal": "latest"}, fields={"conda": {"gdal": "3.8.0", "proj": proj}})
        for status, proj in (("pass", "9.3.1"), ("fail", "9.4.0"))
    )
    assert list(map(str, compare([(old, new)], DiffContext()).changes[0].moves)) == ["conda/proj 9.3.1 → 9.4.0"]


def test_a_free_threaded_cell_takes_its_own_wheel_and_has_no_gil(cli, index):
    for version, abi in (("1.0", "cp314t"), ("2.0", "cp314"), ("3.0", "abi3")):
        index.add("lib", version, tag=f"cp314-{abi}-manylinux2014_x86_64.manylinux2014_aarch64")
    cell = run_script(cli, "import lib, sys; assert not sys._is_gil_enabled()", "--with", "lib", python="3.14t").cell
    assert (cell["status"], cell["installed"], cell["notes"]) == ("pass", {"lib": "1.0"}, [])


def test_the_ordinary_build_takes_no_free_threaded_wheel():
    wheel = File("a-1-cp314-cp314t-manylinux2014_x86_64.whl", "", None, None, None, None, False)
    assert Target("3.14.0", Platform("x86_64", "2.36")).best([wheel]) is None


def test_a_rule_blames_the_build_and_not_its_patch_release():
    failing = record("fail", python="3.13t", fields={"python": "3.13.1"})
    assert str(fit_rule([failing], [record(python="3.13"), record(python="3.14")]).rule) == "python=3.13t"


def test_a_package_may_be_named_like_a_setting(tmp_path):
    (cell,) = Files(tmp_path).cells(one("matrix: {Conda: [4.3.16], Apt: [1.0], base-image: [2.0]}"))
    assert (list(cell.packages), cell.uses_conda) == (["conda", "apt", "base-image"], False)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("apt: ['git; id']", "not the name of a Debian package"),
        ("apt: [git-]", "not the name of a Debian package"),
        ("conda: ['bioconda::samtools']", "not a conda-forge package"),
        ("conda: [gdal>=3.8,<4]", "quote a spec that holds a comma"),
        ("matrix: {conda/python: [3.12]}", "Python has an axis of its own"),
        ("matrix: {conda/jq: [pre]}", "not a version on conda-forge"),
        ("matrix: {base_image: ['a b']}", "not an image's name"),
        ("matrix: {python: [3.12t]}", "3.13t is the oldest"),
    ],
)
def test_bad_values_are_refused(tmp_path, text, words):
    (problem,) = Files(tmp_path).problems(one(text))
    assert words in problem
