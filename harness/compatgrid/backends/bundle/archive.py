"""Writes a bundle: a short header, the compressed parts, and last the zip that Python runs."""

import io
import secrets
import shutil
import stat
import tarfile
import zipfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from compatgrid.base.archives import disown, set_plain_mode
from compatgrid.base.cache import Cache
from compatgrid.base.destinations import replacing
from compatgrid.base.digests import file_digest
from compatgrid.base.run_context import Once
from compatgrid.base.stamps import BLANK_STAMP, PROGRAM_HEAD
from compatgrid.standalone.outcomes_file import MANIFEST, PRIVATE, SALT
from compatgrid.standalone.parts import PLACEHOLDER
from compatgrid.standalone.relocate import files_naming

PACKAGE = Path(__file__).parents[2]


class PartWriter:
    """Compresses each folder once, however many threads ask. Links stay links, and empty folders are kept."""

    def __init__(self, cache: Cache) -> None:
        self._cache = cache
        self._once: Once[str] = Once()
        self._parts: dict[str, dict[str, Any]] = {}

    def add(self, name: str, get_folder: Callable[[], Path], *, is_runtime: bool = False) -> str:
        """Compresses the folder, unless there is a part of this name. Returns the name."""

        def compress() -> str:
            folder = get_folder()
            path = self._cache.scratch / f"part-{name}"
            with tarfile.open(path, "w:gz", compresslevel=6) as archive:
                archive.add(folder, ".", filter=_runtime_member if is_runtime else _member)
            names = files_naming(folder, PLACEHOLDER) if is_runtime else []
            self._parts[name] = {"size": path.stat().st_size, "sha256": file_digest(path), "prefix_files": names}
            return name

        return self._once.get(name, compress)

    def index(self) -> dict[str, dict[str, Any]]:
        """Returns each part's size and digest, and its offset in a bundle that holds `files` in their order."""
        index = {}
        offset = len(PROGRAM_HEAD)
        for name, part in sorted(self._parts.items()):
            index[name] = part | {"offset": offset}
            offset += part["size"]
        return index

    def files(self) -> list[Path]:
        return [self._cache.scratch / f"part-{name}" for name in sorted(self._parts)]


def write_program(output: Path, parts: Sequence[Path] = (), manifest: bytes | None = None, private: str = "") -> None:
    """Writes a bundle or, with no manifest, the survey.

    The parts lie outside the zip, since Python before 3.13 cannot run a large one.
    """
    program = _zip_program(manifest, private)
    with replacing(output, stamped=True) as draft, draft.open("wb") as stream:
        stream.write(PROGRAM_HEAD)
        for part in parts:
            with part.open("rb") as source:
                shutil.copyfileobj(source, stream)
        stream.write(program)
    output.chmod(output.stat().st_mode | stat.S_IXUSR)


def _zip_program(manifest: bytes | None, private: str) -> bytes:
    program = io.BytesIO()
    with zipfile.ZipFile(program, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive:
        archive.write(PACKAGE / "standalone/start.py", "__main__.py", zipfile.ZIP_STORED)
        archive.writestr("compatgrid/__init__.py", "")
        for folder in ("incell", "incell/around", "standalone"):
            for path in sorted((PACKAGE / folder).glob("*.py")):
                archive.write(path, path.relative_to(PACKAGE.parent))
        if manifest:
            archive.writestr(MANIFEST, manifest)
            archive.writestr(PRIVATE, private)
            archive.writestr(SALT, secrets.token_bytes(16))
        # Python before 3.8 cannot open a zip that has a comment of its own, to say that it is too old.
        archive.infolist()[-1].comment = BLANK_STAMP.encode()
    return program.getvalue()


def _runtime_member(member: tarfile.TarInfo) -> tarfile.TarInfo | None:
    """Leaves out a runtime's bytecode, which the target makes again."""
    return None if member.name.endswith("/__pycache__") else _member(member)


def _member(member: tarfile.TarInfo) -> tarfile.TarInfo:
    set_plain_mode(member)
    return disown(member)
