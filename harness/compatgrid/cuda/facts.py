"""CUDA's releases, drivers, cards and wheels, as data. This is the one file to update when NVIDIA or torch moves on.

Tables are keyed by the first release that a row holds for. A release beyond a table's end is let through.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TypeVar

from packaging.version import Version

T = TypeVar("T")


@dataclass(frozen=True, kw_only=True)
class Cuda:
    driver: str  # the oldest that runs it
    oldest: str  # compute capabilities that it has code for
    newest: str | None


@dataclass(frozen=True, kw_only=True)
class Torch:
    cuda: str
    capabilities: str  # compiled in; each also runs on higher minors of its major


CUDA: Mapping[str, Cuda | None] = {
    "8.0": Cuda(driver="375.26", oldest="2.0", newest="6.2"),
    "9.0": Cuda(driver="384.81", oldest="3.0", newest="7.0"),
    "9.1": Cuda(driver="390.46", oldest="3.0", newest="7.0"),
    "9.2": Cuda(driver="396.26", oldest="3.0", newest="7.2"),
    "10.0": Cuda(driver="410.48", oldest="3.0", newest="7.5"),
    "10.1": Cuda(driver="418.39", oldest="3.0", newest="7.5"),
    "10.2": Cuda(driver="440.33", oldest="3.0", newest="7.5"),
    "11.0": Cuda(driver="450.36.06", oldest="3.5", newest="8.0"),
    "11.1": Cuda(driver="450.80.02", oldest="3.5", newest="8.6"),
    "11.8": Cuda(driver="450.80.02", oldest="3.5", newest="9.0"),
    "12.0": Cuda(driver="525.60.13", oldest="5.0", newest="9.0"),
    "12.8": Cuda(driver="525.60.13", oldest="5.0", newest="12.0"),
    "13.0": Cuda(driver="580", oldest="7.5", newest=None),  # its later minors may know cards that we do not
    "14.0": None,
}

# The default build for x86_64. Its other builds name their CUDA in their version: 1.9.0+cu111.
TORCH: Mapping[str, Torch | None] = {
    "1.7": Torch(cuda="10.2", capabilities="3.7 5.0 6.0 7.0 7.5"),
    "1.8": Torch(cuda="10.2", capabilities="3.7 5.0 6.0 7.0"),
    "1.13": Torch(cuda="11.7", capabilities="3.7 5.0 6.0 7.0 7.5 8.0 8.6"),
    "2.1": Torch(cuda="12.1", capabilities="5.0 6.0 7.0 7.5 8.0 8.6 9.0"),
    "2.5": Torch(cuda="12.4", capabilities="5.0 6.0 7.0 7.5 8.0 8.6 9.0"),
    "2.7": Torch(cuda="12.6", capabilities="5.0 6.0 7.0 7.5 8.0 8.6 9.0"),
    "2.8": Torch(cuda="12.8", capabilities="7.0 7.5 8.0 8.6 9.0 10.0 12.0"),
    "2.11": Torch(cuda="13.0", capabilities="7.5 8.0 8.6 9.0 10.0 12.0"),
    "2.15": None,
}

# For drivers that are too old to report a card's compute capability: a word of its name.
CARDS = {
    "K80": "3.7",
    "M60": "5.2",
    "P100": "6.0",
    "P4": "6.1",
    "P40": "6.1",
    "V100": "7.0",
    "T4": "7.5",
    "A100": "8.0",
    "A30": "8.0",
    "A10": "8.6",
    "A10G": "8.6",
    "A40": "8.6",
}

# cupy has a wheel for each CUDA release, then from this CUDA on one for each major, once cupy 11 was out.
CUPY_BY_MAJOR = {"cuda": "11.2", "cupy": "11", "day": "2022-07-28"}
CUPY_WHEELS = ("80", "90", "91", "92", "100", "101", "102", *map(str, range(110, 118)), "11x", "12x", "13x")
# The toolkit for such a wheel where the cell names none, by cupy's release. Otherwise it is the major's first.
CUPY_TOOLKITS = {"11x": {"0": "11.8"}, "12x": {"0": "12.1", "13.3": "12.6", "13.6": "12.9"}}
CUPY_READS_WHEELS = "14"  # from here on it finds CUDA's libraries in NVIDIA's wheels
MATHS_WHEELS = {"nvidia-cublas", "nvidia-cufft", "nvidia-curand", "nvidia-cusolver", "nvidia-cusparse"}

# conda-forge has one package for the toolkit, and from this release on, its parts. Kernels need cudart's headers.
SPLIT_TOOLKIT = "12.0"
TOOLKIT_PARTS = ("cuda-cudart-dev", "cuda-nvrtc", "libcublas", "libcufft", "libcurand", "libcusolver", "libcusparse")
TOOLKIT_FOLDERS = {"x86_64": "targets/x86_64-linux", "aarch64": "targets/sbsa-linux"}


def row(table: Mapping[str, T], version: str) -> T | None:
    """Returns the table's row for a version. A pre-release or a local version counts as its release."""
    release = Version(Version(version).base_version)
    for first in reversed(list(table)):
        if Version(first) <= release:
            return table[first]
    return None
