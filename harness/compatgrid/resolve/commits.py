"""The history of a git repository, as a search through its commits needs it."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from urllib.parse import parse_qs, urlsplit

from compatgrid.base.text import without_credentials


@dataclass(frozen=True)
class GitValue:
    """The parts of `git+URL@ref#subdirectory=folder`."""

    url: str
    ref: str
    fragment: str

    @staticmethod
    def parse(value: str) -> "GitValue":
        parts = urlsplit(value.removeprefix("git+"))
        path, _, ref = parts.path.partition("@")
        return GitValue(f"{parts.scheme}://{parts.netloc}{path}", ref or "HEAD", parts.fragment)

    @property
    def subdirectory(self) -> str:
        return parse_qs(self.fragment).get("subdirectory", ["."])[0]

    @property
    def repository(self) -> str:
        """The address in one spelling: without credentials, and without a final `.git` or slash."""
        return re.sub(r"(\.git)?/*$", "", without_credentials(self.url), count=1)

    def at(self, ref: str) -> "GitValue":
        return replace(self, ref=ref)

    def __str__(self) -> str:
        address = f"git+{self.url}@{self.ref}"
        return f"{address}#{self.fragment}" if self.fragment else address


@dataclass(frozen=True)
class Commit:
    hash: str
    parents: tuple[str, ...]
    date: str  # the day on which it was committed
    subject: str

    @property
    def short(self) -> str:
        return self.hash[:10]


class CommitGraph:
    def __init__(self, git: Callable[..., str]) -> None:
        """`git` runs in a clone of the repository."""
        self._git = git

    def commit(self, name: str) -> Commit:
        return self._log("-1", name)[0]

    def fork(self, one: str, other: str) -> str | None:
        """Returns the newest common ancestor of two commits, which may be one of them. None if they have none."""
        return self._git("merge-base", one, other, check=False).strip() or None

    def path(self, ancestor: str, descendant: str) -> list[Commit]:
        """Returns the commits from one to the other, each a parent of the next. At a merge it prefers the first."""
        between = {commit.hash: commit for commit in self._log("--ancestry-path", f"{ancestor}..{descendant}")}
        between[ancestor] = self.commit(ancestor)
        commit = between[descendant]
        newest_first = [commit]
        while commit.hash != ancestor:
            parents = [parent for parent in commit.parents if parent in between]
            commit = between[parents[0]]
            newest_first.append(commit)
        return newest_first[::-1]

    def _log(self, *which: str) -> list[Commit]:
        """Returns the commits that `git log` lists for these arguments."""
        # One field to a line, with the subject last. -z ends each commit with a NUL.
        layout = ("-z", "--no-show-signature", "--encoding=UTF-8", "--format=%H%n%P%n%cI%n%s")
        commits = []
        for entry in self._git("log", *layout, *which, "--").split("\0")[:-1]:
            name, parents, time, subject = entry.split("\n", 3)
            commits.append(Commit(name, tuple(parents.split()), time[:10], " ".join(subject.split())))
        return commits
