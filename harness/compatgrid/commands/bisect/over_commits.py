"""Bisects the commits between two refs of one git repository."""

from collections.abc import Generator, Iterator, Sequence
from dataclasses import replace

from compatgrid.base.errors import Unavailable, UsageError
from compatgrid.base.text import printable, shorten
from compatgrid.commands.bisect.bisector import Bisector
from compatgrid.commands.bisect.candidates import Candidates
from compatgrid.commands.bisect.result import Bisection, CommitBoundary, Untested
from compatgrid.model.axes import ValueKind, is_package, kind_of, package_of, without_writer
from compatgrid.model.cell import Cell
from compatgrid.model.change import VersionChange
from compatgrid.resolve.commits import Commit, GitValue
from compatgrid.search.line import Mark
from compatgrid.search.pinning import pinned
from compatgrid.search.trials import Trial


def are_refs_of_one_project(axis: str, good: str, bad: str) -> bool:
    if not is_package(without_writer(axis)):
        return False
    if kind_of(good) is not ValueKind.GIT or kind_of(bad) is not ValueKind.GIT:
        return False
    one = GitValue.parse(good)
    other = GitValue.parse(bad)
    return one.repository == other.repository and one.subdirectory == other.subdirectory


def bisect_commits(bisector: Bisector, cell: Cell, axis: str, good: str, bad: str) -> Iterator[Bisection]:
    """Follows one line of commits, and enters a merged branch only where the merge is to blame.

    Where neither end is the other's ancestor, the line leads back from the good end to their fork, and on to the bad.
    """
    search = _CommitSearch(bisector, cell, axis, GitValue.parse(bad))
    line = search.line(GitValue.parse(good).ref, GitValue.parse(bad).ref)
    bisector.check_ends(search.trial(line[0]), search.trial(line[-1]))
    boundary = yield from search.narrow(line)
    entered: set[Commit] = set()
    while boundary.culprit not in entered:
        entered.add(boundary.culprit)
        boundary = yield from search.enter_merge(boundary)
    bisector.confirm([search.trial(boundary.good), search.trial(boundary.bad)])
    finding = search.finding(boundary)
    yield replace(finding, culprits=finding.suspects, suspects=())


class _CommitSearch:
    def __init__(self, bisector: Bisector, cell: Cell, axis: str, value: GitValue) -> None:
        self._bisector = bisector
        self._cell = cell
        self._axis = axis
        self._value = value
        self._graph = bisector.runner.sources.history(value.url)
        self._untested: dict[str, Untested] = {}

    def line(self, good_ref: str, bad_ref: str) -> list[Commit]:
        """The commits from the good ref to the bad one, by way of their fork."""
        good = self._end("--good", good_ref)
        bad = self._end("--bad", bad_ref)
        if good == bad:
            raise UsageError(f"--good and --bad are both the commit {good[:10]}; give two different commits")
        fork = self._graph.fork(good, bad)
        if not fork:
            raise UsageError(
                f"{good_ref} and {bad_ref} share no history, so no commit lies between them;"
                " give two refs that do, or fetch the full history if the clone is shallow"
            )
        return [*reversed(self._graph.path(fork, good)), *self._graph.path(fork, bad)[1:]]

    def trial(self, commit: Commit) -> Trial:
        name = f"{package_of(self._axis)} {commit.short} ({printable(shorten(commit.subject, 50))})"
        return Trial(name=name, cell=pinned(self._cell, {self._axis: self._written(commit)}, as_axes=True))

    def narrow(
        self, line: Sequence[Commit], merged_by: Commit | None = None
    ) -> Generator[Bisection, None, CommitBoundary]:
        """Finds the boundary in a line that leads from a good commit to a bad one."""
        commits = {self._written(commit): commit for commit in line}
        candidates = Candidates(self._bisector, list(commits), lambda value: self.trial(commits[value]), barred={})
        for bracket in candidates.narrow():
            for item in candidates.untested():
                self._untested[item.value] = replace(item, value=commits[item.value].hash)
            span = line[bracket.good : bracket.bad + 1]
            good, *between, bad = span
            is_fix = bad.hash in span[-2].parents
            boundary = CommitBoundary(good=good, bad=bad, between=tuple(between), is_fix=is_fix, merged_by=merged_by)
            yield self.finding(boundary)
        return boundary

    def enter_merge(self, boundary: CommitBoundary) -> Generator[Bisection, None, CommitBoundary]:
        """Looks for the boundary within a branch that the culprit merged. Without one, the merge stays to blame."""
        merge = boundary.culprit
        before = boundary.before_culprit
        unchanged = Mark.BAD if boundary.is_fix else Mark.GOOD  # the mark of a commit that lacks the change
        tips = [self._graph.commit(parent) for parent in merge.parents if parent != before.hash]
        for tip in tips:
            if self._mark(tip) is unchanged:
                continue
            fork = self._graph.fork(tip.hash, before.hash)
            if not fork or self._mark(self._graph.commit(fork)) is not unchanged:
                continue  # the branch has no sound start, so no more can be said than that the merge brought it
            branch = list(self._graph.path(fork, tip.hash))
            if self._mark(tip) is Mark.OTHER:  # the tip gives no answer, so the merge ends the line
                branch.append(merge)
            if boundary.is_fix:  # a line leads from good to bad, which for a fix is back in time
                branch.reverse()
            inner = yield from self.narrow(branch, boundary.merged_by or merge)
            if inner.culprit != merge:
                return inner
            boundary = replace(boundary, between=(*boundary.between, *inner.between))
        is_clash = bool(tips) and all(self._mark(parent) is unchanged for parent in (before, *tips))
        return replace(boundary, needs_both_sides=is_clash)

    def finding(self, boundary: CommitBoundary) -> Bisection:
        name = package_of(self._axis)
        good = boundary.good
        bad = boundary.bad
        between = tuple(commit.hash for commit in boundary.between)
        change = VersionChange(name, self._written(good), self._written(bad), good.date, bad.date, between)
        return Bisection(
            over=name,
            last_good=change.old,
            first_bad=change.new,
            suspects=(change,),
            commits=boundary,
            untested=tuple(self._untested.values()),
            good_cell=self._bisector.record(self.trial(good)),
            bad_cell=self._bisector.record(self.trial(bad)),
        )

    def _end(self, flag: str, ref: str) -> str:
        try:
            return self._bisector.runner.sources.commit(self._value.at(ref))
        except Unavailable as error:
            raise UsageError(f"{flag}: {error}; write a branch, a tag or a commit's hash after the @") from None

    def _mark(self, commit: Commit) -> Mark:
        return self._bisector.ask([self.trial(commit)])[0]

    def _written(self, commit: Commit) -> str:
        return str(self._value.at(commit.hash))
