"""PyTorch's own indexes, of which there is one for each back end."""

from collections.abc import Sequence

from packaging.version import Version

from compatgrid.model.releases import Release

PREFIX = "torch_backend:"  # where an index's address is asked for, this and a back end stand for that one's
ALWAYS = "2000-01-01T00:00:00Z"


def torch_index(backend: str) -> str:
    return PREFIX + backend


def backend_of_index(index: str | None) -> str | None:
    """Returns the back end if this is one of PyTorch's indexes, as `torch_index` names them."""
    if index and index.startswith(PREFIX):
        return index.removeprefix(PREFIX)
    return None


def builds_of(backend: str, builds: Sequence[Release], ordinary: Sequence[Release]) -> tuple[Release, ...]:
    """Returns the back end's builds of a project, each with the date of its release on the ordinary index.

    PyTorch's own dates say when a file was last copied. A project that only PyTorch has is exempt from `as_of`.
    """
    dates = {Version(release.version): release.released for release in ordinary}
    versions = {Version(build.version) for build in builds}
    releases = []
    for build in builds:
        version = Version(build.version)
        is_variant = version.local not in (None, backend) and Version(f"{version.public}+{backend}") in versions
        if is_variant:  # such as 2.0.1+cpu.cxx11.abi, which would sort above 2.0.1+cpu
            continue
        released = dates.get(Version(version.public)) if ordinary else ALWAYS
        files = tuple(file._replace(uploaded=released) for file in build.files)
        releases.append(build._replace(released=released, files=files))
    return tuple(releases)
