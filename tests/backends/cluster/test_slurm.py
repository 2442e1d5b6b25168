"""`--cluster slurm` against a real Slurm of the test's own, on loopback: `apt-get install slurm-wlm munge`."""

import os
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

import pytest

from tests.support.scripts import system, write_matrix
from tests.support.waiting import wait_for

pytestmark = pytest.mark.slow
CONFIGURATION = """
ClusterName=test
SlurmctldHost={host}(127.0.0.1)
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmctldPort={ports[0]}
AuthInfo=socket={folder}/munge.socket
StateSaveLocation={folder}
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
SlurmdParameters=config_overrides
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
MailProg=/bin/true
NodeName=node NodeHostname={host} NodeAddr=127.0.0.1 Port={ports[1]} CPUs=4 RealMemory=8000
PartitionName=all Nodes=node Default=YES State=UP
"""


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


@pytest.fixture
def slurm(cli):
    """Runs one of Slurm's commands."""
    host = socket.gethostname().partition(".")[0]
    if os.getuid() or not all(map(shutil.which, ("slurmctld", "slurmd", "munged"))):
        pytest.skip("it needs root, Slurm and munge")
    if not socket.gethostbyname(host).startswith("127."):
        pytest.skip("Slurm listens where this host's name leads, and that is not loopback")

    def ask(*command):
        return subprocess.run(command, env=cli.env, capture_output=True, text=True).stdout.strip()

    daemons = []
    with tempfile.TemporaryDirectory() as name:  # short, for a socket's path
        folder = Path(name)
        (folder / "spool").mkdir()
        (folder / "munge.key").write_bytes(os.urandom(128))
        (folder / "slurm.conf").write_text(
            CONFIGURATION.format(host=host, folder=folder, ports=[free_port(), free_port()])
        )
        cli.env["SLURM_CONF"] = str(folder / "slurm.conf")
        files = {"socket": "socket", "key-file": "key", "pid-file": "pid", "seed-file": "seed"}
        munge = ["munged", "--foreground", "--force", *(f"--{o}={folder}/munge.{end}" for o, end in files.items())]
        try:
            for command in (munge, ["slurmctld", "-D"], ["slurmd", "-D", "-N", "node"]):
                daemons.append(subprocess.Popen(command, env=cli.env))
                wait_for((folder / "munge.socket").exists, 30)
            wait_for(lambda: ask("sinfo", "-ho", "%t") == "idle", 60)
            yield ask
        finally:
            ask("scancel", "--partition=all")
            for daemon in reversed(daemons):
                daemon.terminate()
                daemon.wait()


@pytest.fixture
def settings(cli, tmp_path):
    values = {"CORES": 2, "MEMORY": "1GB", "INTERFACE": "lo", "LOG_DIRECTORY": tmp_path / "logs"}
    values["SHARED_TEMP_DIRECTORY"] = tmp_path
    cli.env |= {f"DASK_JOBQUEUE__SLURM__{name}": str(value) for name, value in values.items()}
    write_matrix(cli, {"one": system({"env.N": list("1234")})})


def test_a_job_needs_its_size(cli, slurm):
    write_matrix(cli, {"one": system()})
    assert "jobqueue.yaml" in cli("run", "--cluster", "slurm").err


def test_what_sbatch_refuses_is_shown(cli, slurm, settings):
    refused = cli("run", "--cluster", "slurm", env={"DASK_JOBQUEUE__SLURM__QUEUE": "missing"})
    assert refused.code == 3
    assert "nvalid partition" in refused.err


def test_jobs_that_break_are_not_replaced(cli, slurm, settings):
    broken = cli("run", "--cluster", "slurm", env={"DASK_JOBQUEUE__SLURM__PYTHON": "/bin/false"})
    assert broken.code == 3
    assert "its Slurm jobs have ended" in broken.err


def test_a_job_that_reaches_its_walltime_is_replaced_and_its_cell_runs_again(cli, slurm, settings, tmp_path):
    started = tmp_path / "started"
    code = f"""
        import os, time
        if not os.path.exists({str(started)!r}):
            os.mkdir({str(started)!r})
            time.sleep(300)
    """
    write_matrix(cli, {"one": system(code=code)})
    process = cli.start("run", "--json", "--cluster", "slurm", "--jobs", "1")
    wait_for(started.exists, 180)
    slurm("scontrol", "update", f"JobId={slurm('squeue', '-ho', '%i')}", "EndTime=now+2")
    result = cli.finish(process)
    assert result.code == 0, result.err
    assert result.cell["host"].startswith("slurm-1")


def test_slurm_starts_the_workers_and_its_jobs_are_removed(cli, slurm, settings, tmp_path):
    result = cli("run", "--json", "--cluster", "slurm", "--jobs", "3")
    assert (result.code, "Submitted 2 jobs" in result.err) == (0, True), result.err
    assert all(cell["host"].startswith("slurm-") for cell in result.cells)
    assert "tls://127.0.0.1" in "".join(path.read_text() for path in (tmp_path / "logs").iterdir())
    assert slurm("squeue", "-ht", "pending,running") == ""
    assert not list(tmp_path.glob(".compatgrid-tls-*"))
    wait_for(lambda: slurm("squeue", "-h") == "", 60)
