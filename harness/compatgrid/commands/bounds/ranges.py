"""Works out the range to declare from the releases that worked and those that failed."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

from packaging.specifiers import Specifier, SpecifierSet
from packaging.version import Version

from compatgrid.model.axes import is_version


@dataclass(frozen=True, kw_only=True)
class Correction:
    """What a range must leave out. It never lets in a release that the range did not admit."""

    floor: str | None = None
    cap: str | None = None  # the first release to leave out
    holes: frozenset[str] = frozenset()

    def __bool__(self) -> bool:
        return bool(self.floor or self.cap or self.holes)

    def __or__(self, other: "Correction") -> "Correction":
        return Correction(
            floor=max(filter(None, (self.floor, other.floor)), key=Version, default=None),
            cap=min(filter(None, (self.cap, other.cap)), key=Version, default=None),
            holes=self.holes | other.holes,
        )

    def apply(self, declared: SpecifierSet) -> str:
        tests = [*map(str, declared), *(f"!={version}" for version in self.holes)]
        if self.floor and not any(_is_floor(t) and _version(t) >= Version(self.floor) for t in _plain(tests)):
            tests = _with_floor(tests, self.floor)
        if self.cap and not any(_is_cap(t) and _version(t) < Version(self.cap) for t in _plain(tests)):
            tests = _with_cap(tests, self.cap)
        return spell(_without_idle_holes(tests))


def admits(declared: SpecifierSet, version: str) -> bool:
    return declared.contains(version, prereleases=True)


def has_floor(declared: SpecifierSet) -> bool:
    return any(test.operator[0] in ">~=" for test in declared)


def is_hole(declared: SpecifierSet, version: str) -> bool:
    """Whether the range excludes this version only by a `!=`."""
    return not admits(declared, version) and all(t.contains(version, True) for t in declared if t.operator != "!=")


def correction_for(
    declared: SpecifierSet, working: Collection[str], failing: Collection[str], undecided: Collection[str]
) -> Correction:
    """Moves each bound past the confirmed failures, but never past a release whose result is unknown."""
    good, bad, unknown = (
        sorted((v for v in group if admits(declared, v)), key=Version) for group in (working, failing, undecided)
    )
    if not good:
        return Correction()
    below = [v for v in bad if Version(v) < Version(good[0])]
    above = [v for v in bad if Version(v) > Version(good[-1])]
    floor = min((v for v in (good[0], *unknown) if Version(v) > Version(below[-1])), key=Version) if below else None
    if above and unknown and Version(unknown[-1]) > Version(above[-1]):
        above = []  # a later release may have the fix
    return Correction(floor=floor, cap=above[0] if above else None, holes=frozenset(bad) - {*below, *above})


def widened(declared: str, working: Collection[str], failing: Collection[str]) -> str:
    """The range with its ends moved out over the releases that work, as far as the first that fails."""
    allowed = SpecifierSet(declared)
    good, bad = sorted(working, key=Version), sorted(failing, key=Version)
    if not (inside := [v for v in good if admits(allowed, v)]):
        # No declared release works, so the range starts afresh.
        return correction_for(SpecifierSet(), good, bad, ()).apply(SpecifierSet(f">={good[0]}")) if good else declared
    tests = list(map(str, allowed))
    low = next((Version(v) for v in reversed(bad) if Version(v) < Version(inside[0])), None)
    high = next((v for v in bad if Version(v) > Version(inside[-1])), None)
    reach = [v for v in good if (low is None or low < Version(v)) and (high is None or Version(v) < Version(high))]
    if reach[0] != inside[0]:
        tests = _with_floor(tests, reach[0])
    if reach[-1] != inside[-1]:
        tests = _with_cap(tests, high)
    return spell(tests)


def spell(tests: Iterable[object]) -> str:
    """Joins specifiers in the usual order: the floor, the `!=` exclusions, then the cap."""

    def place(test: str) -> tuple[int, Version]:
        return 2 if _is_cap(test) else 1 if test.startswith("!") else 0, _version(test)

    return ",".join(sorted(dict.fromkeys(map(str, tests)), key=place))


def _with_floor(tests: Sequence[str], version: str) -> list[str]:
    return [f">={version}", *(test for test in _plain(tests) if not _is_floor(test))]


def _with_cap(tests: Sequence[str], version: str | None) -> list[str]:
    return [*(test for test in _plain(tests) if not _is_cap(test)), *([f"<{version}"] if version else [])]


def _plain(tests: Sequence[str]) -> list[str]:
    """Rewrites `~=` and `==` as a floor and a cap, so that one end can move."""
    plain = []
    for test in map(Specifier, tests):
        version = _version(str(test))
        if test.operator == "~=" or (test.operator == "==" and test.version.endswith("*")):
            *head, last = version.release[: -1 if test.operator == "~=" else None]
            epoch = f"{version.epoch}!" if version.epoch else ""
            plain += [f">={version}", f"<{epoch}{'.'.join(map(str, [*head, last + 1]))}"]
        else:
            plain += [f">={version}", f"<={version.public}"] if test.operator == "==" else [str(test)]
    return plain


def _without_idle_holes(tests: Sequence[str]) -> list[str]:
    ends = SpecifierSet(",".join(test for test in tests if not test.startswith("!")))
    return [t for t in tests if not t.startswith("!") or t.endswith("*") or admits(ends, str(_version(t)))]


def _is_floor(test: str) -> bool:
    return test.startswith(">")


def _is_cap(test: str) -> bool:
    return test.startswith("<")


def _version(test: str) -> Version:
    text = Specifier(test).version.removesuffix(".*")
    return Version(text if is_version(text) else "0")  # `===` takes any text
