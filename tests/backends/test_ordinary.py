"""What works in a fresh venv, for an ordinary user, works in a cell; and all that was asked for arrives there."""

import socket
from pathlib import Path

import pytest

from tests.support.scripts import run_matrix, run_script, write_matrix

HAS_IPV6 = any(" lo\n" in path.read_text() for path in Path("/proc/net").glob("if_inet6"))
ORDINARY = {
    "a_socket_in_tmp": "import multiprocessing\nwith multiprocessing.Manager() as manager: manager.dict()",
    "a_copy_is_writable": "shutil.copytree(lib.__path__[0], 'mine')\nopen('mine/__init__.py', 'a').write('#')",
    "a_new_file": "import sqlite3\nsqlite3.connect(lib.__path__[0] + '/c.db').execute('create table t(a)')",
    "a_package_is_writable": "assert os.access(lib.__path__[0], os.W_OK) and os.access(sys.prefix, os.W_OK)",
    "a_user_with_a_name": "import getpass, pwd\nassert pwd.getpwnam(getpass.getuser()).pw_uid == os.getuid()",
    "its_own_name_resolves": "import socket\nsocket.gethostbyname(socket.gethostname())",
    "ipv6_loopback": f"import socket\n{HAS_IPV6} and socket.socket(socket.AF_INET6).bind(('::1', 0))",
    "no_path": "assert subprocess.check_output([shutil.which('tool')], env={}).decode().strip() == sys.prefix",
    "a_child_buffers": "assert 'PYTHONUNBUFFERED' not in os.environ",
    "a_real_file_system": "assert not os.getcwd().startswith('/tmp/cell/') or os.path.ismount('/tmp')",
    "the_usual_umask": "assert os.umask(0) == 0o022",
    "ctrl_c_works": "import signal\nassert signal.getsignal(signal.SIGINT) is signal.default_int_handler",
    "a_daemon_is_reaped": """
pid = int(subprocess.check_output('sleep 0.1 >/dev/null & echo $!', shell=True))
while os.path.exists(f'/proc/{pid}'): pass
""",
}


def test_sound_code_passes(cli, index, backend):
    index.add("lib", "1.0", code="import sys\ndef main(): print(sys.prefix)", scripts={"tool": "lib:main"})
    scenarios = {name: f"import lib, os, shutil, subprocess, sys\n{code}" for name, code in ORDINARY.items()}
    write_matrix(cli, scenarios, defaults={"with": ["lib"], "timeout": 60})
    result = cli("run", "--json", umask=0o077, prefix=["sh", "-c", 'trap "" INT; exec "$@"', "sh"])
    assert {cell["scenario"]: cell["log"] for cell in result.cells if cell["status"] != "pass"} == {}


def test_no_settings_above_the_cache_or_the_temporary_folder_are_found(cli):
    cli.write("pytest.ini", "")
    (cli.folder / "tmp").mkdir()
    code = "import pathlib\nassert not any((folder / 'pytest.ini').exists() for folder in pathlib.Path.cwd().parents)"
    assert run_script(cli, code, env={"TMPDIR": cli.folder / "tmp"}).cell["status"] == "pass"


def test_local_cells_take_turns_on_a_port_and_a_port_of_the_hosts_is_named(cli):
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        code = f"import socket, time\ns = socket.create_server({held.getsockname()})\ntime.sleep(1)"
        cell = run_script(cli, code).cell
        assert (cell["status"], cell["key"], "A port was in use" in cell["notes"][0]) == ("fail", None, True)
    assert run_script(cli, code, "--axis", "env.N=1,2", "-j2").by("env.N") == {"1": "pass", "2": "pass"}


def test_files_arrive_unless_they_would_shadow_an_import(cli, index):
    index.add("datasets", "1.0")
    index.add("portion", "1.0", files={"space/inner/__init__.py": "WHERE = 'installed'"})
    for name in (
        "datasets/train.csv",
        "datasets/load.py",
        "space/other.py",
        "scenarios/helper.py",
        "scenarios/deep.py",
    ):
        cli.write(name, "import deep" if "helper" in name else "")
    cli.write("space/inner/__init__.py", "WHERE = 'checkout'")
    (cli.folder / "empty").mkdir()
    code = """
        import os, sys
        sys.path.insert(0, ".")
        import datasets, helper, space.inner, space.other
        assert (datasets.__version__, space.inner.WHERE) == ("1.0", "installed")
        assert sorted(os.listdir("datasets")) == ["load.py", "train.csv"] and os.listdir("empty") == []
        assert os.environ["PYTHONHASHSEED"] == "7"
    """
    section = {"code": code, "files": ["datasets", "space", "empty"], "with": ["datasets", "portion"]}
    cell = run_matrix(cli, {"look": section | {"pass_env": ["PYTHONHASHSEED"]}}, env={"PYTHONHASHSEED": "7"}).cell
    assert cell["status"] == "pass", cell["reason"] or cell["log"]


def test_a_script_brings_the_modules_that_it_imports_and_the_files_that_are_named(cli):
    cli.write("helper.py", "VALUE = 1")
    cli.write("table.csv", "")
    code = "from helper import VALUE\nopen('table.csv')\nassert VALUE == 1"
    assert "give it with --files" in run_script(cli, code).cell["notes"][0]
    assert run_script(cli, code, "--files", "table.csv").cell["status"] == "pass"
    cli.write("helper.py", "VALUE = 2")
    assert run_script(cli, code, "--files", "table.csv").cell["status"] == "fail"
    assert "nothing matches 'other.csv'" in run_script(cli, code, "--files", "other.csv").err


def test_tests_inside_a_package_run_against_the_installed_release(cli, index, backend):
    cli.add_public_index()
    index.add("mine", "1.0", files={"mine/core.py": "WHERE = 'installed'", "mine/test/case.py": "WHERE = 'installed'"})
    for name in ("__init__.py", "core.py", "unreleased.py", "test/case.py", "tests/__init__.py", "tests/rows.csv"):
        cli.write(f"mine/{name}", "WHERE = 'checkout'")
    cli.write("mine/conftest.py", "import pytest\n@pytest.fixture\ndef two(): return 2")
    tests = """
        import importlib.util, pathlib
        from .. import core
        from ..test import case
        def test_it(two):
            assert core.WHERE == case.WHERE == "installed" and not importlib.util.find_spec("mine.unreleased")
            assert pathlib.Path(__file__).with_name("rows.csv").exists()
    """
    cli.write("mine/tests/test_it.py", tests)
    scenarios = {"program": {"command": ["pytest", "mine"]}, "module": {"command": ["python", "-m", "pytest"]}}
    result = run_matrix(
        cli, scenarios, defaults={"with": ["pytest", "mine==1.0"], "files": ["mine"], "as_of": "2024-06-01"}
    )
    assert [cell["tests"] for cell in result.cells] == [{"passed": 1, "failed": 0, "skipped": 0}] * 2, result.out


@pytest.mark.parametrize("image", ["example.test/image:1", "debian:bookworm-slim"])
def test_an_image_that_was_named_is_not_stood_in_for_by_the_host(cli, image):
    cell = run_matrix(cli, {"one": {"base_image": image}}).cell
    assert (cell["status"], image in cell["reason"]) == ("skipped", True)
