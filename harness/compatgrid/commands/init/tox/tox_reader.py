"""Puts the environments that tox has expanded into the terms that all readers share."""

import os
import re
from collections.abc import Mapping
from itertools import zip_longest
from pathlib import Path
from typing import Any

from compatgrid.commands.init.stated.argument_places import with_place
from compatgrid.commands.init.stated.carrying import OWN_VARIABLES
from compatgrid.commands.init.stated.environments import StatedEnvironment, StatedMatrix
from compatgrid.commands.init.tox.expansion import expand_tox

UNCARRIED = ("commands_post", "system_site_packages", "pylock")


def read_tox(file: Path) -> StatedMatrix:
    """Returns the environments of tox's default list. Raises HarnessError."""
    config = expand_tox(file)
    environments = []
    for name, settings in config.environments.items():
        environments.append(_environment(name, settings, config.marked.get(name, {})))
    return StatedMatrix(tool="tox", file=file.name, folders=config.folders, environments=environments)


def _environment(name: str, settings: Mapping[str, Any], marked: Mapping[str, Any]) -> StatedEnvironment:
    if "error" in settings:
        return StatedEnvironment(name=name, left_out=f"tox cannot read it: {settings['error']}")
    return StatedEnvironment(
        name=name,
        python=_python(settings),
        commands=[*_installation(settings), *settings["commands_pre"], *_commands(settings, marked)],
        folder=settings["change_dir"],
        variables=settings["set_env"],
        passes=settings["pass_env"],
        requirements=_requirements(settings),
        extras=settings.get("extras", ()),
        groups=settings.get("dependency_groups", ()),
        takes_lowest=settings.get("uv_resolution", "").startswith("lowest"),
        installs_project=not settings.get("skip_install"),
        lost=_lost(settings),
        left_out=_why_left_out(settings),
    )


def _installation(settings: Mapping[str, Any]) -> list[list[str]]:
    """Returns the installer's command without its packages, since its options may choose more."""
    if settings.get("runner") != "uv-venv-lock-runner":
        words = [word for word in settings.get("install_command", ()) if not word.startswith("{")]
        return [words] if "install" in words else []
    words = ["uv", "sync", *settings["uv_sync_flags"]]
    if settings["no_default_groups"]:
        words.append("--no-default-groups")
    words += [f"--only-group={name}" for name in settings["only_groups"]]
    return [words]


def _commands(settings: Mapping[str, Any], marked: Mapping[str, Any]) -> list[list[str]]:
    """Returns the commands, with `{args:...}` where tox has `{posargs:...}`."""
    commands = []
    for plain, with_marker in zip_longest(settings["commands"], marked.get("commands", ()), fillvalue=()):
        commands.append(with_place(plain, with_marker))
    return commands


def _python(settings: Mapping[str, Any]) -> str:
    """An absolute path is the Python that runs tox, which stands for any."""
    for text in settings["base_python"]:
        if not os.path.isabs(text):
            return os.path.basename(str(text))
    return ""


def _requirements(settings: Mapping[str, Any]) -> list[str]:
    """Returns `deps` and `constraints` as the lines of one requirements file."""
    lines = list(settings.get("deps", ()))
    for line in settings.get("constraints", ()):
        lines.append(line if line.startswith("-") else f"-c {line}")
    return lines


def _lost(settings: Mapping[str, Any]) -> list[str]:
    lost = [key for key in UNCARRIED if settings.get(key)]
    passed = [name for name in settings["pass_env"] if not OWN_VARIABLES.fullmatch(name)]
    if passed:
        lost.append(f"pass_env ({' '.join(passed)})")
    return lost


def _why_left_out(settings: Mapping[str, Any]) -> str:
    if settings["platform"] and not re.fullmatch(settings["platform"], "linux"):
        return "not for Linux"
    if settings["ignore_outcome"]:
        return "allowed to fail"
    return ""
