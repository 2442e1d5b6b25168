"""cupy is published under many names, one for each CUDA."""

import re
from collections.abc import Mapping

from packaging.version import Version

from compatgrid.base.errors import Conflict
from compatgrid.cuda.facts import CUPY_BY_MAJOR, CUPY_WHEELS
from compatgrid.model.axes import DIRECT, ValueKind, kind_of


def distributions(name: str, cuda: str | None) -> tuple[str, ...]:
    """Returns every name that a package has had for this CUDA, or for any, oldest first."""
    if name != "cupy":
        return (name,)
    if cuda is None:
        return (name, *(f"cupy-cuda{suffix}" for suffix in CUPY_WHEELS))
    major, minor = Version(cuda).release
    for_release = f"cupy-cuda{major}{minor}"
    for_major = f"cupy-cuda{major}x"
    if Version(cuda) < Version(CUPY_BY_MAJOR["cuda"]):
        return (for_release,)
    if f"{major}{minor}" in CUPY_WHEELS:
        return for_release, for_major
    return (for_major,)


def distribution(name: str, cuda: str | None, value: str | None = None, as_of: str = "today") -> str:
    """Returns the distribution that an axis installs. A build from source keeps the plain name."""
    if name != "cupy" or cuda is None:
        return name
    names = distributions(name, cuda)
    value = value or "latest"
    if kind_of(value) in DIRECT:
        wheel = re.search(r"(cupy_cuda\w+)-[^/]*\.whl", value)
        return wheel[1].replace("_", "-") if wheel else name
    if kind_of(value) in (ValueKind.EXACT, ValueKind.WILDCARD):
        early = Version(value.removesuffix(".*")).major < int(CUPY_BY_MAJOR["cupy"])
    else:
        early = as_of < CUPY_BY_MAJOR["day"]  # `today` and `release` sort after every date
    return names[0] if early else names[-1]


def installed_cupy(versions: Mapping[str, str]) -> str | None:
    """Returns the name of the installed cupy. Raises Conflict for two, which would overwrite each other's files."""
    found = sorted(name for name in versions if re.fullmatch(r"cupy(-cuda\d+x?|-rocm[\d-]+)?", name))
    if len(found) > 1:
        both = " and ".join(f"{name} {versions[name]}" for name in found)
        raise Conflict(f"{both} each provide cupy, and only one may be installed", blamed=found)
    return found[0] if found else None
