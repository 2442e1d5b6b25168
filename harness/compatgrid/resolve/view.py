"""The index as one cell sees it: for each release that it may take, the one file that it would install.

uv resolves against this view and never meets the real index or a source package. So it cannot run `setup.py` in the
wrong Python, `as_of` spares exactly the pinned releases, and an index's failure is an exception, not a line to parse.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from packaging.specifiers import SpecifierSet

from compatgrid.base.run_context import Once
from compatgrid.index.client import Index
from compatgrid.model.lock import Artifact
from compatgrid.model.releases import Release
from compatgrid.model.target import Target
from compatgrid.resolve.hashes import best_file
from compatgrid.resolve.pins import files_before, find_release, releases_on_offer
from compatgrid.resolve.request import Request
from compatgrid.resolve.system_packages import installed_artifact, installed_metadata
from compatgrid.resolve.wheel_requirements import without_bounds


@dataclass(frozen=True, kw_only=True)
class IndexView:
    index: Index
    target: Target
    request: Request
    memo: Once[dict[str, Artifact]]
    built: Mapping[tuple[str, str], Artifact] = field(default_factory=dict)
    wheels_only: frozenset[str] = frozenset()
    ignore_as_of: bool = False  # to learn whether as_of alone rules a request out
    guessed: set[str] = field(default_factory=set)  # filled in with the packages whose requirements were guessed
    doubted: frozenset[str] = frozenset()  # their source is taken to require nothing until it is built
    given: frozenset[str] = frozenset()  # taken to require nothing at all
    spared: Mapping[str, Mapping[str, Artifact]] = field(default_factory=dict)  # on offer though yanked or too new
    replaceable: frozenset[str] = frozenset()  # the system's packages for which the index's releases are on offer too

    def alone(self, requirement: str, name: str) -> "IndexView":
        """For asking whether one requirement resolves without the others. What they supply stays on offer."""
        request = self.request
        given = frozenset(artifact.name for artifact in request.direct) - {name}
        return replace(
            self,
            request=replace(
                request,
                requirements=(requirement,),
                absent=(),
                constraints=(),
                override=(*request.override, *sorted(given)),
            ),
            given=given,
            spared={other: self.offers(other) for other in request.pins if other != name},
        )

    def offers(self, name: str) -> dict[str, Artifact]:
        """By version."""
        request = self.request
        if name in request.absent:
            return {}
        if direct := {artifact.version: artifact for artifact in request.direct if artifact.name == name}:
            return direct
        own = self.installed(name)
        if own and name not in self.replaceable:
            return {own.version: own}
        hashes = request.hashes.get(name, ())
        if name in request.pins:
            release = find_release(self.index, name, request.pins[name], request)
            file = release and best_file(release.files, release.version, hashes, self.target)
            if not release or not file:
                return {}
            pinned = Artifact(
                name=name, version=release.version, file=file._replace(yanked=False), released=release.released
            )
            return {release.version: pinned}
        key = (
            name,
            self.target,
            request.cutoff_for(name),
            request.yanked_after,
            request.indexes.get(name),
            self.ignore_as_of,
            hashes,
        )
        offers = self.memo.get(key, lambda: self._unpinned(name))
        offers = {**offers, **self.spared[name]} if name in self.spared else offers
        offers = {**offers, own.version: own} if own else offers
        return {v: offer for v, offer in offers.items() if offer.file.is_wheel} if name in self.wheels_only else offers

    def installed(self, name: str) -> Artifact | None:
        """The system's package, unless the cell names another version, or an index for it."""
        request = self.request
        own = None if name in request.indexes else installed_artifact(name, request.installed)
        if own and name in request.pins and not SpecifierSet(f"=={request.pins[name]}").contains(own.version, True):
            return None
        return own

    def metadata(self, name: str, version: str) -> bytes:
        """For source that is not built yet this is a guess, and a lock that holds it is resolved again."""
        offer = self.built.get((name, version)) or self.offers(name)[version]
        nothing = f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n".encode()
        if name in self.given:
            return nothing
        if offer == self.installed(name):
            return installed_metadata(name, self.request.installed, self.target)
        if offer.file.is_wheel:
            return self.index.metadata(offer.file)
        files = [file for release in self.releases(name) if release.version == version for file in release.files]
        sibling = next((file for file in reversed(files) if file.is_wheel), None)
        if not sibling or name in self.doubted:
            return nothing
        self.guessed.add(name)
        lines = self.index.metadata(sibling).splitlines(keepends=True)
        return b"".join(line for line in lines if not line.lower().startswith(b"requires-python:"))

    def metadata_to_resolve(self, name: str, version: str) -> bytes:
        """Without the bounds that are ignored. uv's own overrides would drop the extras and markers too."""
        request, own = self.request, self.request.ignore_bounds.get(name, ())
        return without_bounds(self.metadata(name, version), {*request.override, *own}, set(own) & set(request.absent))

    def releases(self, name: str) -> tuple[Release, ...]:
        request = self.request
        return self.index.releases(name, cutoff=request.cutoff_for(name), index=request.indexes.get(name))

    def _unpinned(self, name: str) -> dict[str, Artifact]:
        cutoff = None if self.ignore_as_of else self.request.cutoff_for(name)
        releases = releases_on_offer(self.index, name, cutoff, self.request) if cutoff else self.releases(name)
        hashes = self.request.hashes.get(name, ())
        offers = {}
        for release in releases:
            version = release.version
            if file := best_file(files_before(release, cutoff), version, hashes, self.target):
                offers[version] = Artifact(name=name, version=version, file=file, released=release.released)
        return offers
