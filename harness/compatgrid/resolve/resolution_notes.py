"""Sentences on where a resolution differs from pip's or uv's, and on what an index withheld."""

from collections.abc import Iterator, Sequence

from packaging.version import Version

from compatgrid.index.client import Gap
from compatgrid.model.lock import Artifact
from compatgrid.resolve.view import IndexView


def index_notes(view: IndexView, chosen: Sequence[Artifact], newest: Sequence[Artifact]) -> tuple[str, ...]:
    """`newest` is what was chosen before wheels were preferred to source."""
    versions = {package.name: package.version for package in chosen}
    notes = [
        f"pip would build {source.name} {source.version} from source; this cell takes the wheel of {taken}."
        for source in newest
        if not source.file.is_wheel and (taken := versions.get(source.name, source.version)) != source.version
    ]
    if view.index.merged_urls:
        notes += [note for package in chosen if package not in view.request.direct for note in _merging(view, package)]
    return tuple(notes)


def gap_notes(gaps: Sequence[Gap]) -> list[str]:
    projects: dict[tuple[str, bool], dict[str, None]] = {}
    for gap in gaps:
        projects.setdefault((gap.cause, gap.harmless), {})[gap.project] = None
    return [
        f"{cause.capitalize()} {', '.join(names)}"
        + (", and was skipped, as pip would skip it." if harmless else ", so it may have releases that were not seen.")
        for (cause, harmless), names in projects.items()
    ]


def _merging(view: IndexView, package: Artifact) -> Iterator[str]:
    name, filename, cutoff = package.name, package.file.filename, view.request.cutoff_for(package.name)
    project = view.index.project(name, cutoff=cutoff, index=view.request.indexes.get(name))
    title = f"{name} {package.version}"
    if filename in project.hidden_from_uv:
        yield f"{title} was chosen from all of pip's indexes; uv would look only at the first index that has {name}."
    if filename in project.disputed:
        yield f"Two indexes have different files named {filename}; this cell takes the one that pip prefers."
    if cutoff and filename in project.borrowed_dates:
        yield f"The index of {title} gives no upload date, so as_of uses that of the same release on another index."
    if cutoff and name not in view.request.pins:
        newer = [version for version in project.undated if Version(version) > Version(package.version)]
        if newer:
            yield f"as_of leaves out {name} {newer[-1]}, for which its index gives no upload date."
