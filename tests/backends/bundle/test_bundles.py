"""`pack`, the bundle on a host with no network, and `ingest`."""

import signal
import zipfile

import pytest

from tests.backends.cards.conftest import driver, libraries  # noqa: F401
from tests.backends.cards.machine import A100, T4, WORK, Machine
from tests.backends.test_services import CLIENTS
from tests.support.evidence import install
from tests.support.kept import KEEPING, SECRET, check_kept
from tests.support.scripts import system, write_matrix
from tests.support.waiting import recorded, wait_for


def test_a_cell_brings_its_python_its_scripts_and_its_data(cli, index, target):
    index.add("lib", "1.0", code="def main(): print('a console script')", scripts={"tool": "lib:main"})
    code = "import os, ssl, sqlite3, sysconfig; assert os.path.isdir(sysconfig.get_config_var('LIBDIR'))"
    code += "; assert os.path.isdir(os.path.dirname(ssl.get_default_verify_paths().openssl_capath))"
    fill = ["sh", "-c", "printf weights > $COMPATGRID_DATA/model"]
    command = ["sh", "-c", f'tool && python -c "{code}" && cat "$COMPATGRID_DATA/model"']
    write_matrix(cli, {"own": {"command": command, "setup": fill, "matrix": {"lib": ["1.0"]}}})
    target.pack()
    assert target("job.pyz").code == 0
    cell = target.ingest().cell
    assert (cell["status"], cell["python"][:4], cell["log"]) == ("pass", "3.11", "a console script\nweights")


def test_it_stops_and_goes_on_and_runs_no_cell_twice(cli, target):
    code = f"""
        import os, time
        with open({str(target.folder / "ran")!r}, "a") as log:
            log.write(os.environ["N"])
        time.sleep(60 * (os.environ["N"] == "2" and not os.path.exists({str(target.folder / "hurry")!r})))
    """
    write_matrix(cli, {"slow": system({"env.N": ["1", "2", "3"]}, code=code)})
    target.pack()
    process = target.start("job.pyz", "-j1")
    assert "[1/3]" in process.stderr.readline() + process.stderr.readline()
    wait_for(lambda: (target.folder / "ran").read_text() == "12")
    process.send_signal(signal.SIGTERM)
    assert cli.finish(process).code == 130
    partial = target.ingest()
    assert (partial.code, partial.by("env.N")) == (3, {"1": "pass"})
    assert "no outcome yet for 2 cells" in partial.err

    (target.folder / "hurry").touch()
    assert target("job.pyz", "-j1").code == 0
    assert (target.folder / "ran").read_text() == "1223"
    assert (target.ingest().code, len(recorded(cli))) == (0, 3)
    assert not list(target.folder.glob(".*"))


def test_a_target_that_has_changed_gives_an_error_until_it_is_changed_back(cli, target):
    install(target.venv, "vendor", "1.0")
    write_matrix(cli, {"one": system()})
    target.pack()
    install(target.venv, "vendor", "2.0")
    assert target("job.pyz").code == 3
    assert "differs from its survey: vendor is 2.0, not 1.0" in target.ingest().cell["reason"]

    install(target.venv, "vendor", "1.0")
    target("job.pyz")
    assert target.ingest().cell["status"] == "pass"


def test_each_cuda_cell_has_a_card_of_its_own_and_is_judged_by_that_card(cli, libraries, target):  # noqa: F811
    own = f"import os; os.mkdir(lock := {str(target.folder)!r} + '/' + os.environ['CUDA_VISIBLE_DEVICES'])\n"
    own += "import time; time.sleep(0.5); os.rmdir(lock)"
    cuda = {"device": ["cuda"], "torch": ["2.5.0"]}
    scenarios = {
        "works": system(cuda | {"env.N": ["1", "2", "3"]}, code=WORK + own),
        "idle": system(cuda, code="import torch"),
        "old": system(cuda | {"torch": ["1.9.0"]}, code=WORK),
        "blind": system(code="import os; assert os.environ['CUDA_VISIBLE_DEVICES'] == ''"),
    }
    write_matrix(cli, scenarios)
    target.pack()  # as on a login node, with no card yet
    Machine(target.folder).has(T4, A100, A100)
    done = target("job.pyz", "-j4", CUDA_VISIBLE_DEVICES="1,2")
    assert done.code == 0
    cards = [f"GPU {number}: {A100[0]}, driver 550.54.15" for number in (1, 2)]
    assert done.err.splitlines()[:3] == [*cards, "5 of 6 cells can run here:"]
    assert "These cannot:\n  old " in done.err
    cells = target.ingest().cells
    assert [cell["status"] for cell in cells] == ["pass", "pass", "pass", "error", "skipped", "pass"]
    assert cells[0]["gpu"].items() >= {"card": A100[0], "driver": "550.54.15"}.items()
    assert f"does not support the {A100[0]}" in cells[4]["reason"]
    assert cells[4]["beyond_card"]


def test_the_log_the_junit_file_and_kept_files_come_back(cli, target):
    write_matrix(cli, {"keeping": system(**KEEPING)})
    assert target.pack().code == target("job.pyz", KEY=SECRET).code == 0
    with zipfile.ZipFile(target.folder / "outcomes.zip") as archive:
        assert not any(b"v4l" in archive.read(name) for name in archive.namelist())
    check_kept(cli, target.ingest().cell)


def test_the_outcomes_hold_no_password_of_an_address_in_env_or_command(cli, target):
    command = ["sh", "-c", 'echo "$URL $0"; test ${#URL} = 32', "https://ci:madeUp22Two@a.test/x"]
    scenario = {
        "command": command,
        "env": {"URL": "https://ci:madeUp111One@a.test/x"},
        "matrix": {"python": ["system"]},
    }
    write_matrix(cli, {"s": scenario})
    assert target.pack().code == target("job.pyz").code == 0
    with zipfile.ZipFile(target.folder / "outcomes.zip") as archive:
        assert not any(b"madeUp" in archive.read(name) for name in archive.namelist())
    assert target.ingest().cell["status"] == "pass"


def test_after_a_kill_it_runs_new_cells_first_and_then_those_that_run_would_not_reuse(cli, target):
    ran = target.folder / "ran"
    code = f"""
        import os, time
        ending = os.environ["ENDING"]
        with open({str(ran)!r}, "a") as log:
            print(ending, file=log)
        assert ending != "bug"
        if not os.path.exists({str(target.folder / "mended")!r}):
            if ending == "host":
                raise MemoryError
            time.sleep(60)
    """
    write_matrix(cli, {"one": system({"env.ENDING": ["bug", "host", "slow"]}, code=code)})
    target.pack()
    process = target.start("job.pyz", "-j1")
    next(line for line in process.stderr if "[2/3]" in line)
    wait_for(lambda: "slow" in ran.read_text())
    process.kill()
    cli.finish(process)

    (target.folder / "mended").touch()
    assert target("job.pyz", "-j1").code == 0
    assert ran.read_text().split() == ["bug", "host", "slow", "slow", "host"]
    assert target.ingest().by("env.ENDING") == {"bug": "fail", "host": "pass", "slow": "pass"}


def test_a_bundle_and_a_run_take_turns_on_a_card(cli, libraries, target):  # noqa: F811
    busy = target.folder / "busy"
    code = f"import os, time; os.mkdir({str(busy)!r}); time.sleep(2); os.rmdir({str(busy)!r})"
    write_matrix(cli, {"one": system({"device": ["cuda"], "torch": ["2.5.0"]}, code=WORK + code)})
    target.pack()
    Machine(target.folder).has(T4)
    bundle = target.start("job.pyz", TMPDIR=str(target.folder))
    wait_for(busy.exists)
    assert cli("run", "--json", env={"PATH": target.env["PATH"]}).cell["status"] == "pass"
    cli.finish(bundle)


@pytest.mark.slow
def test_a_bundle_carries_its_servers(cli, target):
    write_matrix(cli, {"s": system(code=CLIENTS + "assert redis('ping') == 'PONG'", services=["redis"])})
    assert target.pack().code == 0
    target("job.pyz")
    cell = target.ingest().cell
    assert (cell["status"], cell["reason"]) == ("pass", None), cell["log"]
