"""A result is not reused once the programs that it ran with have changed."""

import json
import os
import secrets
import subprocess
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import docker
import pytest

from compatgrid.base.digests import file_digest
from compatgrid.model.setting_roles import ROLES
from compatgrid.model.settings import Settings
from compatgrid.standalone import this_host as host
from tests.support.scripts import run_matrix, system


def test_the_account_of_inputs_has_every_setting():
    """For a new setting, decide in harness/compatgrid/model/setting_roles.py how it bears on a result."""
    assert set(ROLES) == {field.alias or name for name, field in Settings.model_fields.items()}


@pytest.fixture
def made_up_system(tmp_path, monkeypatch):
    (tmp_path / "bin").mkdir()
    for name in ("bin/tool", "elsewhere", "libz.so.1", "status"):
        (tmp_path / name).write_text("1")
        (tmp_path / name).chmod(0o755)
    (tmp_path / "bin/linked").symlink_to(tmp_path / "elsewhere")
    (tmp_path / "ld.so.cache").write_text(f"header\0{tmp_path}/libz.so.1\0")
    monkeypatch.setattr(host, "SYSTEM_PATH", str(tmp_path / "bin"))
    monkeypatch.setattr(host, "LOADER_CACHE", str(tmp_path / "ld.so.cache"))
    monkeypatch.setattr(host, "DPKG_STATUS", str(tmp_path / "status"))
    return tmp_path


@pytest.mark.parametrize("upgraded", ["bin/tool", "elsewhere", "libz.so.1", "status"])
def test_an_upgrade_in_place_changes_the_hosts_software(made_up_system, upgraded):
    before = host.software_digest()
    (made_up_system / upgraded).write_text("2")
    os.utime(made_up_system / upgraded, (1, 1))  # a package's files have the time of its build
    assert host.software_digest() != before


@pytest.mark.parametrize("way", ["command", "env", "system"])
def test_a_pass_does_not_outlive_a_program_outside_the_system_folders(cli, tmp_path, way):
    tool = tmp_path / "tools/tool"
    tool.parent.mkdir()
    path = f"{tool.parent}:/usr/bin:/bin"
    sections = {
        "command": {"command": [str(tool)]},
        "env": {"command": ["tool"], "env": {"PATH": path}},
        "system": system(command=["tool"]),
    }
    statuses = []
    for text in ("true", "false"):
        tool.write_text(f"#!/bin/sh\n{text}\n")
        tool.chmod(0o755)
        env = {"PATH": path} if way == "system" else {}
        statuses.append(run_matrix(cli, {"one": sections[way]}, env=env).cell["status"])
    assert statuses == ["pass", "fail"]


def test_a_local_pass_does_not_outlive_the_file_behind_a_link(cli, tmp_path_factory):
    outside = tmp_path_factory.mktemp("outside") / "value"
    cli.write("data/other", "")
    (cli.folder / "data/link").symlink_to(outside)
    statuses = []
    for text in ("good", "bad"):
        outside.write_text(text)
        section = system(code="assert open('data/link').read() == 'good'", files=["data"])
        statuses.append(run_matrix(cli, {"one": section}).cell["status"])
    assert statuses == ["pass", "fail"]


@pytest.fixture
def image_with_mirror(tmp_path):
    """An image whose apt reads a folder of this test. Gives its name, and a function that publishes `tool`."""
    folder, name = tmp_path / "mirror", f"compatgrid-tests/mirror-{secrets.token_hex(4)}"
    (tree := tmp_path / "tree/DEBIAN").mkdir(parents=True)
    folder.mkdir()

    def publish(version, program):
        control = f"Package: tool\nVersion: {version}\nArchitecture: all\nMaintainer: nobody\nDescription: none\n"
        (tree / "control").write_text(control)
        (tree.parent / "tool").write_text(program)
        deb = folder / "tool.deb"
        subprocess.run(["dpkg-deb", "-Zgzip", "--build", tree.parent, deb], check=True, capture_output=True)
        facts = f"Filename: tool.deb\nSize: {deb.stat().st_size}\nSHA256: {file_digest(deb)}\n"
        (folder / "Packages").write_text(control + facts)

    server = ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder))
    threading.Thread(target=server.serve_forever, daemon=True).start()
    source = f"deb [trusted=yes] http://127.0.0.1:{server.server_port}/ ./"
    use_it = f"cd /etc/apt; rm -r sources.list*; echo '{source}' >sources.list"
    text = f"FROM debian:bookworm-slim\nLABEL test={name}\nRUN {use_it}"
    subprocess.run(["docker", "build", "-qt", name, "-"], input=text.encode(), check=True, capture_output=True)
    yield name, publish
    server.shutdown()
    server.server_close()
    client = docker.from_env()
    for image in client.images.list(filters={"label": f"test={name}"}):
        for tag in image.tags:
            client.images.remove(tag)


@pytest.mark.docker
def test_a_pass_lasts_until_the_mirror_has_another_version_of_an_apt_package(cli, image_with_mirror):
    image, publish = image_with_mirror
    scenarios = {"one": {"command": ["sh", "/tool"], "apt": ["tool"], "base_image": image}}

    def run():
        cell = run_matrix(cli, scenarios, "--backend", "docker", env={"COMPATGRID_DOCKER_NETWORK": "host"}).cell
        return cell["status"], cell["cached"]

    publish(1, "true")
    results = [run(), run()]
    publish(2, "false")
    assert [*results, run()] == [("pass", False), ("pass", True), ("fail", False)]


@pytest.mark.parametrize(
    "section",
    [
        {"command": ["sh", "HOST/check.sh"]},
        {"command": ["sh", "-c", "sh $CHECK"], "env": {"CHECK": "HOST/check.sh"}},
        {"command": ["sh", "-c", "sh $COMPATGRID_DATA/c"], "setup": ["cp", "HOST/check.sh", "$COMPATGRID_DATA/c"]},
    ],
)
def test_a_pass_does_not_survive_an_edit_of_a_host_file_that_the_cell_names(cli, tmp_path, section):
    section = json.loads(json.dumps(section).replace("HOST", str(tmp_path)))
    (tmp_path / "check.sh").write_text("exit 0")
    assert run_matrix(cli, {"s": section}).cell["status"] == "pass"
    (tmp_path / "check.sh").write_text("exit 1")
    assert run_matrix(cli, {"s": section}).cell["status"] == "fail"
