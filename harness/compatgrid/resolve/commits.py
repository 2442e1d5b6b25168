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
        """One spelling of its address."""
        return re.sub(r"(\.git)?/*$", "", without_credentials(self.url), count=1)

    def at(self, ref: str) -> "GitValue":
        return replace(self, ref=ref)

    def __str__(self) -> str:
        return f"git+{self.url}@{self.ref}" + (f"#{self.fragment}" if self.fragment else "")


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
        """Their newest common ancestor, which may be one of them."""
        return self._git("merge-base", one, other, check=False).strip() or None

    def path(self, ancestor: str, descendant: str) -> list[Commit]:
        """From one to the other, each a parent of the next. At a merge it keeps to the first parent where it can."""
        between = {commit.hash: commit for commit in self._log("--ancestry-path", f"{ancestor}..{descendant}")}
        between[ancestor] = self.commit(ancestor)
        path = [between[descendant]]
        while path[-1].hash != ancestor:
            path.append(next(between[parent] for parent in path[-1].parents if parent in between))
        return path[::-1]

    def _log(self, *which: str) -> list[Commit]:
        form = ("-z", "--no-show-signature", "--encoding=UTF-8", "--format=%H%x00%P%x00%cI%x00%s")
        fields = iter(self._git("log", *form, *which, "--").split("\0"))
        return [
            Commit(name, tuple(parents.split()), time[:10], " ".join(subject.split()))
            for name, parents, time, subject in zip(fields, fields, fields, fields, strict=False)
        ]
