"""The three routes into a container, each through a real daemon with a stand-in for NVIDIA's toolkit."""

import json
import os

import docker
import pytest

from compatgrid.backends.cards.routes import IN_CONTAINERS
from compatgrid.backends.docker.engine import Engine
from compatgrid.backends.docker.executor import CONFINED
from compatgrid.cuda.diagnoses import ABSENT, BROKEN, diagnose
from compatgrid.model.settings import DEFAULT_BASE_IMAGE
from compatgrid.store.store import open_store
from tests.backends.cards.machine import T4, Machine, uuid, write_matrix
from tests.support.daemon import Daemon

pytestmark = pytest.mark.xdist_group("gpu-daemon")
DEVICES = ("0", "1", "all")
NO_NVIDIA_SMI = "crun: executable file `nvidia-smi` not found in $PATH"
RECEIVED = """
import json, os, pathlib, torch
if os.environ["COMPATGRID_DEVICE"] == "cuda":
    torch.arange(4, device="cuda")
given = {path.name: path.read_text() for path in pathlib.Path("/usr/local/bin").iterdir()}
cards = [line.split(",")[1] for line in given.get("cards", "").splitlines()]
print(json.dumps([given.get("route"), cards, os.environ["CUDA_VISIBLE_DEVICES"]]))
"""


@pytest.fixture(scope="module")
def host(tmp_path_factory):
    return Machine(tmp_path_factory.mktemp("machine"))


@pytest.fixture(scope="module")
def daemon(host):
    """One for every route, since filling it with images is slow. The newer dockerd serves where it can be had."""
    (host.folder / "bin").mkdir()
    with Daemon(dockerd=os.environ.get("COMPATGRID_TEST_CDI_DOCKERD"), bin=host.folder / "bin") as started:
        yield started


@pytest.fixture
def offer(cli, libraries, host, daemon):
    """Restarts the daemon with this route alone."""
    host.has(T4, T4)
    cli.env |= {"DOCKER_HOST": daemon.url, "COMPATGRID_BACKEND": "docker"}

    def restart(route):
        hook = host.folder / "bin/nvidia-container-runtime-hook"
        hook.unlink(missing_ok=True)
        daemon.config = {}
        if route == "request":
            host.injector(route, hook)
        if route == "runtime":  # as the default too, which gives GPUs to any container whose image asks for them
            runtimes = {"nvidia": {"path": host.injector(route, host.folder / "runtime")}}
            daemon.config = {"runtimes": runtimes, "default-runtime": "nvidia"}
        if route == "cdi":
            if not os.environ.get("COMPATGRID_TEST_CDI_DOCKERD"):
                pytest.skip("CDI needs COMPATGRID_TEST_CDI_DOCKERD; see tests/backends/cards/fetch-cdi-dockerd")
            path = host.injector(route, host.folder / "cdi-hook")
            edits = {n: {"hooks": [{"hookName": "createRuntime", "path": path, "args": [path, n]}]} for n in DEVICES}
            devices = [{"name": name, "containerEdits": edit} for name, edit in edits.items()]
            host.set("nvidia.json", json.dumps({"cdiVersion": "0.5.0", "kind": "nvidia.com/gpu", "devices": devices}))
            daemon.config = {"features": {"cdi": True}, "cdi-spec-dirs": [str(host.folder)]}
        daemon.stop()
        daemon.start()

    return restart


@pytest.fixture(scope="module")
def greedy_image(daemon):
    """Like NVIDIA's images, it asks for every card, and has a library path of its own."""
    api = daemon.client().api
    container = api.create_container("debian:bookworm-slim", "true")
    changes = ["ENV NVIDIA_VISIBLE_DEVICES=all", "ENV LD_LIBRARY_PATH=/usr/local/nvidia/lib64", "ENTRYPOINT false"]
    api.commit(container, "example.test/cuda", "12", changes=changes)
    api.remove_container(container)
    return "example.test/cuda:12"


@pytest.mark.docker
@pytest.mark.parametrize("route", ["runtime", "request", "cdi"])
def test_a_cuda_cell_receives_one_card_and_other_cells_none(cli, offer, daemon, greedy_image, route):
    offer(route)
    write_matrix(cli, received=(RECEIVED, {"device": ["cuda", "cpu", "stub"]}, {"base_image": greedy_image}))
    result = cli("run", "--json", "--require-gpu", env={"CUDA_VISIBLE_DEVICES": "1"})
    assert (result.code, set(result.by("device").values())) == (0, {"pass"}), result.err
    assert {device: json.loads(log) for device, log in result.by("device", "log").items()} == {
        "cuda": [route, [uuid(1)], uuid(1)],
        "cpu": [None, [], ""],
        "stub": [None, [], ""],
    }
    assert result.by("device", "gpu")["cuda"] == {"card": "Tesla T4", "driver": "550.54.15"}
    assert not daemon.client().api.containers(all=True)


@pytest.mark.docker
def test_a_route_that_refuses_or_ignores_is_diagnosed(cli, offer, host):
    offer("request")
    write_matrix(cli, work=("", {}))
    for message, words in (
        ("initialization error: load library failed: libnvidia-ml.so.1: cannot open", "install the driver"),
        ("initialization error: nvml error: driver not loaded: unknown", "modprobe nvidia"),
        ("requirement error: unsatisfied condition: cuda>=12.6, please update your driver", "upgrade the driver"),
    ):
        host.set("refuses", f"nvidia-container-cli: {message}")
        cell = cli("run", "--json").cell
        assert cell["status"] == "skipped"
        assert words in cell["reason"]
    host.set("ignores")
    checks = cli("doctor", "--json").json["checks"]
    assert "a device request: the engine ignored the request for a GPU" in [check["found"] for check in checks]


@pytest.mark.docker
def test_with_no_route_the_toolkit_is_missing_and_with_no_daemon_it_is_an_error(cli, offer, host, daemon):
    offer(None)
    write_matrix(cli, work=("", {}))
    cli.env["PATH"] = f"{host.folder}:{cli.env['PATH']}"  # the host has its driver
    cell = cli("run", "--json").cell
    assert cell["status"] == "skipped"
    assert "install the NVIDIA Container Toolkit" in cell["reason"]
    daemon.stop()
    assert cli("run", "--json").cell["status"] == "error"


@pytest.mark.docker
@pytest.mark.parametrize("selinux", [False, True])
def test_selinux_is_lifted_only_for_mounts_and_cards(tmp_path, monkeypatch, selinux):
    """No engine here has SELinux, so only its word for it is made up."""
    options = ["name=seccomp,profile=default", *(["name=selinux"] * selinux)]
    monkeypatch.setattr(docker.DockerClient, "info", lambda _: {"SecurityOptions": options})
    monkeypatch.setenv("COMPATGRID_CACHE", str(tmp_path / "cache"))
    mounts, card = (
        {"mounts": [docker.types.Mount("/m", str(tmp_path), "bind")]},
        IN_CONTAINERS[1].attach(None).container,
    )
    with open_store() as store:
        engine = Engine(store.cache, store.context)
        for more, lifted in ((mounts, selinux), (card, selinux), ({}, False)):
            with engine.container(DEFAULT_BASE_IMAGE, ["true"], **CONFINED, **more) as container:
                assert container.attrs["HostConfig"]["SecurityOpt"] == [
                    "no-new-privileges",
                    *["label=disable"] * lifted,
                ]


@pytest.mark.parametrize(
    ("message", "words"),
    [
        ("unknown or invalid runtime name: nvidia", "nvidia-ctk runtime configure"),
        ("Unknown runtime specified nvidia", "nvidia-ctk runtime configure"),
        ('could not select device driver "" with capabilities: [[gpu]]', "install the NVIDIA Container Toolkit"),
        ("failed to discover GPU vendor from CDI: no known GPU vendor found", "install the NVIDIA Container Toolkit"),
        ("CDI device injection failed: unresolvable CDI devices nvidia.com/gpu=all", "nvidia-ctk cdi generate"),
        ('could not select device driver "cdi" with capabilities: []', "Docker 28.2"),
        ("failed to initialize NVML: Driver Not Loaded", "modprobe nvidia"),
        ("Failed to initialize NVML: Driver/library version mismatch", "is not the installed one"),
        ("Failed to initialize NVML: Unknown Error", "cgroupfs"),
        ("nvidia-container-cli: mount error: failed to add device rules", "no-cgroups"),
        (f"Podman 4.3.1: {NO_NVIDIA_SMI}", "upgrade Podman"),
        (f"Podman 5.3.2: {NO_NVIDIA_SMI}", "upgrade Podman"),
        (f"Podman 5.4.0: {NO_NVIDIA_SMI}", "nvidia-ctk cdi generate"),
        (f"Podman 5.10.0: {NO_NVIDIA_SMI}", "nvidia-ctk cdi generate"),
        (f"Docker 28.2.0: {NO_NVIDIA_SMI}", "install the NVIDIA Container Toolkit"),
    ],
)
def test_other_engines_words_are_diagnosed(message, words):
    assert words in str(diagnose(message, (*BROKEN, *ABSENT)))
