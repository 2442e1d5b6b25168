"""Writes a GitHub workflow that runs a matrix file."""

import json
import os
import shlex
from importlib.metadata import distribution
from pathlib import Path

import jinja2

from harness.errors import UsageError
from harness.text import without_credentials


def workflow_path(matrix: Path) -> Path:
    """In the repository that holds the matrix file, or else beside that file."""
    tops = (folder for folder in matrix.absolute().parents if (folder / ".git").exists())
    return Path(os.path.relpath(next(tops, matrix.parent)), ".github/workflows/compatgrid.yml")


def workflow_text(matrix: Path) -> str:
    place = Path(os.path.relpath(matrix, workflow_path(matrix).parents[2]))
    if "${{" in str(place) or not str(place).isprintable():
        raise UsageError(f"a workflow cannot name {str(place)!r} safely; rename it")
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__), undefined=jinja2.StrictUndefined, keep_trailing_newline=True
    )
    return environment.get_template("workflow.yml.jinja").render(
        option="" if place == Path("matrix.yaml") else f" -f {shlex.quote(f'./{place}')}",
        results=json.dumps(str(place.parent / "results"), ensure_ascii=False),
        tool=shlex.quote(_own_requirement()),
    )


def _own_requirement() -> str:
    """This very release, from where it was installed, if a runner can reach that."""
    own = distribution("compatgrid")
    origin = json.loads(own.read_text("direct_url.json") or "{}")
    if not origin.get("url", "").startswith("https://"):
        return f"compatgrid=={own.version}"
    url = without_credentials(origin["url"])
    return f"git+{url}@{origin['vcs_info']['commit_id']}" if "vcs_info" in origin else url
