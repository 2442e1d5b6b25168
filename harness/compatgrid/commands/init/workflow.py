"""Writes a project's GitHub workflow, which calls our reusable one."""

import json
import logging
import os
import re
import subprocess
from importlib.metadata import distribution
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlsplit

import jinja2

from compatgrid.base.errors import UsageError
from compatgrid.base.text import without_logins

log = logging.getLogger(__name__)

WORKFLOW = ".github/workflows/compatgrid.yml"
REUSABLE = ".github/workflows/grid.yml"
THIS_MACHINE = re.compile(r"(.*\.)?localhost|127\.[\d.]+|0\.0\.0\.0|::1|")  # also no host name at all


def workflow_path(matrix: Path) -> Path:
    """Returns where the workflow goes: in the repository that holds the matrix file, or else beside that file."""
    return _repository_of(matrix) / WORKFLOW


def _repository_of(matrix: Path) -> Path:
    for folder in matrix.absolute().parents:
        if (folder / ".git").exists():
            return Path(os.path.relpath(folder))
    return Path(os.path.relpath(matrix.parent))


def workflow_text(matrix: Path) -> str:
    repository = _repository_of(matrix)
    place = Path(os.path.relpath(matrix, repository)).as_posix()
    if "${{" in place or not place.isprintable():
        raise UsageError(f"a workflow cannot name {place!r} safely; rename it")

    own = distribution("compatgrid")
    origin = json.loads(own.read_text("direct_url.json") or "{}")
    requirement, warning = requirement_for(origin, own.version)
    called = called_workflow(origin)
    path = workflow_path(matrix)
    if warning:
        log.warning("Check `install` in %s: %s.", path, warning)
    if not called:
        log.warning("Edit the PLACEHOLDER at `uses` in %s: name a repository of compatgrid on GitHub.", path)
    log.info("The workflow commits results and replaces your Pages site each night; see its last two lines.")
    return _template().render(
        branches=_as_yaml(_default_branches(repository)),
        called=called,
        requirement=_as_yaml(requirement) if requirement else None,
        file=_as_yaml(place),
    )


def _as_yaml(value: str | list[str]) -> str:
    return json.dumps(value, ensure_ascii=False)


def called_workflow(origin: dict[str, Any]) -> str | None:
    """Returns the reusable workflow of the copy that this `direct_url.json` describes. It must come from GitHub."""
    address = urlsplit(origin.get("url", ""))
    repository = re.fullmatch(r"/([\w.-]+/[\w.-]+?)(\.git)?/?", address.path)
    commit = origin.get("vcs_info", {}).get("commit_id")
    if address.hostname != "github.com" or not repository or not commit:
        return None
    return f"{repository[1]}/{REUSABLE}@{commit}"


def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        # GitHub has braces for its own expressions.
        block_start_string="<%",
        block_end_string="%>",
        variable_start_string="<=",
        variable_end_string="=>",
        loader=jinja2.PackageLoader(__package__),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    return environment.get_template("workflow.yml.jinja")


def requirement_for(origin: dict[str, Any], version: str) -> tuple[str | None, str | None]:
    """Returns what a runner gives pip to get the copy that this `direct_url.json` describes, and what may go wrong."""
    if "url" not in origin:
        return f"compatgrid=={version}", "this copy came from an index; if that was not PyPI, add its --index-url"
    url = without_logins(origin["url"])
    address = urlsplit(url)
    if address.scheme == "file" or THIS_MACHINE.fullmatch(address.hostname or ""):
        return None, "this copy came from a place on this machine, so its address is a PLACEHOLDER"

    warning = None
    if url != origin["url"] or address.scheme not in ("http", "https"):
        warning = "this copy was fetched with a login or a key, which is left out; give an address that needs none"
    return f"compatgrid @ {_exact_address(url, origin)}", warning


def _exact_address(url: str, origin: dict[str, Any]) -> str:
    """Adds the commit or the digest to the address, and the project's folder within it."""
    vcs = origin.get("vcs_info")
    if vcs:
        url = f"{vcs['vcs']}+{url}@{vcs['commit_id']}"
    fragments = []
    hashes = origin.get("archive_info", {}).get("hashes", {})
    if hashes.get("sha256"):
        fragments.append(f"sha256={hashes['sha256']}")
    if origin.get("subdirectory"):
        fragments.append(f"subdirectory={origin['subdirectory']}")
    if fragments:
        url += "#" + "&".join(fragments)
    return quote(url, safe="%/:@+#?&=[]")


def _default_branches(repository: Path) -> list[str]:
    """Returns the branch that git knows as the default, or else the usual ones, as a workflow's patterns."""
    command = ["git", "-C", str(repository), "symbolic-ref", "refs/remotes/origin/HEAD"]
    try:
        done = subprocess.run(command, capture_output=True, check=True, encoding="utf-8", errors="replace")
    except (OSError, subprocess.CalledProcessError):
        return ["main", "master"]
    branch = done.stdout.strip().removeprefix("refs/remotes/origin/")
    return [branch.replace("+", r"\+").replace("!", r"\!")]
