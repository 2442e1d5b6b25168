import os
import shutil
import subprocess

import pytest

from tests.backends.cards.machine import STANDINS, Machine


@pytest.fixture(scope="session")
def driver(tmp_path_factory):
    if not shutil.which("cc"):
        pytest.skip("the stand-in driver needs a C compiler")
    built = tmp_path_factory.mktemp("driver") / "libcuda.so.1"
    flags = ["-shared", "-fPIC", "-nostdlib", "-Wl,-soname,libcuda.so.1"]
    subprocess.run(["cc", *flags, "-o", built, STANDINS / "libcuda.c"], check=True)
    return built.read_bytes()


@pytest.fixture
def libraries(cli, index, driver):
    """Stand-ins for torch, and for a cupy whose toolkit comes as wheels, so that no real one is fetched."""
    cli.env.pop("CUDA_VISIBLE_DEVICES", None)
    code = (STANDINS / "library.py").read_text()
    for version in ("1.9.0", "2.5.0", "2.11.0", "9.0.0"):
        index.add("torch", version, code=code, files={"torch/libcuda.so.1": driver})
    files = {"cupy/__init__.py": code, "cupy/libcuda.so.1": driver}
    index.add("cupy-cuda12x", "14.0.0", files=files, requires=["cuda-toolkit"])
    index.add("cuda-toolkit", "12.4.1", requires=["nvidia-cuda-runtime-cu12"])
    index.add("nvidia-cuda-runtime-cu12", "12.4.127")


@pytest.fixture
def machine(cli, libraries, tmp_path):
    """For the local back end: two T4s."""
    (tmp_path / "machine").mkdir()
    cli.env["PATH"] = f"{tmp_path / 'machine'}{os.pathsep}{cli.env['PATH']}"
    return Machine(tmp_path / "machine")
