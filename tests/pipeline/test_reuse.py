"""A result is reused only when every input matches."""

import subprocess

import pytest

from compatgrid.backends.local import LocalExecutor
from compatgrid.matrix.expand import Selection, expand
from compatgrid.matrix.load import load_matrix
from compatgrid.pipeline import jobs
from compatgrid.store.store import open_store
from tests.support.scripts import run_matrix, run_script, write_matrix


def test_changing_any_one_input_runs_the_cell_again(cli, index):
    index.add("lib", "1.0")
    cli.write("data/table.txt", "a")
    section = {"code": "import lib", "matrix": {"lib": ["1.0"]}, "files": ["data"], "pass_env": ["TOKEN"]}
    env = {"TOKEN": "first"}

    def is_reused():
        cell = run_matrix(cli, {"one": section}, env=env).cell
        assert cell["status"] == "pass"
        return cell["cached"]

    changes = {
        "artifact": lambda: (index.pages.clear(), index.add("lib", "1.0", code="# uploaded again")),
        "another package": lambda: (index.add("other", "1.0"), section.update({"with": ["other"]})),
        "runtime": lambda: section["matrix"].update(python=["3.6"]),
        "script": lambda: section.update(code="import lib  # edited"),
        "files": lambda: cli.write("data/table.txt", "b"),
        "env": lambda: section.update(env={"A": "1"}),
        "host's BLAS settings": lambda: env.update(OPENBLAS_NUM_THREADS="1"),
        "pass_env": lambda: env.update(TOKEN="second"),
        "timeout": lambda: section.update(timeout=99),
        "memory": lambda: section.update(memory="1G"),
        "repeat": lambda: section.update(repeat=2),
        "setup": lambda: section.update(setup=["true"]),
        "a command": lambda: (section.pop("code"), section.update(command=["python", "-c", "1"])),
        "the command": lambda: section.update(command=["python", "-c", "2"]),
    }
    assert (is_reused(), is_reused()) == (False, True)
    for name, change in changes.items():
        change()
        assert not is_reused(), name
    section.update(profiles=["default", "other"], expect=["pass"])
    assert is_reused(), "neither changes what runs"


def test_the_device_and_the_in_cell_code_are_inputs(cli, monkeypatch):
    """The card and the driver are too, which tests/gpu shows."""
    write_matrix(cli, {"one": {"matrix": {"device": ["cpu", "stub"]}}})
    monkeypatch.setenv("COMPATGRID_CACHE", str(cli.cache))
    with open_store() as store:
        maker = jobs.JobMaker(store, LocalExecutor(store), cli.folder)
        cells = expand(load_matrix(cli.folder / "matrix.yaml"), Selection(), maker.resolver.catalog)
        keys = [maker.resolve(cell, maker.resolver.lock(cell)).key for cell in [*cells, cells[0]]]
        monkeypatch.setattr(jobs, "incell_digest", lambda: "edited")
        keys.append(maker.resolve(cells[0], maker.resolver.lock(cells[0])).key)
    assert (keys[0] == keys[2], len(set(keys))) == (True, 3)


@pytest.mark.docker
def test_the_back_end_and_the_base_image_are_inputs(cli):
    def is_reused(backend, **defaults):
        return run_matrix(cli, {"one": ""}, "--backend", backend, defaults=defaults).cell["cached"]

    assert [is_reused("local"), is_reused("docker"), is_reused("docker")] == [False, False, True]
    other = 'FROM debian:bookworm-slim\nENV PYTHONPATH=/other\nENTRYPOINT ["false"]'
    subprocess.run(
        ["docker", "build", "-qt", "compatgrid-tests/base", "-"], input=other.encode(), check=True, capture_output=True
    )
    assert not is_reused("docker", base_image="compatgrid-tests/base")


def test_a_reused_result_keeps_its_time_and_needs_no_network_for_the_past(cli, index):
    index.add("app", "1.0", requires=["lib<2"])
    index.add("lib", "1.0", sdist=True)
    index.add("lib", "2.0")
    arguments = ("--axis", "lib=1.0,2.0", "--axis", "app=latest", "--as-of", "2021-01-01")
    first = run_script(cli, "import lib", *arguments)
    index.requests.clear()
    second = run_script(cli, "import lib", *arguments)
    assert second.by("lib") == first.by("lib") == {"1.0": "pass", "2.0": "conflict"}
    assert (second.cells[0]["cached"], second.cells[0]["time"]) == (True, first.cells[0]["time"])
    assert index.requests == []
    assert not run_script(cli, "import lib", *arguments, "--rerun").cells[0]["cached"]


def test_runs_that_disagree_are_flaky(cli, tmp_path):
    def alternating(name):
        return f"import os\nstream = open({str(tmp_path / name)!r}, 'a')\nstream.write('x')\nassert stream.tell() % 2"

    result = run_matrix(cli, {"repeated": {"code": alternating("a"), "repeat": 3}, "rerun": alternating("b")})
    assert (result.by("scenario"), result.code) == ({"repeated": "flaky", "rerun": "pass"}, 1)
    assert "2 pass, 1 AssertionError" in result.cells[0]["reason"]
    assert cli("run", "rerun", "--rerun", "--json").cell["status"] == "flaky"


def test_an_older_pass_does_not_hide_a_newer_kill(cli, tmp_path):
    flag = tmp_path / "die"
    write_matrix(cli, {"one": {"command": ["sh", "-c", f"test ! -e '{flag}' || exit 137"]}})
    assert cli("run", "--json").cell["status"] == "pass"
    flag.touch()
    for arguments in (["--rerun"], []):
        cell = cli("run", "--json", *arguments).cell
        assert (cell["status"], cell["cached"]) == ("fail", False)


def test_identical_cells_that_are_in_flight_together_run_once(cli, index, tmp_path):
    index.add("lib", "1.0")
    code = f"import time\nopen({str(tmp_path / 'runs')!r}, 'a').write('x')\ntime.sleep(0.5)"
    write_matrix(cli, {"one": {"code": code, "matrix": {"lib": ["1.0", "latest"]}}})
    cells = cli("run", "--json", "-j", "2").cells
    assert sorted((cell["status"], cell["cached"]) for cell in cells) == [("pass", False), ("pass", True)]
    assert (tmp_path / "runs").read_text() == "x"
    assert not any(cell["cached"] for cell in cli("run", "--json", "-j", "2", "--rerun").cells)
    assert (tmp_path / "runs").read_text() == "xxx"


def test_a_report_among_the_files_makes_no_cell_stale_for_a_reader_with_another_cache(cli, tmp_path):
    write_matrix(cli, {"whole": {"code": "", "files": ["."]}})
    assert [cli(*words).code for words in (["run"], ["report", "-o", "page.html"], ["run"])] == [0, 0, 0]
    assert not cli("report", "--json", env={"COMPATGRID_CACHE": tmp_path / "another"}).cell["stale"]
