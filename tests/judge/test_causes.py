"""A failure is laid to the host only on evidence, and its notes give the cause without giving away a secret."""

import socket

import pytest

from tests.support.scripts import run_matrix, run_script

CHILD = "import subprocess, sys\nsubprocess.run([sys.executable, '-c', 'raise KeyError(\"deep\")'], check=True)"
# As torchcodec reports it. The line that matters comes after the part of a message that a record keeps.
SEVERAL_BUILDS = (
    "for 8: libav.so.60: cannot open shared object file\n" + "." * 3000 + "\nfor 7: core7.so: undefined symbol: _ZN3c10"
)


def test_notes_give_the_cause_and_what_the_host_may_have_caused_is_not_reused(cli, backend):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        fetch = f"import urllib.request\nurllib.request.urlopen('http://127.0.0.1:{closed.getsockname()[1]}')"
        # name: the scenario, its status, words of its notes or reason, and whether it may be reused
        expected = {
            "child": (CHILD, "fail", "child process: KeyError: 'deep'", True),
            "worker": (
                "import multiprocessing as m\np = m.Process(target=lambda: 1 / 0)\n"
                "p.start(), p.join()\nassert not p.exitcode",
                "fail",
                "ZeroDivisionError",
                True,
            ),
            "chained": (
                "try: {}[1]\nexcept KeyError as e: raise RuntimeError from e",
                "fail",
                "Caused by KeyError: 1",
                True,
            ),
            "hangs": (
                {"code": "import time\ndef stuck(): time.sleep(99)\nstuck()", "timeout": 3},
                "fail",
                "in stuck (",
                False,
            ),
            "only_words": ("print('[Errno 28] No space left on device')\nassert False", "fail", "", True),
            "no_program": ("import subprocess\nsubprocess.call(['no-such-tool'])", "fail", "no no-such-tool", False),
            "no_library": ("import ctypes\nctypes.CDLL('libnone.so.1')", "fail", "libnone.so.1 is missing", False),
            "tries_several_builds": (f"raise RuntimeError({SEVERAL_BUILDS!r})", "fail", "", True),
            "no_setuptools": ("import pkg_resources", "fail", "with: [setuptools]", True),
            "offline": (fetch, "fail", "network: true", False),
            "server_down": ({"code": fetch, "network": True}, "error", "could not reach the network", False),
        }
        cells = run_matrix(cli, {name: row[0] for name, row in expected.items()}).by("scenario", None)
    for name, (_, status, words, reusable) in expected.items():
        cell = cells[name]
        assert (cell["status"], cell["key"] is not None) == (status, reusable), name
        assert words in f"{cell['notes']} {cell['reason']}", name
    assert cells["child"]["error"]["type"] == "CalledProcessError"


def test_a_release_that_breaks_setup_fails_and_rerun_runs_setup_again(cli, index, tmp_path):
    index.add("lib", "1.0")
    index.add("lib", "2.0", code="from os import gone")
    (model := tmp_path / "model").write_text("cut")
    setup = ["sh", "-c", f"python -c 'import lib' && cp '{model}' $COMPATGRID_DATA"]
    code = "import os\nassert open(os.environ['COMPATGRID_DATA'] + '/model').read() == 'whole'"
    _, broken = run_matrix(cli, {"one": {"code": code, "setup": setup, "matrix": {"lib": ["1.0", "2.0"]}}}).cells
    assert (broken["status"], broken["error"]["type"], broken["error"]["phase"]) == ("fail", "ImportError", "setup")
    model.write_text("whole")
    assert cli("run", "--json", "--rerun").by("lib") == {"1.0": "pass", "2.0": "fail"}


def test_packages_that_overwrite_each_other_are_named(cli, index):
    for name, code in {"one": "A = 1", "two": "A = 2", "same": ""}.items():
        index.add(name, "1.0", files={"space/__init__.py": "", **({"both.py": code} if code else {})})
    [note] = run_script(cli, "import both", "--with", "one", "--with", "two", "--with", "same").cell["notes"]
    assert note.startswith("one and two each install both.py. ")


@pytest.mark.docker
def test_a_library_that_only_the_runtime_has_is_named(cli):
    scenarios = {
        "borrows": "import ctypes\nctypes.CDLL('libgomp.so.1')",
        "stdlib": "import ctypes, lzma, sqlite3, ssl",
    }
    notes = run_matrix(cli, scenarios, "--backend", "docker").by("scenario", "notes")
    assert ("libgomp" in notes["borrows"][0], notes["stdlib"]) == (True, [])


def test_no_piece_of_a_secret_reaches_a_record(cli):
    secret, password = "made-up-0123456789-abcdefghij", "an0ther-made-up-one"
    code = (
        "import os\nt, u = os.environ['TOKEN'], os.environ['DB']\nraise ValueError(t[:12] + '...' + t[-9:], u[10:24])"
    )
    section = {"code": code, "pass_env": ["TOKEN"], "env": {"DB": f"db://user:{password}@example.test/x"}}
    cell = run_matrix(cli, {"one": section}, env={"TOKEN": secret}).cell
    assert cell["error"]["message"] == "('***...***', '***')"
    stored = "".join(path.read_text() for path in cli.folder.glob("results/runs/*.jsonl"))
    assert not any(text[n : n + 8] in stored for text in (secret, password) for n in range(len(text) - 7))


NEEDS_TOOLS = {
    "hides_the_cause": "def test_it():\n    try: subprocess.run(['git', 'init'])\n    except OSError: assert 1 == 2",
    "in_a_shell": "def test_it():\n    assert os.system('cd . && msgfmt x') == 0",
    "on_import": "if not shutil.which('cc'): raise ImportError('cc is required')",
    "locale": "def test_it():\n    locale.setlocale(locale.LC_ALL, 'de_DE.UTF-8')",
    "skips": "@pytest.mark.skipif(not shutil.which('git'), reason='')\ndef test_it(): pass\ndef test_other(): pass",
    "does_without": "shutil.which('git')\ndef test_it():\n    assert ctypes.util.find_library('none')",
}


@pytest.mark.docker
def test_a_suite_that_misses_a_system_package_is_an_error_that_names_the_line(cli):
    cli.add_public_index()
    scenarios = {}
    for name, code in NEEDS_TOOLS.items():
        cli.write(f"test_{name}.py", f"import ctypes.util, locale, os, pytest, shutil, subprocess\n{code}\n")
        scenarios[name] = {"command": ["pytest"], "files": [f"test_{name}.py"], "with": ["pytest"]}
    cells = run_matrix(cli, scenarios, "--backend", "docker").by("scenario", None)
    lines = {"hides_the_cause": "git", "in_a_shell": "gettext", "on_import": "g++", "locale": "locales-all"}
    for name, package in lines.items():
        assert cells[name]["status"] == "error"
        assert cells[name]["reason"].endswith(f"add `apt: [{package}]`")
    assert cells["skips"]["status"] == "pass"
    assert "`apt: [git]`" in cells["skips"]["notes"][0]
    assert (cells["does_without"]["status"], cells["does_without"]["notes"]) == ("fail", [])


def test_the_cells_folders_have_names_in_commands_and_variables(cli, backend):
    code = (
        "import os, sys, sysconfig, tempfile\n"
        "folders = [os.getcwd(), tempfile.gettempdir(), sys.prefix, sysconfig.get_path('purelib')]\n"
        "assert [*os.environ['PLACES'].split(':'), *sys.argv[1:]] == folders, folders"
    )
    section = {
        "command": ["python", "-c", code, "$COMPATGRID_VENV", "$COMPATGRID_SITE"],
        "env": {"PLACES": "$COMPATGRID_WORK:${COMPATGRID_TMP}"},
    }
    assert run_matrix(cli, {"one": section}).cell["status"] == "pass"
