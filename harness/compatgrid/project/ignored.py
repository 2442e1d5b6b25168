"""Asks git which files of a project it ignores."""

import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from compatgrid.base.errors import HarnessError

NO_HOOKS = ("-c", "core.fsmonitor=false")  # a repository's own settings could otherwise have git run a command
NAME_THE_FILES = "or name the folders in `files` in place of `.`"


class GitIgnores:
    """Says whether git ignores a path below `top`. A submodule or nested repository answers for its own files.

    `spare` is an empty folder. It serves as the repository where the project has none, so that its .gitignore counts.
    """

    def __init__(self, top: Path, spare: Path) -> None:
        self._top = top
        self._spare = spare
        self._listings: dict[Path, _Listing] = {}

    def ignores(self, path: Path) -> bool:
        return self._listing_for(path.parent).ignores(path)

    def _listing_for(self, folder: Path) -> "_Listing":
        if folder not in self._listings:
            if folder == self._top or (folder / ".git").exists():
                self._listings[folder] = _Listing(folder, self._spare)
            else:
                self._listings[folder] = self._listing_for(folder.parent)
        return self._listings[folder]


class _Listing:
    """The files of one work tree that git tracks, or would add."""

    def __init__(self, folder: Path, spare: Path) -> None:
        self._folder = folder
        self._options: list[str] = []
        # A folder that an enclosing repository ignores as a whole is a project of its own.
        if not _is_in_repository(folder) or self._matches_a_rule(folder):
            self._git("init", "--quiet", "--bare", "--template=", str(spare))
            self._options = [f"--git-dir={spare}", "--work-tree=."]
        self._kept: set[Path] = set()
        listed = self._git("ls-files", "-z", "--cached", "--others", "--exclude-standard").stdout
        for name in listed.split(b"\0")[:-1]:
            path = folder / os.fsdecode(name)
            while path != folder and path not in self._kept:
                self._kept.add(path)
                path = path.parent

    def ignores(self, path: Path) -> bool:
        if path in self._kept:
            return False
        if path.is_dir() and not path.is_symlink():  # git lists no empty folder
            return self._matches_a_rule(path)
        return True

    def _matches_a_rule(self, folder: Path) -> bool:
        if (folder / ".git").exists() and folder == self._folder:
            return False
        return self._git("check-ignore", "--quiet", "--", f"./{folder.relative_to(self._folder)}").returncode == 0

    def _git(self, *arguments: str) -> subprocess.CompletedProcess[bytes]:
        # A hook's variables would point git at another repository's index.
        env = {name: value for name, value in os.environ.items() if name not in ("GIT_DIR", "GIT_INDEX_FILE")}
        command = ["git", *NO_HOOKS, *self._options, *arguments]
        done = subprocess.run(command, cwd=self._folder, env=env, capture_output=True)
        if done.returncode not in (0, 1):
            said = " ".join(os.fsdecode(done.stderr).split())
            raise HarnessError(f"git cannot say which files it ignores ({said}); mend that, {NAME_THE_FILES}")
        return done


@contextmanager
def git_ignores(top: Path) -> Iterator[GitIgnores | None]:
    """Yields None on a host without git. Raises HarnessError if git is missing though the project has ignore lists."""
    if shutil.which("git"):
        with tempfile.TemporaryDirectory() as spare:
            yield GitIgnores(top, Path(spare))
    elif _is_in_repository(top) or (top / ".gitignore").exists():
        raise HarnessError(f"git is needed to leave out the files that it ignores; install it, {NAME_THE_FILES}")
    else:
        yield None


def _is_in_repository(folder: Path) -> bool:
    return any((place / ".git").exists() for place in (folder, *folder.parents))
