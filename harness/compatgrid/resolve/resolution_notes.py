"""Sentences on where a resolution differs from pip's or uv's, and on what an index withheld."""

from collections.abc import Iterator, Sequence

from packaging.version import Version

from compatgrid.index.client import Gap
from compatgrid.model.lock import Artifact
from compatgrid.resolve.view import IndexView


def index_notes(view: IndexView, chosen: Sequence[Artifact], newest: Sequence[Artifact]) -> tuple[str, ...]:
    """Says where pip or uv would choose otherwise. `newest` is what was chosen before wheels were preferred."""
    versions = {package.name: package.version for package in chosen}
    notes = []
    for source in newest:
        taken = versions.get(source.name, source.version)
        if not source.file.is_wheel and taken != source.version:
            notes.append(
                f"pip would build {source.name} {source.version} from source; this cell takes the wheel of {taken}."
            )
    if view.index.merged_urls:
        for package in chosen:
            if package not in view.request.direct:
                notes += _merging_notes(view, package)
    return tuple(notes)


def gap_notes(gaps: Sequence[Gap]) -> list[str]:
    """Returns one sentence for each kind of gap, with all of its projects."""
    projects: dict[tuple[str, bool], list[str]] = {}
    for gap in gaps:
        names = projects.setdefault((gap.cause, gap.harmless), [])
        if gap.project not in names:
            names.append(gap.project)
    notes = []
    for (cause, harmless), names in projects.items():
        effect = "and was skipped, as pip would skip it" if harmless else "so it may have releases that were not seen"
        notes.append(f"{cause.capitalize()} {', '.join(names)}, {effect}.")
    return notes


def _merging_notes(view: IndexView, package: Artifact) -> Iterator[str]:
    name = package.name
    filename = package.file.filename
    cutoff = view.request.cutoff_for(name)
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
