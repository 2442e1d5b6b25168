"""Writes a GitHub workflow that runs a matrix file."""

import glob
import json
import logging
import os
import re
import shlex
import subprocess
from contextlib import suppress
from importlib.metadata import distribution
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlsplit

import jinja2

from compatgrid.base.errors import UsageError
from compatgrid.base.text import without_logins
from compatgrid.project.generated import ours_in_results

log = logging.getLogger(__name__)

WORKFLOW = ".github/workflows/compatgrid.yml"
THIS_MACHINE = re.compile(r"(.*\.)?localhost|127\.[\d.]+|0\.0\.0\.0|::1|")


def workflow_path(matrix: Path) -> Path:
    """In the repository that holds the matrix file, or else beside that file."""
    tops = (folder for folder in matrix.absolute().parents if (folder / ".git").exists())
    return Path(os.path.relpath(next(tops, matrix.parent)), WORKFLOW)


def workflow_text(matrix: Path) -> str:
    path = workflow_path(matrix)
    place = Path(os.path.relpath(matrix, path.parents[2])).as_posix()
    if "${{" in place or not place.isprintable():
        raise UsageError(f"a workflow cannot name {place!r} safely; rename it")
    own = distribution("compatgrid")
    tool, warning = requirement_for(json.loads(own.read_text("direct_url.json") or "{}"), own.version)
    if warning and not os.path.lexists(path):
        log.warning("Check the step `Install compatgrid` in %s: %s.", path, warning)
    environment = jinja2.Environment(
        "<%", "%>", "<=", "=>",  # GitHub has braces for its own expressions
        loader=jinja2.PackageLoader(__package__), undefined=jinja2.StrictUndefined,
        trim_blocks=True, keep_trailing_newline=True,
    )  # fmt: skip
    stored = ours_in_results(Path(place).with_name("results"))
    patterns = "\n".join(f"./{glob.escape(path.as_posix())}" for path in stored)  # actions take a path for a pattern
    return environment.get_template("workflow.yml.jinja").render(
        path=WORKFLOW,
        branches=json.dumps(_default_branches(path.parents[2]), ensure_ascii=False),
        option="" if place == "matrix.yaml" else f" -f {shlex.quote(f'./{place}')}",
        runs=json.dumps(patterns, ensure_ascii=False),
        tool=tool and shlex.quote(tool),
    )


def requirement_for(origin: dict[str, Any], version: str) -> tuple[str | None, str | None]:
    """What a runner gives pip to get the copy that this `direct_url.json` describes, and what may go wrong."""
    if "url" not in origin:
        return f"compatgrid=={version}", "this copy came from an index; if that was not PyPI, add its --index-url"
    url = without_logins(origin["url"])
    address = urlsplit(url)
    if address.scheme == "file" or THIS_MACHINE.fullmatch(address.hostname or ""):
        return None, "this copy came from a place on this machine, so the step is a PLACEHOLDER that fails until edited"
    needs_login = url != origin["url"] or address.scheme not in ("http", "https")
    if vcs := origin.get("vcs_info"):
        url = f"{vcs['vcs']}+{url}@{vcs['commit_id']}"
    fragment = {
        "sha256": origin.get("archive_info", {}).get("hashes", {}).get("sha256"),
        "subdirectory": origin.get("subdirectory"),
    }
    url = f"{url}#{'&'.join(f'{key}={value}' for key, value in fragment.items() if value)}".removesuffix("#")
    warning = "this copy was fetched with a login or a key, which is left out; give the runner one as a secret"
    return f"compatgrid @ {quote(url, safe='%/:@+#?&=[]')}", warning if needs_login else None


def _default_branches(repository: Path) -> list[str]:
    with suppress(OSError, subprocess.CalledProcessError):
        command = ["git", "-C", str(repository), "symbolic-ref", "refs/remotes/origin/HEAD"]
        head = subprocess.run(command, capture_output=True, check=True, encoding="utf-8", errors="replace").stdout
        return [re.sub(r"[+!]", r"\\\g<0>", head.strip().removeprefix("refs/remotes/origin/"))]  # it is a pattern
    return ["main", "master"]
