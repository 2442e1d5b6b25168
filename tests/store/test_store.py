"""The store keeps each wheel and its bytecode once, and mends what is damaged."""

import os
import shutil

from compatgrid.base.cache import Cache
from compatgrid.store.sealed import sealed
from tests.support.caches import seed
from tests.support.scripts import run_script

CHECK = "import lib; assert (lib.__version__, lib.ANSWER) == ('1.0', 42)"


def test_releases_with_files_of_equal_size_never_share_bytecode(cli, index):
    for version in ("3.3", "3.4"):
        index.add("lib", version)
    code = "import importlib.metadata as m, lib; assert lib.__version__ == m.version('lib')"
    code += "; import os; print(os.stat(lib.__cached__).st_nlink > 1)"
    run_script(cli, code, "--axis", "lib=3.3")
    result = run_script(cli, code, "--axis", "lib=3.3,3.4", "--rerun")
    assert result.by("lib") == {"3.3": "pass", "3.4": "pass"}
    assert set(result.by("lib", "log").values()) == {"True\n"}, "each ran from its own bytecode in the store"


def test_each_of_a_cells_packages_gets_its_bytecode(cli, index):
    for name in ("one", "two", "three"):
        index.add(name, "1.0")
    code = "import one, two, three, os; print([os.stat(m.__cached__).st_nlink > 1 for m in (one, two, three)])"
    result = run_script(cli, code, "--with=one", "--with=two", "--with=three", "--axis", "env.N=1,2", "-j", "1")
    assert result.by("env.N", "log")["2"] == "[True, True, True]\n"


def test_shared_bytecode_does_not_hide_a_warning_of_the_compiler(cli, index):
    index.add("lib", "1.0", code="PATTERN = '\\d'")
    run_script(cli, "import lib", "--axis", "lib=1.0")
    result = run_script(cli, "import lib", "--axis", "lib=1.0", "--axis", "env.PYTHONWARNINGS=default,error")
    assert result.by("env.PYTHONWARNINGS") == {"default": "pass", "error": "fail"}


def overwrite(path):
    path.chmod(0o644)
    path.write_bytes(b"#" * path.stat().st_size)


def cut_short(path):
    path.write_bytes(path.read_bytes()[:4096])


def test_a_damaged_cache_mends_itself(cli, index, own_cache):
    index.add("lib", "1.0", code="ANSWER = 42")

    def status():
        return run_script(
            cli, f"import csv; csv.reader; {CHECK}", "--with", "lib", "--as-of", "2021-01-01", "--rerun"
        ).cell["status"]

    assert [status(), status()] == ["pass", "pass"]
    damages = [
        ("wheels/*/files/**/__init__.py", overwrite),
        ("wheels/*/files/**/__init__.py", os.unlink),
        ("wheels/*/manifest.json", overwrite),
        ("wheels/*/files", shutil.rmtree),
        ("bytecode/**/*.pyc", overwrite),
        ("runtimes/*/lib/python3.11/__pycache__/csv.cpython-311.pyc", cut_short),
        ("runtimes/*/lib/python3.11/csv.py", overwrite),
    ]
    for pattern, damage in damages:
        damage(next(own_cache.glob(pattern)))
        assert status() == "pass", pattern
    for kind in ("locks", "runtime-locks", "pages", "metadata", "imports"):
        for path in (own_cache / kind).iterdir():
            overwrite(path)
    assert status() == "pass"


def test_a_damaged_build_or_source_mends_itself(cli, index, own_cache):
    index.add("lib", "1.0", sdist=True, code="ANSWER = 42")
    arguments = (CHECK, "--with", "lib", "--as-of", "2021-01-01", "--rerun")
    run_script(cli, *arguments)
    overwrite(next(own_cache.glob("outputs/*/files/*.whl")))
    next(own_cache.glob("sources/**/pyproject.toml")).unlink()
    shutil.rmtree(own_cache / "wheels")
    assert run_script(cli, *arguments).cell["status"] == "pass"


def test_a_wheel_is_fetched_once_and_kept_once(cli, index, own_cache):
    index.add("lib", "1.0", files={"lib/weights": os.urandom(1024**2)})
    assert run_script(cli, "import lib", "--with", "lib", "--axis", "env.N=1,2,3,4,5,6", "-j", "4").code == 0
    assert index.count(r"\.whl$") == 1
    assert [path.name for path in own_cache.rglob("*") if path.name.startswith(("lib-1.0-", "weights"))] == ["weights"]
    assert list((own_cache / "scratch").iterdir()) == []


def test_a_wheel_whose_paths_leave_its_folder_is_refused(cli, index, tmp_path):
    index.add("lib", "1", files={"../" * 20 + f"{tmp_path}/escaped": ""})
    index.add("lib", "2", files={f"{tmp_path}/escaped": ""})
    index.add("lib", "3", scripts={"../" * 20 + f"{tmp_path}/escaped": "lib:main"})
    result = run_script(cli, "", "--axis", "lib=1,2,3")
    assert all(cell["status"] == "error" and "is not a valid wheel" in cell["reason"] for cell in result.cells)
    assert not (tmp_path / "escaped").exists()


def test_the_cache_may_lie_on_another_file_system_with_spaces_in_its_path(cli, index, backend, small_disk):
    cli.add_public_index()
    cli.cache = seed(small_disk(1024) / "my cäche", cli.cache, installed=False)
    cli.write("fast/fast.c", 'void *PyInit_fast(void) { return 0; }\n#include "patchlevel.h"')
    cli.write(
        "fast/setup.py", "from setuptools import *; setup(name='fast', ext_modules=[Extension('fast', ['fast.c'])])"
    )
    index.add("tool", "1.0", code="def main(): pass", scripts={"tool": "tool:main"})
    code = "import subprocess; subprocess.run('tool', check=True)"
    cell = run_script(cli, code, "--with", "tool", "--axis", "fast=./fast", "--as-of", "2024-01-01").cell
    assert cell["status"] == "pass", cell["reason"] or cell["log"]


def test_a_read_only_folder_is_stored_so_that_its_owner_can_remove_it(tmp_path):
    with Cache(tmp_path) as cache:
        entry = sealed(cache, "outputs", "0" * 64, lambda folder: (folder / "locked").mkdir(0o500))
    assert (entry.files / "locked").stat().st_mode & 0o777 == 0o755


def test_what_one_release_imported_is_compiled_for_the_next(cli, index):
    for version in ("4.1", "4.2"):
        index.add("lib", version, files={"lib/same.py": "def f(): pass", "lib/other.py": f"VERSION = '{version}'"})
    code = """
import os, lib, lib.same, lib.other
assert lib.other.VERSION == lib.__version__ and lib.same.f.__code__.co_filename == lib.same.__file__
print(*(os.stat(module.__cached__).st_nlink > 1 for module in (lib.same, lib.other)))
"""
    run_script(cli, code, "--axis", "lib=4.1")
    result = run_script(cli, code, "--axis", "lib=4.1,4.2", "--rerun", "-j", "1")
    assert result.by("lib", "log") == {"4.1": "True True\n", "4.2": "True True\n"}


def test_the_standard_library_comes_with_bytecode_that_python_accepts(cli, backend):
    code = """
import importlib.util, os, pathlib, struct
for source in pathlib.Path(os.__file__).parent.glob("*.py"):
    stamp = pathlib.Path(importlib.util.cache_from_source(source)).read_bytes()[8:16]
    assert stamp == struct.pack("<II", int(source.stat().st_mtime), source.stat().st_size), source
"""
    assert run_script(cli, code).cell["status"] == "pass"


def test_a_python_is_never_installed_from_a_package_that_is_damaged(cli, cold_cache):
    assert run_script(cli, "").code == 0
    (source,) = cold_cache.glob("conda/python-*/lib/python3.11/colorsys.py")
    source.write_text("raise SystemExit('damaged')")
    shutil.rmtree(cold_cache / "runtimes")
    assert run_script(cli, "import colorsys").cell["status"] == "pass"
