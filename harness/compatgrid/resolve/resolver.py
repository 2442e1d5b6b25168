"""From a request to the packages that it installs, or to the reason why there are none."""

import json
import re
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from typing import NoReturn

from packaging.utils import canonicalize_name
from packaging.version import Version

from compatgrid.base.cache import Cache, touch
from compatgrid.base.digests import digest, file_digest
from compatgrid.base.errors import Conflict, Unavailable
from compatgrid.base.run_context import Once, RunContext
from compatgrid.index.client import Index
from compatgrid.index.http import local_path
from compatgrid.index.metadata import read_headers
from compatgrid.model.axes import read_requirement
from compatgrid.model.lock import Artifact
from compatgrid.model.releases import File
from compatgrid.model.target import Target
from compatgrid.resolve.hashes import check_release
from compatgrid.resolve.pins import find_release, no_project
from compatgrid.resolve.request import Builder, Request, Resolution
from compatgrid.resolve.resolution_notes import gap_notes, index_notes
from compatgrid.resolve.system_packages import layer_notes
from compatgrid.resolve.uv import Choice, NoSolution, Uv
from compatgrid.resolve.view import IndexView
from compatgrid.resolve.wheel_requirements import applies, extras_of, resolving_fields

METHOD = 4  # raise it when the same request would resolve differently, to retire stored locks


class Resolver:
    def __init__(self, index: Index, cache: Cache, context: RunContext) -> None:
        self._index, self._cache = index, cache
        self.uv = Uv(cache, context)
        self._offers: Once[dict[str, Artifact]] = Once()
        self._reasons: Once[str | None] = Once()

    def resolve(self, request: Request, target: Target, builder: Builder) -> Resolution:
        """Raises Conflict or Unavailable. The past does not change, so its locks are stored."""
        index = self._index
        python = repr(target) + target.abi_flags
        direct = [(own.file.filename, own.notes, resolving_fields(index.metadata(own.file))) for own in request.direct]
        asked = repr(replace(request, direct=()))  # an edit gives another wheel, which mostly resolves as before
        key = digest(METHOD, asked, python, index.urls, index.merged_urls, builder.identity, *direct)
        settled = request.cutoff is not None and not (request.indexes or request.installed)
        if settled and not index.refresh and (stored := self._load(key, request)):
            return stored
        if settled and index.refresh and self._cache.read("locks", key):
            self._cache.write("locks", key, b"")  # there may be no lock this time to replace it
        view = self.view(request, target)
        try:
            self._check_pins(view)
            resolution = self._resolve(view, builder)
        except (Conflict, Unavailable) as verdict:
            names = names_in(str(verdict))
            index.check_whole(names)
            if notes := gap_notes(index.gaps(names)):
                reason = " ".join([f"{str(verdict).rstrip('.')}.", *notes])
                raise type(verdict)(reason, **vars(verdict)) from None
            raise
        gaps = index.gaps(package.name for package in resolution.packages)
        resolution = replace(resolution, notes=(*resolution.notes, *gap_notes(gaps)))
        certain = all(gap.harmless for gap in gaps) and all(package.file.is_wheel for package in resolution.packages)
        if settled and certain:
            self._cache.write("locks", key, json.dumps(resolution, default=vars).encode())
        return resolution

    def view(self, request: Request, target: Target) -> IndexView:
        return IndexView(index=self._index, target=target, request=request, memo=self._offers)

    def _load(self, key: str, request: Request) -> Resolution | None:
        direct = {own.name: own for own in request.direct}
        with suppress(ValueError, TypeError, KeyError):
            data = json.loads(self._cache.read("locks", key) or b"")
            packages = tuple(
                direct.get(item["name"])
                or Artifact(**item | {"file": File(*item["file"]), "notes": tuple(item["notes"])})
                for item in data["packages"]
            )
            if all(package.name in direct or _is_cached(package) for package in packages):
                return Resolution(packages=packages, declared=data["declared"], notes=tuple(data["notes"]))
        return None

    def _check_pins(self, view: IndexView) -> None:
        request = view.request
        for name, version in request.pins.items():
            if name in request.absent or view.offers(name):
                continue
            if find_release(self._index, name, version, request):
                raise Unavailable(f"{name} {version} has no file that installs on {view.target}")
            self._check_project(name, view)
            several = name not in request.indexes and len(self._index.urls) > max(1, len(self._index.merged_urls))
            where = " on the first index that has it, which is where uv's settings stop" if several else ""
            raise Unavailable(f"{name} has no release {version}{where}")

    def _check_project(self, name: str, view: IndexView) -> None:
        if not view.releases(name):
            for other, _ in view.request.parsed:  # a page of any other project shows that the address is right
                view.releases(other)
            self._index.check_address(name, view.request.indexes.get(name))
            raise no_project(name)

    def _resolve(self, view: IndexView, builder: Builder) -> Resolution:
        """Each round builds the source packages that the last one chose, and so learns what they really require."""
        before_doubt: tuple[IndexView, str] | None = None
        while True:
            try:
                newest = self.uv.solve(view)
            except NoSolution as failure:
                if not (relaxed := _relaxed(view, str(failure))):
                    self._diagnose(view, str(failure))
                before_doubt, view = before_doubt or (view, str(failure)), relaxed
                continue
            choices = self._prefer_wheels(view, newest)
            chosen = {(name, choice.artifact.version): choice.artifact for name, choice in choices.items()}
            sources = [key for key, source in chosen.items() if not source.file.is_wheel and key not in view.built]
            if not sources:
                break
            for key in [key for key in sources if key[0] in view.doubted] or sources:
                try:
                    built = self.build(chosen[key], view, builder)
                except Unavailable as failure:
                    if before_doubt and key[0] in view.doubted and key[0] not in view.request.pins:
                        # pip stops at this build too, so the way round is closed and the first reason stands.
                        self._diagnose(before_doubt[0], f"{before_doubt[1]} Also, {failure}")
                    raise
                view = replace(view, built={**view.built, key: built})
        packages = tuple(view.built.get(key) or self._with_digest(chosen[key]) for key in sorted(chosen))
        requested = {
            p.name: _read_metadata(view.metadata(p.name, p.version), view.target)
            for p in packages
            if p.name in dict(view.request.parsed)
        }
        for name, requirement in view.request.parsed:
            package = next(package for package in packages if package.name == name)
            lacking = set(map(canonicalize_name, requirement.extras)) - requested[name][0]
            if lacking and package.file.is_wheel:
                raise Unavailable(f"{name} {package.version} has no extra named {', '.join(sorted(lacking))}")
        declared = {name: bounds for name, (_, bounds) in requested.items()}
        request, inherited = view.request, tuple(p.name for p in packages if p == view.installed(p.name))
        packages = tuple(package for package in packages if package.name not in inherited)
        fetched = [artifact for artifact in chosen.values() if artifact.name not in inherited]
        unchecked = []
        for artifact in fetched:
            if artifact not in request.direct:  # which was checked before it was built
                unchecked += self._check_hashes(self._with_digest(artifact), view)
        notes = (
            *unchecked,
            *index_notes(view, fetched, [choice.artifact for choice in newest.values()]),
            *layer_notes(packages, request.installed, [name for name, _ in request.parsed], view.target),
            *(note for package in packages for note in package.notes),
        )
        return Resolution(packages=packages, declared=declared, notes=notes, inherited=inherited)

    def _prefer_wheels(self, view: IndexView, choices: dict[str, Choice]) -> dict[str, Choice]:
        """Takes an older wheel over newer source, package by package, while all that depends on it stays as it is."""
        tried = set(view.request.pins)
        while name := next((n for n, c in choices.items() if not c.artifact.file.is_wheel and n not in tried), None):
            tried.add(name)
            trial = replace(view, wheels_only=view.wheels_only | {name})
            if all(Version(version).is_prerelease for version in trial.offers(name)):
                continue
            dependents = {d for n in trial.wheels_only if n in choices for d in choices[n].dependents} - {name}
            # One that has been moved to a wheel already may move further, within its minor release.
            hold = [
                f"{d}=={version.major}.{version.minor}.*" if d in view.wheels_only else f"{d}=={version}"
                for d, version in ((d, Version(choices[d].artifact.version)) for d in dependents)
            ]
            with suppress(NoSolution):
                better = self.uv.solve(trial, hold=hold)
                if name in better and not Version(better[name].artifact.version).is_prerelease:
                    view, choices = trial, better
                    tried = {*view.request.pins, *view.wheels_only}  # an older release may allow other wheels below it
        return choices

    def _diagnose(self, view: IndexView, reason: str) -> NoReturn:
        request = view.request
        supplied = {artifact.name: artifact.version for artifact in request.direct}
        for text, (name, requirement) in zip(request.requirements, request.parsed, strict=True):
            if name in supplied and not requirement.specifier.contains(supplied[name], prereleases=True):
                continue  # a bound on the path or wheel that was given, which is a conflict with it
            alone = view.alone(text, name)
            # The first question is the same in many cells, and its answer is remembered.
            if self._failure(replace(alone, spared={})) and (why := self._failure(alone)):
                if not alone.offers(name):
                    self._check_project(name, view)
                if not self._only_as_of_fails(alone):
                    raise Unavailable(f"{text} does not resolve for {view.target}: {why}")
                # No date cures a conflict, so the conflict is then the better answer.
                reason = self._failure(replace(view, ignore_as_of=True)) or why
        if request.cutoff and self._only_as_of_fails(view):
            raise Unavailable(f"as_of {request.cutoff[:10]} rules it out, and a later date would not: {reason}")
        absent = "".join(f"{name} must not be installed. " for name in request.absent if name in names_in(reason))
        raise Conflict(absent + reason)

    def _only_as_of_fails(self, view: IndexView) -> bool:
        return view.request.cutoff is not None and not self._failure(replace(view, ignore_as_of=True))

    def _failure(self, view: IndexView) -> str | None:
        """Why it does not resolve, even if its unbuilt source requires less than was guessed."""

        def attempt() -> str | None:
            try:
                self.uv.solve(view)
            except NoSolution as failure:
                return self._failure(relaxed) if (relaxed := _relaxed(view, str(failure))) else str(failure)
            return None

        spared = frozenset((name, version) for name, offers in view.spared.items() for version in offers)
        key = (repr(view.request), view.target, view.ignore_as_of, frozenset(view.built), view.doubted, spared)
        return attempt() if view.request.installed else self._reasons.get(key, attempt)

    def build(self, source: Artifact, view: IndexView, builder: Builder) -> Artifact:
        """Builds a source release. Its hashes are checked first, since a build runs its code."""
        source = self._with_digest(source)
        self._check_hashes(source, view)
        return builder.from_release(source, view.request)

    def _check_hashes(self, artifact: Artifact, view: IndexView) -> list[str]:
        return check_release(artifact, view.request.hashes.get(artifact.name, ()), view.target, self._index)

    def _with_digest(self, artifact: Artifact) -> Artifact:
        if artifact.file.sha256:
            return artifact
        return replace(artifact, file=artifact.file._replace(sha256=self._index.download(artifact.file).sha256))


def names_in(reason: str) -> set[str]:
    """The words of a resolver's message, among which are the packages that it blames."""
    return {word.rstrip(".") for word in re.findall(r"[\w.-]+", reason)}


def _relaxed(view: IndexView, reason: str) -> IndexView | None:
    """The view without the guessed requirements, or else the system's packages, that a failure rests on."""
    if names := (names_in(reason) & view.guessed) - view.doubted:
        return replace(view, doubted=view.doubted | names)
    names = set(filter(view.installed, names_in(reason))) - view.replaceable - view.request.pins.keys()
    return replace(view, replaceable=view.replaceable | names) if names else None


def _is_cached(package: Artifact) -> bool:
    """A built wheel may have been pruned or damaged since its lock was stored."""
    wheel = local_path(package.file.url) if package.build else None
    return wheel is None or (wheel.exists() and touch(wheel.parents[1]) and file_digest(wheel) == package.file.sha256)


@lru_cache(256)
def _read_metadata(metadata: bytes, target: Target) -> tuple[set[str], dict[str, str]]:
    """Its extras, and its bounds on the packages that it always needs."""
    needs = [str(line) for line in read_headers(metadata).get_all("Requires-Dist", [])]
    bounds: dict[str, str] = {}
    for line in needs:
        if (need := read_requirement(line)) and applies(need, target):
            name = canonicalize_name(need.name)
            bounds[name] = str(need.specifier & bounds.get(name, ""))
    return extras_of(metadata), bounds
