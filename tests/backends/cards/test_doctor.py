import pytest

from tests.backends.cards.machine import A100, write_matrix


def checks(result):
    return {check["name"]: check for check in result.json["checks"]}


def test_it_lists_the_cards_and_the_cells_that_they_can_run(cli, machine):
    machine.has(A100, A100, free=[15800, 100])
    write_matrix(cli, work=("", {"device": ["cpu", "cuda"], "torch": ["1.9.0", "2.5.0"]}))
    result = cli("doctor", "--require-gpu")
    assert result.code == 0
    assert "ok       driver      550.54.15" in result.out
    assert "limited  card 1      NVIDIA A100-SXM4-40GB, compute capability 8.0, 100 of 16000 MiB free" in result.out
    assert "can run 3 of 4 cells (2 cpu, 1 cuda)" in result.out
    assert "It cannot run 1 cell of work:\n  torch 1.9.0 (CUDA 10.2) does not support" in result.out
    assert not (cli.folder / "results").exists()


def test_what_is_missing_comes_with_its_fix(cli, machine, tmp_path):
    machine.has()
    cli.env["DOCKER_HOST"] = f"unix://{tmp_path}/none.sock"
    result = cli("doctor", "--json", "--backend", "auto")
    assert (result.code, result.json["backend"], result.json["cells"]) == (0, "local", [])
    assert {name: checks(result)[name]["state"] for name in ("docker", "gpu", "index", "runtimes")} == {
        "docker": "limited",
        "gpu": "limited",
        "index": "ok",
        "runtimes": "ok",
    }
    assert "DOCKER_HOST" in checks(result)["docker"]["fix"]
    assert cli("doctor", "--backend", "docker").code == 3
    assert cli("doctor", "--require-gpu").code == 3


def test_an_index_that_refuses_is_broken(cli, index):
    index.fail("", 401)
    write_matrix(cli, work=("", {}))
    result = cli("doctor", "--json")
    assert (result.code, checks(result)["index"]["state"]) == (3, "broken")
    assert checks(result)["index"]["fix"]


def test_a_full_disk_is_broken(cli, small_disk):
    cli.cache = small_disk(200)
    result = cli("doctor", "--json")
    assert (result.code, checks(result)["disk"]["state"]) == (3, "broken")


@pytest.mark.docker
def test_it_finds_the_engine_and_the_base_image(cli):
    found = checks(cli("doctor", "--json", "--backend", "docker"))
    assert found["docker"]["state"] == "ok"
    assert "glibc 2.36" in found["base image"]["found"]
