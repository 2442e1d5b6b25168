"""A job's folder on this host, laid out as /opt is in a container, from files that it shares with other cells."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from harness.execute.job_folder import write_job
from harness.execute.store.environment import RUNTIME_PATH, Store
from harness.model.job import Job


class CellFolder:
    def __init__(self, root: Path, job: Job, store: Store, *, mounted: bool) -> None:
        self.root, self._job, self._store = root, job, store
        self._prefixes, runtime = store.mounted_prefixes if mounted else store.prefixes, job.lock.runtime
        prefix = self._prefixes.on_host(runtime) if runtime.packages else None
        self._mended = self._prefixes.last_mended(runtime)
        if prefix and job.private:
            prefix = self._prefixes.copy(runtime, root / "runtime")
        elif prefix:
            (root / "runtime").symlink_to(prefix)
        runtime_path = RUNTIME_PATH if mounted else str(prefix)
        folders, options = store.folders(job), {"private": job.private, "copy_data": job.copy_data}
        self.tree = store.lay_out(root, job.lock, folders, runtime_path, on_host=not mounted, **options)
        self.is_reusable = False

    def is_outdated(self) -> bool:
        """Whether something that it shares has been found damaged, and replaced, since it was laid out."""
        is_mended = self._prefixes.last_mended(self._job.lock.runtime) != self._mended
        return is_mended or not all(entry.is_current() for entry in self.tree.entries)

    def shared_files_changed(self) -> bool:
        """To be asked when the job's processes have ended. What was changed is mended for the cells to come."""
        runtime = self._job.lock.runtime
        self._store.evict(changed := self.tree.changed())
        if runtime.packages:
            self._prefixes.mend(runtime)
        self.is_reusable = not (self._job.private or changed or self._prefixes.last_mended(runtime) != self._mended)
        return not (self._job.private or self.is_reusable)


@contextmanager
def cell_folder(job: Job, store: Store, *, mounted: bool) -> Iterator[CellFolder]:
    """If it is `mounted`, a container will see it at /opt."""
    with store.cache.temporary() as root:
        cell = CellFolder(root, job, store, mounted=mounted)
        write_job(root / "job", job, store, read_only=mounted)
        yield cell
        if cell.is_reusable:
            store.spares.add(cell.tree)
