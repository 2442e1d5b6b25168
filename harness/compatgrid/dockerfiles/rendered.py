"""Dockerfiles that fetch all they need, and build with neither compatgrid nor a folder of its making.

A build can differ from its cell in these ways:

- It gives only an exit code. A scenario that skips itself exits with 1, and a suite that skips every test with 0.
  On a GPU, nothing checks the card, torch or cupy first.
- With `as_of: today` it resolves on the day of the build. The runtime's own libraries are always the newest.
- It builds newer source where the cell prefers an older wheel, and never tries again with later build tools.
  Every package's `build_constraints` apply to all builds, and `build_as_of: release` only to pinned releases.
- It takes a yanked release only if that is pinned, whatever `yanked_after` says.
- A package of `indexes` must be on an axis or in `with`.
- With no `cuda` axis, it gets the toolkit of the cupy that the cell names, and does not consider torch's.
- It does not check afterwards that each module came from the installed package, and has no report among its files.
- With `conda`, even pins are held to an `as_of` date, `as_of: release` is ignored, and `latest` may be lowered.
  A wheel may replace any of conda's packages, and builds get no activation script.
- With `python: system`, packages go into that Python, as root. uv does not see Debian's own packages, so it checks
  no bound on an `installed` one, and fetches any other that is needed.
- A minimal file keeps Debian's pip, and the compilers if it builds source. `python: system` keeps the compilers too.
- A writer runs during the build, where it has the network and no GPU.
"""

import shlex

from compatgrid.backends.docker.steps import render
from compatgrid.base.errors import Unrunnable, UsageError
from compatgrid.dockerfiles.installation import as_defined, as_locked
from compatgrid.dockerfiles.workload import workload
from compatgrid.model.cell import Cell
from compatgrid.model.record import Record


def cell_dockerfile(cell: Cell) -> str:
    """Writes the Dockerfile for `render`.

    It holds no lock, so it goes stale only with the matrix file, or with the list of files that it copies.
    """
    try:
        environments = [("", cell, as_defined(cell), workload(cell, sorted(cell.package_names)))]
        if writer := cell.writer:
            if writer.device == "cuda":
                raise Unrunnable("its writer needs a GPU, which a Docker build does not have; use `compatgrid repro`")
            work = workload(writer, sorted(writer.package_names), is_writer=True)
            environments.insert(0, ("writer-", writer, as_defined(writer), work))
    except Unrunnable as error:
        return render("refusal.jinja", cell=cell, reason=str(error))
    return render("Dockerfile.jinja", cell=cell, environments=environments, run=run_command(cell, "cell"))


def minimal_dockerfile(cell: Cell, record: Record | None) -> tuple[str, bool]:
    """The text, and whether it needs no file beside it. A cell that never got its packages has only its own pins."""
    if cell.writer:
        raise UsageError(f"{cell.id} has no minimal Dockerfile: its data comes from a writer; try it without --minimal")
    locked = record if record and record.python else None
    test = record.error.test if record and record.error else None
    try:
        install = as_locked(cell, locked) if locked else as_defined(cell)
        work = workload(cell, sorted(locked.installed if locked else cell.package_names), inline=True, test=test)
    except Unrunnable as error:
        raise UsageError(f"{cell.id} has no minimal Dockerfile: {error}") from None
    alone = not (install.sources or work.copies)
    return render("minimal.jinja", cell=cell, install=install, work=work, alone=alone, run=run_command(cell)), alone


def run_command(cell: Cell, image: str = "repro") -> str:
    """Writes `docker run`, with the limits that no Dockerfile can set."""
    settings = cell.settings
    words = ["docker", "run", "--rm"]
    if not settings.network:
        words += ["--network", "none"]
    if settings.memory:
        words += ["--memory", str(settings.memory)]
    if cell.device == "cuda":
        words += ["--gpus", "all"]
    for name in settings.pass_env:
        words += ["--env", name]
    return shlex.join([*words, image])
