"""Thin sessions over the package. Arguments after `--` go to the command that a session runs."""

import argparse
import signal
import subprocess
import sys
from pathlib import Path

import nox

nox.needs_version = ">=2025.5.1"
nox.options.sessions = ["lint", "tests"]
nox.options.reuse_venv = "yes"

SMALL_BUNDLE = 60_000_000  # bytes
DOCS = [
    ("report", "-o", "docs/compatibility.md"),
    ("report", "-o", "results/grid.csv"),
    ("report", "-o", "harness/compatgrid/rules/shipped_report.json", "--compact"),
    ("report", "-o", "README.md", "--compact", "--profile", "quick"),
]


def install(session: nox.Session, *groups: str) -> None:
    """Does nothing while pyproject.toml is unchanged, so that a session starts at once."""
    stamp, project = Path(session.virtualenv.location) / "pyproject.toml", Path("pyproject.toml").read_text()
    if not stamp.exists() or stamp.read_text() != project:
        session.install("-e", ".", *nox.project.dependency_groups(nox.project.load_toml(), *groups))
        stamp.write_text(project)


def compatgrid(session: nox.Session, *arguments: str) -> None:
    """Keeps the command's exit code, which `session.run` would turn into 1."""
    process = subprocess.Popen([f"{session.bin}/compatgrid", *arguments])
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, lambda number, _: process.send_signal(number))
    if process.wait():
        sys.exit(process.returncode)


@nox.session
def matrix(session: nox.Session) -> None:
    """Run the matrix and print its grid."""
    install(session)
    compatgrid(session, "run", *session.posargs)


@nox.session
def tests(session: nox.Session) -> None:
    """Run the tests. Those that need Docker, a browser or a GPU skip without one."""
    install(session, "tests")
    session.run("pytest", "--numprocesses=auto", "--dist=loadgroup", *session.posargs)


@nox.session
def lint(session: nox.Session) -> None:
    """Check style and types, and that generated files are fresh."""
    install(session, "lint")
    session.run("ruff", "check")
    session.run("ruff", "format", "--check")
    session.run("mypy")
    for command in [("render",), *DOCS]:
        compatgrid(session, *command, "--check")


@nox.session
def docs(session: nox.Session) -> None:
    """Write images/ from the matrix file, and from the records the docs' tables and the package's own results."""
    install(session)
    for command in [("render",), *DOCS]:
        compatgrid(session, *command, *session.posargs)


@nox.session
def picture(session: nox.Session) -> None:
    """Write docs/page.png, a picture of the first screen of this repository's page. Needs Chromium."""
    install(session)
    page = Path(session.create_tmp(), "index.html").resolve()
    compatgrid(session, "report", "-o", str(page))
    flags = ("--headless", "--no-sandbox", "--hide-scrollbars", "--window-size=1100,895", "--screenshot=docs/page.png")
    session.run("chromium", *flags, page.as_uri(), external=True)


@nox.session(name="base-image")
def base_image(session: nox.Session) -> None:
    """Make the base image with debootstrap, for hosts with no registry. Needs root."""
    install(session)
    compatgrid(session, "base-image", *session.posargs)


@nox.session(name="gpu-bundle")
def gpu_bundle(session: nox.Session) -> None:
    """Pack the cuda cells for a host with no network. With --small, they use that host's own torch and cupy."""
    parser = argparse.ArgumentParser(prog="nox -s gpu-bundle --", allow_abbrev=False, epilog="The rest goes to `pack`.")
    parser.add_argument("--small", action="store_true", help="pack the profile `host`, in under 60 MB")
    parser.add_argument("--profile", help="the profiles to pack, in place of default,nightly")
    parser.add_argument("--host", help="what survey.pyz printed on the host")
    parser.add_argument("-o", "--output", type=Path, default=Path("gpu.pyz"))
    given, rest = parser.parse_known_args(session.posargs)
    install(session)
    if given.small and not given.host:  # its wheels must suit the host's Python and packages
        compatgrid(session, "pack", "--survey", "-o", str(given.output.with_name("survey.pyz")))
        session.log("Then bring host.json here, and run: nox -s gpu-bundle -- --small --host host.json")
        return

    if given.host:
        rest += ["--host", given.host]
    usual = "host" if given.small else "default,nightly"
    profiles = given.profile or usual
    compatgrid(session, "pack", "--profile", profiles, "--where", "device=cuda", "-o", str(given.output), *rest)
    session.log(f"If compatgrid is not on your PATH, it is {session.bin}/compatgrid")
    if given.small and given.output.stat().st_size >= SMALL_BUNDLE:
        session.error(f"{given.output} works, but is not under {SMALL_BUNDLE // 10**6} MB: the host lacks too much")


@nox.session
def bench(session: nox.Session) -> None:
    """Time compatgrid against tox-uv and a Dockerfile per cell, and print the ratios."""
    install(session, "bench")
    session.run("python", "-m", "bench.speed", *session.posargs)


@nox.session(name="bench-cluster")
def bench_cluster(session: nox.Session) -> None:
    """Measure what Dask adds to each cell, and how well 16 workers are kept busy."""
    install(session, "bench")
    session.run("python", "-m", "bench.cluster", *session.posargs)


@nox.session(name="bench-fix")
def bench_fix(session: nox.Session) -> None:
    """Ask `fix` for 61 upgrades from REQBench, and try each answer with plain pip. Needs micromamba."""
    install(session)
    session.run("python", "-m", "bench.fix", *session.posargs)


@nox.session(name="cuda-cells")
def cuda_cells(session: nox.Session) -> None:
    """Rehearse each cuda cell with no card, to see that it can give the result that it expects."""
    install(session)
    session.run("python", "-m", "bench.cuda_cells", *session.posargs)


@nox.session
def fidelity(session: nox.Session) -> None:
    """Run real projects' test suites in a plain venv and in cells, and compare them test by test."""
    install(session)
    session.run("python", "bench/fidelity.py", *session.posargs)
