"""Takes the place of runner.py for a job with servers or coverage: sets those up, and runs the runner.

The servers are no descendants of the runner, so the job's limits do not count them or end them.
"""

import fcntl
import json
import os
import shutil
import signal
import subprocess
import sys
import threading
from contextlib import ExitStack

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from compatgrid.incell.around import cell_coverage, cell_services
else:
    sys.path.insert(0, os.path.dirname(os.path.abspath(__file__)))
    import cell_coverage
    import cell_services

JOB = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
ROOT = os.path.dirname(JOB)
RUNNER = [sys.executable, "-IBS", JOB + "/runner.py", *sys.argv[1:]]
IS_WATCHED = "--plain" in sys.argv or "--shell" in sys.argv  # by a person, so there is no outcome


def own_folder(cleanup: ExitStack) -> str:
    """Makes a folder beside the runner's scratch folder, which the runner removes when it ends."""
    scratch = os.environ.get("COMPATGRID_SCRATCH")
    if scratch:
        os.environ["COMPATGRID_SCRATCH"] = scratch + "/cell"
        os.mkdir(scratch + "/cell", 0o700)
        folder = scratch + "/own"
    else:  # in a container
        folder = "/tmp/cell-own"
    os.mkdir(folder)
    cleanup.callback(shutil.rmtree, scratch or folder, ignore_errors=True)
    return folder


def end_with_harness() -> None:
    """Ends a container once the harness has gone, which Docker would not. The harness holds a lock on job.json."""
    descriptor = os.open(JOB + "/job.json", os.O_RDONLY)

    def wait_and_exit() -> None:
        fcntl.flock(descriptor, fcntl.LOCK_SH)
        os._exit(1)

    try:
        fcntl.flock(descriptor, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        threading.Thread(target=wait_and_exit, daemon=True).start()
    except OSError:
        pass  # the file system has no such locks


def run_watched() -> int:
    signal.signal(signal.SIGINT, lambda *_: None)  # Ctrl-C is for what the runner runs
    return subprocess.call(RUNNER)


def run_runner() -> "dict[str, Any]":
    """Runs the runner, passes on its live output, and returns its outcome."""
    answer = b""
    with subprocess.Popen(RUNNER, stdout=subprocess.PIPE) as runner:
        try:
            for line in runner.stdout or ():
                if line.startswith(b'{"live": '):
                    print(line.decode(), end="", flush=True)
                else:
                    answer = line
        except BaseException:
            runner.kill()
            raise
    if runner.returncode or not answer.strip():  # it crashed, or the harness has gone
        sys.exit(runner.returncode)
    outcome: "dict[str, Any]" = json.loads(answer.decode())
    return outcome


def run(job: "dict[str, Any]", cleanup: ExitStack) -> "dict[str, Any]":
    """Runs the job, and returns its outcome."""
    if os.getpid() == 1:  # anywhere else there is a lifeline
        end_with_harness()
    folder = own_folder(cleanup)
    services = cell_services.CellServices(job, ROOT, folder)
    if job["services"]:
        services.start(cleanup)
    if job["coverage"]:
        work = os.environ.get("COMPATGRID_SCRATCH", "/tmp/cell") + "/work"
        cell_coverage.install(job["coverage"], ROOT, work, folder + "/coverage")
    if IS_WATCHED:
        sys.exit(run_watched())

    outcome = run_runner()
    if "problem" not in outcome:
        services.finish(has_failed=outcome["code"] != 0)
        outcome["coverage"] = cell_coverage.gather(folder + "/coverage")
    return outcome


def main() -> None:
    os.umask(0o022)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(128 + signal.SIGTERM))
    with open(JOB + "/job.json", encoding="utf-8") as stream:
        job = json.load(stream)
    try:
        with ExitStack() as cleanup:
            outcome = run(job, cleanup)
    except OSError as error:
        if IS_WATCHED:
            sys.exit(str(error))
        outcome = {"problem": str(error)}
    print(json.dumps(outcome))


if __name__ == "__main__":
    main()
