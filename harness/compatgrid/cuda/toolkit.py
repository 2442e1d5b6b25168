"""Which CUDA toolkit a cell gets, and how its runtime holds it."""

import re
from collections.abc import Mapping

from packaging.version import Version

from compatgrid.base.errors import Conflict
from compatgrid.cuda import facts
from compatgrid.cuda.cupy import distribution, distributions, installed_cupy

LARGE = ("torch", "cupy")  # axes that bring downloads of hundreds of megabytes


def toolkit(device: str, cuda: str | None, versions: Mapping[str, str]) -> str | None:
    """Returns the `cuda` axis, or else what the cell's cupy needs. Raises Conflict where those two disagree."""
    cupy = installed_cupy(versions)
    if cupy is None or not cupy.startswith("cupy-cuda"):
        return cuda
    if cuda and cupy not in distributions("cupy", cuda):
        raise Conflict(f"{cupy} is not built for CUDA {cuda}, which needs {distribution('cupy', cuda)}", blamed=[cupy])
    if cuda or device == "cpu":
        return cuda
    return _toolkit_for_cupy(cupy, versions)


def _toolkit_for_cupy(cupy: str, versions: Mapping[str, str]) -> str | None:
    """Returns the toolkit for a name such as cupy-cuda12x. None if NVIDIA's wheels bring all that it needs."""
    suffix = cupy.removeprefix("cupy-cuda")
    major = suffix[:-1]
    minor = suffix[-1]
    if minor != "x":
        return f"{major}.{minor}"
    # One process loads one library of each name, so cupy had better have the CUDA that other wheels bring.
    for brought in wheel_toolkits(versions):
        if cupy in distributions("cupy", brought):
            return None if _wheels_are_enough(cupy, versions) else brought
    return facts.row(facts.CUPY_TOOLKITS.get(suffix, {}), versions[cupy]) or f"{major}.0"


def _wheels_are_enough(cupy: str, versions: Mapping[str, str]) -> bool:
    """Whether cupy finds all of its libraries in NVIDIA's wheels, and so needs no toolkit."""
    reads_wheels = "cuda-toolkit" in versions and Version(versions[cupy]).major >= int(facts.CUPY_READS_WHEELS)
    held = {re.sub(r"-cu\d+$", "", name) for name in versions} & facts.MATHS_WHEELS
    has_only_some = held and held != facts.MATHS_WHEELS  # as with torch's wheels
    return reads_wheels and not has_only_some


def wheel_toolkits(versions: Mapping[str, str]) -> list[str]:
    """Returns the CUDA releases that NVIDIA's wheels bring."""
    releases = []
    for name, text in versions.items():
        if re.fullmatch(r"nvidia-cuda-runtime(-cu\d+)?", name):
            version = Version(text)
            releases.append(f"{version.major}.{version.minor}")
    return releases


def toolkit_specs(device: str, cuda: str | None, versions: Mapping[str, str]) -> tuple[str, ...]:
    """Returns the conda packages that the runtime needs besides Python, given all that is locked.

    They need no LD_LIBRARY_PATH. conda's Python has its own lib folder as its RPATH, which the loader searches
    for every extension module, after the folders that the module names itself: so torch keeps its own libraries.
    """
    release = toolkit(device, cuda, versions)
    if release is None:
        return ()
    if is_split(release):
        return (f"cuda-version {release}.*", *facts.TOOLKIT_PARTS)
    return (f"cudatoolkit {release}.*",)


def stub_release(toolkit: str | None) -> str:
    """Returns the stub driver's release: the toolkit's own, or the oldest on conda-forge if it has none there."""
    return toolkit if toolkit and is_split(toolkit) else facts.SPLIT_TOOLKIT


def is_split(release: str) -> bool:
    """Whether conda-forge has this toolkit in parts, rather than as one package."""
    return Version(release) >= Version(facts.SPLIT_TOOLKIT)
