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
from compatgrid.model.releases import File, Release
from compatgrid.model.target import Target
from compatgrid.resolve.hashes import best_file
from compatgrid.resolve.pins import files_before, matching_releases, releases_on_offer
from compatgrid.resolve.request import Request
from compatgrid.resolve.system_packages import installed_artifact, installed_metadata
from compatgrid.resolve.wheel_requirements import without_bounds


@dataclass(frozen=True, kw_only=True)
class IndexView:
    index: Index
    target: Target
    request: Request
    memo: Once[dict[str, Artifact]]  # the offers of unpinned packages, which all of a run's views share
    built: Mapping[tuple[str, str], Artifact] = field(default_factory=dict)  # by their source's name and version
    wheels_only: frozenset[str] = frozenset()  # the packages whose source is not on offer
    ignore_as_of: bool = False  # to learn whether as_of alone rules a request out
    guessed: set[str] = field(default_factory=set)  # filled in with the packages whose requirements were guessed
    ignore_guessed_requirements_of: frozenset[str] = frozenset()  # their source requires nothing until it is built
    ignore_requirements_of: frozenset[str] = frozenset()
    # By package and version, the releases that are on offer though yanked or too new.
    exempt_from_cutoff: Mapping[str, Mapping[str, Artifact]] = field(default_factory=dict)
    replaceable: frozenset[str] = frozenset()  # the system's packages for which the index's releases are on offer too

    def alone(self, requirement: str, name: str) -> "IndexView":
        """Returns a view in which this requirement is the only one. What the others supply stays on offer."""
        request = self.request
        supplied = frozenset(artifact.name for artifact in request.direct) - {name}
        only_one = replace(
            request,
            requirements=(requirement,),
            absent=(),
            constraints=(),
            override=(*request.override, *sorted(supplied)),
        )
        pinned = {other: self.offers(other) for other in request.pins if other != name}
        return replace(self, request=only_one, ignore_requirements_of=supplied, exempt_from_cutoff=pinned)

    def with_built(self, source: Artifact, wheel: Artifact) -> "IndexView":
        """Returns a view that takes this source's requirements from the wheel that was built of it."""
        return replace(self, built={**self.built, (source.name, source.version): wheel})

    def is_unbuilt(self, artifact: Artifact) -> bool:
        return not artifact.file.is_wheel and (artifact.name, artifact.version) not in self.built

    def offers(self, name: str) -> dict[str, Artifact]:
        """Returns the releases of a package that the cell may take, by version."""
        request = self.request
        if name in request.absent:
            return {}
        direct = {artifact.version: artifact for artifact in request.direct if artifact.name == name}
        if direct:
            return direct
        installed = self.installed(name)
        if installed and name not in self.replaceable:
            return {installed.version: installed}
        if name in request.pins:
            return self._pinned_offer(name)

        offers = self._unpinned_offers(name)  # shared with other views, so never changed in place
        if name in self.exempt_from_cutoff:
            offers = {**offers, **self.exempt_from_cutoff[name]}
        if installed:
            offers = {**offers, installed.version: installed}
        if name in self.wheels_only:
            offers = {version: offer for version, offer in offers.items() if offer.file.is_wheel}
        return offers

    def installed(self, name: str) -> Artifact | None:
        """Returns the system's package, unless the cell names another version, or an index for it."""
        request = self.request
        if name in request.indexes:
            return None
        installed = installed_artifact(name, request.installed)
        if installed and name in request.pins:
            pin = SpecifierSet(f"=={request.pins[name]}")
            if not pin.contains(installed.version, prereleases=True):
                return None
        return installed

    def metadata(self, name: str, version: str) -> bytes:
        """Returns a release's metadata. For unbuilt source it is a guess, and the resolver solves again once built."""
        offer = self.built.get((name, version)) or self.offers(name)[version]
        no_requirements = f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n".encode()
        if name in self.ignore_requirements_of:
            return no_requirements
        if offer == self.installed(name):
            return installed_metadata(name, self.request.installed, self.target)
        if offer.file.is_wheel:
            return self.index.metadata(offer.file)

        # The guess is that the source requires what a wheel of the same release for another platform does.
        wheel = self._any_wheel(name, version)
        if not wheel or name in self.ignore_guessed_requirements_of:
            return no_requirements
        self.guessed.add(name)
        lines = self.index.metadata(wheel).splitlines(keepends=True)
        return b"".join(line for line in lines if not line.lower().startswith(b"requires-python:"))

    def metadata_to_resolve(self, name: str, version: str) -> bytes:
        """Returns the metadata without the ignored bounds. uv's own overrides would drop the extras and markers too."""
        request = self.request
        ignored_here = set(request.ignore_bounds.get(name, ()))
        unbounded = ignored_here | set(request.override)
        not_required = ignored_here & set(request.absent)
        return without_bounds(self.metadata(name, version), unbounded, not_required)

    def releases(self, name: str) -> tuple[Release, ...]:
        request = self.request
        return self.index.releases(name, cutoff=request.cutoff_for(name), index=request.indexes.get(name))

    def _any_wheel(self, name: str, version: str) -> File | None:
        wheels: list[File] = []
        for release in self.releases(name):
            if release.version == version:
                wheels += [file for file in release.files if file.is_wheel]
        return wheels[-1] if wheels else None

    def _pinned_offer(self, name: str) -> dict[str, Artifact]:
        """Returns the pinned release alone, which is on offer even if it is yanked or newer than the cut-off."""
        request = self.request
        # On PyTorch's indexes, 2.6.0 may have only other platforms' files, and 2.6.0+cpu this one's.
        for release in matching_releases(self.index, name, request.pins[name], request):
            version = release.version
            file = best_file(release.files, version, request.hashes.get(name, ()), self.target)
            if file:
                file = file._replace(yanked=False)
                return {version: Artifact(name=name, version=version, file=file, released=release.released)}
        return {}

    def _unpinned_offers(self, name: str) -> dict[str, Artifact]:
        request = self.request
        key = (
            name,
            self.target,
            request.cutoff_for(name),
            request.yanked_after,
            request.indexes.get(name),
            self.ignore_as_of,
            request.hashes.get(name, ()),
        )
        return self.memo.get(key, lambda: self._find_unpinned_offers(name))

    def _find_unpinned_offers(self, name: str) -> dict[str, Artifact]:
        cutoff = None if self.ignore_as_of else self.request.cutoff_for(name)
        releases = releases_on_offer(self.index, name, cutoff, self.request) if cutoff else self.releases(name)
        hashes = self.request.hashes.get(name, ())
        offers = {}
        for release in releases:
            version = release.version
            if file := best_file(files_before(release, cutoff), version, hashes, self.target):
                offers[version] = Artifact(name=name, version=version, file=file, released=release.released)
        return offers
