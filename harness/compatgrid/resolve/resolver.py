"""From a request to the packages that it installs, or to the reason why there are none."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

from packaging.utils import canonicalize_name

from compatgrid.base.cache import Cache
from compatgrid.base.errors import Conflict, Unavailable
from compatgrid.base.run_context import Once, RunContext
from compatgrid.index.client import Index
from compatgrid.model.lock import Artifact
from compatgrid.model.target import Target
from compatgrid.resolve.diagnosis import Diagnoser, check_pins, relaxed_view
from compatgrid.resolve.hashes import check_release
from compatgrid.resolve.request import Builder, Request, Resolution
from compatgrid.resolve.resolution_notes import gap_notes, index_notes
from compatgrid.resolve.system_packages import layer_notes
from compatgrid.resolve.uv import NoSolution, Uv
from compatgrid.resolve.view import IndexView
from compatgrid.resolve.wheel_preference import prefer_wheels
from compatgrid.resolve.wheel_requirements import applies, declared_requirements, extras_of


class Resolver:
    def __init__(self, index: Index, cache: Cache, context: RunContext) -> None:
        self._index = index
        self._offers: Once[dict[str, Artifact]] = Once()
        self.uv = Uv(cache, context)
        self._diagnoser = Diagnoser(self.uv)

    def resolve(self, request: Request, target: Target, builder: Builder) -> Resolution:
        """Returns the packages that the request installs. Raises Conflict or Unavailable."""
        view = self.view(request, target)
        try:
            check_pins(view)
            resolution = self._resolve(view, builder)
        except (Conflict, Unavailable) as verdict:
            self._index.check_whole(verdict.blamed)
            notes = gap_notes(self._index.gaps(verdict.blamed))
            if notes:
                reason = " ".join([f"{str(verdict).rstrip('.')}.", *notes])
                raise type(verdict)(
                    reason, log=verdict.log, notes=verdict.notes, build_tools=verdict.build_tools, blamed=verdict.blamed
                ) from None
            raise

        gaps = self._index.gaps(package.name for package in resolution.packages)
        return replace(resolution, notes=(*resolution.notes, *gap_notes(gaps)))

    def view(self, request: Request, target: Target) -> IndexView:
        """Returns the index as this request sees it."""
        return IndexView(index=self._index, target=target, request=request, memo=self._offers)

    def build(self, source: Artifact, view: IndexView, builder: Builder) -> Artifact:
        """Builds a source release. Its hashes are checked first, since a build runs its code."""
        source = self._with_digest(source)
        self._check_hashes(source, view)
        return builder.from_release(source, view.request)

    def _resolve(self, view: IndexView, builder: Builder) -> Resolution:
        """Solves in rounds. Each builds the source that was chosen, and so learns what it really requires."""
        first_failure: tuple[IndexView, NoSolution] | None = None
        while True:
            try:
                newest = self.uv.solve(view)
            except NoSolution as failure:
                relaxed = relaxed_view(view, failure)
                if relaxed is None:
                    raise self._diagnoser.verdict(view, failure) from None
                first_failure = first_failure or (view, failure)
                view = relaxed
                continue

            chosen = [choice.artifact for choice in prefer_wheels(self.uv, view, newest).values()]
            sources = _sources_to_build(view, chosen)
            if not sources:
                return self._resolution(view, chosen, [choice.artifact for choice in newest.values()])
            for source in sources:
                try:
                    view = view.with_built(source, self.build(source, view, builder))
                except Unavailable as build_failure:
                    is_way_round = (
                        source.name in view.ignore_guessed_requirements_of and source.name not in view.request.pins
                    )
                    if not first_failure or not is_way_round:
                        raise
                    # pip stops at this build too, so the way round is closed and the first reason stands.
                    first_view, first = first_failure
                    both = NoSolution(f"{first} Also, {build_failure}", first.blamed | build_failure.blamed)
                    raise self._diagnoser.verdict(first_view, both) from None

    def _resolution(self, view: IndexView, chosen: Sequence[Artifact], newest: Sequence[Artifact]) -> Resolution:
        """Checks and describes the final choice. `newest` is what was chosen before wheels were preferred."""
        request = view.request
        packages: dict[str, Artifact] = {}
        for artifact in sorted(chosen, key=lambda artifact: artifact.name):
            built = view.built.get((artifact.name, artifact.version))
            packages[artifact.name] = built or self._with_digest(artifact)

        requested = [name for name, _ in request.parsed]
        declared = {}
        for name, package in packages.items():
            if name in requested:
                declared[name] = _declared_bounds(view.metadata(name, package.version), view.target)
        _check_extras(view, packages)

        inherited = tuple(name for name, package in packages.items() if package == view.installed(name))
        to_install = tuple(package for package in packages.values() if package.name not in inherited)
        fetched = [artifact for artifact in chosen if artifact.name not in inherited]

        notes: list[str] = []
        for artifact in fetched:
            if artifact not in request.direct:  # which was checked before it was built
                notes += self._check_hashes(self._with_digest(artifact), view)
        notes += index_notes(view, fetched, newest)
        notes += layer_notes(to_install, request, view.target)
        for package in to_install:
            notes += package.notes
        return Resolution(packages=to_install, declared=declared, notes=tuple(notes), inherited=inherited)

    def _check_hashes(self, artifact: Artifact, view: IndexView) -> list[str]:
        listed = view.request.hashes.get(artifact.name, ())
        return check_release(artifact, listed, view.target, self._index)

    def _with_digest(self, artifact: Artifact) -> Artifact:
        """Fills in the file's digest, by downloading it, where the index lists none."""
        if artifact.file.sha256:
            return artifact
        download = self._index.download(artifact.file)
        return replace(artifact, file=artifact.file._replace(sha256=download.sha256))


def _sources_to_build(view: IndexView, chosen: Sequence[Artifact]) -> list[Artifact]:
    """Returns the source to build in this round. That whose guessed requirements are ignored goes first, alone."""
    unbuilt = [artifact for artifact in chosen if view.is_unbuilt(artifact)]
    first = [source for source in unbuilt if source.name in view.ignore_guessed_requirements_of]
    return first or unbuilt


def _check_extras(view: IndexView, packages: dict[str, Artifact]) -> None:
    """Raises Unavailable if a requirement names an extra that the chosen wheel lacks."""
    for name, requirement in view.request.parsed:
        package = packages[name]
        if not requirement.extras or not package.file.is_wheel:
            continue
        wanted = {canonicalize_name(extra) for extra in requirement.extras}
        lacking = wanted - extras_of(view.metadata(name, package.version))
        if lacking:
            listed = ", ".join(sorted(lacking))
            raise Unavailable(f"{name} {package.version} has no extra named {listed}", blamed=[name])


@lru_cache(256)
def _declared_bounds(metadata: bytes, target: Target) -> dict[str, str]:
    """Returns a package's bounds on the packages that it always needs."""
    bounds: dict[str, str] = {}
    for need in declared_requirements(metadata):
        if applies(need, target):
            name = canonicalize_name(need.name)
            bounds[name] = str(need.specifier & bounds.get(name, ""))
    return bounds
