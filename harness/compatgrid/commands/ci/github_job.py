"""What a step gets from its job on GitHub, and how it answers."""

import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from compatgrid.base.errors import HarnessError, UsageError
from compatgrid.commands.plan.planning import select_cells
from compatgrid.commands.shared.options import SelectFlags
from compatgrid.commands.shared.workplace import open_project, results_folder
from compatgrid.model.cell import Cell

COMPATGRID = (sys.executable, "-P", "-m", "compatgrid")  # -P keeps the checkout's modules out


@dataclass(frozen=True, kw_only=True)
class Night:
    """The cells that one run of the workflow is about."""

    file: Path | None
    profiles: list[str]
    where: list[str]

    @property
    def results(self) -> Path:
        return results_folder(self.file, None)

    @property
    def selecting(self) -> SelectFlags:
        return SelectFlags(file=self.file, profiles=self.profiles, where=self.where)

    @property
    def file_option(self) -> list[str]:
        return ["-f", str(self.file)] if self.file else []

    def cells(self) -> list[Cell]:
        """Raises UsageError if there is none."""
        return select_cells(open_project(None, self.selecting), None)


def job_variable(name: str) -> str:
    value = os.environ.get(name)
    if not value:
        raise UsageError(f"`ci` is for GitHub Actions, which sets {name}; to try a step by hand, set it yourself")
    return value


def add_outputs(**outputs: str) -> None:
    """Gives values of one line each to later steps and jobs."""
    _append("GITHUB_OUTPUT", "".join(f"{name}={value}\n" for name, value in outputs.items()))


def add_to_summary(markdown: str) -> None:
    _append("GITHUB_STEP_SUMMARY", f"{markdown}\n\n")


def _append(variable: str, text: str) -> None:
    with open(job_variable(variable), "a", encoding="utf-8", errors="backslashreplace") as stream:
        stream.write(text)


def output_of(*command: str) -> str:
    """Runs a program such as git, and returns what it prints. Raises HarnessError with its complaint if it fails."""
    try:
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True)
    except FileNotFoundError:
        raise HarnessError(f"this step needs {command[0]}; install it on the runner") from None
    if done.returncode:
        raise HarnessError(f"{command[0]} failed: {done.stderr.decode(errors='replace').strip()}")
    return os.fsdecode(done.stdout).removesuffix("\n")
