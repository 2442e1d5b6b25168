"""However a scenario ends, both back ends give the same, true verdict."""

import secrets

import psutil
import pytest

from tests.support.scripts import run_matrix

MARK = f"left-behind-{secrets.token_hex(4)}"
DAEMON = f"subprocess.Popen([sys.executable, '-c', 'import time; time.sleep(300)', '{MARK}'], start_new_session=True)"

# name: (script, status, the error's type, text within its message or the reason)
ENDINGS = {
    "passes": ("print('fine')", "pass", None, ""),
    "raises": ("class Oops(ValueError): pass\nraise Oops('naïve ✗') from KeyError(1)", "fail", "Oops", "naïve ✗"),
    "does_not_parse": ("def (", "fail", "SyntaxError", "syntax"),
    "hides_its_traceback": ("sys.excepthook = lambda *_: None\n1 / 0", "fail", "ZeroDivisionError", "zero"),
    "exits": ("sys.exit('gave up')", "fail", "Exit", "exit code 1: gave up"),
    "exits_0": ("sys.exit(0)", "pass", None, ""),
    "exits_at_once_0": ("os._exit(0)", "pass", None, ""),
    "exits_at_once_3": ("os._exit(3)", "fail", "Exit", "exit code 3"),
    "is_exited_by_c": ("import ctypes\nctypes.CDLL(None).exit(0)\nassert False", "fail", "Exit", "native code"),
    "declines": ("import unittest\nraise unittest.SkipTest('no such API')", "skipped", None, "no such API"),
    "declines_77": ("print('too old')\nsys.exit(77)", "skipped", None, "too old"),
    "crashes": ("import ctypes\nctypes.string_at(0)", "fail", "Signal", "SIGSEGV"),
    "crashes_at_exit": ("import atexit\natexit.register(os.abort)", "fail", "Signal", "SIGABRT"),
    "kills_its_group": ("os.killpg(0, 15)", "fail", "Signal", "SIGTERM"),
    "hangs": (f"{DAEMON}\nimport signal\nsignal.signal(15, signal.SIG_IGN)\ntime.sleep(300)", "fail", "Timeout", "3 s"),
    "leaves_a_daemon": (DAEMON, "pass", None, ""),
    "forks_a_failure": ("if os.fork() == 0:\n    raise KeyError('child')\nos.wait()", "pass", None, ""),
    "forks_a_success": ("if os.fork():\n    os.wait()\n    raise KeyError('parent')", "fail", "KeyError", "parent"),
    "closes_its_output": ("os.closerange(0, 256)", "pass", None, ""),
    "closes_and_raises": ("os.close(1), os.close(2)\nraise OSError('unheard')", "fail", "OSError", "unheard"),
    "reads_its_input": ("assert sys.stdin.read() == ''", "pass", None, ""),
    "prints_a_gigabyte": ("for _ in range(1024):\n    os.write(1, b'x' * 2**20)\nprint('end')", "pass", None, ""),
    "prints_bytes": ("os.write(1, b'\\xff\\0\\xfe')\nraise ValueError('\\udcff\\0')", "fail", "ValueError", "\0"),
    "prints_a_verdict": ("print('{\"code\": 0}')\nsys.exit(2)", "fail", "Exit", "exit code 2"),
    "eats_memory": ("kept = [b'x' * 2**24 for _ in range(64)]\ntime.sleep(5)", "fail", "OutOfMemory", "memory"),
}
NEVER_REUSED = {"hangs", "eats_memory", "kills_its_group", "declines", "declines_77"}
LIMITS = {"hangs": {"timeout": 3}, "eats_memory": {"memory": "128M"}}


@pytest.mark.parametrize(
    ("back_end", "python"),
    [("local", "3.6"), ("local", "3.11"), pytest.param("docker", "3.11", marks=pytest.mark.docker)],
)
def test_every_ending(cli, back_end, python):
    """Both back ends start the same runner, so one of them is enough to try it on the oldest Python."""
    cli.env["COMPATGRID_BACKEND"] = back_end
    scenarios = {
        name: {
            "code": f"import os, subprocess, sys, time\n{code}",
            "matrix": {"python": [python]},
            **LIMITS.get(name, {}),
        }
        for name, (code, *_) in ENDINGS.items()
    }
    result = run_matrix(cli, scenarios)
    cells = result.by("scenario", None)
    found = {name: (cell["status"], cell["error"] and cell["error"]["type"]) for name, cell in cells.items()}
    assert found == {name: (status, kind) for name, (_, status, kind, _) in ENDINGS.items()}
    for name, (*_, text) in ENDINGS.items():
        assert text in (cells[name]["error"]["message"] if cells[name]["error"] else cells[name]["reason"] or ""), name
    assert result.code == 1
    assert cells["prints_a_gigabyte"]["log"].endswith("xend\n")
    assert not [p for p in psutil.process_iter(["cmdline"]) if MARK in (p.info["cmdline"] or [])]
    again = cli("run", "--json").by("scenario", "cached")
    assert {name for name, cached in again.items() if not cached} == NEVER_REUSED


def test_the_phase_tells_an_import_from_what_follows(cli, index):
    index.add("lib", "1.0", code="raise ValueError('at import')")
    index.add("lib", "2.0", code="def f(): raise ValueError('later')")
    result = run_matrix(cli, {"call": {"code": "import lib; lib.f()", "matrix": {"lib": ["1.0", "2.0"]}}})
    assert [cell["error"]["phase"] for cell in result.cells] == ["import", "run"]
    assert 'File "/opt/cell/lib/python3.11/site-packages/lib/__init__.py"' in result.cells[1]["log"]
    assert str(cli.cache) not in result.out
