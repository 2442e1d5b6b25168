"""Nothing that one cell writes reaches another."""

import os
import subprocess

import pytest

from compatgrid.standalone.folders import merge_into, remove_tree
from compatgrid.standalone.relocate import files_naming, relocate
from tests.support.scripts import run_matrix, run_script, system

# Each cell must find every file as it was installed, and then spoils it.
SPOILS = """
import os, pathlib, shutil, sqlite3, ssl, sys, lib

package, data = pathlib.Path(lib.__path__[0]), pathlib.Path(os.environ["COMPATGRID_DATA"])
old_files = [package / "settings.txt", data / "weights"]
new_files = [package / "cache.db", pathlib.Path(sys.prefix, "left"), pathlib.Path.home() / "left"]
if os.access(sys.base_prefix, os.W_OK):  # a container's Python is read-only
    certificates = pathlib.Path(ssl.get_default_verify_paths().openssl_cafile).resolve()
    assert certificates.is_relative_to(os.path.realpath(sys.base_prefix)), certificates
    old_files += [certificates, pathlib.Path(shutil.__file__)]
    new_files += [pathlib.Path(sys.base_prefix, "tool.conf")]

for path in old_files:
    assert "#spoiled" not in path.read_text(), path
    shutil.copy2(path, "backup")
    shutil.copy2("backup", path)  # which only the file's owner may do
    with path.open("a") as stream:
        stream.write("#spoiled")
for path in new_files:
    assert not path.exists(), path
    sqlite3.connect(path).execute("create table left_here(a)")
assert os.readlink(data / "link") == "weights"
os.rename(data / "empty", data / "renamed")
os.unlink(lib.__file__)
"""
SETUP = ["sh", "-c", "cd $COMPATGRID_DATA && echo 1 > weights && mkdir empty && ln -s weights link"]


@pytest.mark.parametrize("way", ["local", "copy", pytest.param("docker", marks=pytest.mark.docker)])
def test_a_cell_may_change_all_that_it_has_and_the_next_sees_none_of_it(cli, index, way):
    index.add("lib", "1.0", files={"lib/settings.txt": "good"})
    env = {"COMPATGRID_ISOLATION": "copy"} if way == "copy" else {"COMPATGRID_BACKEND": way}
    scenario = {"code": SPOILS, "setup": SETUP, "matrix": {"lib": ["1.0"], "env.N": [1, 2]}}
    result = run_matrix(cli, {"spoils": scenario}, "-j1", env=env)
    assert [(cell["status"], cell["log"]) for cell in result.cells] == [("pass", "")] * 2


def test_a_file_that_is_patched_for_a_moment_never_shows_in_the_cell_beside_it(cli, index, tmp_path):
    index.add("lib", "1.0", files={"lib/settings.txt": "good"})
    code = f"""
        import os, pathlib, shutil, time, lib
        settings, signals = pathlib.Path(lib.__path__[0], "settings.txt"), pathlib.Path({str(tmp_path)!r})

        def wait_for(name):
            while not (signals / name).exists():
                time.sleep(0.02)

        if os.environ["ROLE"] == "patch":
            shutil.copy2(settings, "backup")
            settings.write_text("patched")
            (signals / "patched").touch()
            wait_for("read")
            shutil.copy2("backup", settings)
        else:
            wait_for("patched")
            print(settings.read_text())
            (signals / "read").touch()
    """
    result = run_script(cli, code, "--with", "lib", "--axis", "env.ROLE=patch,read", "-j2")
    assert result.by("env.ROLE", "log")["read"] == "good\n"


def test_a_cell_cannot_change_the_packages_of_the_systems_python(cli, tmp_path):
    if subprocess.run(["unshare", "--mount", "--map-root-user", "true"], capture_output=True).returncode:
        pytest.skip("this user cannot have mounts of their own")
    subprocess.run(["python3", "-m", "venv", "--without-pip", tmp_path / "venv"], check=True)
    module = next(tmp_path.glob("venv/lib/*/site-packages")) / "vendor.py"
    module.write_text("GOOD = True")
    scenario = system(code="import vendor; open(vendor.__file__, 'w').close()")
    result = run_matrix(cli, {"empties": scenario}, env={"PATH": f"{tmp_path}/venv/bin:{os.environ['PATH']}"})
    assert result.cell["status"] == "pass"
    assert module.read_text() == "GOOD = True"


@pytest.mark.parametrize("copy", [False, True])
def test_a_merge_keeps_links_and_empty_folders(tmp_path, copy):
    (tmp_path / "source/empty").mkdir(parents=True)
    (tmp_path / "source/outside").symlink_to(tmp_path)
    (tmp_path / "source/dangling").symlink_to("nowhere")
    merge_into(tmp_path / "source", tmp_path / "target", copy=copy)
    assert (tmp_path / "target/empty").is_dir()
    assert (tmp_path / "target/outside").readlink() == tmp_path
    assert os.readlink(tmp_path / "target/dangling") == "nowhere"


@pytest.mark.parametrize("copy", [False, True])
def test_a_later_package_replaces_a_file_without_changing_the_earlier_package(tmp_path, copy):
    for name in ("first", "second"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "module.py").write_text(name)
    merge_into(tmp_path / "first", tmp_path / "cell", copy=False)
    merge_into(tmp_path / "second", tmp_path / "cell", copy=copy)
    assert (tmp_path / "cell/module.py").read_text() == "second"
    assert (tmp_path / "first/module.py").read_text() == "first"


def test_removing_a_folder_follows_no_link(tmp_path):
    (tmp_path / "precious").mkdir()
    (tmp_path / "cell/closed").mkdir(parents=True)
    (tmp_path / "cell/closed/link").symlink_to(tmp_path / "precious")
    (tmp_path / "cell/closed").chmod(0)
    remove_tree(tmp_path / "cell")
    assert os.listdir(tmp_path) == ["precious"]


def test_a_moved_binary_keeps_its_length(tmp_path):
    old = f"{tmp_path}/a longer (path)"
    (tmp_path / "library.so").write_bytes(f"\0{old}/ssl\0rest".encode())
    relocate(tmp_path, old, files_naming(tmp_path, old))
    assert (tmp_path / "library.so").read_bytes() == f"\0{tmp_path}/ssl".encode() + bytes(17) + b"rest"
