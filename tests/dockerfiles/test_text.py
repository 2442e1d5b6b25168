"""What a Dockerfile says for a given cell and lock, and the digest by which it goes out of date."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from uv import find_uv_bin

from compatgrid.backends.docker.quoting import printf_format
from compatgrid.base.errors import Unrunnable
from compatgrid.dockerfiles import checkouts, install_packages
from compatgrid.dockerfiles.freshness import inputs_of
from compatgrid.dockerfiles.rendered import cell_dockerfile, minimal_dockerfile, refusal
from compatgrid.matrix.expand import Selection, expand
from compatgrid.matrix.load import load_matrix
from compatgrid.resolve.catalog import open_catalog
from tests.support.made import record
from tests.support.scripts import write_matrix

IMAGES = Path(__file__).parents[2] / "images"
TOKEN = "Q7wErTy9UiOpAsDf3GhJkLzXcV"
COMMIT = "0123456789" * 4


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("COMPATGRID_CACHE", str(tmp_path / "cache"))


def cell_of(cli, section):
    write_matrix(cli, {"bug": section})
    with open_catalog() as catalog:
        (cell,) = expand(load_matrix(cli.folder / "matrix.yaml"), Selection(), catalog)
    return cell


def lock(installed, **fields):
    return record(also=installed, fields={"locked": tuple(installed), **fields})


def run_instructions(text, starting_with, folder, env=None):
    """Runs those RUN instructions in a folder, as Docker joins their lines. Returns how the last one ended."""
    for instruction in text.replace("\\\n", "").split("\n"):
        if instruction.startswith(tuple(f"RUN {start}" for start in starting_with)):
            script = instruction.removeprefix("RUN ")
            done = subprocess.run(script, shell=True, cwd=folder, env=env, capture_output=True, text=True)
    return done


def test_this_repositorys_files_fit_on_a_screen():
    files = [path.read_text().splitlines() for path in IMAGES.iterdir()]
    assert max(map(len, files)) <= 48
    assert max(len(line) for lines in files for line in lines) <= 110


def test_this_repositorys_files_name_only_conda_forge():
    text = "".join(path.read_text() for path in IMAGES.iterdir())
    assert set(re.findall(r"https?://([\w.-]+)", text)) == {"conda.anaconda.org"}


def test_only_pytorchs_own_packages_come_from_its_index(cli):
    cell = cell_of(cli, {"with": ["torch"], "torch_backend": "cu126"})
    text = cell_dockerfile(cell, lock({"filelock": "1.0", "torch": "2.6.0+cu126"})).replace("\\\n", "")
    (line,) = (line for line in text.splitlines() if "download.pytorch.org" in line)
    assert line.split()[-3:] == [
        "--index",
        '"${TORCH_INDEX:-https://download.pytorch.org/whl}/cu126"',
        "torch==2.6.0+cu126",
    ]
    assert re.search(r"^ARG .*TORCH_INDEX", text, re.MULTILINE)


def test_a_package_of_another_index_needs_an_argument(cli):
    cell = cell_of(cli, {"with": ["lib"], "indexes": {"below": "https://me:hunter2@private.test/simple"}})
    text = cell_dockerfile(cell, lock({"lib": "1.0", "below": "2.0"}))
    assert '--index "${INDEX_BELOW:?give this address with --build-arg}" below==2.0\n' in text
    assert "private.test" not in text


def test_a_wheels_address_is_an_argument(cli):
    cell = cell_of(cli, {"matrix": {"lib": [f"https://a.test/{TOKEN}/lib-1.0-py3-none-any.whl#sha256=00"]}})
    text = cell_dockerfile(cell, lock({"lib": "1.0"}))
    assert """'lib @ '"${URL_LIB:?give this address with --build-arg}"'#sha256=00'""" in text
    assert TOKEN not in text


def test_a_repository_is_pinned_to_its_commit_and_loses_its_login(cli):
    cell = cell_of(cli, {"matrix": {"lib": ["git+https://me:hunter2@example.test/lib.git@main"]}})
    text = cell_dockerfile(cell, lock({"lib": "1.0"}, built_from={"lib": f"commit:{COMMIT}"}))
    assert f"'lib @ git+https://example.test/lib.git@{COMMIT}'" in text


def test_a_sibling_comes_from_the_project_and_not_from_the_index(cli):
    cli.write("pyproject.toml", "[project]\nname = 'mine'\n[tool.uv.sources]\nhelper = {path = 'helper'}")
    cli.write("helper/pyproject.toml", "[project]\nname = 'helper'")
    cell = cell_of(cli, {"matrix": {"mine": ["."]}})
    text = cell_dockerfile(cell, lock({"mine": "1", "helper": "1"}, built_from={"mine": "tree:1", "helper": "tree:2"}))
    assert "'helper @ file:///src/helper/helper'" in text
    assert str(cli.folder) not in text


def test_a_path_outside_the_project_is_refused(cli):
    (cli.folder.parent / "outside").mkdir()
    cell = cell_of(cli, {"matrix": {"lib": ["../outside"]}})
    with pytest.raises(Unrunnable, match="lib is outside the matrix file's folder"):
        cell_dockerfile(cell, lock({"lib": "1.0"}))


def test_a_refusal_fails_with_its_reason(cli):
    reason = "it's `a` $reason; " * 10 + "that is long"
    done = run_instructions(refusal(cell_of(cli, ""), reason), ["echo"], cli.folder)
    assert (done.returncode, done.stderr) == (1, reason + "\n")


def test_uv_checks_the_hashes_that_a_requirements_file_lists(cli, index, monkeypatch):
    index.add("lib", "1.0")
    cli.write("r.txt", f"lib==1.0 --hash=sha256:{'0' * 64}")
    monkeypatch.setattr(install_packages, "HASHES", "hashes.txt")
    text = cell_dockerfile(cell_of(cli, {"with": ["-r r.txt"]}), lock({"lib": "1.0"}))
    env = {"PATH": os.path.dirname(find_uv_bin()), "UV_DEFAULT_INDEX": index.url, "UV_NO_CACHE": "1"}
    text = f"RUN uv venv --python {sys.executable} .venv\n{text}"
    done = run_instructions(text, [f"uv venv --python {sys.executable}", "echo lib", "uv pip"], cli.folder, env)
    assert "Hash mismatch" in done.stderr


@pytest.mark.parametrize("text", ["", "a\n\n# b \\\n", "it's \"$(id)\"\n'x'\r\n\t-n 100% ##[error]", "é\u2028\x1b7\n"])
def test_a_minimal_dockerfile_holds_a_file_exactly(cli, tmp_path, text):
    (cli.folder / "-data").write_bytes(text.encode())
    dockerfile = minimal_dockerfile(cell_of(cli, {"command": ["true"], "files": ["-data"]}), lock({})).text
    run_instructions(dockerfile, ["printf"], tmp_path)
    assert (tmp_path / "-data").read_bytes() == text.encode()
    assert "##[" not in dockerfile


@pytest.mark.parametrize("text", ["-n 100% \\n\\", "'$(id)' `id`\n\n# ##[error]\r\n", "é\u2028\x1b7\t"])
def test_printf_writes_any_text_from_one_line(text):
    line = f"printf {printf_format(text)}"
    assert (line.isprintable(), "##[" in line) == (True, False)
    assert subprocess.run(line, shell=True, capture_output=True).stdout.decode() == text


@pytest.mark.parametrize(("checkout", "installed"), [("lib", "lib"), ("src/lib", "lib"), ("src/space/a", "space/a")])
def test_a_checkout_gives_way_to_the_installed_package_and_keeps_its_tests(cli, monkeypatch, checkout, installed):
    own = ["__init__.py", "added.py", "test/client.py", "sub/tests/test_a.py", "sub/tests/data.txt"]
    files = [*(f"{checkout}/{name}" for name in own), "helpers/__init__.py"]
    for name in files:
        cli.write(f"work/{name}", "own")
    for name in ("__init__.py", "test/client.py"):
        cli.write(f"site/{installed}/{name}", "released")
    monkeypatch.setattr(checkouts, "SITE", str(cli.folder / "site"))
    text = "\n".join(checkouts.replace_checkouts(files, None, {"lib"}))
    run_instructions(text, ["if"], cli.folder / "work")
    found = [path.read_text() if path.exists() else None for path in (cli.folder / "work" / name for name in files)]
    assert found == ["released", None, "released", "own", "own", "own"]


def test_a_script_that_is_named_like_a_package_runs_under_another_name(cli):
    text = cell_dockerfile(cell_of(cli, ""), lock({"bug": "1.0"}))
    assert "RUN mv -- scenarios/bug.py scenarios/bug_scenario.py\n" in text
    assert '"python", "scenarios/bug_scenario.py"]' in text


PROJECT = {"with": ["-r r.txt"], "pins_from": ["pins.txt"], "files": ["*.csv"], "matrix": {"mine": ["."]}}
FILES = {"r.txt": "lib", "pins.txt": "lib==1", "a.csv": "", "pyproject.toml": "[project]\nname = 'mine'\n"}


def digest_after(cli, settings=None, files=None):
    for name, text in (FILES | (files or {})).items():
        cli.write(name, text)
    return inputs_of(cell_of(cli, PROJECT | (settings or {})), [])


@pytest.mark.parametrize(
    "settings",
    [
        {"as_of": "2024-01-01"},
        {"resolution": "lowest-direct"},
        {"conda": ["ffmpeg"]},
        {"apt": ["git"]},
        {"env": {"A": "1"}},
        {"timeout": 5},
        {"network": True},
        {"setup": ["true"]},
        {"indexes": {"lib": "https://a.test/simple"}},
        {"writer": {"command": ["true"]}},
    ],
    ids=lambda settings: next(iter(settings)),
)
def test_a_setting_outdates_a_file(cli, settings):
    assert digest_after(cli) != digest_after(cli, settings=settings)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("r.txt", "lib<2"),
        ("pins.txt", "lib==2"),
        ("b.csv", ""),
        ("pyproject.toml", "[project]\nname = 'mine'\ndependencies = ['lib']\n"),
    ],
)
def test_a_file_of_the_project_outdates_a_file(cli, name, text):
    assert digest_after(cli) != digest_after(cli, files={name: text})


@pytest.mark.parametrize(
    ("name", "text"), [("a.csv", "1,2"), ("mine.py", "pass"), ("pyproject.toml", "[project]\r\nname = 'mine'\r\n")]
)
def test_what_a_build_copies_anyway_outdates_nothing(cli, name, text):
    assert digest_after(cli) == digest_after(cli, files={name: text})


def test_conda_packages_are_pinned_to_their_builds_and_no_pip_is_added(cli):
    conda = {"python": "3.11.7", "setuptools": "70.0"}
    locked = lock({}, conda=conda, runtime="python=3.11.7=h1_cpython\nsetuptools=70.0=py_0")
    text = cell_dockerfile(cell_of(cli, {"conda": ["setuptools"]}), locked)
    assert "--no-deps python=3.11.7=h1_cpython" in text
    assert "micromamba remove -y -p /opt/runtime --force pip wheel\n" in text
