"""Work on the GPU is seen however the process ends. The driver is a stand-in."""

import pytest

from compatgrid.incell.evidence import about_processes
from tests.backends.cards.conftest import driver  # noqa: F401

START = """
import ctypes, os, signal, threading, time
driver = ctypes.CDLL("./libcuda.so.1")

def work_until_seen():
    driver.work()
    note = f"{os.environ['COMPATGRID_REPORTS']}/gpu-{os.getpid()}"
    deadline = time.monotonic() + 20
    while not os.path.exists(note) and time.monotonic() < deadline:
        time.sleep(0.01)
"""


@pytest.fixture
def run(run_watched, driver, tmp_path):  # noqa: F811
    (tmp_path / "libcuda.so.1").write_bytes(driver)

    def facts(code):
        reports = run_watched(START + code, COMPATGRID_DEVICE="cuda")
        return about_processes(reports, 0, "/site", str(tmp_path), None)

    return facts


def test_loading_the_driver_is_no_work(run):
    assert not run("time.sleep(0.1)")["used_gpu"]


def test_work_just_before_the_end_is_seen(run):
    assert run("driver.work(); os._exit(0)")["used_gpu"]


def test_a_process_that_has_released_its_context_has_used_the_gpu(run):
    assert run("work_until_seen(); driver.release()")["used_gpu"]


def test_so_has_a_forked_worker_that_is_killed(run):
    code = "if not os.fork():\n    work_until_seen()\n    os.kill(os.getpid(), signal.SIGKILL)\nos.wait()"
    assert run(code)["used_gpu"]


def test_the_scenario_sees_no_thread_of_ours(run):
    (raised,) = run("raise KeyError(threading.active_count())")["child_exceptions"]
    assert raised["message"] == "1"


def test_a_signal_that_the_scenario_waits_for_reaches_it(run):
    code = """
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])
os.kill(os.getpid(), signal.SIGUSR1)
time.sleep(0.2)  # in which any thread that does not block it would take it
raise KeyError(signal.sigwait([signal.SIGUSR1]).name)
"""
    (raised,) = run(code)["child_exceptions"]
    assert raised["message"] == "'SIGUSR1'"
