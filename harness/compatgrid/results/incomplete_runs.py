"""Marks the runs that have lost records to `prune --records`, so that nobody takes what is left for the whole run."""

from pathlib import Path

from compatgrid.project.generated import DETAILS

FOLDER = f"{DETAILS}/thinned"
SUFFIX = ".thinned"


def mark_thinned(run_file: Path) -> None:
    mark = _mark_of(run_file)
    mark.parent.mkdir(parents=True, exist_ok=True)
    mark.touch()


def is_thinned(run_file: Path) -> bool:
    return _mark_of(run_file).exists()


def forget_removed_runs(results: Path) -> None:
    """Removes the marks of the runs that have no file any more."""
    for mark in (results / FOLDER).glob(f"*{SUFFIX}"):
        if not (results / "runs" / f"{mark.stem}.jsonl").exists():
            mark.unlink()


def _mark_of(run_file: Path) -> Path:
    return run_file.absolute().parent.parent / FOLDER / f"{run_file.stem}{SUFFIX}"
