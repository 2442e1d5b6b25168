"""`run`, `plan` and `render` as a user meets them."""

import os
import pty
import shlex
import subprocess
import sys
from contextlib import suppress

import pytest

from tests.support.scripts import run_matrix, run_script, write_matrix

BUG = {"code": "import lib; assert lib.__version__ == '1', 'the bug'", "matrix": {"lib": ["1", "2"]}}
KNOWN = {"error": "AssertionError", "match": "the bug", "where": {"lib": ">=2"}}


@pytest.fixture(autouse=True)
def releases(index):
    index.add("lib", "1")
    index.add("lib", "2", files={"lib/weights": os.urandom(2 * 10**6)})


def test_the_exit_code_follows_expect(cli):
    assert run_matrix(cli, {"bug": BUG}).code == 1
    assert run_matrix(cli, {"bug": BUG | {"expect": ["pass", "fail"]}}).code == 0


def test_a_new_known_entry_needs_no_new_run(cli):
    run_matrix(cli, {"bug": BUG})
    result = run_matrix(cli, {"bug": BUG}, known={"it": KNOWN})
    assert result.by("lib", "known") == {"1": None, "2": "it"}
    assert result.by("lib", "cached") == {"1": True, "2": True}
    assert result.code == 0


def test_a_known_failure_is_news_where_only_a_pass_is_expected(cli):
    assert run_matrix(cli, {"bug": BUG | {"expect": ["pass"]}}, known={"it": KNOWN}).code == 1


def test_a_known_entry_excuses_no_other_versions(cli):
    assert run_matrix(cli, {"bug": BUG}, known={"it": KNOWN | {"where": {"lib": "<2"}}}).code == 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("run bgu", "did you mean 'bug'"),
        ("run --where lib=9", "no cell is selected"),
        ("run --where lip=1", "did you mean 'lib'"),
        ("run --profile nightly", "no cell has the profile"),
        ("run --shard 3/2", "I from 1 to N"),
        ("run --as-of yesterday", "YYYY-MM-DD"),
        ("run absent.py", "no script absent.py"),
        ("run scenarios/bug.py --axis lib", "NAME=VALUE"),
        ("run --bake", "--bake builds Docker images"),
        ("run -f absent.yaml", "compatgrid init"),
        ("shell bug-00000000", "no cell"),
        ("prune --max-size 10", "has no unit"),
        ("run matrix.yaml", "-f matrix.yaml"),
        ("prune --older-than soon", "such as 7d"),
    ],
)
def test_bad_usage_names_the_cause(cli, arguments, message):
    write_matrix(cli, {"bug": BUG})
    result = cli(*shlex.split(arguments))
    assert (result.code, result.out) == (2, "")
    assert message in result.err


def test_a_log_gets_plain_lines_and_the_size_before_the_download(cli):
    write_matrix(cli, {"bug": BUG})
    result = cli("run")
    assert "\x1b" not in result.out + result.err
    assert result.err.index("Downloading") < result.err.index("lib=2: fail")
    assert "AssertionError: the bug" in result.out


@pytest.mark.parametrize("no_color", [None, "1"])
def test_a_terminal_gets_a_progress_bar_and_colour_unless_it_declines(cli, no_color):
    write_matrix(cli, {"bug": BUG})
    screen, terminal = pty.openpty()
    process = cli.start("run", stdout=terminal, stderr=terminal, env={"TERM": "xterm", "NO_COLOR": no_color})
    os.close(terminal)
    shown = b""
    with suppress(OSError), open(screen, "rb", buffering=0) as stream:
        while chunk := stream.read(4096):
            shown += chunk
    assert process.wait() == 1
    assert b"Cells" in shown
    assert (b"\x1b[32m" in shown) is (no_color is None)


def test_a_reader_that_leaves_changes_neither_the_work_nor_the_exit_code(cli):
    write_matrix(cli, {"fine": {"matrix": {"env.N": ["1", "2", "3"]}}})
    reader, writer = os.pipe()
    os.close(reader)
    assert cli.start("run", "-j", "1", stdout=writer, stderr=writer).wait() == 0
    os.close(writer)
    assert len(cli("report", "--json").cells) == 3


def test_plan_says_the_cost_and_fetches_no_wheel(cli, index):
    write_matrix(cli, {"bug": BUG | {"matrix": {"lib": ["1", "2", "3"]}}})
    cli("run", "--where", "lib=1")
    plan = cli("plan", "--json")
    assert plan.by("lib", "outlook") == {"1": "reuse", "2": "run", "3": "unavailable"}
    assert 2 * 10**6 < plan.json["download_bytes"] < 3 * 10**6
    assert index.count(r"lib-2.*whl$") == 0
    index.close()
    assert len(cli("plan", "--no-costs").out.splitlines()) == 3


def test_shards_in_separate_folders_merge_into_the_whole_grid(cli):
    whole = run_script(cli, BUG["code"], "--axis", "lib=1,2", "--results", "whole").by("id")
    for n in (1, 2, 3):
        result = run_script(cli, BUG["code"], "--axis", "lib=1,2", "--shard", f"{n}/3", "--results", f"merged/{n}")
        assert result.code in (0, 1)
    assert cli("report", "--results", "merged", "--json").by("id") == whole


def test_help_imports_nothing_heavy():
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "compatgrid", "--help"], capture_output=True, text=True
    )
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & {"pandas", "pydantic", "docker", "rattler", "requests", "rich", "jinja2"}
