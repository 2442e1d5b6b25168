"""What is particular to containers, and the choice of back end."""

import os
import shlex
import subprocess

import pytest

from tests.support.containers import containers_of
from tests.support.scripts import run_matrix, run_script, write_matrix

NO_ENGINE = {"DOCKER_HOST": "unix:///nonexistent/docker.sock"}


@pytest.mark.docker
def test_containers_are_not_root_have_no_network_unless_asked_and_are_removed(cli):
    code = (
        "import os, socket; print(os.getuid(), len(socket.if_nameindex()) > 1 and 'eth0' in str(socket.if_nameindex()))"
    )
    result = run_matrix(cli, {"closed": code, "open": {"code": code, "network": True}}, "--backend", "docker")
    user = os.getuid() or 1001
    assert result.by("scenario", "log") == {"closed": f"{user} False\n", "open": f"{user} True\n"}
    assert containers_of(cli, finished=True) == []
    assert cli("run", "--backend", "docker", "--json").by("scenario", "cached") == {"closed": True, "open": False}


@pytest.mark.docker
def test_a_credential_helper_that_is_gone_stops_no_build(cli):
    config = cli.write("docker/config.json", '{"credsStore": "uninstalled"}')
    code = f"print({str(cli.folder)!r})"  # no image has this job yet
    result = run_script(cli, code, "--backend", "docker", "--bake", env={"DOCKER_CONFIG": config.parent})
    assert (result.cell["status"], result.cell["reason"]) == ("pass", None)


def test_auto_says_in_one_line_why_it_runs_locally(cli):
    result = run_script(cli, "", "--backend", "auto", env=NO_ENGINE)
    assert (result.cell["status"], result.cell["backend"]) == ("pass", "local")
    (line,) = [line for line in result.err.splitlines() if "Docker" in line]
    assert "Running locally" in line
    assert "start one, or set DOCKER_HOST" in line


def test_docker_never_falls_back(cli):
    result = run_script(cli, "", "--backend", "docker", env=NO_ENGINE)
    assert (result.cell["status"], result.code) == ("error", 3)
    assert "no Docker engine answers" in result.cell["reason"]


@pytest.mark.docker
def test_auto_takes_docker_only_if_the_base_image_can_be_had(cli):
    assert run_script(cli, "", "--backend", "auto").cell["backend"] == "docker"
    write_matrix(cli, {"plain": ""}, defaults={"base_image": "127.0.0.1:1/absent:1"})
    result = cli("run", "--backend", "auto", "--json")
    assert (result.cell["backend"], "cannot be pulled" in result.err) == ("local", True)
    assert cli("run", "--backend", "docker", "--json").cell["status"] == "error"


@pytest.mark.docker
def test_a_pull_is_tried_without_a_credential_helper_that_is_gone(cli):
    config = cli.write("docker/config.json", '{"credsStore": "uninstalled"}')
    write_matrix(cli, {"plain": ""}, defaults={"base_image": f"{cli.env['UV_DEFAULT_INDEX'].split('/')[2]}/absent:1"})
    cell = cli("run", "--backend", "docker", "--json", env={"DOCKER_CONFIG": config.parent}).cell
    assert "cannot be pulled" in cell["reason"]


def test_a_shell_opens_in_the_cell_as_it_was_recorded(cli, index, backend):
    index.add("lib", "1.0")
    cell = run_script(cli, "import lib; print('version', lib.__version__)", "--axis", "lib=latest").cell
    index.add("lib", "2.0")
    result = cli("shell", cell["id"], stdin="python repro.py; exit 7\n")
    assert (result.out, result.code) == ("version 1.0\n", 7)


@pytest.mark.docker
def test_a_repro_folder_fails_the_same_way_with_plain_docker(cli, index):
    index.add("lib", "1.0", code="def f(): raise ValueError('the very bug')")
    hostile = {"NOTE": "x\nRUN touch /escaped \\"}
    cell = run_matrix(cli, {"bug": {"code": "import lib; lib.f()", "matrix": {"lib": ["latest"]}, "env": hostile}}).cell
    index.add("lib", "2.0", code="def f(): pass")
    commands = cli("repro", cell["id"], "-o", "out", "--json").json["commands"]
    index.close()
    tag = f"repro-{cell['key'][:12]}"
    try:
        build, run = (
            subprocess.run(
                [tag if word == "repro" else word for word in shlex.split(line)],
                cwd=cli.folder / "out",
                capture_output=True,
                text=True,
            )
            for line in commands
        )
    finally:
        subprocess.run(["docker", "rmi", tag], capture_output=True)
    assert build.returncode == 0, build.stderr
    assert (run.returncode, run.stderr.splitlines()[-1]) == (1, "ValueError: the very bug")
    assert "\nRUN touch" not in (cli.folder / "out/Dockerfile").read_text()
    assert "will not be overwritten" in cli("repro", cell["id"], "-o", "out").err


def test_a_forced_repro_replaces_only_what_a_repro_holds(cli):
    cell = run_matrix(cli, {"bug": {"code": "", "matrix": {"python": ["system"]}}}, "--backend", "local").cell
    notes, old = cli.write("out/notes.txt", "mine"), cli.write("out/job/old.txt", "old")
    assert cli("repro", cell["id"], "-o", "out", "--force", "--backend", "local").code == 0
    assert (notes.exists(), old.exists(), (cli.folder / "out/job/job.json").exists()) == (True, False, True)


def test_a_cuda_cell_is_written_out_on_a_host_with_no_gpu(cli):
    cell = run_script(cli, "", "--axis", "device=cuda", env={"CUDA_VISIBLE_DEVICES": ""}).cell
    result = cli("repro", cell["id"], "--json", env={"CUDA_VISIBLE_DEVICES": ""})
    assert (cell["status"], "--gpus all" in result.json["commands"][1]) == ("skipped", True)
