"""Options that several commands share. A command that takes a group of flags gets an option for each field."""

from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option


class BackendChoice(StrEnum):
    AUTO = "auto"
    DOCKER = "docker"
    LOCAL = "local"


File = Annotated[Path | None, Option("-f", "--file", metavar="FILE", help="The matrix file.  [default: matrix.yaml]")]
Results = Annotated[
    Path | None, Option("--results", metavar="DIR", help="The results folder.  [default: results, beside that file]")
]
Json = Annotated[bool, Option("--json", help="Print JSON, and nothing else, on standard output.")]
Output = Annotated[
    Path | None, Option("-o", "--output", metavar="PATH", help="Write this file.  [default: standard output]")
]
Force = Annotated[bool, Option("--force", help="Overwrite a file that compatgrid did not write, or that was edited.")]
CellId = Annotated[str, Argument(metavar="CELL", help="A cell's id, as `run` and `plan` print it.")]

Targets = Annotated[
    list[str] | None,
    Argument(metavar="[SCENARIO... | SCRIPT.py]", help="The scenarios, or one script.  [default: every scenario]"),
]
Profiles = Annotated[
    list[str] | None, Option("--profile", metavar="NAME", help="Select a profile's cells.  [default: default]")
]
AllProfiles = Annotated[
    list[str] | None, Option("--profile", metavar="NAME", help="Select a profile's cells.  [default: all]")
]
Axes = Annotated[
    list[str] | None,
    Option("--axis", metavar="NAME=V,V", help="An axis and its values, for a script with no matrix file."),
]
Where = Annotated[
    list[str] | None, Option("--where", metavar="SELECTOR", help="Keep the cells that match, such as 'torch<1.10'.")
]
Shard = Annotated[
    str | None, Option("--shard", metavar="I/N", help="Split the cells into N parts and take part I, such as 2/8.")
]


Backend = Annotated[
    BackendChoice,
    Option(
        "--backend",
        envvar="COMPATGRID_BACKEND",
        help="Run cells in Docker or as local processes. auto tries Docker first.",
    ),
]
Bake = Annotated[bool, Option("--bake", help="Build packages into an image instead of mounting them.")]
Cluster = Annotated[
    str | None,
    Option("--cluster", metavar="ADDRESS", help="Run cells on Dask: a scheduler's address or file, local, or slurm."),
]
AllowUnencrypted = Annotated[
    bool, Option("--allow-unencrypted", help="Allow a cluster on another host that does not use TLS.")
]
RequireGpu = Annotated[bool, Option("--require-gpu", help="Exit 3 if this host skips a cuda cell.")]
RequireCard = Annotated[
    bool,
    Option("--require-card", help="Exit 3 if no cuda cell runs on a GPU, but allow skipping those beyond this one."),
]


@dataclass(frozen=True, kw_only=True)
class SelectFlags:
    """Which cells a command is about."""

    file: File = None
    results: Results = None
    profiles: Profiles = None
    where: Where = None
    cells: Annotated[
        list[str] | None, Option("--cell", metavar="CELL", help="Select a cell by its id, whatever its profile.")
    ] = None


@dataclass(frozen=True, kw_only=True)
class NightFlags:
    """Which night's share of the selected cells a command is about."""

    night: Annotated[
        str | None,
        Option("--night", metavar="I/N", help="Spread the cells over N nights, and take the share of night I."),
    ] = None
    every_night: Annotated[
        list[str] | None,
        Option("--every-night", metavar="PROFILE", help="Put this profile's cells into every night's share."),
    ] = None


@dataclass(frozen=True, kw_only=True)
class SettingFlags:
    """Settings of the matrix file, given as flags."""

    requirements: Annotated[
        list[str] | None, Option("--with", metavar="REQUIREMENT", help="A requirement for every cell, or '-r FILE'.")
    ] = None
    groups: Annotated[
        list[str] | None,
        Option("--group", metavar="NAME", help="A dependency group of pyproject.toml for every cell."),
    ] = None
    files: Annotated[
        list[str] | None,
        Option("--files", metavar="PATH", help="Copy this file, folder or pattern into each cell of a script."),
    ] = None
    apt: Annotated[
        list[str] | None,
        Option("--apt", metavar="PACKAGE", help="Install this Debian package in each cell of a script."),
    ] = None
    conda: Annotated[
        list[str] | None,
        Option("--conda", metavar="SPEC", help="Install this conda-forge package in each cell of a script."),
    ] = None
    keep: Annotated[
        list[str] | None,
        Option("--keep", metavar="PATTERN", help="Save the files that match this pattern from each cell."),
    ] = None
    as_of: Annotated[
        str | None, Option("--as-of", metavar="DATE", help="Resolve unpinned packages as of this date or instant.")
    ] = None
    build_as_of: Annotated[
        str | None,
        Option(
            "--build-as-of", metavar="release", help="Build source releases with the build tools of their release date."
        ),
    ] = None
    timeout: Annotated[
        str | None, Option("--timeout", metavar="SECONDS", help="The time limit for the scenario in each cell.")
    ] = None
    repeat: Annotated[
        int | None, Option("--repeat", metavar="N", min=1, help="Run each cell N times, to detect flaky ones.")
    ] = None

    @property
    def settings(self) -> dict[str, object]:
        """The values, by the names that a matrix file has for them."""
        return {
            "with": self.requirements,
            "groups": self.groups,
            "files": self.files,
            "apt": self.apt,
            "conda": self.conda,
            "keep": self.keep,
            "as_of": self.as_of,
            "build_as_of": self.build_as_of,
            "timeout": self.timeout,
            "repeat": self.repeat,
        }


@dataclass(frozen=True, kw_only=True)
class ScriptFlags(SettingFlags):
    """All that makes cells out of a script, with no matrix file."""

    axes: Axes = None
    writer: Annotated[
        Path | None,
        Option("--writer", metavar="SCRIPT", help="Run this script first, to write the data that the main one reads."),
    ] = None


@dataclass(frozen=True, kw_only=True)
class RunFlags:
    """How cells are run. The fields are the keywords of `open_runner`."""

    backend: Backend = BackendChoice.AUTO
    bake: Bake = False
    jobs: Annotated[
        int | None,
        Option("-j", "--jobs", metavar="N", min=1, help="How many cells run at once.  [default: by cores and memory]"),
    ] = None
    rerun: Annotated[
        bool, Option("--rerun", help="Run everything again, without reusing results, builds or setup.")
    ] = False
    cluster: Cluster = None
    allow_unencrypted: AllowUnencrypted = False
