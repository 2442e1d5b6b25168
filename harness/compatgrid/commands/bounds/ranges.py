"""Works out the range to declare from the releases that worked and those that failed.

A range is edited clause by clause, so that what need not change stays as its author wrote it. `VersionRange` of
`packaging` cannot do that: it spells the whole range anew, and gives `!=0.*,<1.7` for `==1.*` with a cap at 1.7.
"""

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
        """Joins two corrections into one that leaves out what either does."""
        floors = [floor for floor in (self.floor, other.floor) if floor]
        caps = [cap for cap in (self.cap, other.cap) if cap]
        return Correction(
            floor=max(floors, key=Version, default=None),
            cap=min(caps, key=Version, default=None),
            holes=self.holes | other.holes,
        )

    def apply(self, declared: SpecifierSet) -> str:
        """The corrected range. A bound that is strict enough already is kept."""
        clauses = [str(clause) for clause in declared]
        clauses += [f"!={version}" for version in self.holes]
        if self.floor:
            floors = [_version(clause) for clause in _plain(clauses) if _is_floor(clause)]
            if not floors or max(floors) < Version(self.floor):
                clauses = _with_floor(clauses, self.floor)
        if self.cap:
            caps = [_version(clause) for clause in _plain(clauses) if _is_cap(clause)]
            if not caps or min(caps) >= Version(self.cap):
                clauses = _with_cap(clauses, self.cap)
        return spell(_without_idle_holes(clauses))


def admits(declared: SpecifierSet, version: str) -> bool:
    return declared.contains(version, prereleases=True)


def admitted(declared: SpecifierSet, versions: Iterable[str]) -> list[str]:
    """Those of the versions that the range admits, oldest first."""
    return sorted((version for version in versions if admits(declared, version)), key=Version)


def has_floor(declared: SpecifierSet) -> bool:
    return any(clause.operator in (">", ">=", "~=", "==", "===") for clause in declared)


def is_hole(declared: SpecifierSet, version: str) -> bool:
    """Whether the range excludes this version only by a `!=`."""
    if admits(declared, version):
        return False
    return all(clause.contains(version, prereleases=True) for clause in declared if clause.operator != "!=")


def correction_for(
    declared: SpecifierSet, working: Collection[str], failing: Collection[str], undecided: Collection[str]
) -> Correction:
    """Moves each bound past the confirmed failures, but never past a release whose result is unknown."""
    good = admitted(declared, working)
    bad = admitted(declared, failing)
    unknown = admitted(declared, undecided)
    if not good:
        return Correction()

    below = _older(bad, than=good[0])
    floor = None
    if below:
        floor = min([good[0], *_newer(unknown, than=below[-1])], key=Version)

    above = _newer(bad, than=good[-1])
    if above and _newer(unknown, than=above[-1]):
        above = []  # a later release may have the fix
    cap = above[0] if above else None

    holes = frozenset(bad) - {*below, *above}
    return Correction(floor=floor, cap=cap, holes=holes)


def widened(declared: str, working: Collection[str], failing: Collection[str]) -> str:
    """The range with its ends moved out over the releases that work, as far as the first that fails."""
    allowed = SpecifierSet(declared)
    good = sorted(working, key=Version)
    bad = sorted(failing, key=Version)
    if not good:
        return declared
    inside = admitted(allowed, good)
    if not inside:  # no declared release works, so the range starts afresh
        correction = correction_for(SpecifierSet(), good, bad, undecided=())
        return correction.apply(SpecifierSet(f">={good[0]}"))

    below = _older(bad, than=inside[0])
    above = _newer(bad, than=inside[-1])
    if below:
        good = _newer(good, than=below[-1])
    if above:
        good = _older(good, than=above[0])
    clauses = [str(clause) for clause in allowed]
    if good[0] != inside[0]:
        clauses = _with_floor(clauses, good[0])
    if good[-1] != inside[-1]:
        clauses = _with_cap(clauses, above[0] if above else None)
    return spell(clauses)


def spell(clauses: Iterable[object]) -> str:
    """Joins specifiers in the usual order: the floor, the `!=` exclusions, then the cap."""

    def place(clause: str) -> tuple[bool, bool, Version]:
        return _is_cap(clause), _is_exclusion(clause), _version(clause)

    unique = dict.fromkeys(str(clause) for clause in clauses)
    return ",".join(sorted(unique, key=place))


def _older(versions: Iterable[str], *, than: str) -> list[str]:
    return [version for version in versions if Version(version) < Version(than)]


def _newer(versions: Iterable[str], *, than: str) -> list[str]:
    return [version for version in versions if Version(version) > Version(than)]


def _with_floor(clauses: Sequence[str], version: str) -> list[str]:
    """Replaces the floor."""
    others = [clause for clause in _plain(clauses) if not _is_floor(clause)]
    return [f">={version}", *others]


def _with_cap(clauses: Sequence[str], version: str | None) -> list[str]:
    """Replaces the cap. With no version, it only removes it."""
    others = [clause for clause in _plain(clauses) if not _is_cap(clause)]
    return [*others, f"<{version}"] if version else others


def _plain(clauses: Sequence[str]) -> list[str]:
    """Rewrites `~=` and `==` as a floor and a cap, so that one end can move."""
    plain = []
    for clause in map(Specifier, clauses):
        version = _version(str(clause))
        if clause.operator == "~=":
            plain += [f">={version}", f"<{_next_series(version.epoch, version.release[:-1])}"]
        elif clause.operator == "==" and clause.version.endswith("*"):
            plain += [f">={version}", f"<{_next_series(version.epoch, version.release)}"]
        elif clause.operator == "==":
            plain += [f">={version}", f"<={version.public}"]
        else:
            plain.append(str(clause))
    return plain


def _next_series(epoch: int, series: Sequence[int]) -> str:
    """The first version after all that start with these numbers: 1.5 for 1.4."""
    numbers = [*series[:-1], series[-1] + 1]
    release = ".".join(map(str, numbers))
    return f"{epoch}!{release}" if epoch else release


def _without_idle_holes(clauses: Sequence[str]) -> list[str]:
    """Drops each `!=` of one release that the floor or the cap leaves out anyway."""
    ends = SpecifierSet(",".join(clause for clause in clauses if not _is_exclusion(clause)))
    kept = []
    for clause in clauses:
        excludes_one = _is_exclusion(clause) and not clause.endswith("*")
        if not excludes_one or admits(ends, str(_version(clause))):
            kept.append(clause)
    return kept


def _is_floor(clause: str) -> bool:
    return clause.startswith(">")


def _is_cap(clause: str) -> bool:
    return clause.startswith("<")


def _is_exclusion(clause: str) -> bool:
    return clause.startswith("!")


def _version(clause: str) -> Version:
    text = Specifier(clause).version.removesuffix(".*")
    return Version(text if is_version(text) else "0")  # `===` takes any text
