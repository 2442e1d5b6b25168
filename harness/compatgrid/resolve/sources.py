"""Source trees to build from: a release's archive, the user's folder, or a git ref."""

import json
import os
import re
import shutil
import tarfile
import tempfile
import threading
import zipfile
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from compatgrid.base.archives import extract_tar
from compatgrid.base.cache import Cache
from compatgrid.base.digests import digest, folder_digest
from compatgrid.base.errors import HarnessError, Unavailable
from compatgrid.base.run_context import Once, RunContext
from compatgrid.base.text import without_credentials
from compatgrid.incell.builder import AGES
from compatgrid.index.client import Index
from compatgrid.model.releases import File
from compatgrid.project.generated import is_matrix_file, is_run_output
from compatgrid.project.ignored import NO_HOOKS
from compatgrid.project.trees import authored_digest, is_folder, is_report, snapshot, source_files
from compatgrid.resolve.commits import CommitGraph, GitValue
from compatgrid.store.sealed import sealed

TREE = "source"  # the folder that holds the copy of a user's files
PROJECT_FILES = ("pyproject.toml", "setup.py", "setup.cfg")


@dataclass(frozen=True, kw_only=True)
class Source:
    folder: Path
    origin: str  # sha256:..., tree:... or commit:...
    subdirectory: str = "."
    state: str = ""  # the digest of all else that a build can see, such as git's tags
    commit: str | None = None  # of a folder that git tracks. It ends in -dirty if a tracked file was edited
    tags: str = ""

    @property
    def project(self) -> Path:
        """The folder that holds its pyproject.toml or setup.py."""
        return self.folder / self.subdirectory


class Sources:
    def __init__(self, cache: Cache, index: Index, context: RunContext, output_folders: Collection[Path]) -> None:
        self._cache = cache
        self._index = index
        self._context = context
        self._output_folders = output_folders
        self._clones: Once[Path] = Once()
        self._tags: Once[str] = Once()
        self._fetching = threading.Lock()  # a clone must not be copied while git writes to it

    def archive(self, file: File) -> Source:
        """Unpacks a source release into the cache."""
        sha256 = file.sha256 or self._index.download(file).sha256
        folder = self._stored(sha256, lambda draft: _extract(self._index.download(file).path, draft))
        inner = list(folder.iterdir())
        if len(inner) == 1 and inner[0].is_dir():  # most archives hold one folder, NAME-VERSION
            folder = inner[0]
        return Source(folder=folder, origin=f"sha256:{sha256}")

    def path(self, folder: Path, root: Path) -> Source:
        """Copies the user's folder, so that a build leaves it clean and an edit in mid-run changes nothing.

        pip builds in place, where a package in a larger repository can read the files around it. So those come too.
        """
        repository = self._repository_of(folder)
        own = source_files(folder, self._output_folders)
        if repository:
            top = repository
            around = self._tracked_around(folder, repository)
        else:
            top = root if folder.is_relative_to(root) else folder
            around = _link_targets(own, folder, top, self._output_folders)
        files = {path.relative_to(top).as_posix(): path for path in [*around, *own]}

        draft = Path(tempfile.mkdtemp(dir=self._cache.scratch))
        copies = snapshot(files, draft / TREE)
        (draft / AGES).write_text(json.dumps(_ages(copies)))
        state = folder_digest(draft)
        if repository:
            self._copy_repository(repository, draft / TREE)
            state = digest(state, self._state(repository))

        package = draft / TREE / folder.relative_to(top)
        package.mkdir(parents=True, exist_ok=True)
        inside = [copy for copy in copies.values() if copy.is_relative_to(package)]
        content = {str(copy.relative_to(package)): copy for copy in inside}
        commit, tags = self._head(folder)
        return Source(
            folder=draft,
            subdirectory=str(package.relative_to(draft)),
            origin=f"tree:{authored_digest(content)}",
            state=state,
            commit=commit,
            tags=tags,
        )

    def fetched_top(self, folder: Path) -> Path | None:
        """Returns the top of the downloaded release or repository in which the folder lies, if it lies in one."""
        stored_sources = self._cache.root / "sources"
        for place in (folder, *folder.parents):
            if place.parent.parent == stored_sources:
                return place
        return None

    def git(self, value: str) -> Source:
        """Checks `git+URL@ref` out into the cache. A new tag makes a new checkout, since it may change the version."""
        given = GitValue.parse(value)
        commit, remote_ref = self._look_up(given.url, given.ref)
        state = self._tags.get(given.url, lambda: self._remote_tags(given.url))
        folder = self._stored(digest(commit, state), partial(self._check_out, given.url, commit, remote_ref))
        return Source(folder=folder, origin=f"commit:{commit}", subdirectory=given.subdirectory, state=state)

    def _check_out(self, url: str, commit: str, remote_ref: str | None, folder: Path) -> None:
        whole = self._fetched(url, commit, remote_ref)
        with self._fetching:
            self._git("clone", "--no-checkout", "--no-hardlinks", "--", str(self._clone(url)), str(folder))
        git = partial(self._git, "-C", str(folder))
        if not git("rev-parse", "--verify", "--quiet", f"{whole}^{{commit}}", check=False):
            git("fetch", "origin", whole)  # of a shallow clone, git copies only what a branch or a tag holds
        git("checkout", "--detach", whole)
        git("config", "remote.origin.url", url)  # a submodule's address may be relative to it
        git("submodule", "update", "--init", "--recursive")
        self._drop_other_branches(folder)
        (folder / ".git" / "config").write_text("")  # it holds the address, perhaps with credentials

    def commit(self, value: GitValue) -> str:
        """Returns the whole hash of the commit that the ref names now. Raises Unavailable if there is none."""
        commit, remote_ref = self._look_up(value.url, value.ref)
        return self._fetched(value.url, commit, remote_ref)

    def history(self, url: str) -> CommitGraph:
        return CommitGraph(partial(self._git, "--git-dir", str(self._clone(url))))

    def _clone(self, url: str) -> Path:
        """Returns a bare clone. A run fetches a repository once, however many of its commits it builds."""

        def clone() -> Path:
            folder = Path(tempfile.mkdtemp(dir=self._cache.scratch))
            self._git("clone", "--bare", "--no-hardlinks", "--", url, str(folder))
            return folder

        return self._clones.get(url, clone)

    def _fetched(self, url: str, commit: str, remote_ref: str | None) -> str:
        """Returns a commit's whole hash. One that is on no branch, such as a pull request's, is fetched by name."""
        git = partial(self._git, "--git-dir", str(self._clone(url)))
        find = partial(git, "rev-parse", "--verify", "--quiet", f"{commit}^{{commit}}", check=False)
        with self._fetching:
            whole = find()
            if not whole and (remote_ref or len(commit) == 40):
                git("fetch", "--", url, remote_ref or commit, check=bool(remote_ref))
                whole = find()
        if not whole:
            raise Unavailable(f"the repository has no commit {commit}")
        return whole.strip()

    def _state(self, folder: Path) -> str:
        """Returns a digest of the commit, the branch, the tags, and how much of the history is there."""
        questions = ("show-ref --head --tags", "symbolic-ref HEAD", "rev-list --count HEAD")
        return digest([self._git("-C", str(folder), *question.split(), check=False) for question in questions])

    def _repository_of(self, folder: Path) -> Path | None:
        """Returns the top of the folder's repository. One that merely lies inside another project's has none."""
        if not shutil.which("git"):
            return None
        git = partial(self._git, "-C", str(folder), check=False)
        if not (folder / ".git").exists() and not git("ls-files", "--", *PROJECT_FILES):
            return None
        top = git("rev-parse", "--show-toplevel").removesuffix("\n")
        return Path(top) if top and folder.is_relative_to(top) else None

    def _tracked_around(self, folder: Path, repository: Path) -> list[Path]:
        """Returns the repository's tracked files and links outside the folder."""
        if folder == repository:
            return []
        paths = []
        for name in self._git("-C", str(repository), "ls-files", "-z").split("\0")[:-1]:
            path = repository / name
            if path.is_relative_to(folder) or is_run_output(path, self._output_folders) or is_matrix_file(path):
                continue
            is_behind_link = path.parent.resolve() != path.parent
            if (path.is_file() or path.is_symlink()) and not is_behind_link:
                paths.append(path)
        return paths

    def _copy_repository(self, repository: Path, tree: Path) -> None:
        """Gives the copy of a work tree its history, from which many builds take their version."""
        with self._cache.temporary() as clone:
            self._git("clone", "--no-checkout", "--no-hardlinks", "--", str(repository), str(clone))
            tree.mkdir(exist_ok=True)
            (clone / ".git").rename(tree / ".git")
        git = partial(self._git, "-C", str(tree))
        git("reset", "--quiet")
        self._drop_other_branches(tree)
        # A file that was left out of the copy is no edit, and must not give the version a "dirty" suffix.
        absent = git("ls-files", "-z", "--deleted").split("\0")[:-1]
        left_out = [name for name in absent if os.path.lexists(repository / name)]
        if left_out:
            git("update-index", "--skip-worktree", "--", *left_out)

    def _head(self, folder: Path) -> tuple[str | None, str]:
        """Returns the commit and the tags of a folder whose project git tracks."""
        git = partial(self._git, "--no-optional-locks", "-C", str(folder), check=False)
        if not (shutil.which("git") and git("ls-tree", "HEAD", "--", *PROJECT_FILES)):
            return None, ""
        commit = git("rev-parse", "HEAD").strip()
        for name in git("diff", "--name-only", "--relative", "-z", "HEAD").split("\0")[:-1]:
            path = folder / name
            is_result = any(path.is_relative_to(place) for place in self._output_folders)
            if not (is_result or is_matrix_file(path) or is_report(path)):
                commit += "-dirty"
                break
        return commit, " ".join(git("tag", "--points-at").split())

    def _remote_tags(self, url: str) -> str:
        """Returns a digest of the repository's tags. Offline, those that were seen last will do."""
        key = digest("tags", url)
        try:
            tags = digest(self._git("ls-remote", "--tags", "--", url))
        except HarnessError:
            last = self._cache.read("steps", key)
            if self._index.refresh or not last:
                raise
            return last.decode(errors="replace")
        self._cache.write("steps", key, tags.encode())
        return tags

    def _drop_other_branches(self, clone: Path) -> None:
        """Deletes the other branches, so that no build depends on them, and none is repeated when they move."""
        git = partial(self._git, "-C", str(clone), check=False)
        for remote in git("remote").split():
            git("remote", "remove", remote)
        if branches := git("for-each-ref", "--format=%(refname:lstrip=2)", "refs/heads").split():
            git("branch", "-D", "--", *branches)  # git keeps the one that is checked out

    def _stored(self, key: str, fill: Callable[[Path], object]) -> Path:
        return sealed(self._cache, "sources", key, fill).files

    def _look_up(self, url: str, ref: str) -> tuple[str, str | None]:
        """Returns the commit that a ref names, and the remote's full name for the ref unless it is a hash."""
        if not re.fullmatch(r"[0-9a-f]{40}", ref):
            lines = self._git("ls-remote", "--", url, ref, f"{ref}^{{}}").splitlines()
            found = {name: commit for commit, name in map(str.split, lines)}
            for name in (ref, f"refs/tags/{ref}", f"refs/heads/{ref}"):
                if name in found:
                    behind_tag = found.get(f"{name}^{{}}")  # an annotated tag has a hash of its own
                    return behind_tag or found[name], name
        if not re.fullmatch(r"[0-9a-f]{7,40}", ref):
            raise Unavailable(f"the repository has no branch or tag {ref}")
        return ref, None

    def _git(self, *arguments: str, check: bool = True) -> str:
        if not shutil.which("git"):
            raise HarnessError("a git+ value needs git; install it")
        patience = {"GIT_HTTP_LOW_SPEED_LIMIT": "1", "GIT_HTTP_LOW_SPEED_TIME": f"{4 * self._index.config.timeout:.0f}"}
        done = self._context.run_tool(
            ["git", *NO_HOOKS, *arguments], env={**patience, **os.environ, "GIT_TERMINAL_PROMPT": "0"}
        )
        if check and done.returncode:
            cause = without_credentials(" ".join(done.stderr.split()))
            raise HarnessError(f"git failed: {cause[-400:]}")
        return done.stdout


def _link_targets(paths: Iterable[Path], folder: Path, top: Path, output_folders: Collection[Path]) -> list[Path]:
    """Returns what the folder's links point at outside it and within `top`, such as a README that packages share."""
    targets = []
    for link in filter(Path.is_symlink, paths):
        target = Path(os.path.realpath(link))
        if target.is_relative_to(folder) or folder.is_relative_to(target) or not target.is_relative_to(top):
            continue
        if target.is_dir():
            targets.extend(source_files(target, output_folders))
        elif target.is_file():
            targets.append(target)
    return targets


def _ages(files: Mapping[str, Path]) -> dict[str, int]:
    """Ranks the files by their times, by which a build tells whether a generated file is outdated."""
    times = {name: path.lstat().st_mtime_ns for name, path in files.items() if not is_folder(path)}
    places = {time: place for place, time in enumerate(sorted(set(times.values())))}
    return {f"{TREE}/{name}": places[time] for name, time in times.items()}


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
