"""What the `cuda` axis means for a cell's packages and runtime."""

from collections.abc import Mapping

LARGE = ("torch", "cupy")  # axes that bring downloads of hundreds of megabytes


def distribution(name: str, cuda: str | None) -> str:
    """The distribution that an axis installs."""
    return name


def toolkit_specs(device: str, cuda: str | None, versions: Mapping[str, str]) -> tuple[str, ...]:
    """The conda packages that the runtime needs besides Python, given all that is locked."""
    return ()
