"""The cupy and cuda axes, and the stub driver."""

from tests.backends.cards.machine import write_matrix

DRIVER = """
import ctypes, os
assert (os.environ["CUDA_VISIBLE_DEVICES"], os.environ["NVIDIA_VISIBLE_DEVICES"]) == ("", "void")
try:
    print("cuInit gives", ctypes.CDLL("libcuda.so.1").cuInit(0))
except OSError:
    print("no driver")
"""


def test_only_a_stub_cell_gets_the_stub_driver(cli, backend):
    write_matrix(cli, driver=(DRIVER, {"device": ["cpu", "stub"], "torch": None}))
    cells = cli("run", "--json").by("device", None)
    assert [(cell["status"], cell["probe"]) for cell in cells.values()] == [("pass", False), ("pass", True)]
    assert "cuInit gives 34" in cells["stub"]["log"]  # CUDA_ERROR_STUB_LIBRARY
    assert "cuInit gives 34" not in cells["cpu"]["log"]
    assert cells["stub"]["gpu"]["driver"].startswith("stub 12.0")


def test_a_probe_that_needs_a_device_is_skipped(cli):
    messages = ["cudaErrorStubLibrary: CUDA driver is a stub library", "a plain bug"]
    axes = {"device": ["stub"], "torch": None, "env.SAY": messages}
    write_matrix(cli, raises=("import os\nraise RuntimeError(os.environ['SAY'])", axes))
    assert list(cli("run", "--json").by("env.SAY").values()) == ["skipped", "fail"]


def test_cupy_resolves_to_one_distribution(cli, index):
    for name, version in (("100", "7.8.0"), ("116", "10.6.0"), ("11x", "11.0.0"), ("99x", "99.0.0")):
        index.add(f"cupy-cuda{name}", version)
    index.add("app", "1.0", extras=["cuda100"], requires=["cupy-cuda100; extra == 'cuda100'"])
    stub, extra = {"device": ["stub"], "torch": None}, {"app[cuda100]": ["1.0"]}
    write_matrix(
        cli,
        renamed=("", {**stub, "cuda": ["11.6"], "cupy": ["10.0..11.0"]}),
        extra=("", {**stub, **extra}),
        two=("", {**stub, **extra, "cuda": ["11.6"], "cupy": ["11.0.0"]}),
        mismatch=("", {**stub, **extra, "cuda": ["11.6"]}),
        forbidden=("", {**stub, **extra, "cupy": ["none"]}),
        future=("", {**stub, "cuda": ["99.0"], "cupy": ["latest"]}),
    )
    plan = cli("plan", "--json")
    renamed = [(cell["axes"]["cupy"], cell["outlook"]) for cell in plan.cells if cell["scenario"] == "renamed"]
    assert renamed == [("10.6.0", "run"), ("11.0.0", "run")]
    cells = plan.by("scenario", None)
    assert cells["extra"]["outlook"] == "run"
    assert cells["extra"]["download_bytes"] > 10**8, "its toolkit comes with it"
    assert {cells[name]["outlook"] for name in ("two", "mismatch", "forbidden")} == {"conflict"}
    assert "cupy-cuda100 7.8.0 and cupy-cuda11x 11.0.0" in cells["two"]["reason"]
    assert cells["future"]["outlook"] == "unavailable"
    assert "cuda-version 99.0" in cells["future"]["reason"]
