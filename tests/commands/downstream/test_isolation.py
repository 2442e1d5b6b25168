"""A dependent's code runs outside Docker only where the user has asked for that."""

import json

import pytest


@pytest.fixture
def mark(cli, index, tmp_path):
    """Describes a dependent, and returns the file that its command makes if it runs on this host."""
    index.add("lib", "1.0")
    index.add("lib", "2.0")
    index.add("app", "1.0", requires=["lib"])
    mark = tmp_path / "ran here"
    dependents = {"app": {"command": ["touch", str(mark)]}}
    section = {"package": "lib", "baseline": "1.0", "candidate": "2.0", "dependents": dependents}
    cli.write("matrix.yaml", json.dumps({"version": 1, "downstream": section}))
    return mark


@pytest.fixture
def docker_is_down(tmp_path):
    return {"COMPATGRID_BACKEND": None, "DOCKER_HOST": f"unix://{tmp_path}/stopped.sock"}


@pytest.mark.parametrize("flags", [(), ("--cluster", "local", "-j1")], ids=["here", "on workers"])
def test_without_docker_nothing_runs(cli, mark, docker_is_down, flags):
    result = cli("downstream", *flags, env=docker_is_down)
    assert not mark.exists()
    assert result.code == 3
    assert "only with --backend local" in result.err


def test_a_recorded_cell_of_a_dependent_is_not_reopened_without_docker(cli, mark, docker_is_down):
    [dependent] = cli("downstream", "--backend", "local", "--json", env=docker_is_down).json["dependents"]
    assert mark.exists()
    for command in ("shell", "repro", "bisect"):
        assert "only with --backend local" in cli(command, dependent["candidate"], env=docker_is_down).err


def test_a_dependents_noxfile_is_not_run_to_find_its_tests(cli, index, tmp_path):
    mark = tmp_path / "ran here"
    index.add("lib", "1.0")
    index.add("lib", "2.0")
    index.add("app", "1.0", requires=["lib"])
    files = {"noxfile.py": f"open({str(mark)!r}, 'w')", "PKG-INFO": "Name: app\nVersion: 1.0\n"}
    index.add("app", "1.0", sdist=True, requires=["lib"], files=files)
    section = {"package": "lib", "baseline": "1.0", "candidate": "2.0", "dependents": {"app": {}}}
    cli.write("matrix.yaml", json.dumps({"version": 1, "downstream": section}))
    [dependent] = cli("downstream", "--backend", "local", "--json").json["dependents"]
    assert dependent["candidate"]
    assert not mark.exists()
