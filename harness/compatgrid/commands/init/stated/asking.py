"""Runs one of our scripts that asks nox or hatch about a project."""

import json
import os
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from uv import find_uv_bin

from compatgrid.base.errors import HarnessError
from compatgrid.base.text import without_credentials
from compatgrid.index.config import read_index_config

SECONDS = 300
NEEDED_VARIABLES = ("LD_LIBRARY_PATH", "SYSTEMROOT")  # for Python itself to start


def install_for_asking(requirements: Sequence[str], scratch: Path) -> None:
    """Installs packages for `ask` alone, from the user's index. Raises HarnessError."""
    index = read_index_config()
    variables = {name: value for name, value in os.environ.items() if not name.startswith("UV_")}
    *extra_urls, main_url = index.urls
    settings = {
        "UV_DEFAULT_INDEX": main_url,
        "UV_INDEX": " ".join(filter(None, extra_urls)),
        "UV_INSECURE_HOST": " ".join(index.trusted_hosts),
        "SSL_CERT_FILE": index.certificates,
        "SSL_CLIENT_CERT": index.client_certificate,
        "ALL_PROXY": index.proxy,
    }
    variables.update((name, value) for name, value in settings.items() if value)
    (scratch / "have.txt").write_text("nox\nuv\n")  # compatgrid's own
    command = [find_uv_bin(), "pip", "install", "--quiet", "--no-config", "--no-cache", "--python", sys.executable]
    command += ["--target", "tools", "--excludes", "have.txt", "--", *requirements]
    problem = _problem_of(command, scratch, variables)
    if problem:
        raise HarnessError(f"{', '.join(requirements)} could not be installed: {' '.join(problem.split())}")


def ask(script: Path, question: object, folder: Path, scratch: Path) -> Any:
    """Runs the script in a folder, with none of this host's secrets, and returns its answer. Raises HarnessError."""
    variables = {name: os.environ[name] for name in NEEDED_VARIABLES if name in os.environ}
    paths = [str(scratch / "tools"), *filter(None, [os.environ.get("PYTHONPATH")])]
    (scratch / "home").mkdir(exist_ok=True)
    variables["PYTHONPATH"] = os.pathsep.join(paths)
    variables["HOME"] = variables["TMPDIR"] = str(scratch / "home")
    variables["PATH"] = os.defpath
    variables["PYTHONUTF8"] = variables["NO_COLOR"] = "1"

    (scratch / "question.json").write_text(json.dumps(question), encoding="utf-8")
    answer = scratch / "answer.json"
    answer.unlink(missing_ok=True)
    problem = _problem_of([sys.executable, "-P", "-B", str(script), str(scratch)], folder, variables)
    if not answer.exists():
        last_line = problem.splitlines()[-1] if problem else "it gave no answer"
        raise HarnessError(last_line.replace(f"{folder}{os.sep}", ""))
    return json.loads(answer.read_text(encoding="utf-8"))


def _problem_of(command: Sequence[str], folder: Path, variables: dict[str, str]) -> str:
    """Runs a command, and returns what it printed if it failed."""
    try:
        done = subprocess.run(
            command, cwd=folder, env=variables, stdin=subprocess.DEVNULL, capture_output=True, timeout=SECONDS
        )
    except subprocess.TimeoutExpired:
        return f"there was no answer in {SECONDS} seconds"
    if not done.returncode:
        return ""
    output = (done.stdout + done.stderr).decode(errors="replace").strip()
    return without_credentials(output) or "it failed"
