"""What differs between two records apart from their results: the packages, the build tools and the host."""

from compatgrid.model.axes import as_writers
from compatgrid.model.change import VersionChange, version_changes
from compatgrid.model.record import Record


def package_moves(old: Record, new: Record) -> list[VersionChange]:
    """Returns the packages whose versions differ, with Python and the writer's packages among them."""
    return version_changes(_versions(old, new), _versions(new, old))


def _versions(record: Record, other: Record) -> dict[str, str]:
    """Returns what a record had installed, in the form in which it is compared with the other."""
    versions = {"python": record.interpreter or "", **record.installed, **record.conda_versions}
    # A package from git or a path may change and keep its version. Then its commit or digest tells.
    for name, source in record.built_from.items():
        version = record.installed.get(name)
        if name in other.built_from and other.installed.get(name) == version:
            versions[name] = f"{version} ({source[:8]})"
    our_writer = record.writers_view
    their_writer = other.writers_view
    if our_writer and their_writer and our_writer.python and their_writer.python:
        versions |= as_writers(_versions(our_writer, their_writer))
    return versions


def build_tool_moves(old: Record, new: Record) -> list[VersionChange]:
    """Returns the moves of the build tools that both records have. A failed build has them too."""
    moves = []
    for package, old_tools in old.build_tools.items():
        new_tools = new.build_tools.get(package, {})
        for tool, old_version in old_tools.items():
            if tool in new_tools and new_tools[tool] != old_version:
                moves.append(VersionChange(tool, old_version, new_tools[tool], builds=package))
    return moves


def host_changes(old: Record, new: Record) -> dict[str, tuple[str, str]]:
    """Returns the old and the new value of each fact on the host that both records have, if it differs."""
    new_facts = _host_facts(new)
    changes = {}
    for name, before in _host_facts(old).items():
        after = new_facts[name]
        if before and after and before != after:
            changes[name] = (before, after)
    return changes


def _host_facts(record: Record) -> dict[str, str | None]:
    image = record.image or ""
    gpu = record.gpu or {}
    host = record.host or "this host"
    return {
        "back end": record.backend,
        "image": image.removeprefix("sha256:")[:12],
        "host": host if record.executed else None,
        "kind of host": record.host_kind,
        "system's software": record.software,
        "driver": gpu.get("driver"),
        "CUDA": gpu.get("cuda"),
    }
