"""The folders that jobs hand to each other as artifacts. They lie outside the checkout, so that no cell gets them."""

import shutil
from collections.abc import Iterable
from pathlib import Path

from compatgrid.base.text import plural
from compatgrid.commands.ci.github_job import Night, job_variable, output_of
from compatgrid.commands.shared.printing import say
from compatgrid.project.generated import DETAILS, RUNS

TONIGHT = "tonight"  # what the shards have recorded
RESULTS = "results"  # all results: tonight's after the merge, and before it the last night's if they are not committed
SITE = "site"  # what Pages deploys
CULPRITS = "culprits"  # a Markdown file for each bisection


def handed_over(name: str) -> Path:
    return Path(job_variable("RUNNER_TEMP"), "compatgrid", name)


def stored_files(results: Path) -> set[Path]:
    """Returns the files that runs have written, relative to the results folder. The user's own are left out."""
    found = [*results.glob(f"{RUNS}/*.jsonl"), *results.glob(f"{DETAILS}/**/*")]
    return {path.relative_to(results) for path in found if path.is_file() and not path.is_symlink()}


def copy_files(names: Iterable[Path], source: Path, target: Path) -> None:
    for name in names:
        (target / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source / name, target / name)


def add_results(source: Path, target: Path) -> None:
    """Copies the stored files that the target lacks."""
    copy_files(stored_files(source) - stored_files(target), source, target)


def mirror_results(source: Path, target: Path) -> None:
    """Gives the target the source's stored files, and no others."""
    wanted = stored_files(source)
    for name in stored_files(target) - wanted:
        (target / name).unlink()
    copy_files(wanted, source, target)


def restore_results(night: Night) -> None:
    add_results(handed_over(RESULTS), night.results)


def collect_new_results(night: Night) -> None:
    """Hands over the stored files that came neither with the checkout nor from `restore`."""
    new = stored_files(night.results) - stored_files(handed_over(RESULTS))
    if new:
        committed = output_of("git", "-C", str(night.results), "ls-files", "-z").split("\0")
        new -= set(map(Path, committed))
    copy_files(new, night.results, handed_over(TONIGHT))
    say(f"Collected {plural(len(new), 'new file')} of results.")
