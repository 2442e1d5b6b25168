"""Has each Python process of a job measure its coverage, and merges what they have written."""

import glob
import marshal
import os
import re
import shutil

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

HERE = os.path.dirname(os.path.abspath(__file__))


def install(request: "dict[str, Any]", root: str, work: str, folder: str) -> None:
    """Adds the hook to the cell's site-packages. Each process will write a file into `folder`."""
    site = os.path.realpath(f"{root}/cell/{request['site']}")
    places = {"site": site, "work": os.path.realpath(work)}
    include = [_as_pattern(places["work"]) + "/*"]
    for module in request["modules"]:
        include.append(_as_pattern(f"{site}/{module}") + ("" if module.endswith(".py") else "/*"))
    settings = dict(request, tool=f"{root}/{request['tool']}", places=places, include=include, folder=folder)
    os.mkdir(folder)
    shutil.copyfile(HERE + "/process_coverage.py", site + "/_compatgrid_process_coverage.py")
    # Before the .pth files with which coverage.py and pytest-cov start themselves.
    with open(site + "/001-compatgrid-coverage.pth", "w") as stream:
        stream.write(f"import _compatgrid_process_coverage; _compatgrid_process_coverage.start({settings!a})\n")


def _as_pattern(path: str) -> str:
    """Returns a pattern that matches the path in every release of coverage.py, which escape in different ways."""
    return re.sub(r"[\[\]*]", "?", path)


def gather(folder: str) -> "dict[str, object] | None":
    """Returns the outcome's `coverage`, or None if no process has measured any."""
    reports = glob.glob(glob.escape(folder) + "/*.done")
    if not reports:
        return None
    files: "dict[str, set[tuple[int, ...]]]" = {}
    for path in reports:
        with open(path, "rb") as stream:
            for name, items in marshal.load(stream).items():
                files.setdefault(name, set()).update(items)
    paused_own = os.path.exists(folder + "/paused-own")
    return {"files": {name: sorted(items) for name, items in files.items()}, "paused_own": paused_own}
