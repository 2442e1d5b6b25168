"""Source trees to build from: a release's archive, the user's folder, or a git ref."""

import os
import re
import shutil
import tarfile
import tempfile
import threading
import zipfile
from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from harness.archives import extract_tar
from harness.cache import Cache
from harness.digests import digest
from harness.errors import HarnessError, Unavailable
from harness.execute.store.sealed import sealed
from harness.index.client import Index
from harness.matrix.trees import ours_in, project_files, snapshot, tree_digest
from harness.model.releases import File
from harness.resolve.commits import CommitGraph, GitValue
from harness.resolve.purity import ignores_repository
from harness.run_context import Once, RunContext
from harness.text import without_credentials


@dataclass(frozen=True, kw_only=True)
class Source:
    folder: Path
    origin: str  # sha256:..., tree:... or commit:...
    subdirectory: str = "."
    git_state: str = ""  # what git would tell a build. Many projects take their version from it
    commit: str | None = None  # of a folder that git tracks. It ends in -dirty if a tracked file was edited
    tags: str = ""


class Sources:
    def __init__(self, cache: Cache, index: Index, context: RunContext, ignore: Collection[Path]) -> None:
        self._cache, self._index, self._context, self._ignore = cache, index, context, ignore
        self._clones: Once[Path] = Once()
        self._tags: Once[str] = Once()
        self._fetching = threading.Lock()  # a clone must not be copied while git writes to it

    def archive(self, file: File) -> Source:
        sha256 = file.sha256 or self._index.download(file).sha256
        folder = self._kept(sha256, lambda draft: _extract(self._index.download(file).path, draft))
        inner = list(folder.iterdir())
        return Source(folder=inner[0] if len(inner) == 1 and inner[0].is_dir() else folder, origin=f"sha256:{sha256}")

    def path(self, folder: Path, root: Path) -> Source:
        """A copy is built, so the checkout stays clean."""
        files = project_files(folder, [*self._ignore, *ours_in(root)])
        content = tree_digest(files)
        with_git = (folder / ".git").exists() and shutil.which("git") and not ignores_repository(folder)
        state = self._state(folder) if with_git else ""

        def fill(draft: Path) -> None:
            if state:
                self._git("clone", "--no-checkout", "--no-hardlinks", "--", str(folder), str(draft))
                self._git("-C", str(draft), "reset", "--quiet")
                self._drop_other_branches(draft)
            if tree_digest(snapshot(files, draft)) != content or (state and self._state(folder) != state):
                raise HarnessError(f"{folder.name} was edited while it was being read; run again")

        kept = self._kept(digest(content, state), fill)
        commit, tags = self._head(folder, [*self._ignore, *ours_in(root)])
        return Source(folder=kept, origin=f"tree:{content}", git_state=state, commit=commit, tags=tags)

    def git(self, value: str) -> Source:
        given = GitValue.parse(value)
        commit, remote_ref = self._commit(given.url, given.ref)

        def fill(draft: Path) -> None:
            whole = self._fetched(given.url, commit, remote_ref)
            with self._fetching:
                self._git("clone", "--no-checkout", "--no-hardlinks", "--", str(self._clone(given.url)), str(draft))
            git = partial(self._git, "-C", str(draft))
            if not git("rev-parse", "--verify", "--quiet", f"{whole}^{{commit}}", check=False):
                git("fetch", "origin", whole)  # of a shallow clone, git copies only what a branch or a tag holds
            git("checkout", "--detach", whole)
            git("config", "remote.origin.url", given.url)  # a submodule's address may be relative to it
            git("submodule", "update", "--init", "--recursive")
            self._drop_other_branches(draft)
            (draft / ".git" / "config").write_text("")  # it holds the address, perhaps with credentials

        state = self._tags.get(given.url, lambda: self._remote_tags(given.url))
        folder = self._kept(digest(commit, state), fill)
        return Source(folder=folder, origin=f"commit:{commit}", subdirectory=given.subdirectory, git_state=state)

    def commit(self, value: GitValue) -> str:
        """The whole hash of the commit that the ref names now. Raises Unavailable if there is none."""
        return self._fetched(value.url, *self._commit(value.url, value.ref))

    def history(self, url: str) -> CommitGraph:
        return CommitGraph(partial(self._git, "--git-dir", str(self._clone(url))))

    def _clone(self, url: str) -> Path:
        """A run fetches a repository once, however many of its commits it builds."""

        def clone() -> Path:
            folder = Path(tempfile.mkdtemp(dir=self._cache.scratch))
            self._git("clone", "--bare", "--no-hardlinks", "--", url, str(folder))
            return folder

        return self._clones.get(url, clone)

    def _fetched(self, url: str, commit: str, remote_ref: str | None) -> str:
        """Returns its whole hash. One that is on no branch, such as a pull request's, is fetched by name."""
        git = partial(self._git, "--git-dir", str(self._clone(url)))
        find = partial(git, "rev-parse", "--verify", "--quiet", f"{commit}^{{commit}}", check=False)
        with self._fetching:
            if not (whole := find()) and (remote_ref or len(commit) == 40):
                git("fetch", "--", url, remote_ref or commit, check=bool(remote_ref))
                whole = find()
        if not whole:
            raise Unavailable(f"the repository has no commit {commit}")
        return whole.strip()

    def _state(self, folder: Path) -> str:
        """The commit, the branch, the tags, and how much of the history is there."""
        questions = ("show-ref --head --tags", "symbolic-ref HEAD", "rev-list --count HEAD")
        return digest([self._git("-C", str(folder), *question.split(), check=False) for question in questions])

    def _head(self, folder: Path, ours: Collection[Path]) -> tuple[str | None, str]:
        """Its commit and tags. A folder that merely lies inside another project's repository has none."""
        git = partial(self._git, "--no-optional-locks", "-C", str(folder), check=False)
        if not (shutil.which("git") and git("ls-tree", "HEAD", "--", "pyproject.toml", "setup.py", "setup.cfg")):
            return None, ""
        edited = filter(None, git("diff", "--name-only", "--relative", "-z", "HEAD").split("\0"))
        is_dirty = any(not any(map((folder / name).is_relative_to, ours)) for name in edited)
        return git("rev-parse", "HEAD").strip() + "-dirty" * is_dirty, " ".join(git("tag", "--points-at").split())

    def _remote_tags(self, url: str) -> str:
        """A commit that was fetched once can be used offline, with the tags that were seen last."""
        key = digest("tags", url)
        try:
            tags = digest(self._git("ls-remote", "--tags", "--", url))
        except HarnessError:
            if self._index.refresh or not (last := self._cache.read("steps", key)):
                raise
            return last.decode(errors="replace")
        self._cache.write("steps", key, tags.encode())
        return tags

    def _drop_other_branches(self, clone: Path) -> None:
        """So that no build depends on them, and none is repeated when they move."""
        git = partial(self._git, "-C", str(clone), check=False)
        for remote in git("remote").split():
            git("remote", "remove", remote)
        if branches := git("for-each-ref", "--format=%(refname:lstrip=2)", "refs/heads").split():
            git("branch", "-D", "--", *branches)  # git keeps the one that is checked out

    def _kept(self, key: str, fill: Callable[[Path], object]) -> Path:
        return sealed(self._cache, "sources", key, fill).files

    def _commit(self, url: str, ref: str) -> tuple[str, str | None]:
        if not re.fullmatch(r"[0-9a-f]{40}", ref):
            lines = self._git("ls-remote", "--", url, ref, f"{ref}^{{}}").splitlines()
            found = {name: commit for commit, name in map(str.split, lines)}
            for name in (ref, f"refs/tags/{ref}", f"refs/heads/{ref}"):
                if name in found:
                    return found.get(f"{name}^{{}}", found[name]), name
        if not re.fullmatch(r"[0-9a-f]{7,40}", ref):
            raise Unavailable(f"the repository has no branch or tag {ref}")
        return ref, None

    def _git(self, *arguments: str, check: bool = True) -> str:
        if not shutil.which("git"):
            raise HarnessError("a git+ value needs git; install it")
        patience = {"GIT_HTTP_LOW_SPEED_LIMIT": "1", "GIT_HTTP_LOW_SPEED_TIME": f"{4 * self._index.config.timeout:.0f}"}
        done = self._context.run_tool(["git", *arguments], env={**patience, **os.environ, "GIT_TERMINAL_PROMPT": "0"})
        if check and done.returncode:
            cause = without_credentials(" ".join(done.stderr.split()))
            raise HarnessError(f"git failed: {cause[-400:]}")
        return done.stdout


def _extract(archive: Path, folder: Path) -> None:
    try:
        if archive.suffix == ".zip":
            with zipfile.ZipFile(archive) as zipped:
                zipped.extractall(folder)
        else:
            extract_tar(archive, folder)
    except (tarfile.TarError, zipfile.BadZipFile, EOFError) as error:
        raise HarnessError(
            f"{archive.name} is damaged or unsafe, and was not unpacked ({type(error).__name__})"
        ) from None
