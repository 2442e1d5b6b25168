"""Writes the files that a user asks for. This is the one place that decides what may be overwritten."""

import os
import re
import secrets
import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from compatgrid.base.errors import UsageError
from compatgrid.base.stamps import Syntax, encoded, fill_in_stamp, holds, is_unedited, stamped_name, with_blank_stamp

# These lead to a plain file if the shell has opened one, which is still not ours to replace.
_DESCRIPTOR = re.compile(r"/dev/(stdin|stdout|stderr|fd/\d+)|/proc/\w+/fd/\d+")


class WouldOverwrite(UsageError):
    """A file is in the way, and nothing shows that it is compatgrid's own."""

    def __init__(self, path: Path, *, others: int = 0, advice: str = "name another place with -o") -> None:
        more = f" (and {others:,} more)" if others else ""
        super().__init__(
            f"{path}{more} will not be overwritten: it is your own, or was edited or renamed,"
            f" or an earlier release of compatgrid wrote it; {advice}, or give --force to replace it"
        )


def is_stream(path: Path) -> bool:
    """Whether the path is a pipe, a device such as /dev/null, or an open descriptor such as /dev/stdout."""
    return bool(_DESCRIPTOR.fullmatch(os.path.abspath(path))) or path.is_fifo() or path.is_char_device()


def is_replaceable(path: Path) -> bool:
    """Whether nothing of the user's is lost if this path is written. A link stands for the file that it leads to."""
    target = Path(os.path.realpath(path))
    if not os.path.lexists(target):
        return True
    is_empty = target.is_file() and target.stat().st_size == 0  # as `mktemp` leaves it
    return is_empty or is_unedited(target)


def check_destination(path: Path, *, force: bool) -> None:
    """Refuses a path that may not be written. A command calls this before long work, so that none is wasted."""
    if path.is_dir():
        raise UsageError(f"{path} is a folder; give -o the name of a file")
    if force or is_stream(path):
        return
    if not is_replaceable(path):
        raise WouldOverwrite(path)


def write_text(path: Path, pieces: Sequence[str], syntax: Syntax, *, force: bool = False) -> None:
    """Writes a text with a stamp, unless a file of the user's is in the way. A stream gets the text alone."""
    if is_stream(path):
        with path.open("ab") as stream:
            stream.writelines(encoded(pieces))
        return
    with _naming_errors(path):
        check_destination(path, force=force or holds(path, pieces, syntax))
    with replacing(path, stamped=True) as draft, draft.open("wb") as file:
        file.writelines(encoded(with_blank_stamp(pieces, syntax)))


def replace_file(path: Path, data: Iterable[bytes]) -> None:
    """Stores an edit that the user asked for, of a file that stays theirs."""
    with replacing(path, stamped=False) as draft, draft.open("wb") as file:
        file.writelines(data)


@contextmanager
def replacing(path: Path, *, stamped: bool) -> Iterator[Path]:
    """Yields a draft, which then replaces the file in one step, so that a full disk leaves the old one.

    A link is followed, and the file keeps its mode. A `stamped` draft must end with a blank stamp.
    """
    target = Path(os.path.realpath(path))
    draft = target.with_name(f".compatgrid-{secrets.token_hex(8)}")
    with _naming_errors(path):
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield draft
            if stamped:
                fill_in_stamp(draft, stamped_name(target))
            if target.exists():
                shutil.copymode(target, draft)
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)


@contextmanager
def _naming_errors(path: Path) -> Iterator[None]:
    """Turns an OSError into a UsageError that names the file."""
    try:
        yield
    except OSError as error:
        raise UsageError(f"cannot write {path}: {error.strerror}; the file is unchanged") from None
